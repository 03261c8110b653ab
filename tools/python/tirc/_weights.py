"""Matches weights to parameters by name, and moves them to the device."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._device import Device, Tensor, export
from ._errors import ArgumentError
from ._files import StrPath, listed
from ._progress import Progress

Weights = Mapping[str, Any] | StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class _Stored:
    """A tensor that is still in its file."""

    file: _native.TensorFile
    name: str


def gather(weights: Weights | None) -> dict[str, Any]:
    """Gives them by name. It opens files, but reads no tensor."""
    if weights is None or isinstance(weights, Mapping):
        return dict(weights or {})
    gathered: dict[str, Any] = {}
    for path in listed(weights):
        if not isinstance(path, (str, os.PathLike)):
            raise ArgumentError(f"weights must map names to tensors, or be files, not a list of {type(path).__name__}")
        os.stat(path)  # For Python's own exception.
        file = _native.TensorFile.open(os.fspath(path))
        for name in file.names():
            if name in gathered:
                raise ArgumentError(f"the weight '{name}' is also in an earlier file", os.fspath(path))
            gathered[name] = _Stored(file, name)
    return gathered


def match(given: Mapping[str, Any], parameters: Iterable[_native.ParameterInfo]) -> dict[str, Any]:
    """Gives the weights by their parameters' names, by the rule of the C++ runtime. Others are passed over.

    A dot counts as an underscore, and the `p_` or `b_` of PyTorch's export may be left out.
    """
    names = {parameter.name for parameter in parameters if parameter.is_tensor and not parameter.is_result}
    loose_names = {name.replace(".", "_"): name for name in sorted(names)}
    matched = {}
    for name, value in given.items():
        spellings = [prefix + name.replace(".", "_") for prefix in ("", "p_", "b_")]
        found = next((loose_names[each] for each in spellings if each in loose_names), None)
        if name in names:
            matched[name] = value
        elif found is not None and found not in given:
            if found in matched:
                raise ArgumentError(f"two weights are given for the parameter '{found}'; one is '{name}'")
            matched[found] = value
    return matched


def place(given: Mapping[str, Any], entries: Sequence[_native.EntryPoint], device: Device) -> dict[str, Tensor]:
    """Moves each to the device once, for all the entries. Those that none of them writes become constants."""
    parameters = [parameter for entry in entries for parameter in entry.parameters() if not parameter.is_result]
    matched = match(given, parameters)
    if given and not matched:
        raise ArgumentError(f"no weight has the name of a parameter; the first is '{next(iter(given))}'")
    written = {parameter.name for parameter in parameters if parameter.is_written}
    dtypes = {parameter.name: parameter.dtype for parameter in parameters}
    placed = {}
    with Progress("loading weights", len(matched)) as progress:
        for name, value in matched.items():
            placed[name] = _place(name, value, dtypes[name], name in written, device)
            progress.update(len(placed))
    for parameter in parameters:
        if parameter.name in placed:
            _check(placed[parameter.name], parameter)
    return placed


def _place(name: str, value: Any, dtype: str, is_written: bool, device: Device) -> Tensor:
    # State stays the caller's own tensor, and a constant cannot change, so neither needs a copy.
    if isinstance(value, Tensor) and value.device is device and value._handle.is_constant != is_written:
        return value
    if isinstance(value, _Stored):
        handle = device._handle.upload(value.file.read(value.name, dtype))
    else:
        handle = device._handle.upload(export(value, f"the weight '{name}'", dtype))
    return Tensor(handle if is_written else handle.as_constant(), device)


def _check(weight: Tensor, parameter: _native.ParameterInfo) -> None:
    """A call would refuse it too, but later."""
    if parameter.shape is None:
        return
    if weight.dtype != parameter.dtype:
        raise ArgumentError(f"the weight '{parameter.name}' must have dtype {parameter.dtype}, not {weight.dtype}")
    wanted = tuple(parameter.shape)
    if len(wanted) != len(weight.shape) or any(extent not in (-1, had) for extent, had in zip(wanted, weight.shape)):
        raise ArgumentError(f"the weight '{parameter.name}' must have shape {wanted}, not {weight.shape}")
