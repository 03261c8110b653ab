"""The names of TIR, TVM's language for loops and kernels. Use them in a function that has one of these decorators."""

from . import _constructs, _script, _stubs

prim_func = _script.decorator("T.prim_func", "Marks a function of loops or kernels, for `tirc.compile`.")
inline = _script.decorator("T.inline", "Marks a helper, which is read again at each call, and so needs no types.")
macro = _script.decorator("T.macro", "The same as `T.inline`.")
__getattr__ = _constructs.constructs_of("T")


def __dir__() -> list[str]:
    return _stubs.names_in("T")
