"""Functions and classes with tirc's decorators.

Python does not run them. Their text goes to the compiler, after a line for each constant that they take from around
them, and after the helpers that they call.
"""

import ast
import builtins
import contextlib
import copy
import enum
import functools
import inspect
import linecache
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn, TypeVar

import numpy as np

from ._constructs import Construct, declares_size, spell
from ._errors import CompileError
from ._source import Origin, Source

_DIALECTS = ("tirc.T", "tirc.I", "tirc.R")
_PURE_BUILTINS = {
    name: getattr(builtins, name)
    for name in ("abs", "bool", "float", "int", "len", "list", "max", "min", "pow", "round", "str", "sum", "tuple")
}
_Node = ast.FunctionDef | ast.ClassDef


@functools.lru_cache(maxsize=8)
def _definitions_in(text: str) -> list[_Node]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, _Node)]
    except SyntaxError:  # The file has changed since Python read it.
        return []


def _first_line(node: _Node) -> int:
    return min(each.lineno for each in (node, *node.decorator_list))


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _names_bound_in(function: ast.FunctionDef) -> set[str]:
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
    return names


class Definition:
    """A function or a class in TVMScript, with the values that its outer names had when it was decorated."""

    def __init__(self, original: Any, decorator: str, frame: FrameType) -> None:
        """`frame` is the one that applied the decorator."""
        is_class = decorator == "I.ir_module"
        if not (inspect.isclass if is_class else inspect.isfunction)(original):
            raise TypeError(f"@{decorator} cannot decorate {type(original).__name__}")
        self.__name__: str = original.__name__
        self.__doc__ = original.__doc__
        self._decorator = decorator
        self._entry = None if is_class else self.__name__
        self._file: str = frame.f_code.co_filename if is_class else original.__code__.co_filename
        self._globals: dict[str, Any] = frame.f_globals if is_class else original.__globals__
        linecache.checkcache(self._file)
        self._lines = linecache.getlines(self._file, self._globals)
        self._node = self._find_node(frame.f_lineno if is_class else original.__code__.co_firstlineno)
        self._members = {name: each for name, each in vars(original).items() if isinstance(each, Definition)}

        visible = dict(self._globals)
        # A name that only an annotation uses is not in the closure.
        if self._node is not None and self._node.decorator_list:
            visible.update(frame.f_locals)
        for name, cell in () if is_class else zip(original.__code__.co_freevars, original.__closure__ or ()):
            with contextlib.suppress(ValueError):  # It has no value yet.
                visible[name] = cell.cell_contents
        self._captured = (
            {name: visible[name] for name in _names_in(self._node) if name in visible} if self._node else {}
        )

    def _find_node(self, line: int) -> _Node | None:
        nodes = [node for node in _definitions_in("".join(self._lines)) if node.name == self.__name__]
        return max((node for node in nodes if _first_line(node) <= line), key=_first_line, default=None)

    def script(self) -> str:
        """The TVMScript that the compiler gets, which the command `tirc` reads too."""
        return self.to_source().text

    def to_source(self) -> Source:
        if self._decorator in ("T.inline", "T.macro"):
            raise CompileError(f"'{self.__name__}' is a helper; compile a @T.prim_func that calls it")
        return _Assembly(self).source()

    def __getitem__(self, name: str) -> "Definition":
        """A function of a module, to compile alone."""
        if name not in self._members:
            raise KeyError(name)
        chosen = copy.copy(self)
        chosen._entry = name
        return chosen

    def __getattr__(self, name: str) -> "Definition":
        if name not in self.__dict__.get("_members", ()):
            raise AttributeError(name)
        return self[name]

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"'{self.__name__}' is TVMScript, which Python cannot run; call tirc.compile({self.__name__})")

    def __repr__(self) -> str:
        return f"<@{self._decorator} {self.__name__}>"


def decorator(name: str, description: str) -> Callable[..., Any]:
    """Makes one that may be used bare or with options. The compiler reads those from the text."""

    def decorate(original: Any = None, /, **options: object) -> Any:
        return decorate if original is None else Definition(original, name, sys._getframe(1))

    decorate.__name__ = decorate.__qualname__ = name.partition(".")[2]
    decorate.__doc__ = description
    return decorate


class _NotScript(Exception):
    """A value has no spelling in TVMScript."""


class _Assembly:
    """Gathers a definition and all that it refers to into one text, where each has a name of its own."""

    def __init__(self, root: Definition) -> None:
        self._root = root
        self._taken = {"T", "I", "R", root.__name__}
        self._names: dict[object, str] = {root: root.__name__}
        self._constants: list[tuple[str, Origin]] = []
        self._helpers: list[tuple[str, Origin]] = []

    def source(self) -> Source:
        own = _Rewriter(self, self._root).lines(self._root.__name__)
        lines = [*self._constants, *self._helpers]
        # Reports and saved programs give lines by number alone, so the function keeps its own where there is room.
        lines += [("", own[0][1])] * (own[0][1].line - 1 - len(lines)) + own
        text = "".join(f"{line}\n" for line, _ in lines)
        origins = {number: origin for number, (_, origin) in enumerate(lines, 1)}
        file = self._root._file
        return Source(text.encode(), file, origins, Path(file).absolute().parent, self._root._entry)

    def refer_to(self, value: Any, name: str, use: Origin) -> str:
        """Gives the text that stands for a value, which is `name` if that is free."""
        if isinstance(value, ModuleType) and value.__name__ in _DIALECTS:
            return value.__name__.removeprefix("tirc.")
        if isinstance(value, Definition):
            return self._helper(value)
        if isinstance(value, TypeVar):
            return self._constant(value, value.__name__, f"TypeVar({value.__name__!r})", use)
        if isinstance(value, Construct):
            text = spell(value, lambda part: self._literal(part, use))
            return self._constant(value, name, text, use) if declares_size(value) else text
        text = self._literal(value, use)
        return self._constant((name, text), name, text, use)

    def _new_name(self, key: object, wanted: str) -> str:
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}_{count}"
        self._taken.add(name)
        self._names[key] = name
        return name

    def _constant(self, key: object, wanted: str, text: str, use: Origin) -> str:
        if key not in self._names:
            self._constants.append((f"{self._new_name(key, wanted)} = {text}", use))
        return self._names[key]

    def _helper(self, definition: Definition) -> str:
        if definition not in self._names:
            lines = _Rewriter(self, definition).lines(self._new_name(definition, definition.__name__))
            self._helpers += lines
        return self._names[definition]

    def _literal(self, value: Any, use: Origin) -> str:
        if isinstance(value, (np.generic, np.ndarray)):
            value = value.tolist()
        if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number | np.bool_)):
            value = np.dtype(value).name
        if isinstance(value, float) and not math.isfinite(value):
            return f'T.float32("{value}")'
        if isinstance(value, enum.Enum):
            return self._literal(value.value, use)
        if value is None or isinstance(value, (int, float, str)):
            return repr(value)
        if isinstance(value, (list, tuple)):
            items = "".join(f"{self._literal(item, use)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._literal(k, use)}: {self._literal(v, use)}" for k, v in value.items()) + "}"
        if isinstance(value, (Construct, Definition, TypeVar)):
            return self.refer_to(value, "size", use)
        raise _NotScript


class _Rewriter:
    """Writes one definition without its indentation, and with the assembly's names for the values around it."""

    def __init__(self, assembly: _Assembly, definition: Definition) -> None:
        if definition._node is None:
            raise CompileError(
                f"the source of '{definition.__name__}' cannot be found in {definition._file}; define it in a file or a "
                "notebook, or give tirc.compile its text"
            )
        self._assembly = assembly
        self._definition = definition
        self._node = definition._node
        # A helper may be defined further down its file.
        self._values = {**definition._globals, **definition._captured}
        self._values.pop(definition.__name__, None)

    def lines(self, name: str) -> list[tuple[str, Origin]]:
        first, last = _first_line(self._node), self._node.end_lineno or 0
        # Python's columns count bytes.
        lines = {at: self._definition._lines[at - 1].rstrip("\r\n").encode() for at in range(first, last + 1)}
        for node, text in sorted(self._edits(self._node, self._values), key=lambda edit: -edit[0].col_offset):
            _replace(lines, node, text)
        header = self._node.lineno
        lines[header] = lines[header].replace(f" {self._node.name}".encode(), f" {name}".encode(), 1)

        margin = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
        written = []
        for at, line in lines.items():
            bare = line.removeprefix(margin)
            written.append((bare.decode(), Origin(self._definition._file, at, len(line) - len(bare))))
        if not self._node.decorator_list:
            written.insert(0, (f"@{self._definition._decorator}", written[0][1]))
        return written

    def _edits(self, node: ast.AST, values: Mapping[str, Any]) -> Iterator[tuple[ast.expr, str]]:
        """Gives the largest expressions that depend on outer values alone, each with what takes its place."""
        if isinstance(node, ast.FunctionDef):
            declared = {parameter.name for parameter in getattr(node, "type_params", ())}
            outer = {name: values[name] for name in _names_in(node) - declared if name in values}
            bound = _names_bound_in(node)
            for child in ast.iter_child_nodes(node):
                is_body = isinstance(child, ast.stmt)
                yield from self._edits(child, {k: v for k, v in outer.items() if not (is_body and k in bound)})
            return
        if isinstance(node, (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.JoinedStr)):
            text = self._stand_in(node, values)
            if text is not None:
                yield node, text
            if text is not None or isinstance(node, ast.JoinedStr):
                return
        for child in ast.iter_child_nodes(node):
            yield from self._edits(child, values)

    def _stand_in(self, node: ast.expr, values: Mapping[str, Any]) -> str | None:
        names = _names_in(node)
        outer = {name: values[name] for name in names if name in values}
        if not outer or not names <= outer.keys() | _PURE_BUILTINS.keys():
            return None
        use = Origin(self._definition._file, node.lineno)
        if isinstance(node, ast.Name):
            return self._stand_in_for_name(node, outer[node.id], use)
        if not self._is_python(node, outer):
            return None
        try:
            value = eval(compile(ast.Expression(node), use.file, "eval"), {**_PURE_BUILTINS, **outer})
            return self._assembly.refer_to(value, getattr(node, "attr", "value"), use)
        except _NotScript:
            return None
        except CompileError:
            raise
        except Exception as error:
            raise self._error(node, f"Python raised {type(error).__name__} here: {error}") from error

    def _is_python(self, node: ast.expr, outer: Mapping[str, Any]) -> bool:
        """Whether it is Python's to evaluate, as `math.sqrt(WIDTH)` and `config.tile` are, and `T.sqrt(WIDTH)` is not."""
        for value in outer.values():
            if isinstance(value, (Construct, Definition, TypeVar)) or getattr(value, "__name__", "") in _DIALECTS:
                return False
        # In `tirc.T.sqrt(2.0)`, only `tirc.T` is.
        inner = [each for each in ast.walk(node) if isinstance(each, ast.Attribute) and each is not node]
        return not any(each.attr in ("T", "I", "R") and ast.unparse(each.value) == "tirc" for each in inner)

    def _stand_in_for_name(self, node: ast.Name, value: Any, use: Origin) -> str | None:
        try:
            return self._assembly.refer_to(value, node.id, use)
        except _NotScript:
            # The compiler reads decorators by their names, and says what it lacks of a module such as `math`.
            if isinstance(value, ModuleType) or getattr(value, "__module__", None) == __name__:
                return None
        if callable(value):
            cause = f"'{node.id}' is Python code, so it takes only constants; mark a helper @T.inline"
        else:
            cause = (
                f"'{node.id}' is a {type(value).__name__}, but only numbers, strings, and lists of them are constants"
            )
        raise self._error(node, cause)

    def _error(self, node: ast.expr, cause: str) -> CompileError:
        line = self._definition._lines[node.lineno - 1].rstrip("\r\n")
        column = len(line.encode()[: node.col_offset].decode()) + 1
        return CompileError(cause, self._definition._file, node.lineno, column, line)


def _replace(lines: dict[int, bytes], node: ast.expr, text: str) -> None:
    """What follows the node keeps its line, and its column if the text is no longer than the node."""
    last, end = node.end_lineno or node.lineno, node.end_col_offset or 0
    before = lines[node.lineno][: node.col_offset]
    if last == node.lineno:
        lines[last] = before + text.encode().ljust(end - node.col_offset) + lines[last][end:]
        return
    lines[last] = b")".rjust(end) + lines[last][end:]
    lines.update(dict.fromkeys(range(node.lineno + 1, last), b""))
    lines[node.lineno] = before + b"(" + text.encode()
