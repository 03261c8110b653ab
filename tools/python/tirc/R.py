"""The names of Relax, TVM's language for graphs."""

from . import _constructs, _script, _stubs

function = _script.decorator("R.function", "Marks a graph, which calls the other functions of its module.")
__getattr__ = _constructs.constructs_of("R")


def __dir__() -> list[str]:
    return _stubs.names_in("R")
