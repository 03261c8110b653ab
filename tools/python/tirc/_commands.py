"""`bench`, `tune` and `analyze` as functions.

Each runs the command of that name in a process of its own. So the figures are the command's, a search can be stopped
at any moment, and a driver that crashes on a schedule does not take the user's session with it.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _safetensors
from ._compile import compile
from ._errors import ArgumentError, Error
from ._files import StrPath
from ._function import Function
from ._program import Program, parse_target
from ._progress import Progress

__all__ = ["Analysis", "Benchmark", "KernelTime", "Tuning", "analyze", "bench", "tune"]

# It runs this very package, and nothing from the working folder.
_LAUNCHER = (
    f"import sys; sys.path[0] = {str(Path(__file__).parents[1])!r}; from tirc.__main__ import main; sys.exit(main())"
)
_ERROR_LINE = re.compile(r"^(.*?)(?::(\d+):(\d+))?: error: (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class KernelTime:
    name: str
    best_ms: float
    """Of all its launches in one call."""
    launches: int
    shapes: str


@dataclass(frozen=True)
class Benchmark:
    """The times of whole calls on tensors that are on the device, and of each kernel, slowest first."""

    entry: str
    device: str
    calls: int
    best_ms: float
    median_ms: float
    kernels: tuple[KernelTime, ...]

    def __str__(self) -> str:
        total = f"best {self.best_ms:.3f} ms, median {self.median_ms:.3f} ms, of {self.calls} calls"
        rows = [f"{each.best_ms:12.3f} ms {each.launches:5}x  {each.name}  {each.shapes}" for each in self.kernels]
        return "\n".join([f"{self.entry} on {self.device}: {total}", *rows])


@dataclass(frozen=True)
class Tuning:
    """A tuning file, which `tirc.compile` takes as `tuning=`. As text, it says what the search found."""

    path: Path
    report: str = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.report


@dataclass(frozen=True)
class Analysis:
    """As text, it is the report of `tirc analyze`."""

    report: str = field(repr=False)
    figures: Mapping[str, Any] = field(repr=False)
    """What `tirc analyze --json` prints."""

    def __str__(self) -> str:
        return self.report


def bench(program: Any, /, *args: Any, repeats: int = 0, trace: StrPath | None = None, **kwargs: Any) -> Benchmark:
    """Times a function and each of its kernels.

    Args:
        program: A program, one of its entries, or anything that `tirc.compile` takes.
        args, kwargs: As for a call, which does not change them. Tensors that are left out are generated.
        repeats: How many calls to time. By default, as many as fit in half a second.
        trace: A file for each launch's time, which Perfetto opens.
    """
    options = [f"--repeats={repeats}"] * (repeats != 0) + ([f"--trace={os.path.abspath(trace)}"] if trace else [])
    with _Subject(program, args, kwargs) as subject, Progress("timing"):
        report = json.loads(subject.run("bench", *subject.as_compiled(), *subject.on_device(), *options, "--json"))
    return Benchmark(**{**report, "kernels": tuple(KernelTime(**each) for each in report["kernels"])})


def tune(program: Any, /, *args: Any, path: StrPath, seconds: float = 60, **kwargs: Any) -> Tuning:
    """Searches schedules on the program's device. Compile it again with `tuning=` to use the best.

    Args:
        program, args, kwargs: As for `tirc.bench`.
        path: The tuning file. Each better schedule is added as soon as it is found, so an interrupt loses nothing.
        seconds: How long to search.
    """
    file = Path(path).absolute()
    with _Subject(program, args, kwargs) as subject, Progress("tuning", seconds=seconds):
        options = [*subject.as_source("tuning"), *subject.on_device(), f"--tuning={file}", f"--seconds={seconds}"]
        return Tuning(file, subject.run("tune", *options))


def analyze(
    program: Any,
    /,
    *args: Any,
    target: StrPath | None = None,
    assume: Mapping[str, float] | None = None,
    assembly: bool = False,
    **kwargs: Any,
) -> Analysis:
    """Estimates what limits the speed of each kernel, without running it.

    Args:
        program, args, kwargs: As for `tirc.bench`.
        target: A preset or a target file. By default the program's Vulkan device, whose driver adds its statistics, or
            else the target that it was compiled with, or else a desktop GPU.
        assume: Figures of the assumed device to replace, such as {"cores": 40}.
        assembly: Adds the driver's own forms of each kernel.
    """
    with _Subject(program, args, kwargs) as subject, Progress("analyzing"):
        options = [*subject.as_source("analysis", target), *subject.with_tuning(), *["--assembly"] * assembly]
        options += [f"--assume={name}={value}" for name, value in (assume or {}).items()]
        if target is None and subject.function.device.name.startswith("vulkan"):
            options += [f"--device={subject.function.device.name}"]
        return Analysis(subject.run("analyze", *options), json.loads(subject.run("analyze", *options, "--json")))


class _Subject:
    """A function and its arguments as a command takes them, with a folder for the files that this needs."""

    def __init__(self, program: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not isinstance(program, (Program, Function)):
            program = compile(program)
        self.function: Function = program if isinstance(program, Function) else program._default_entry()
        self._values = self.function._arrange(args, kwargs) if args or kwargs else ()
        self._recipe = self.function._recipe
        self._folder = tempfile.TemporaryDirectory(prefix="tirc-")
        self._arguments: list[str] = []

    def __enter__(self) -> "_Subject":
        try:
            self._arguments = list(self._write_arguments())
        except BaseException:
            self._folder.cleanup()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._folder.cleanup()

    def _file(self, name: str, contents: bytes) -> str:
        path = Path(self._folder.name, name)
        path.write_bytes(contents)
        return str(path)

    def _write_arguments(self) -> Iterator[str]:
        function = self.function
        tensors: dict[str, Any] = dict(function._weights)
        for index, (slot, value) in enumerate(zip(function._slots, self._values)):
            if value is None or slot.is_result:
                continue
            if slot.is_tensor:
                is_list = isinstance(value, (list, tuple, range, int, float))
                tensors[slot.name] = function._adapt(value, index) if is_list else value
            else:
                number = value if type(value) in (int, float, bool) else function._adapt(value, index)
                yield f"--arg={slot.name}={number}"
        if tensors:
            path = Path(self._folder.name, "arguments.safetensors")
            _safetensors.write(path, tensors)
            yield f"--tensors={path}"

    def on_device(self) -> list[str]:
        device = self.function.device
        return [f"--device={device.name}", *[f"--threads={device.threads}"] * (device.threads != 0)]

    def as_compiled(self) -> list[str]:
        if self.function._compiled is None:
            raise ArgumentError("the reference executor checks results and is not for timing; choose another device")
        return [self._file("program.spv", self.function._compiled.to_bytes())]

    def as_source(self, purpose: str, target: StrPath | None = None) -> list[str]:
        recipe = self._recipe
        if recipe is None:
            raise ArgumentError(f"{purpose} needs a source, and this program was loaded from a compiled one")
        options = ["-", *(f"-I{folder}" for folder in recipe.options.include_dirs)]
        options += ["--no-print"] * (not recipe.options.prints)
        options += [f"--define={name}={value}" for name, value in recipe.options.sizes.items()]
        options += ["-O0"] * (not recipe.options.optimize) + ["--fast-math"] * recipe.options.fast_math
        chosen = parse_target(target) or recipe.target
        return options + ([f"--target={self._file('target.json', chosen.to_json().encode())}"] if chosen else [])

    def with_tuning(self) -> list[str]:
        tuning = self._recipe.tuning if self._recipe else ""
        return [f"--tuning={self._file('tuning.json', tuning.encode())}"] if tuning else []

    def run(self, command: str, *options: str) -> str:
        """Gives what the command prints."""
        words = [command, *options, f"--entry={self.function.name}", *self._arguments]
        source = self._recipe.source if self._recipe and "-" in options else None
        ended = subprocess.run(
            [sys.executable, "-c", _LAUNCHER, *words],
            input=source.data if source else b"",
            cwd=source.folder if source else None,  # Where its imports are.
            capture_output=True,
            check=False,
        )
        if ended.returncode != 0:
            raise self._error(command, ended.returncode, ended.stderr.decode(errors="replace"))
        return ended.stdout.decode(errors="replace")

    def _error(self, command: str, status: int, complaint: str) -> Error:
        found = _ERROR_LINE.search(complaint)
        if not found:
            return Error(f"'tirc {command}' ended with status {status}: {complaint.strip()}")
        file, line, column, cause = found.groups("0")
        is_temporary = file in ("tirc", "<stdin>") or file.startswith(self._folder.name)
        error = Error(cause, "" if is_temporary else file, int(line), int(column))
        return self._recipe.source.locate(error) if self._recipe else error
