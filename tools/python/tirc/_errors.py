"""The exceptions and the warnings."""

import os
import sys
import warnings
from types import FrameType

__all__ = [
    "ArgumentError", "CompileError", "CompileWarning", "DeviceError", "Error", "OutOfMemoryError", "PerformanceWarning",
]  # fmt: skip

_EXCERPT_RADIUS = 100  # Generated lines run to megabytes.


class Error(RuntimeError):
    """Whatever tirc refuses, and a run that fails.

    `cause` is the message alone. `file`, `line` and `column` give the place, and are "" or 0 where it is not known.
    """

    __module__ = "tirc"
    _import_number = 0  # A compiled program knows the files that its source imports only by number.

    def __init__(self, cause: str, file: str = "", line: int = 0, column: int = 0, source_line: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line
        self.column = column
        self.source_line = source_line

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        text = f"{place}: {self.cause}" if place else self.cause
        if not self.source_line.strip():
            return text
        caret = max(self.column - 1, 0)
        start = max(caret - _EXCERPT_RADIUS, 0)
        indent = "".join("\t" if letter == "\t" else " " for letter in self.source_line[start:caret])
        return f"{text}\n{self.source_line[start : caret + _EXCERPT_RADIUS]}\n{indent}^"


class CompileError(Error):
    """A source cannot be compiled."""

    __module__ = "tirc"


class ArgumentError(Error, TypeError, ValueError):
    """An argument is missing, or has the wrong type, shape or value."""

    __module__ = "tirc"


class DeviceError(Error):
    """A device cannot be opened, or has been lost."""

    __module__ = "tirc"


class OutOfMemoryError(Error, MemoryError):
    """A device has no memory left."""

    __module__ = "tirc"


class CompileWarning(UserWarning):
    """A source compiles, but may not mean what was intended."""

    __module__ = "tirc"


class PerformanceWarning(UserWarning):
    """The results will be right, but may come slowly."""

    __module__ = "tirc"


def user_frame() -> tuple[FrameType, int]:
    """The innermost frame outside this package, and its distance from the caller's."""
    package = os.path.dirname(__file__) + os.sep
    frame, distance = sys._getframe(1), 0
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, distance = frame.f_back, distance + 1
    return frame, distance


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the line that called into this package."""
    warnings.warn(message, category, stacklevel=user_frame()[1] + 1)
