"""The names for a module of several functions."""

from . import _constructs, _script, _stubs

ir_module = _script.decorator("I.ir_module", "Marks a class whose functions `tirc.compile` makes into one program.")
__getattr__ = _constructs.constructs_of("I")


def __dir__() -> list[str]:
    return _stubs.names_in("I")
