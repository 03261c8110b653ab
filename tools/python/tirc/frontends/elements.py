"""What the formulas for PyTorch's and ONNX's operators have in common. Each gives one element of a result."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tvm import relax, te, tirx

Expr = Any  # A scalar expression of TVM's, or a Python number.
Indices = list[Expr]

_NEVER_FUSED = 8  # TVM's OpPatternKind::kOpaque.
_LARGEST_FLOAT = {
    "float16": 65504.0,
    "bfloat16": 3.3895313892515355e38,
    "float32": 3.4028234663852886e38,
    "float64": math.inf,
}


def dtype_of(value: Expr) -> str:
    return str(value.ty.dtype)


def cast(value: Expr, dtype: str) -> Expr:
    if isinstance(value, (bool, int, float)):
        if dtype == "bool":
            return tirx.const(bool(value), dtype)
        # TVM refuses a literal that does not fit.
        if "float" in dtype and abs(value) > _LARGEST_FLOAT[dtype]:
            value = math.copysign(math.inf, value)
        return tirx.const(float(value) if "float" in dtype else int(value), dtype)
    if dtype == "bool" and dtype_of(value) != "bool":
        return not_equal(value, cast(0, dtype_of(value)))
    return value.astype(dtype)


def broadcast(at: Indices, x: Any) -> Expr:
    """The element of a tensor or a number that goes with the result's element `at`."""
    if not isinstance(x, te.Tensor):
        return x
    return x(*[0 if is_one(extent) else i for i, extent in zip(at[len(at) - x.ndim :], x.shape)])


def is_constant(value: Expr, number: int) -> bool:
    return isinstance(value, tirx.IntImm) and value.value == number


def is_one(extent: Expr) -> bool:
    return is_constant(extent, 1)


def compute(
    builder: relax.BlockBuilder,
    name: str,
    shape: Sequence[Expr],
    dtype: str,
    element: Callable[..., Expr],
    *operands: Any,
) -> relax.Expr:
    """The tensor whose element at the indices `at` is `element(at, *operands)`.

    Each tensor or symbolic size that `element` uses must be among `operands`, which may be nested.
    """

    def tensor(own_shape: Sequence[Expr], *own: Any) -> te.Tensor:
        return te.compute(own_shape, lambda *at: cast(element(list(at), *own), dtype), name=name)

    return builder.emit_te(tensor, list(shape), *operands, primfunc_name_hint=name.strip("_"))


def with_shape(builder: relax.BlockBuilder, tensor: relax.Expr, shape: Sequence[Expr]) -> relax.Expr:
    """The tensor, under other expressions for the same extents. Each call checks that they are equal.

    It is a copy, which tirc makes a view of. A `match_cast` from `min(n, 512)` to `n` would crash TVM's passes.
    """
    dtype = dtype_of(tensor)
    source = te.placeholder([tirx.Var(f"extent{axis}", "int64") for axis in range(len(shape))], dtype, "source")
    copy = te.create_prim_func([source, te.compute(source.shape, lambda *at: source(*at), "same_extents")])
    kernel = builder.add_func(copy.without_attr("global_symbol").with_attr("op_pattern", _NEVER_FUSED), "same_extents")
    return builder.emit(relax.call_tir(kernel, [tensor], relax.TensorType(list(shape), dtype)))


def is_float(value: Expr) -> bool:
    return "float" in dtype_of(value)


def is_nan(a: Expr) -> Expr:
    return tirx.isnan(a) if is_float(a) else tirx.const(False, "bool")


def not_equal(a: Expr, b: Expr) -> Expr:
    return tirx.any(tirx.NE(a, b), is_nan(a), is_nan(b))


def replaced(at: Indices, dim: int, index: Expr) -> Indices:
    result = list(at)
    if result:  # PyTorch lets a tensor with no dimensions be indexed along dimension 0.
        result[dim] = index
    return result


def from_start(index: Expr, extent: Expr) -> Expr:
    """A negative index counts from the end."""
    index = cast(index, "int64")
    return tirx.Select(index < 0, index + extent, index)


def padded(at: Indices, x: te.Tensor, before: Sequence[Expr], value: Expr) -> Expr:
    """`before` has the padding at the start of each dimension, which may be negative."""
    source = [i - offset for i, offset in zip(at, before)]
    bounds = [tirx.all(i >= 0, i < extent) for i, extent in zip(source, x.shape)]
    return tirx.if_then_else(tirx.all(True, *bounds), x(*source), cast(value, str(x.dtype)))
