"""Writes tensors with names, as the C++ runtime and `--tensors` read them."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _files
from ._device import Device, Tensor

_CODES = {"float": "F", "bfloat": "BF", "int": "I", "uint": "U"}
_ALIGNMENT = 8


def _code_and_width(dtype: str) -> tuple[str, int]:
    if dtype == "bool":
        return "BOOL", 1
    kind = dtype.rstrip("0123456789")
    bits = int(dtype.removeprefix(kind))
    return f"{_CODES[kind]}{bits}", bits // 8


def _as_tensor(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Device("cpu").tensor(value)


def write(path: _files.StrPath, tensors: Mapping[str, Any]) -> None:
    """Takes any tensors that a call takes, and holds a copy of only one at a time."""
    kinds = {name: (tensor.dtype, tensor.shape) for name, value in tensors.items() for tensor in [_as_tensor(value)]}
    # With the widest first, each is aligned, and so can be mapped.
    names = sorted(kinds, key=lambda name: -_code_and_width(kinds[name][0])[1])
    header, end = {}, 0
    for name in names:
        dtype, shape = kinds[name]
        code, width = _code_and_width(dtype)
        start, end = end, end + width * math.prod(shape)
        header[name] = {"dtype": code, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    with _files.replacing(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            on_host = _as_tensor(tensors[name])._handle.copy_to_host()
            file.write(on_host.numpy_view().reshape(-1).view(np.uint8).data)
