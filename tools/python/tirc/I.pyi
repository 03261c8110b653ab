"""The names for a module of several functions."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._script import Definition

def ir_module(module: type, /) -> Definition:
    """Marks a class whose functions `tirc.compile` makes into one program."""
def module_attrs(attrs: Mapping[str, Any]) -> None:
    """Attributes for TVM, which tirc passes over."""
def module_global_infos(global_infos: Mapping[str, Sequence[Any]]) -> None:
    """Gives the module its table of devices, under the key "vdevice"."""
def vdevice(target: Any, vdevice_id: int = 0, memory_scope: str = "global") -> Any:
    """An entry in the table of devices. "llvm" and "c" mean the CPU, and any other the program's device."""
