"""Prints a module of TVM's, at any stage, as the text that tirc reads, and sets its weights apart."""

import ast
import dataclasses
import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import relax
from tvm.relax.frontend import nn

from .._errors import CompileError
from .._model import Model
from .failures import blaming
from .tvm_constants import lift_constants
from .tvm_lowered import undo_lowering
from .tvm_packed import unpacked

# A constant with more elements is taken for a weight, and so is kept from TVM's constant folding, which would undo a
# quantization. Smaller ones may be shapes or axes, whose values legalizing needs.
LARGEST_FOLDED_CONSTANT = 16

# Tensors for the last parameters of each graph, by the graph's name. None leaves a parameter to the caller.
Weights = Mapping[str, Sequence[Any]]


def convert_tvm(source: Any, *, spec: Any = None) -> Model:
    """Takes an IRModule, a function, an `nn.Module` with its `spec`, or what `export_tvm` or `detach_params` gives."""
    if isinstance(source, nn.Module):
        source = _export(source, spec)
    elif spec is not None:
        raise TypeError("'spec' applies only to a relax.frontend.nn.Module")
    module, parameters = source[:2] if isinstance(source, tuple) else (source, {})
    if isinstance(module, tvm.ir.BaseFunc):
        module = tvm.IRModule({str(module.attrs.get("global_symbol", "main")): module})
    if not isinstance(module, tvm.IRModule):
        raise TypeError(f"cannot compile TVM's {type(module).__name__}; give an IRModule or a PrimFunc")
    if isinstance(parameters, Mapping):
        return convert_module(module, parameters, "<TVM module>")
    tensors = [parameter.data for _, parameter in parameters]
    weights = {name: tensors for name, graph in graphs_of(module) if _count_weights(graph) != 0}
    return convert_module(module, weights, "<TVM module>")


def convert_module(module: tvm.IRModule, weights: Weights, name: str) -> Model:
    """A graph's attribute "params" gives its weights too. `module` does not change."""
    entry = _default_entry(module)
    inputs = [parameter.name for parameter in module[entry].params] if entry else []
    module, tensors = _take_weights(module, weights)
    with blaming(
        f"TVM's passes failed on {name}",
        "Try fixed sizes, or apply DecomposeOpsForInference and relax.get_pipeline('zero') yourself to find the cause.",
    ):
        for kernel_name, kernel in module.functions_items():
            if isinstance(kernel, tvm.tirx.PrimFunc):
                module[kernel_name] = _with_valid_names(unpacked(kernel))
        module = undo_lowering(module)
        if _needs_legalizing(module):
            module = lift_constants(module, LARGEST_FOLDED_CONSTANT, tensors)
            module = relax.get_pipeline("zero")(relax.transform.DecomposeOpsForInference()(module))
        module = lift_constants(module, 0, tensors)
        # What is left for the metadata is the scalars that TVM cannot print.
        text = module.script(show_meta=True)

    # The printer changes a name that it has used for something else.
    printed = _printed_parameters(text)
    by_printed_name = {
        name + suffix: tensor
        for graph_name, graph in graphs_of(module)
        for parameter, name in zip(graph.params, printed[graph_name])
        for suffix, tensor in _pieces(tensors.get(parameter.name))
    }
    renamed = {old: new for old, new in zip(inputs, printed.get(entry or "", [])) if old != new}
    model = Model(text, name, by_printed_name, entry)
    return dataclasses.replace(model, flatten_arguments=_renaming(renamed)) if renamed else model


def graphs_of(module: tvm.IRModule) -> list[tuple[str, relax.Function]]:
    return [(name.name_hint, graph) for name, graph in module.functions_items() if isinstance(graph, relax.Function)]


def identifier(name: str, taken: Iterable[str] = ()) -> str:
    """A name like `name` that Python accepts, and that is not among `taken`. TVM prints others too."""
    result = re.sub(r"\W", "_", name, flags=re.ASCII)
    if not result.isidentifier():
        result = "v" + result
    while keyword.iskeyword(result) or result == "metadata" or result in taken:
        result += "_"
    return result


def _export(module: nn.Module, spec: Any) -> tuple[Any, ...]:
    if spec is None and not hasattr(module, "get_default_spec"):
        raise TypeError(
            "a relax.frontend.nn.Module needs the shapes of its inputs, as in "
            "spec={'forward': {'x': nn.spec.Tensor([1, 8], 'float32')}}"
        )
    with blaming("TVM's nn front end failed", "Check that the spec names each argument of each method."):
        return tuple(module.export_tvm(module.get_default_spec() if spec is None else spec))


def _default_entry(module: tvm.IRModule) -> str | None:
    """The graph that a plain call runs. `nn` adds one that makes the caches, which does not count."""
    public = [name for name, graph in graphs_of(module) if "global_symbol" in graph.attrs]
    public = [name for name in public if name != "_initialize_effect"]
    usual = [name for name in ("main", "forward") if name in public]
    return usual[0] if usual else public[0] if len(public) == 1 else None


def _count_weights(graph: relax.Function) -> int:
    return len(graph.params) - int(graph.attrs.get("num_input", len(graph.params)))


def _take_weights(module: tvm.IRModule, weights: Weights) -> tuple[tvm.IRModule, dict[str, Any]]:
    """Gives the weights by name. Each parameter gets a valid name, which no parameter with another value has."""
    module = module.clone()
    values: dict[str, Any] = {}
    for name, graph in graphs_of(module):
        given = list(weights.get(name, graph.attrs.get("params", [])))
        if _count_weights(graph) == 1 and isinstance(graph.params[-1].ty, relax.TupleType) and given:
            given = [given]  # They are packed in one tuple.
        if len(given) > (_count_weights(graph) or len(graph.params)):
            raise CompileError(f"'{name}' is given {len(given)} weights, which is more than it has parameters for")
        first_weight = len(graph.params) - len(given)
        names: set[str] = set()
        replacements = {}
        for parameter, value in zip(graph.params, [None] * first_weight + given):
            own = identifier(parameter.name, names)
            while not _is_same(values.setdefault(own, value), value):
                own = identifier(own + "_", names)
            names.add(own)
            if own != parameter.name:
                replacements[parameter] = relax.Var(own, parameter.ty)
        graph = graph.without_attr("params")
        if given and "num_input" not in graph.attrs:
            graph = graph.with_attr("num_input", first_weight)
        module[name] = _with_replaced(graph, replacements)
    return module, {name: value for name, value in values.items() if value is not None}


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_is_same, first, second))
    return first is second


def _with_valid_names(kernel: tvm.tirx.PrimFunc) -> tvm.tirx.PrimFunc:
    """A layer's buffers are named after its operands."""
    invalid = [var for var in kernel.params if identifier(var.name) != var.name]
    return _with_replaced(kernel, {var: tvm.ir.Var(identifier(var.name), var.ty) for var in invalid})


def _with_replaced(function: Any, replacements: dict[tvm.ir.Var, tvm.ir.Var]) -> Any:
    if not replacements:
        return function
    return tvm_ffi.structural_map(function, (tvm.ir.Var, lambda var: replacements.get(var, var)))


def _needs_legalizing(module: tvm.IRModule) -> bool:
    """A module that is legalized stays as it is, with whatever fusion and schedules its author chose."""
    operators: list[tvm.ir.Op] = []

    def note(expression: relax.Expr) -> None:
        if isinstance(expression, relax.Call) and isinstance(expression.op, tvm.ir.Op):
            operators.append(expression.op)

    for _, graph in graphs_of(module):
        relax.analysis.post_order_visit(graph, note)
    # Scheduling leaves reshapes, which tirc reads.
    return any(op.get_attr("FLegalize") is not None and op.name != "relax.reshape" for op in set(operators))


def _printed_parameters(text: str) -> dict[str, list[str]]:
    """The names of each graph's parameters. TVM prints a signature on one line."""
    result = {}
    for line in re.findall(r"^    @R\.function.*\n    (def .*)$", text, re.MULTILINE):
        definition = ast.parse(line + " pass").body[0]
        assert isinstance(definition, ast.FunctionDef)
        result[definition.name] = [argument.arg for argument in definition.args.args]
    return result


def _pieces(value: Any) -> list[tuple[str, Any]]:
    """tirc takes a tuple `p` as `p.0`, `p.1` and so on."""
    pieces = [(f".{i}", field) for i, field in enumerate(value)] if isinstance(value, list) else [("", value)]
    return [(suffix, tensor) for suffix, tensor in pieces if tensor is not None]


def _renaming(names: Mapping[str, str]) -> Callable[[tuple, dict], tuple[tuple, dict]]:
    return lambda args, kwargs: (args, {names.get(name, name): value for name, value in kwargs.items()})
