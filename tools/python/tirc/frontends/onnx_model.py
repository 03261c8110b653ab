"""Takes an ONNX model through TVM's front end, which sees only the weights' shapes."""

import collections
import contextlib
import dataclasses
import io
import math
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner

from .._errors import CompileError
from .._model import Model
from .failures import blaming
from .onnx_graph import import_graph
from .tvm_module import LARGEST_FOLDED_CONSTANT, convert_module, identifier

Shapes = Mapping[str, Sequence[int | str]]


def convert_onnx(source: Any, *, shapes: Shapes | None = None) -> Model:
    """`shapes` replaces the shapes of some inputs. Each extent is a number, or the name of a symbolic size."""
    if isinstance(source, onnx.ModelProto):
        model, name, folder = source, "<ONNX model>", None
    elif isinstance(source, (str, os.PathLike)):
        name, folder = os.fspath(source), Path(source).parent
        contents = Path(source).read_bytes()
        with blaming(f"'{name}' is not an ONNX model", "It may be cut short, or be a pointer of Git LFS."):
            model = onnx.load_model_from_string(contents)
    else:
        raise TypeError(f"cannot compile ONNX's {type(source).__name__}; give a ModelProto or a path")
    if not model.graph.output:
        raise CompileError(f"{name} has no graph with outputs")

    initialized = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in initialized]
    weights = [tensor for tensor in model.graph.initializer if math.prod(tensor.dims) > LARGEST_FOLDED_CONSTANT]
    outline = _outline(model, inputs, weights)
    _set_shapes(outline.graph.input[: len(inputs)], shapes or {}, name)
    with blaming(
        f"cannot read the tensors of {name}",
        "If they are in other files, keep those beside the model and give tirc its path.",
    ):
        if folder is not None:
            onnx.load_external_data_for_model(outline, os.fspath(folder))
        arrays = [_array_of(tensor, folder) for tensor in weights]

    with (
        blaming(
            f"TVM's ONNX front end failed on {name}",
            "Try fixing the inputs' sizes with shapes={...} (--shape for tirc export), exporting it with another "
            "opset, or compiling the PyTorch model that it came from.",
        ),
        # It prints whole tensors when it fails, and warns of what tirc handles, such as sizes with no name.
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        if outline.functions:
            outline = onnx.inliner.inline_local_functions(outline)
        module = import_graph(outline)
    module["main"] = module["main"].with_attr("num_input", len(inputs))
    converted = convert_module(module, {"main": arrays}, name)
    return dataclasses.replace(
        converted,
        flatten_arguments=_taking_a_dict(converted.flatten_arguments),
        pack_results=_packing([output.name for output in model.graph.output]),
    )


def _outline(
    model: onnx.ModelProto, inputs: Sequence[onnx.ValueInfoProto], weights: Sequence[onnx.TensorProto]
) -> onnx.ModelProto:
    """A copy in which the weights are inputs, after the others. It is small, however large the model is."""
    graph = model.graph
    apart = {tensor.name for tensor in weights}
    outline = onnx.helper.make_graph(
        graph.node,
        graph.name or "model",
        [
            *inputs,
            *(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims) for tensor in weights),
        ],
        graph.output,
        [tensor for tensor in graph.initializer if tensor.name not in apart],
    )
    return onnx.helper.make_model(
        outline, ir_version=model.ir_version, opset_imports=model.opset_import, functions=model.functions
    )


def _set_shapes(inputs: Sequence[onnx.ValueInfoProto], shapes: Shapes, model_name: str) -> None:
    """Applies `shapes`, and gives each symbolic size a name that TVM prints as Python."""
    known = [value.name for value in inputs]
    for name in shapes:
        if name not in known:
            raise CompileError(f"{model_name} has no input named '{name}'; it has {', '.join(known)}")
    sizes: dict[str, str] = {}
    for value in inputs:
        if not value.type.HasField("tensor_type"):
            raise CompileError(f"the input '{value.name}' of {model_name} is not a tensor")
        tensor = value.type.tensor_type
        if value.name in shapes:
            tensor.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.elem_type, list(shapes[value.name])).tensor_type)
        if not tensor.HasField("shape"):
            raise CompileError(f"the input '{value.name}' of {model_name} has no rank; give it one with shapes={{...}}")
        for axis, extent in enumerate(tensor.shape.dim):
            if extent.HasField("dim_value") and extent.dim_value >= 0:
                continue
            # Exporters mark a size of its own in many ways. An expression such as "past + 1" is only a name to ONNX.
            is_unnamed = re.fullmatch(r"|\?|-1|None", extent.dim_param)
            key = f"{value.name}_{axis}" if is_unnamed else extent.dim_param
            extent.dim_param = sizes.setdefault(key, identifier(key, [*known, *sizes.values()]))


def _array_of(tensor: onnx.TensorProto, folder: Path | None) -> Any:
    if folder is None and onnx.external_data_helper.uses_external_data(tensor):
        raise ValueError(f"the data of '{tensor.name}' was not loaded")
    return onnx.numpy_helper.to_array(tensor, os.fspath(folder or ""))


def _taking_a_dict(rename: Callable[[tuple, dict], tuple[tuple, dict]] | None) -> Callable[..., tuple[tuple, dict]]:
    """The inputs may also come in one mapping, as ONNX Runtime takes them."""

    def flatten(args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        if len(args) == 1 and isinstance(args[0], Mapping):
            kwargs = {**args[0], **kwargs}
            args = ()
        return rename(args, kwargs) if rename else (args, kwargs)

    return flatten


def _packing(names: Sequence[str]) -> Callable[[list], Any]:
    """One output is returned as it is, and several as a named tuple."""
    outputs = collections.namedtuple("Outputs", [identifier(name) for name in names], rename=True)  # type: ignore[misc]
    return lambda results: results[0] if len(results) == 1 else outputs(*results)
