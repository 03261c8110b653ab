"""Devices, and the tensors that stay on them."""

import functools
import operator
import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays, _cache, _native
from ._errors import ArgumentError, DeviceError, Error

__all__ = ["Device", "DeviceInfo", "Tensor", "devices"]

_DLPACK_CPU = (1, 0)
_MOST_THREADS = 4096

# Each device is opened once and kept, so that all its programs can share tensors.
_opened: dict[tuple[str, int], "Device"] = {}
_opening = threading.RLock()
_inherited: list["Device"] = []


def _disown_devices() -> None:
    """A forked process has none of its parent's threads, so it can neither use those devices nor close them."""
    global _opening
    _opening = threading.RLock()
    for device in _opened.values():
        device._handle.is_inherited = True
        _inherited.append(device)
    _opened.clear()


os.register_at_fork(after_in_child=_disown_devices)


@dataclass(frozen=True)
class DeviceInfo:
    """A device that could be opened."""

    name: str
    """What `device=` takes, such as "vulkan:0"."""
    product: str
    summary: str


@functools.cache
def _find_vulkan() -> tuple[list[_native.DeviceInfo], str]:
    """Vulkan's devices, best first, and why there is none, if so."""
    try:
        return _native.list_vulkan_devices(), "there is no device with Vulkan 1.1"
    except Error as error:
        return [], error.cause


def devices() -> list[DeviceInfo]:
    """Lists the Vulkan devices, best first, and then the CPU."""
    named = [(f"vulkan:{number}", info) for number, info in enumerate(_find_vulkan()[0])]
    named.append(("cpu", _native.describe_cpu()))
    return [DeviceInfo(name, info.target.name, info.summary) for name, info in named]


def automatic_choices() -> Iterator[str]:
    """The devices that "auto" tries in turn: the GPUs, the CPU, and then a software driver, which is slower."""
    found = _find_vulkan()[0]
    yield from (f"vulkan:{number}" for number, info in enumerate(found) if not info.target.is_software)
    yield "cpu"
    yield from (f"vulkan:{number}" for number, info in enumerate(found) if info.target.is_software)


def why_no_gpu() -> str:
    found, reason = _find_vulkan()
    return "the only Vulkan driver is a software one, which is slower" if found else reason


class Device:
    """A Vulkan device, the CPU, or the reference executor, which is slow but checks each access.

    `name` is "auto" (the best GPU that opens, or else the CPU), "vulkan", "vulkan:N", "cpu" or "reference". `threads`
    is for kernels on the CPU, and 0 means one for each core. The same device is always the same object.
    """

    __module__ = "tirc"
    name: str
    threads: int
    _handle: _native.Device

    def __new__(cls, name: str = "auto", *, threads: int = 0) -> "Device":
        if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|reference|vulkan(:[0-9]{1,9})?", name):
            raise ArgumentError(f"a device is 'auto', 'vulkan', 'vulkan:N', 'cpu' or 'reference', not {name!r}")
        if not 0 <= operator.index(threads) <= _MOST_THREADS:
            raise ArgumentError(f"threads must be from 0 to {_MOST_THREADS}, not {threads}")
        if name == "auto":
            return cls._first_to_open(threads)
        number = int(name.partition(":")[2] or 0) if name.startswith("vulkan") else None
        name = name if number is None else f"vulkan:{number}"
        with _opening:
            if (name, threads) not in _opened:
                device = super().__new__(cls)
                device.name, device.threads, device._handle = name, threads, _open(number, threads)
                _opened[name, threads] = device
            return _opened[name, threads]

    @classmethod
    def _first_to_open(cls, threads: int) -> "Device":
        for name in automatic_choices():
            try:
                return cls(name, threads=threads)
            except DeviceError:
                continue
        raise DeviceError("no device can be opened")

    @property
    def product(self) -> str:
        """What the driver calls it."""
        return self._handle.target.name

    def tensor(self, data: Any, *, constant: bool = False) -> "Tensor":
        """Copies a NumPy, PyTorch or DLPack tensor, or a list, to this device.

        A constant cannot be written. If it is passed for a weight, what is worked out from it is kept for later calls.
        """
        handle = self._handle.upload(export(data, "the data"))
        return Tensor(handle.as_constant() if constant else handle, self)

    def zeros(self, shape: int | Sequence[int], dtype: object = "float32") -> "Tensor":
        """Makes a tensor of zeros on this device."""
        return Tensor(self._handle.zeros(_extents(shape), _arrays.dtype_name(dtype)), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Device, threads=self.threads), (self.name,)

    def __repr__(self) -> str:
        return f"tirc.Device({self.name!r}{f', threads={self.threads}' if self.threads else ''})"


def _extents(shape: int | Sequence[int]) -> list[int]:
    return [operator.index(extent) for extent in (shape if isinstance(shape, Sequence) else [shape])]


def _open(vulkan_number: int | None, threads: int) -> _native.Device:
    pipelines = ""
    if vulkan_number is not None and vulkan_number < len(_find_vulkan()[0]):
        info = _find_vulkan()[0][vulkan_number]
        pipelines = _cache.pipeline_file(f"{info.target.name}, {info.summary}")
    try:
        return _native.Device.open(vulkan_number, threads, pipelines)
    except Error as error:
        raise DeviceError(error.cause) from None


class Tensor:
    """A dense array that stays on a device between calls. `Device.tensor` and `Device.zeros` make one.

    `numpy.asarray` and `torch.from_dlpack` take it. They get a copy, unless it is on the CPU and is not a constant.
    """

    __module__ = "tirc"
    __slots__ = ("__weakref__", "_handle", "device")

    def __init__(self, handle: _native.Tensor, device: Device) -> None:
        self._handle = handle
        self.device = device

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._handle.shape)

    @property
    def dtype(self) -> str:
        """Such as "float32"."""
        return self._handle.dtype

    def numpy(self) -> np.ndarray:
        """Copies it to a new array."""
        return _arrays.as_numpy(self._handle.copy_to_host())

    def copy_from(self, data: Any) -> None:
        """Replaces its contents with those of a tensor of the same shape and dtype."""
        if self._handle.is_constant:
            raise ArgumentError("a constant, such as a program's weight, cannot be written")
        given = Device("cpu")._handle.upload(export(data, "the data", self.dtype))
        if (given.dtype, tuple(given.shape)) != (self.dtype, self.shape):
            raise ArgumentError(f"the data must be {self.dtype} {self.shape}, not {given.dtype} {tuple(given.shape)}")
        self._handle.write(given)

    def reshape(self, *shape: int | Sequence[int]) -> "Tensor":
        """A view of the same memory. One extent may be -1, for what the others leave."""
        return Tensor(self._handle.reshape([extent for each in shape for extent in _extents(each)]), self.device)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __getitem__(self, rows: int | slice) -> "Tensor":
        """A view of one row, or of a run of rows, of the first axis."""
        if not isinstance(rows, slice) and not hasattr(rows, "__index__"):
            raise ArgumentError("a view takes rows of the first axis alone; index the tensor's .numpy() for more")
        chosen = range(len(self))[rows]
        if isinstance(chosen, int):
            return self[chosen : chosen + 1].reshape(self.shape[1:])
        if chosen.step != 1:
            raise ArgumentError("a view is dense, so its slice cannot have a step")
        return Tensor(self._handle.slice(chosen.start, chosen.start + len(chosen)), self.device)

    def _on_host(self, copy: bool | None, refusal: type[Exception]) -> _native.Tensor:
        if self._handle.is_on_host and not self._handle.is_constant and not copy:
            return self._handle
        if copy is False:
            raise refusal("a constant, or a tensor on a Vulkan device, can only be copied")
        return self._handle.copy_to_host()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(_arrays.as_numpy(self._on_host(copy, ValueError)), dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        return self._on_host(copy, BufferError).dlpack_view().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __repr__(self) -> str:
        return f"<tirc.Tensor {self.dtype} {self.shape} on {self.device.name}>"


def export(value: Any, subject: str, dtype: str | None = None, is_written: bool = False) -> object:
    """Any tensor, tirc's own included, in a form that the extension module takes."""
    return value._handle if isinstance(value, Tensor) else _arrays.export(value, subject, dtype, is_written)
