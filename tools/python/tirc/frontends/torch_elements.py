"""PyTorch's operators that compute each element on its own, as formulas in TVM's tensor expressions.

TVM's front end has most of them, but it does not promote types as PyTorch does, ignores arguments such as `alpha`,
reads out of range at a negative index, and loses track of symbolic shapes. Here the result's shape and type are
always the ones that PyTorch traced.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tvm import te, tirx

from .elements import (
    Expr,
    Indices,
    broadcast,
    cast,
    dtype_of,
    from_start,
    is_float,
    is_nan,
    not_equal,
    padded,
    replaced,
)

# Arithmetic. Each formula is given operands of one type.


def _like(number: float, value: Expr) -> Expr:
    return cast(number, dtype_of(value))


def _divide(a: Expr, b: Expr, rounding_mode: str | None = None) -> Expr:
    if not is_float(a):
        return tirx.floordiv(a, b) if rounding_mode == "floor" else tirx.truncdiv(a, b)
    if rounding_mode == "floor":
        return tirx.nearbyint((a - _remainder(a, b)) / b)
    return a / b if rounding_mode is None else tirx.trunc(a / b)


def _remainder(a: Expr, b: Expr) -> Expr:
    if not is_float(a):
        return tirx.floormod(a, b)
    rest, zero = tirx.fmod(a, b), _like(0, a)
    return tirx.Select(tirx.any(tirx.all(rest < zero, b > zero), tirx.all(rest > zero, b < zero)), rest + b, rest)


def _power(a: Expr, b: Expr) -> Expr:
    if is_float(a):
        return tirx.call_intrin(dtype_of(a), "tirx.pow", a, b)  # tirx.power prints a warning for a cube.
    if not isinstance(b, tirx.IntImm):
        raise NotImplementedError("a power of integers needs a constant exponent")
    return functools.reduce(operator.mul, [a] * b.value, _like(1, a))


def _clamp(x: Expr, min: Expr = None, max: Expr = None) -> Expr:
    # With a NaN, TIR's max and min give their second operand.
    x = x if min is None else tirx.max(min, x)
    return x if max is None else tirx.min(max, x)


def _expm1(x: Expr) -> Expr:
    return tirx.call_pure_extern(dtype_of(x), "expm1" if dtype_of(x) == "float64" else "expm1f", x)


def _elu(x: Expr, alpha: Expr = 1.0, scale: Expr = 1.0, input_scale: Expr = 1.0) -> Expr:
    return tirx.Select(x > 0, x, _expm1(x * input_scale) * alpha) * scale


def _rounding(function: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
    return lambda x: function(x) if is_float(x) else x


_SAME_IN_TIR = (
    "abs acos acosh asin asinh atan atan2 atanh copysign cos cosh erf exp exp2 hypot log log10 log1p log2 rsqrt sigmoid "
    "sin sinh sqrt tan tanh"
)

# The operands have the result's type, or float32 for a float of 16 bits, or int32 for a bool.
ARITHMETIC: dict[str, Callable[..., Expr]] = {
    **{name: getattr(tirx, name) for name in _SAME_IN_TIR.split()},
    "add": lambda a, b, alpha=None: a + (b if alpha is None else b * alpha),
    "sub": lambda a, b, alpha=None: a - (b if alpha is None else b * alpha),
    "mul": operator.mul,
    "div": _divide,
    "floor_divide": functools.partial(_divide, rounding_mode="floor"),
    "remainder": _remainder,
    "fmod": lambda a, b: tirx.fmod(a, b) if is_float(a) else tirx.truncmod(a, b),
    "pow": _power,
    "neg": lambda x: x * _like(-1, x) if is_float(x) else _like(0, x) - x,
    "reciprocal": lambda x: _like(1, x) / x,
    "sign": lambda x: cast(x > _like(0, x), dtype_of(x)) - cast(x < _like(0, x), dtype_of(x)),
    "expm1": _expm1,
    "floor": _rounding(tirx.floor),
    "ceil": _rounding(tirx.ceil),
    "trunc": _rounding(tirx.trunc),
    "maximum": lambda a, b: tirx.Select(is_nan(a), a, tirx.max(a, b)),
    "minimum": lambda a, b: tirx.Select(is_nan(a), a, tirx.min(a, b)),
    "clamp": _clamp,
    "hardtanh": lambda x, min_val=-1.0, max_val=1.0: _clamp(x, min_val, max_val),
    "relu": lambda x: _clamp(x, _like(0, x)),
    "elu": _elu,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift,
    "bitwise_right_shift": operator.rshift,
    "__lshift__": operator.lshift,
    "__rshift__": operator.rshift,
}

# The operands have the type that PyTorch promotes them to.
TESTS: dict[str, Callable[..., Expr]] = {
    "eq": tirx.EQ,
    "ne": not_equal,
    "lt": tirx.LT,
    "le": tirx.LE,
    "gt": tirx.GT,
    "ge": tirx.GE,
    "isnan": is_nan,
    "isinf": lambda x: tirx.EQ(tirx.abs(x), _like(math.inf, x)) if is_float(x) else False,
    "logical_not": lambda x: tirx.Not(cast(x, "bool")),
    "logical_and": lambda a, b: tirx.And(cast(a, "bool"), cast(b, "bool")),
    "logical_or": lambda a, b: tirx.Or(cast(a, "bool"), cast(b, "bool")),
    "logical_xor": lambda a, b: tirx.NE(cast(a, "bool"), cast(b, "bool")),
    "bitwise_not": lambda x: tirx.Not(x) if dtype_of(x) == "bool" else ~x,
}


# Making and moving elements. Each formula is given the result's indices and type, then the operator's own arguments.


def _slice_start(start: Expr, extent: Expr) -> Expr:
    return tirx.max(from_start(0 if start is None else start, extent), cast(0, "int64"))


def _slice(
    at: Indices, _: str, x: te.Tensor, dim: int = 0, start: Expr = None, end: Expr = None, step: Expr = 1
) -> Expr:
    return x(*replaced(at, dim, _slice_start(start, x.shape[dim]) + at[dim] * step))


def _slice_scatter(
    at: Indices,
    dtype: str,
    x: te.Tensor,
    src: te.Tensor,
    dim: int = 0,
    start: Expr = None,
    end: Expr = None,
    step: Expr = 1,
) -> Expr:
    offset = at[dim] - _slice_start(start, x.shape[dim])
    is_inside = tirx.all(offset >= 0, tirx.EQ(offset % step, cast(0, "int64")), offset // step < src.shape[dim])
    return tirx.if_then_else(is_inside, cast(src(*replaced(at, dim, offset // step)), dtype), x(*at))


def _select(at: Indices, _: str, x: te.Tensor, dim: int, index: Expr) -> Expr:
    dim %= x.ndim
    return x(*at[:dim], from_start(index, x.shape[dim]), *at[dim:])


def _index(at: Indices, _: str, x: te.Tensor, indices: Sequence[te.Tensor | None]) -> Expr:
    """The indices are broadcast together. Their dimensions stand where they do if they are adjacent, or else first."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    rank = max(index.ndim for index in given.values())
    first = min(given) if max(given) - min(given) + 1 == len(given) else 0
    shared, others = at[first : first + rank], iter(at[:first] + at[first + rank :])
    return x(
        *[
            from_start(broadcast(shared, given[dim]), x.shape[dim]) if dim in given else next(others)
            for dim in range(x.ndim)
        ]
    )


def _cat(at: Indices, dtype: str, tensors: Sequence[te.Tensor], dim: int = 0) -> Expr:
    # An empty vector may be joined to tensors of any rank.
    *leading, last = [tensor for tensor in tensors if tensor.ndim == len(at)]
    parts, offset = [], at[dim]
    for tensor in leading:
        parts.append((offset < tensor.shape[dim], cast(tensor(*replaced(at, dim, offset)), dtype)))
        offset = offset - tensor.shape[dim]
    result = cast(last(*replaced(at, dim, offset)), dtype)
    for is_inside, value in reversed(parts):
        result = tirx.if_then_else(is_inside, value, result)
    return result


def _pad(at: Indices, _: str, x: te.Tensor, pad: Sequence[Expr], value: Expr = 0) -> Expr:
    """`pad` has a pair for each of the last dimensions, the innermost first."""
    return padded(at, x, [0] * (x.ndim - len(pad) // 2) + list(pad[::2])[::-1], value)


def _as_strided(
    at: Indices, _: str, x: te.Tensor, size: Any, stride: Sequence[Expr], storage_offset: Expr = None
) -> Expr:
    """`x` must be dense."""
    position = sum((i * step for i, step in zip(at, stride)), cast(storage_offset or 0, "int64"))
    source: Indices = []
    for extent in reversed(x.shape):
        source.insert(0, position % extent)
        position = position // extent
    return x(*source)


def _unfold(at: Indices, _: str, x: te.Tensor, dim: int, size: Expr, step: Expr) -> Expr:
    return x(*replaced(at[:-1], dim, at[:-1][dim] * step + at[-1]))


def _arange(at: Indices, dtype: str, start: Expr, end: Expr, step: Expr = 1) -> Expr:
    is_whole = not any(isinstance(number, float) for number in (start, step))
    wide = "int64" if is_whole else "float64" if dtype == "float64" else "float32"
    return cast(start, wide) + cast(at[0], wide) * cast(step, wide)


MOVES: dict[str, Callable[..., Expr]] = {
    "_to_copy": lambda at, _, x: x(*at),
    "convert_element_type": lambda at, _, x: x(*at),
    "expand": lambda at, _, x, size: broadcast(at, x),
    "copy": lambda at, _, x, src, non_blocking=False: broadcast(at, src),
    "where": lambda at, dtype, condition, a, b: tirx.Select(
        cast(broadcast(at, condition), "bool"), cast(broadcast(at, a), dtype), cast(broadcast(at, b), dtype)
    ),
    "slice": _slice,
    "slice_scatter": _slice_scatter,
    "select": _select,
    "index": _index,
    "_unsafe_index": _index,
    "index_select": lambda at, _, x, dim, index: x(*replaced(at, dim, broadcast([at[dim] if at else 0], index))),
    "gather": lambda at, _, x, dim, index: x(*replaced(at, dim, index(*at))),
    "embedding": lambda at, _, weight, indices, *for_gradients: weight(indices(*at[:-1]), at[-1]),
    "repeat": lambda at, _, x, repeats: x(*[i % extent for i, extent in zip(at[len(at) - x.ndim :], x.shape)]),
    "cat": _cat,
    "constant_pad_nd": _pad,
    "as_strided": _as_strided,
    "unfold": _unfold,
    "arange": _arange,
    "iota": lambda at, dtype, length, start, step: _arange(at, dtype, start, None, step),
    "full": lambda at, _, size, fill_value: fill_value,
    "full_like": lambda at, _, x, fill_value: fill_value,
    "scalar_tensor": lambda at, _, value: value,
    "empty": lambda at, _, size: 0,
    "empty_strided": lambda at, _, size, stride: 0,
    "empty_permuted": lambda at, _, size, order: 0,
}
