"""The names of Relax, TVM's language for graphs."""

from . import _constructs, _script

function = _script.decorator("R.function", "Marks a graph, which calls the other functions of its module.")
__getattr__ = _constructs.constructs_of("R")
