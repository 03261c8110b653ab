"""TVMScript text, and where in the user's own files its lines are."""

import codecs
import contextlib
import linecache
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from . import _native
from ._errors import CompileError, CompileWarning, Error, PerformanceWarning, user_frame, warn

_LINE_END = re.compile(r"\r\n|\r|\n")


class Origin(NamedTuple):
    file: str
    line: int
    shift: int = 0
    """How many more characters come before the text of the line there."""


@dataclass(frozen=True)
class Source:
    data: bytes
    name: str
    origins: Mapping[int, Origin] = field(default_factory=dict)
    """By line, for text that is part of a Python file."""
    folder: Path | None = None
    """Where its imports are looked for first."""
    entry: str | None = None
    imports: Mapping[str, bytes] = field(default_factory=dict)
    """Once it is parsed, the files that it imports, in the compiler's order."""

    @classmethod
    def of_text(cls, text: str) -> "Source":
        """Text that stands in the caller's file just as it is gets that file's lines."""
        data = text.encode(errors="replace")
        file = user_frame()[0].f_code.co_filename
        folder = Path(file).absolute().parent if os.path.isfile(file) else Path.cwd()
        around = "".join(linecache.getlines(file))
        start = around.find(text)
        if start < 0 or around.find(text, start + 1) >= 0:
            return cls(data, "<source>", folder=folder)
        first = around.count("\n", 0, start) + 1
        origins = {index + 1: Origin(file, first + index) for index in range(text.count("\n") + 1)}
        origins[1] = Origin(file, first, start - around.rfind("\n", 0, start) - 1)
        return cls(data, "<source>", origins, folder)

    @property
    def text(self) -> str:
        return _decoded(self.data)

    def locate(self, error: Error, kind: type[Error] | None = None) -> Error:
        """The same error at its place in the user's file. A plain Error becomes one of `kind`."""
        kind = kind if kind is not None and type(error) is Error else type(error)
        if not error.line or error.source_line:
            return kind(error.cause, error.file, error.line, error.column, error.source_line)
        file = self._file_numbered(error._import_number) if error.file in ("", self.name) else error.file
        return kind(error.cause, *self._place(file, error.line, error.column))

    @contextlib.contextmanager
    def locating(self, kind: type[Error]) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise self.locate(error, kind) from None

    def report(self, notes: Iterable["Note"]) -> None:
        for note in notes:
            category = CompileWarning if note.is_warning else PerformanceWarning
            if not note.line:
                warn(note.text, category)
                continue
            file, line, column, _ = self._place(self._file_numbered(note.file), note.line, note.column)
            if os.path.isfile(file) or linecache.getline(file, line):
                warnings.warn_explicit(note.text, category, file, line)
            else:
                warn(f"{file}:{line}:{column}: {note.text}", category)

    def _file_numbered(self, number: int) -> str:
        return [self.name, *self.imports][number]

    def _place(self, file: str, line: int, byte_column: int) -> tuple[str, int, int, str]:
        """The file, the line, the column in characters, and the text of that line."""
        lines = _LINE_END.split(_decoded(self.imports.get(file, self.data)), line)
        text = lines[line - 1] if line <= len(lines) else ""
        column = len(text.encode()[: byte_column - 1].decode(errors="ignore")) + 1 if text else byte_column
        origin = self.origins.get(line) if file == self.name else None
        if origin is None:
            return file, line, column, text
        original = linecache.getline(origin.file, origin.line).rstrip("\n")
        return origin.file, origin.line, max(column + origin.shift, 1), original


class Note(NamedTuple):
    """A warning, or a remark on speed."""

    is_warning: bool
    file: int
    """0 for the source itself, and then its imports."""
    line: int
    column: int
    text: str

    @classmethod
    def of(cls, note: _native.Note) -> "Note":
        return cls(note.is_warning, *note.place, note.text.decode(errors="replace"))


def _decoded(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def read_source_file(path: Path) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _native.source_byte_limit:
            raise CompileError(f"a source may have at most {_native.source_byte_limit >> 20} MiB", str(path))
        return file.read()
