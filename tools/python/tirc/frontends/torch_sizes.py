"""Translates PyTorch's symbolic sizes, which are SymPy's expressions, to TVM's."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from tvm import tirx

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def expression_of(value: Any) -> Any:
    return value.node.expr if isinstance(value, SYMBOLIC) else sympy.sympify(value)


def _folding(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(function, operands)


def _real(value: Any) -> Any:
    return value.astype("float64")


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, tirx.IntImm) and exponent.value > 0:
        return functools.reduce(operator.mul, [base] * exponent.value)
    return tirx.power(_real(base), _real(exponent))


# By the name of the expression's class.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": _folding(operator.add),
    "Mul": _folding(operator.mul),
    "Max": _folding(tirx.max),
    "Min": _folding(tirx.min),
    "And": tirx.all,
    "Or": tirx.any,
    "Not": tirx.Not,
    "Abs": tirx.abs,
    "Identity": lambda value: value,
    **dict.fromkeys(["Pow", "PowByNatural", "FloatPow"], _power),
    **dict.fromkeys(["FloorDiv", "CleanDiv"], tirx.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], tirx.floormod),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], lambda a, b: _real(a) / _real(b)),
    "ToFloat": _real,
    "OpaqueUnaryFn_sqrt": lambda value: tirx.sqrt(_real(value)),
    "TruncToInt": lambda value: value.astype("int64"),
    "FloorToInt": lambda value: tirx.floor(value).astype("int64"),
    "CeilToInt": lambda value: tirx.ceil(value).astype("int64"),
    "Equality": tirx.EQ,
    "Unequality": tirx.NE,
    "StrictLessThan": tirx.LT,
    "LessThan": tirx.LE,
    "StrictGreaterThan": tirx.GT,
    "GreaterThan": tirx.GE,
}


class Sizes:
    """The value in TVM of each symbol that has been met."""

    def __init__(self) -> None:
        self._values: dict[sympy.Symbol, Any] = {}

    def knows(self, value: Any) -> bool:
        return bool(expression_of(value).free_symbols <= self._values.keys())

    def define(self, value: Any, meaning: Any) -> None:
        self._values[expression_of(value)] = meaning

    def shape(self, extents: Sequence[Any]) -> list[Any]:
        """Translates a shape that may bring new symbols, each of which then takes its value from that shape."""
        result = []
        for extent in map(expression_of, extents):
            unknown = extent.free_symbols - self._values.keys()
            if not unknown:
                result.append(self.translate(extent))
            elif extent.is_Symbol:
                result.append(self._values.setdefault(extent, tirx.Var(extent.name, "int64")))
            else:
                result.append(self._solve(extent, unknown))
        return result

    def translate(self, value: Any) -> Any:
        expression = expression_of(value)
        if expression.is_Symbol:
            return self._values[expression]
        if expression.is_Integer:
            return tirx.const(int(expression), "int64")
        if expression.is_Number:
            return tirx.const(float(expression), "float64")
        if expression in (sympy.true, sympy.false):
            return tirx.const(bool(expression), "bool")
        function = _FUNCTIONS.get(type(expression).__name__)
        if function is None:
            raise NotImplementedError(f"the size {expression} uses {type(expression).__name__}")
        return function(*map(self.translate, expression.args))

    def _solve(self, extent: sympy.Expr, unknown: set[sympy.Symbol]) -> tirx.Var:
        """An extent such as `2 * n + 1` gets a variable of its own, and `n` follows from that."""
        symbol = min(unknown, key=str)
        rest, factor = extent.subs(symbol, 0), extent.coeff(symbol)
        if len(unknown) > 1 or sympy.expand(factor * symbol + rest - extent) != 0:
            raise NotImplementedError(f"no shape gives the value of {symbol} in the size {extent}")
        own = tirx.Var(f"{symbol}_extent", "int64")
        self._values[symbol] = (own - self.translate(rest)) // self.translate(factor)
        return own
