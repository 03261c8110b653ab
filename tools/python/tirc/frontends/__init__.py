"""Turns the models of TVM, ONNX and PyTorch into TVMScript and weights. See docs/models.md.

| Module | Takes |
|---|---|
| `tvm_module` | TVM's objects. Every other model becomes one of these first |
| `onnx_model` | An ONNX model |
| `torch_program` | A `torch.export` program |
| `dynamo` | The graphs of `torch.compile` |
| `export` | The arguments of `tirc export` |

Each imports its framework, so none is imported until a model of its kind is given.
"""

import os
from pathlib import Path
from typing import Any

from .._model import Model
from .failures import require_extra

_EXTRA_OF_SUFFIX = {".onnx": "onnx", ".pt2": "torch"}
_EXTRA_OF_PACKAGE = {"onnx": "onnx", "torch": "torch", "tvm": "tvm"}


def convert(source: Any, **options: Any) -> Model:
    """What `tirc.compile` compiles for a model. `options` go to the function that converts its kind."""
    extra = _extra_for(source)
    require_extra(extra)
    if extra == "onnx":
        from .onnx_model import convert_onnx

        return convert_onnx(source, **options)
    if extra == "torch":
        from .torch_program import convert_torch

        return convert_torch(source, **options)
    from .tvm_module import convert_tvm

    return convert_tvm(source, **options)


def _extra_for(source: object) -> str:
    """Tells a model's kind without importing any framework."""
    if isinstance(source, (str, os.PathLike)):
        suffix = Path(source).suffix.lower()
        if suffix not in _EXTRA_OF_SUFFIX:
            raise TypeError(f"'{os.fspath(source)}' is not named as a model is, with .onnx or .pt2 at its end")
        return _EXTRA_OF_SUFFIX[suffix]
    # TVM's exporters give a tuple of the module and its parameters.
    model = source[0] if isinstance(source, tuple) and source else source
    for base in type(model).__mro__:
        if extra := _EXTRA_OF_PACKAGE.get(base.__module__.partition(".")[0]):
            return extra
    raise TypeError(
        f"cannot compile an object of type {type(source).__name__}; give TVMScript text, a path, a T.prim_func, "
        "a TVM IRModule, an ONNX model or a torch.export program"
    )
