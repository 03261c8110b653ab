"""Other libraries' tensors in the forms that the extension module takes, and its tensors in theirs."""

import functools
import sys
from typing import Any

import numpy as np

from . import _native
from ._errors import ArgumentError

_DLPACK_HOST_DEVICES = (1, 3, 11)  # The CPU, and memory that CUDA or ROCm has pinned.
_DTYPES = frozenset(
    ["bool", "bfloat16", "float16", "float32", "float64"]
    + [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
)


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def dtype_name(dtype: object) -> str:
    """Takes a name, or a dtype of NumPy's or PyTorch's."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return np.dtype(dtype).name  # type: ignore[call-overload, no-any-return]


def export(value: Any, subject: str, dtype: str | None = None, is_written: bool = False) -> object:
    """Gives a NumPy array or a DLPack capsule over the value's memory, or for bfloat16 perhaps a tuple of one array.

    A list or a number is converted to `dtype`, if that is given. `subject` is what errors call the value.
    """
    if is_torch(value):
        return _export_torch(value, subject, is_written)
    if isinstance(value, np.ndarray):
        return _export_numpy(value, subject, is_written)
    if hasattr(value, "__dlpack__"):
        return _export_dlpack(value, subject, is_written)
    if isinstance(value, (list, tuple, range, int, float, np.generic)):
        if is_written:
            raise ArgumentError(f"{subject} is written in place, so it must be a tensor, not {type(value).__name__}")
        return _export_numpy(_array_of_numbers(value, subject, dtype), subject, is_written)
    try:
        view = memoryview(value)
    except TypeError:
        raise ArgumentError(f"{subject} must be a tensor, not {type(value).__name__}") from None
    return _export_numpy(np.asarray(view), subject, is_written)


def _export_torch(tensor: Any, subject: str, is_written: bool) -> object:
    if not tensor.is_cpu:
        raise ArgumentError(f"{subject} is on PyTorch's device '{tensor.device}'; move it with .cpu()")
    torch = sys.modules["torch"]
    if is_written and tensor.requires_grad and torch.is_grad_enabled():
        raise ArgumentError(f"{subject} is written in place, which its gradient would not follow; pass its .detach()")
    # Such a tensor's memory holds the negatives of its values.
    if tensor.is_neg():
        if is_written:
            raise ArgumentError(f"{subject} is written in place, but is a negated view")
        tensor = tensor.resolve_neg()
    try:
        # Several times faster than __dlpack__.
        return torch.utils.dlpack.to_dlpack(tensor)
    except (RuntimeError, BufferError) as error:
        raise ArgumentError(f"{subject} is a tensor that PyTorch cannot share: {error}") from None


def _export_numpy(array: np.ndarray, subject: str, is_written: bool) -> object:
    if array.dtype.name not in _DTYPES:
        raise ArgumentError(f"{subject} has dtype {array.dtype}, which tirc lacks")
    if is_written and not array.flags.writeable:
        raise ArgumentError(f"{subject} is written in place, but its array is read-only")
    # DLPack can describe neither another byte order, nor the strides of a field of a record.
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        if is_written:
            raise ArgumentError(f"{subject} is written in place, but its array is byte-swapped or unevenly spaced")
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return (array.view(np.uint16),) if array.dtype.name == "bfloat16" else array


def _export_dlpack(tensor: Any, subject: str, is_written: bool) -> object:
    if hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
        raise ArgumentError(f"{subject} is on another library's device; copy it to the host first")
    if is_written and type(tensor).__module__.startswith(("jax", "tensorflow")):
        raise ArgumentError(f"{subject} is written in place, but its library's tensors are immutable")
    try:
        try:
            return tensor.__dlpack__(max_version=(1, 0))
        except TypeError:  # It is from before DLPack 1.
            return tensor.__dlpack__()
    except BufferError as error:
        raise ArgumentError(f"{subject} is a tensor that cannot be shared: {error}") from None


def _array_of_numbers(numbers: object, subject: str, dtype: str | None) -> np.ndarray:
    try:
        array = np.asarray(numbers)
    except ValueError as error:
        raise ArgumentError(f"{subject} is not a tensor: {error}") from None
    if dtype not in _DTYPES or array.dtype.kind not in "biuf":
        return array
    if dtype == "bfloat16" and _numpy_bfloat16() is None:
        raise ArgumentError(
            f"{subject} must be a tensor of bfloat16; a list can stand for one if ml_dtypes is installed"
        )
    with np.errstate(all="ignore"):
        converted = array.astype(_numpy_bfloat16() if dtype == "bfloat16" else dtype)
    is_kept = np.isfinite(converted) == np.isfinite(array) if "float" in dtype else converted == array
    if not np.all(is_kept):
        raise ArgumentError(f"{subject} holds {array[~is_kept][0]}, which {dtype} cannot hold")
    return converted


@functools.cache
def _numpy_bfloat16() -> Any:
    try:
        import ml_dtypes
    except ImportError:
        return None
    return ml_dtypes.bfloat16


def as_numpy(tensor: _native.Tensor) -> np.ndarray:
    """Shares a host tensor. Without ml_dtypes, bfloat16 is copied to float32, which holds each of its values."""
    array = tensor.numpy_view()
    if tensor.dtype != "bfloat16":
        return array
    if _numpy_bfloat16() is not None:
        return array.view(_numpy_bfloat16())
    return np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)


def as_torch(tensor: _native.Tensor) -> Any:
    """Shares a host tensor."""
    torch = sys.modules["torch"]
    shared = torch.from_numpy(tensor.numpy_view())
    return shared.view(torch.bfloat16) if tensor.dtype == "bfloat16" else shared
