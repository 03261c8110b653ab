"""Keeps a copy on the device of each PyTorch weight, for as long as the weight lives and does not change.

A tensor's version counter misses writes through `.data`, so this watches its storage instead. A storage that is marked
copy-on-write loses the mark at its first write, by whatever tensor, and with no other owner nothing is copied. Memory
that PyTorch shares with NumPy or with a file can change behind its back, so that is compared with a snapshot.
"""

import dataclasses
import threading
import warnings
import weakref
from typing import Any

import torch

import tirc

_LARGEST_QUIET_SNAPSHOT = 1 << 20  # Bytes, which take about 0.1 ms to compare.


@dataclasses.dataclass
class _Upload:
    tensor: tirc.Tensor
    snapshot: bytearray | None


# All graphs share this, since a mark that one renewed would hide a write from another.
_uploads: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[Any, _Upload]] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def uploaded(weight: torch.Tensor, device: tirc.Device) -> tirc.Tensor:
    """The weight's present value, as a constant on `device`."""
    key = (device, weight.dtype, weight.storage_offset(), weight.shape, weight.stride())
    with _lock:
        views = _uploads.setdefault(weight.untyped_storage(), {})
        is_unwritten = torch._C._is_cow_tensor(weight)
        upload = views.get(key)
        if upload and (is_unwritten if upload.snapshot is None else upload.snapshot == _bytes_of(weight)):
            return upload.tensor
        if not is_unwritten:
            for stale in [other for other, view in views.items() if view.snapshot is None]:
                del views[stale]
        tensor = device.tensor(weight.detach().contiguous(), constant=True)
        views[key] = _Upload(tensor, None if _mark(weight) else bytearray(_bytes_of(weight)))
        if views[key].snapshot is not None and weight.nbytes > _LARGEST_QUIET_SNAPSHOT:
            warnings.warn(
                "each call compares the weights that PyTorch shares with a file or with NumPy, to see if they have "
                "changed; to avoid that, run 'for p in model.parameters(): p.data = p.data.clone()' first",
                tirc.PerformanceWarning,
                stacklevel=1,  # So that it is shown once, and not for each weight.
            )
        return tensor


def _mark(weight: torch.Tensor) -> bool:
    """False if the storage cannot be watched. PyTorch fixes the size of one that it shares."""
    storage = weight.untyped_storage()
    if not storage.resizable() or storage.is_shared():
        return False
    torch._lazy_clone(weight.detach())
    return True


def _bytes_of(weight: torch.Tensor) -> memoryview:
    return weight.detach().contiguous().view(-1).view(torch.uint8).numpy().data
