"""Evaluates an ONNX graph's arithmetic on shapes while it is imported.

An exporter computes the operand of a Reshape, say, with a chain of Shape, Gather, Mul and Concat. TVM follows only a few
such chains when a size is symbolic, and then no longer knows the shapes of the layers.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import tvm
import tvm_ffi
from tvm import tirx

from .elements import Expr, cast, dtype_of, is_float

LARGEST = 64  # The most elements that are followed.


class NotKnown(Exception):
    """A node needs a number where it has a symbolic size, or has a form that is not followed. TVM converts it."""


@dataclasses.dataclass
class Known:
    """A small tensor whose elements are expressions of the symbolic sizes."""

    items: list[Expr]
    shape: tuple[int, ...]
    dtype: str

    @classmethod
    def of(cls, array: np.ndarray) -> "Known":
        return cls([cast(item, array.dtype.name) for item in array.ravel().tolist()], array.shape, array.dtype.name)

    @property
    def is_constant(self) -> bool:
        return all(isinstance(item, (tirx.IntImm, tirx.FloatImm)) for item in self.items)

    def numbers(self) -> np.ndarray:
        if not self.is_constant:
            raise NotKnown
        return np.array([item.value for item in self.items], self.dtype).reshape(self.shape)

    def positions(self) -> np.ndarray:
        return np.arange(len(self.items)).reshape(self.shape)

    def picked(self, positions: Any) -> "Known":
        """NumPy moves the elements' positions in their place."""
        if np.size(positions) > LARGEST:
            raise NotKnown
        return Known([self.items[i] for i in np.ravel(positions)], np.shape(positions), self.dtype)


def _divide(a: Expr, b: Expr) -> Expr:
    return a / b if is_float(a) else tirx.truncdiv(a, b)


_ELEMENTWISE: dict[str, Callable[..., Expr]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Neg": operator.neg,
    "Floor": tirx.floor,
    "Ceil": tirx.ceil,
    "Min": lambda *items: functools.reduce(tirx.min, items),
    "Max": lambda *items: functools.reduce(tirx.max, items),
    "Equal": tirx.EQ,
    "Less": tirx.LT,
    "Greater": tirx.GT,
    "Not": tirx.Not,
    "Where": tirx.Select,
}


class SizeArithmetic:
    def __init__(self, sizes: Sequence[tirx.Var]) -> None:
        self._analyzer = tvm.sym.Analyzer()
        for size in sizes:
            self._analyzer.bind(size, tvm.ir.Range(cast(0, "int64"), cast(2**31, "int64")))

    def simplified(self, value: Expr) -> Expr:
        return self._analyzer.simplify(value)

    def is_equal(self, first: Expr, second: Expr) -> bool:
        return bool(self._analyzer.can_prove_equal(first, second))

    def quotient(self, dividend: Sequence[Expr], divisor: Sequence[Expr]) -> Expr:
        """Of two products, as a Reshape's extent of -1 is. TVM would not cancel their symbolic factors."""
        above, below = _cancelled(dividend, divisor)
        return self.simplified(above // below)

    def has_same_product(self, first: Sequence[Expr], second: Sequence[Expr]) -> bool:
        return self.is_equal(*_cancelled(first, second))

    def evaluate(self, op: str, inputs: Sequence[Any], attributes: dict[str, Any]) -> Known:
        """Each input is known, or is None where an optional one is left out."""
        x = inputs[0]

        def option(position: int, name: str) -> Any:
            """Later opsets made inputs of many attributes."""
            is_input = position < len(inputs) and inputs[position] is not None
            return tuple(inputs[position].numbers().ravel().tolist()) if is_input else attributes.get(name)

        match op:
            case _ if op in _ELEMENTWISE:
                return self._elementwise(_ELEMENTWISE[op], inputs)
            case "Mod" if "int" in x.dtype:
                return self._elementwise(tirx.truncmod if attributes.get("fmod") else tirx.floormod, inputs)
            case "Cast":
                dtype = onnx.helper.tensor_dtype_to_np_dtype(attributes["to"]).name
                return Known([self.simplified(cast(item, dtype)) for item in x.items], x.shape, dtype)
            case "Identity":
                return x
            case "Gather":
                return x.picked(np.take(x.positions(), inputs[1].numbers(), attributes.get("axis", 0)))
            case "Unsqueeze":
                return x.picked(np.expand_dims(x.positions(), option(1, "axes")))
            case "Squeeze":
                return x.picked(np.squeeze(x.positions(), option(1, "axes")))
            case "Transpose":
                return x.picked(np.transpose(x.positions(), attributes.get("perm")))
            case "Reshape" if 0 not in option(1, "shape"):
                return x.picked(x.positions().reshape(option(1, "shape")))
            case "Slice":
                starts, ends = option(1, "starts"), option(2, "ends")
                slices = [slice(None)] * len(x.shape)
                steps = option(4, "steps") or [1] * len(starts)
                for axis, *bounds in zip(option(3, "axes") or range(len(starts)), starts, ends, steps):
                    slices[axis] = slice(*bounds)
                return x.picked(x.positions()[tuple(slices)])
            case "Concat":
                joined = Known([item for part in inputs for item in part.items], (), x.dtype)
                offsets = np.cumsum([0, *(len(part.items) for part in inputs)])
                parts = [part.positions() + offset for part, offset in zip(inputs, offsets)]
                return joined.picked(np.concatenate(parts, attributes["axis"]))
            case "ReduceProd" if len(x.shape) == 1 and not attributes.get("noop_with_empty_axes"):
                total = self.simplified(functools.reduce(operator.mul, x.items, cast(1, x.dtype)))
                return Known([total], (1,) if attributes.get("keepdims", 1) else (), x.dtype)
            case "ConstantOfShape" if "value" in attributes and np.prod(x.numbers()) <= LARGEST:
                return Known.of(np.full(x.numbers(), onnx.numpy_helper.to_array(attributes["value"]).ravel()[0]))
        raise NotKnown

    def _elementwise(self, function: Callable[..., Expr], inputs: Sequence[Known]) -> Known:
        positions = np.broadcast_arrays(*(known.positions() for known in inputs))
        operands = [known.picked(own).items for known, own in zip(inputs, positions)]
        items = [self.simplified(function(*row)) for row in zip(*operands)]
        if not items:
            raise NotKnown
        return Known(items, positions[0].shape, dtype_of(items[0]))


def _factors(extent: Expr) -> list[Expr]:
    return [*_factors(extent.a), *_factors(extent.b)] if isinstance(extent, tirx.Mul) else [extent]


def _cancelled(first: Sequence[Expr], second: Sequence[Expr]) -> tuple[Expr, Expr]:
    """The product of each list, without the factors that both have."""
    left, right = [factor for extent in first for factor in _factors(extent)], []
    for factor in (factor for extent in second for factor in _factors(extent)):
        match = next((i for i, other in enumerate(left) if tvm_ffi.structural_equal(factor, other)), None)
        if match is None:
            right.append(factor)
        else:
            del left[match]
    return product(left), product(right)


def product(factors: Sequence[Expr]) -> Expr:
    return functools.reduce(operator.mul, factors, cast(1, "int64"))
