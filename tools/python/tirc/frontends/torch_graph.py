"""Takes a graph of ATen operators through TVM's PyTorch front end, and checks each step against PyTorch's trace.

The graph must be functional, and decomposed by `torch_decompositions`. Its weights are inputs like any other.
"""

import collections
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import tvm
import tvm_ffi
from torch import fx
from tvm import relax
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from .._errors import CompileError
from .elements import broadcast, cast, compute, dtype_of, with_shape
from .failures import cause_of
from .torch_elements import ARITHMETIC, MOVES, TESTS
from .torch_sizes import SYMBOLIC, Sizes, expression_of

_RESHAPES = {"view", "_unsafe_view", "squeeze", "unsqueeze", "clone", "alias", "detach", "lift_fresh_copy"}
# Keywords that say where and how a result is stored. The trace gives its type.
_STORAGE = {
    "dtype",
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "requires_grad",
    "implicit",
    "sparse_grad",
}
_REDUCTIONS = {"amax": relax.op.max, "amin": relax.op.min, "any": relax.op.max, "prod": relax.op.prod}
_HALVES = ("float16", "bfloat16")


def import_graph(
    graph: fx.GraphModule, inputs: Mapping[fx.Node, str], weights: Mapping[fx.Node, str], outputs: Sequence[fx.Node]
) -> tvm.IRModule:
    """A module whose "main" takes `inputs` and then `weights`, under the given names, and gives a tuple of `outputs`.

    An input is a tensor or a SymInt. An output that is a symbolic number becomes a tensor with no dimensions.
    """
    importer = _Importer()
    builder = importer.block_builder = relax.BlockBuilder()
    parameters = importer.declare({**inputs, **weights})
    with builder.function("main", parameters, {"num_input": len(inputs)}):
        importer.translate(graph, outputs)
        builder.emit_func_output(relax.Tuple([importer.tensor_of(output) for output in outputs]))
    # TVM fuses only within dataflow blocks, which an 'if' cannot be in.
    return relax.transform.ConvertToDataflow(1)(builder.get())


def needed_nodes(outputs: Sequence[fx.Node]) -> set[fx.Node]:
    needed, pending = set(outputs), list(outputs)
    while pending:
        fresh = set(pending.pop().all_input_nodes) - needed
        needed |= fresh
        pending += fresh
    return needed


def _dtype(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _name_of(node: fx.Node) -> str:
    """The operator's name, without its overload's."""
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def _place_of(node: fx.Node) -> str:
    """The innermost line that made a node, outside PyTorch if there is one."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.stack_trace or "")
    own = [frame for frame in frames if not frame[0].startswith(torch.__path__[0])] or frames
    return " at {}:{}".format(*own[-1]) if own else ""


class _Importer(ExportedProgramImporter):
    """`env` holds what each node has become."""

    env: Any

    def __init__(self) -> None:
        super().__init__()
        self.sizes = Sizes()

    def declare(self, names: Mapping[fx.Node, str]) -> list[relax.Var]:
        # Plain symbols come first, so that an extent such as 2 * n finds n known.
        for node in names:
            value = node.meta["val"]
            extents = value.shape if isinstance(value, torch.Tensor) else [value]
            self.sizes.shape([extent for extent in extents if expression_of(extent).is_Symbol])
        parameters = []
        for node, name in names.items():
            value = node.meta["val"]
            if isinstance(value, torch.Tensor):
                self.env[node] = relax.Var(name, self._type_of(value))
                parameters.append(self.env[node])
            else:
                parameters.append(relax.Var(name, relax.ShapeType(self.sizes.shape([value]))))
        return parameters

    def translate(self, graph: fx.GraphModule, outputs: Sequence[fx.Node]) -> None:
        needed = needed_nodes(outputs)
        for node in graph.graph.nodes:
            if node in self.env or node not in needed:
                continue
            try:
                self.env[node] = self._translate_node(graph, node)
            except CompileError:
                raise
            except Exception as error:
                raise CompileError(
                    f"TVM's PyTorch front end failed on {node.target}{_place_of(node)}: {cause_of(error)}\n"
                    "Try fixed sizes, or write that step with other operators. Under torch.compile, "
                    "torch.compiler.disable leaves a function to PyTorch."
                ) from error

    def tensor_of(self, node: fx.Node) -> relax.Expr:
        value = node.meta["val"]
        if isinstance(value, torch.Tensor):
            return self.env[node]
        number = self.sizes.translate(value)
        return compute(self.block_builder, "number", [], dtype_of(number), lambda at, given: given, number)

    def _type_of(self, value: torch.Tensor) -> relax.TensorType:
        if value.layout != torch.strided or value.is_complex():
            raise CompileError(f"a tensor of {value.dtype} with the layout {value.layout} is not supported")
        return relax.TensorType(self.sizes.shape(value.shape), _dtype(value.dtype))

    def _translate_node(self, graph: fx.GraphModule, node: fx.Node) -> Any:
        value, name = node.meta.get("val"), _name_of(node)
        if node.op == "get_attr":
            attribute = operator.attrgetter(str(node.target))(graph)
            is_tensor = isinstance(attribute, torch.Tensor)
            return relax.const(self._convert_pytorch_tensor_to_tvm(attribute)) if is_tensor else attribute
        if isinstance(value, (bool, int, float)):
            return value
        if isinstance(value, SYMBOLIC):
            if not self.sizes.knows(value):
                self.sizes.define(value, self._read_number(node))
            return self.sizes.translate(value)
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            raise CompileError(
                f"{node.target}{_place_of(node)} draws random numbers, which tirc does not do. "
                "For dropout, call model.eval() first. Otherwise pass the numbers as an input."
            )
        result = self._translate_operator(node, name)
        return self._conformed(result, value) if isinstance(value, torch.Tensor) else result

    def _translate_operator(self, node: fx.Node, name: str) -> Any:
        if node.target is operator.getitem:
            return self._field(*node.args)
        args = self._retrieve_args(node.args)
        kwargs = {key: self._retrieve_args(value) for key, value in node.kwargs.items() if key not in _STORAGE}
        if name == "copy" and tvm_ffi.structural_equal(args[0].ty.shape, args[1].ty.shape):
            return args[1]
        if name in _RESHAPES:
            shape = relax.ShapeExpr(self.sizes.shape(node.meta["val"].shape))
            return args[0] if tvm_ffi.structural_equal(args[0].ty.shape, shape) else relax.op.reshape(args[0], shape)
        if name in ARITHMETIC or name in TESTS:
            return self._elementwise(node, name, args, kwargs)
        if name in MOVES:
            return self._move(node, name, args, kwargs)
        if name == "cond":
            return self._branch(*args)
        if name in ("mm", "bmm"):
            return relax.op.matmul(*args, out_dtype="float32" if dtype_of(args[0]) in _HALVES else None)
        if name in _REDUCTIONS:
            return _reduce(_REDUCTIONS[name], node.meta["val"].dtype, *args, **kwargs)
        if name in ("cumsum", "cumprod"):
            return getattr(relax.op, name)(args[0], args[1], _dtype(node.meta["val"].dtype))
        if name == "scatter_add":
            return relax.op.scatter_elements(args[0], args[2], args[3], args[1], reduction="add")
        if name == "nonzero":
            rank, count = node.meta["val"].shape[1], node.meta["val"].shape[0]
            rows = relax.TensorType(self.sizes.shape([rank, count]), "int64")
            return relax.op.permute_dims(self.block_builder.match_cast(relax.op.nonzero(args[0]), rows))
        return self._with_tvms_converter(node)

    def _with_tvms_converter(self, node: fx.Node) -> Any:
        converter = self.convert_map.get(getattr(node.target, "__name__", None))
        if converter is None:
            raise NotImplementedError("it does not have this operator")
        _refuse_ignored_arguments(node)
        if _name_of(node).startswith(("max_pool", "avg_pool")) and node.args[2:3] == ([],):
            node.update_arg(2, node.args[1])  # No strides mean the window's size.
        # PyTorch computes with 16-bit floats in float32, and rounds once. Moving them needs no such care.
        widened = {
            argument: self.block_builder.emit(relax.op.astype(self.env[argument], "float32"))
            for argument in node.all_input_nodes
            if getattr(argument.meta.get("val"), "dtype", None) in (torch.float16, torch.bfloat16)
            and _name_of(node) not in ("permute", "flip")
        }
        outer, self.env = self.env, collections.ChainMap(widened, self.env)
        try:
            return converter(node)
        finally:
            self.env = outer

    def _conformed(self, result: relax.Expr, traced: torch.Tensor) -> relax.Expr:
        """Gives a result the type and the shape that PyTorch traced. A size that cannot be compared now is checked
        in each call."""
        builder = self.block_builder
        result = result if isinstance(result, relax.Var) else builder.emit(result)
        wanted = self._type_of(traced)
        shaped = relax.TensorType(wanted.shape, result.ty.dtype)
        if relax.analysis.type_base_check(shaped, result.ty) == relax.analysis.BaseCheckResult.FAIL_L0:
            raise ValueError(f"it gives {result.ty}, where PyTorch gives the shape {list(traced.shape)}")
        if not isinstance(result.ty.shape, relax.ShapeExpr):
            result = builder.match_cast(result, shaped)
        elif not tvm_ffi.structural_equal(result.ty.shape, wanted.shape):
            result = with_shape(builder, result, wanted.shape.values)
        return result if result.ty.dtype == wanted.dtype else builder.emit(relax.op.astype(result, wanted.dtype))

    def _field(self, source: fx.Node, position: int) -> relax.Expr:
        """Of an operator with several results, TVM often computes only the first."""
        value = self.env[source]
        if isinstance(value, (list, tuple)):
            return value[position]
        value = self.block_builder.normalize(value)
        is_tuple = isinstance(value.ty, relax.TupleType)
        if position != 0 and (not is_tuple or _name_of(source).endswith("_with_indices")):
            raise NotImplementedError(f"it computes only the first result of {source.target}")
        return relax.TupleGetItem(value, position) if is_tuple else value

    def _elementwise(self, node: fx.Node, name: str, args: Any, kwargs: Any) -> relax.Expr:
        result = node.meta["val"]
        if name in TESTS:
            formula, common = TESTS[name], _dtype(_promoted_type(node))
        else:
            formula, common = ARITHMETIC[name], _dtype(result.dtype)
            common = "float32" if common in _HALVES else "int32" if common == "bool" else common

        def element(at: list[Any], own_args: Any, own_kwargs: Any) -> Any:
            def operand(value: Any) -> Any:
                return value if value is None or isinstance(value, str) else cast(broadcast(at, value), common)

            return formula(*map(operand, own_args), **{key: operand(value) for key, value in own_kwargs.items()})

        return compute(
            self.block_builder, name, self.sizes.shape(result.shape), _dtype(result.dtype), element, args, kwargs
        )

    def _move(self, node: fx.Node, name: str, args: Any, kwargs: Any) -> relax.Expr:
        result = node.meta["val"]
        if name == "as_strided":
            source = node.all_input_nodes[0].meta["val"]
            if not source.is_contiguous() or source.storage_offset() != 0:
                raise NotImplementedError("its operand is not dense")
        dtype = _dtype(result.dtype)
        args = [argument for argument in args if not isinstance(argument, torch.dtype)]

        def element(at: list[Any], own_args: Any, own_kwargs: Any) -> Any:
            return MOVES[name](at, dtype, *own_args, **own_kwargs)

        return compute(self.block_builder, name, self.sizes.shape(result.shape), dtype, element, args, kwargs)

    def _read_number(self, node: fx.Node) -> Any:
        """The value of `tensor.item()`, for which the host waits."""
        if _name_of(node) not in ("item", "_local_scalar_dense") or not isinstance(node.meta["val"], torch.SymInt):
            raise NotImplementedError("only an integer can be read from a tensor, or passed as a number")
        return self._item(node)

    def _branch(self, condition: Any, if_true: fx.GraphModule, if_false: fx.GraphModule, operands: Any) -> relax.Expr:
        def arm(graph: fx.GraphModule) -> relax.Expr:
            self.env.update(zip(graph.graph.find_nodes(op="placeholder"), operands))
            outputs = graph.graph.output_node().args[0]
            self.block_builder.begin_scope()
            self.block_builder._begin_binding_block()
            self.translate(graph, outputs)
            results = self.block_builder.emit(relax.Tuple([self.tensor_of(output) for output in outputs]))
            block = self.block_builder._end_block()
            self.block_builder.end_scope()
            return relax.SeqExpr([block], results)

        return self.block_builder.emit(relax.If(condition, arm(if_true), arm(if_false)))


def _reduce(
    function: Callable[..., Any], result: torch.dtype, x: relax.Expr, dim: Any = None, keepdim: bool = False
) -> relax.Expr:
    dtype, axes = _dtype(result), None if dim in ([], ()) else dim
    x = relax.op.astype(x, dtype)
    # TVM has no least or greatest bool.
    reduced = function(relax.op.astype(x, "int8") if result == torch.bool else x, axes, keepdim)
    if function is relax.op.prod or not result.is_floating_point:
        return reduced

    def holds_anywhere(condition: relax.Expr) -> relax.Expr:
        return relax.op.astype(relax.op.max(relax.op.astype(condition, "int32"), axes, keepdim), "bool")

    def constant(value: float) -> relax.Expr:
        return relax.op.astype(relax.const(value, "float32"), dtype)

    # TVM's extremes start from a finite number, and may pass over a NaN.
    start = constant(-math.inf if function is relax.op.max else math.inf)
    reduced = relax.op.where(holds_anywhere(relax.op.not_equal(x, start)), reduced, start)
    return relax.op.where(holds_anywhere(relax.op.isnan(x)), constant(math.nan), reduced)


def _promoted_type(node: fx.Node) -> torch.dtype:
    def example(argument: Any) -> Any:
        value = argument.meta["val"] if isinstance(argument, fx.Node) else argument
        if isinstance(value, torch.Tensor):
            return torch.empty([0] * min(value.ndim, 1), dtype=value.dtype, device="meta")
        return 0.0 if isinstance(value, torch.SymFloat) else 0 if isinstance(value, SYMBOLIC) else value

    return torch.result_type(example(node.args[0]), example(node.args[-1]))


def _refuse_ignored_arguments(node: fx.Node) -> None:
    """TVM's converter would pass over these, and give other numbers than PyTorch."""
    divisor_position = 6
    if _name_of(node).startswith("avg_pool") and any(argument is not None for argument in node.args[divisor_position:]):
        raise NotImplementedError("it ignores divisor_override")
    if _name_of(node).endswith("_aa"):
        raise NotImplementedError("it ignores antialias")
