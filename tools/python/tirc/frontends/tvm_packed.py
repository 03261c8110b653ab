"""Gives a TIR function back the parameters that TVM's pass MakePackedAPI took from it.

That pass leaves a function of one array of arguments. It unpacks and checks them, which tirc does itself, and then runs
the original body under the attribute "compute_scope".
"""

import re
from collections.abc import Iterator
from typing import Any

from tvm import tirx

_PACKED_CONVENTION = 1  # TVM's CallingConv::kCPackedFunc.


def unpacked(function: tirx.PrimFunc) -> tirx.PrimFunc:
    if function.attrs.get("calling_conv") != _PACKED_CONVENTION:
        return function
    names: list[str] = []
    variables: dict[str, Any] = {}
    for statement in _statements_in(function.body):
        if isinstance(statement, tirx.AssertStmt) and not variables:
            # The first check's message has the signature, as in "main(a: float32, x: Tensor([n], float32))".
            names = re.findall(r"[( ]([^( ]+): ", "".join(part.value for part in statement.message_parts)) or names
        elif isinstance(statement, tirx.Bind):
            variables[statement.var.name] = statement.var
        elif isinstance(statement, tirx.DeclBuffer):
            variables[statement.buffer.name] = statement.buffer
        elif isinstance(statement, tirx.AttrStmt) and statement.attr_key == "compute_scope":
            symbol = str(function.attrs["global_symbol"]).removeprefix("__tvm_ffi_")
            plain = tirx.PrimFunc([variables[name] for name in names], statement.body, None, function.attrs)
            return plain.without_attr("calling_conv").without_attr("target").with_attr("global_symbol", symbol)
    raise ValueError("a function's arguments are packed in an unknown way; give tirc the module before MakePackedAPI")


def _statements_in(body: Any) -> Iterator[Any]:
    for statement in getattr(body, "seq", [body]):
        yield statement
        if isinstance(statement, tirx.AttrStmt):
            yield from _statements_in(statement.body)
