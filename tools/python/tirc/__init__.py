"""Compiles TVM's loop IR, and whole models, and runs them on Vulkan or on the CPU.

scale = tirc.compile(text)     # or a path, or a function decorated with tirc.T.prim_func
scale(3.0, x, y)               # NumPy, PyTorch or any DLPack tensor; y is written in place
model = tirc.compile(module)   # a TVM IRModule, an ONNX model, or a torch.export program
logits = model(ids)            # a graph's results are returned
"""

import importlib
from typing import TYPE_CHECKING

from ._native import version as _version

if TYPE_CHECKING:
    from . import I, R, T
    from ._commands import Analysis, Benchmark, KernelTime, Tuning, analyze, bench, tune
    from ._compile import compile, load
    from ._device import Device, DeviceInfo, Tensor, devices
    from ._errors import (
        ArgumentError,
        CompileError,
        CompileWarning,
        DeviceError,
        Error,
        OutOfMemoryError,
        PerformanceWarning,
    )
    from ._function import Function, Parameter
    from ._model import Model
    from ._program import Program

__all__ = [
    "Analysis", "ArgumentError", "Benchmark", "CompileError", "CompileWarning", "Device", "DeviceError", "DeviceInfo",
    "Error", "Function", "I", "KernelTime", "Model", "OutOfMemoryError", "Parameter", "PerformanceWarning", "Program",
    "R", "T", "Tensor", "Tuning", "analyze", "bench", "compile", "devices", "load", "tune",
]  # fmt: skip
__version__ = _version

# Names are imported when they are first used, because the command `tirc` must not load NumPy: that is slow, and starts
# threads, which `tirc conform` cannot have when it forks.
if not TYPE_CHECKING:
    _HOMES = ("_errors", "_model", "_device", "_function", "_program", "_compile", "_commands")

    def __getattr__(name: str) -> object:
        if name in ("I", "R", "T"):
            return importlib.import_module(f".{name}", __name__)
        if name in __all__:
            for home in _HOMES:
                module = importlib.import_module(f".{home}", __name__)
                if name in module.__all__:
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
