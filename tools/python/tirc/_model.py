"""What a front end makes of a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

__all__ = ["Model"]


@dataclass(frozen=True, eq=False)
class Model:
    """A model as TVMScript and weights, which `tirc.compile` takes."""

    text: str = field(repr=False)
    name: str = "<model>"
    """What errors call the text."""
    weights: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Tensors, by their parameters' names."""
    entry: str | None = None
    """The function that a call of the program runs. The next two concern it alone."""
    flatten_arguments: Callable[[tuple[Any, ...], dict[str, Any]], tuple[tuple[Any, ...], dict[str, Any]]] | None = None
    """Turns the positional and named arguments of a call into the entry's."""
    pack_results: Callable[[list[Any]], Any] | None = None
    """Turns the entry's results into what a call returns."""
