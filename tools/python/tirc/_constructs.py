"""Stands in for the names after `T.`, `R.` and `I.`.

Python never runs a kernel's body, but it does evaluate its annotations, and aliases such as `Row = T.Buffer((4,))`. A
construct remembers how it was written, so that it can be written again as TVMScript.
"""

from collections.abc import Callable
from typing import Any

from . import _stubs


def _operator(symbol: str, is_reflected: bool = False) -> Callable[["Construct", object], "Construct"]:
    def apply(construct: "Construct", other: object) -> "Construct":
        return Construct(f"({{}} {symbol} {{}})", *((other, construct) if is_reflected else (construct, other)))

    return apply


class Construct:
    """TVMScript with a `{}` for each of its parts, which are Python values."""

    def __init__(self, template: str, *parts: object) -> None:
        self._template = template
        self._parts = parts

    def __call__(self, *args: object, **kwargs: object) -> "Construct":
        holes = ["{}"] * len(args) + [f"{name}={{}}" for name in kwargs]
        return Construct(f"{{}}({', '.join(holes)})", self, *args, *kwargs.values())

    def __getattr__(self, name: str) -> "Construct":
        if name.startswith("_"):
            raise AttributeError(name)
        return Construct(f"{{}}.{name}", self)

    def __getitem__(self, index: object) -> "Construct":
        return Construct("{}[{}]", self, index)

    def __bool__(self) -> bool:
        raise TypeError(f"{self!r} has a value only inside a function that tirc compiles")

    __iter__ = None
    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)

    def __neg__(self) -> "Construct":
        return Construct("(-{})", self)

    def __repr__(self) -> str:
        return spell(self, repr)


class _Name(Construct):
    # A construct that is only a name, such as `T.axis.remap`. Its docstring is the stub's.

    def __getattr__(self, name: str) -> Construct:
        return _Name(repr(super().__getattr__(name)))

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return _stubs.help_texts(self._template.partition(".")[0]).get(self._template)


def spell(construct: Construct, spell_part: Callable[[Any], str]) -> str:
    return construct._template.format(*map(spell_part, construct._parts))


def declares_size(construct: Construct) -> bool:
    """Whether it is such as `T.int64()`, each of which is a size of its own."""
    return construct._template == "{}()"


def constructs_of(dialect: str) -> Callable[[str], Construct]:
    """A `__getattr__` for the module of a dialect. The compiler judges the name, and knows where it is used."""

    def construct(name: str) -> Construct:
        if name.startswith("_"):
            raise AttributeError(f"module 'tirc.{dialect}' has no attribute {name!r}")
        return _Name(f"{dialect}.{name}")

    return construct
