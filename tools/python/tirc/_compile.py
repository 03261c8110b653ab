"""From whatever the user has to a program on a device."""

import dataclasses
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _files, _native, _script, _weights
from ._device import Device, automatic_choices, why_no_gpu
from ._errors import ArgumentError, CompileError, Error, PerformanceWarning, warn
from ._files import StrPath
from ._imports import Importer
from ._model import Model
from ._program import HostFunctions, Program, parse_target, weights_path
from ._progress import Progress
from ._recipe import Options, Recipe
from ._source import Note, Source, read_source_file

__all__ = ["compile", "load"]

_MODEL_SUFFIXES = (".onnx", ".pt2")
_SPIRV_MAGIC = b"\x03\x02\x23\x07"


def compile(
    source: Any,
    *,
    device: str | Device = "auto",
    entry: str | None = None,
    weights: _weights.Weights | None = None,
    sizes: Mapping[str, int] | None = None,
    target: StrPath | None = None,
    tuning: StrPath | None = None,
    optimize: bool = True,
    fast_math: bool = False,
    debug_info: bool = False,
    prints: bool = True,
    include_dirs: Iterable[StrPath] = (),
    host_functions: HostFunctions | None = None,
    cache: bool = True,
    **front_end_options: Any,
) -> Program:
    """Compiles a kernel or a model, and makes it ready on a device.

    Args:
        source: TVMScript as text or as a path; a function or a class with one of tirc's decorators; or a TVM IRModule,
            an ONNX model or a torch.export program, which need the extra of that name.
        device: "auto" (the best GPU that can run it, or else the CPU), "vulkan", "vulkan:N", "cpu" or "reference".
        entry: The one function to compile. By default, every public one.
        weights: Tensors by name, or .safetensors or .npz files. They stay on the device, and calls leave them out.
        sizes: Fixes symbolic sizes.
        target: A preset or a target file, to use no more of a Vulkan device than that has.
        tuning: A file from `tirc.tune`.
        optimize: False leaves out the passes that only make code faster.
        fast_math: Gives up infinities, NaN and large arguments in math functions.
        debug_info: Adds source lines and names to the SPIR-V.
        prints: False leaves out the source's print statements.
        include_dirs: Where the modules that a text or a file imports are looked for, after its own folder.
        host_functions: The packed functions that a graph calls. Each gets its inputs, and then the results to fill.
        cache: False neither reads nor writes compiled programs on disk.
        front_end_options: For a model's front end.

    Raises:
        CompileError: The source is refused.
    """
    text, model = _read(source, front_end_options)
    options = Options(
        entry=entry or text.entry or "",
        sizes=_checked_sizes(sizes or {}),
        optimize=bool(optimize),
        fast_math=bool(fast_math),
        debug_info=bool(debug_info),
        prints=bool(prints),
        include_dirs=tuple(Path(each).absolute() for each in _files.listed(include_dirs)),
        host_functions=tuple(sorted(host_functions or {})),
    )
    default_entry = options.entry or (model.entry if model else None)
    if model and model.entry not in (None, default_entry):
        model = dataclasses.replace(model, flatten_arguments=None, pack_results=None)
    tensors = {**(model.weights if model else {}), **_weights.gather(weights)}
    text, parsed = _parse(text, options)
    with text.locating(CompileError):
        options = dataclasses.replace(options, weights=_unmarked_weights(parsed, options, tensors))
    recipe = Recipe(
        source=text,
        parsed=parsed,
        options=options,
        target=parse_target(target),
        tuning_file=None if tuning is None else Path(tuning),
        tuning="" if tuning is None else _read_tuning(Path(tuning)),
        uses_cache=cache,
    )
    notes: list[Note] = []

    def compile_for(chosen: Device) -> _native.CompiledProgram:
        nonlocal notes
        compiled, notes = recipe.compile(recipe.target_on(chosen), cpu_code=False)
        return compiled

    with text.locating(CompileError):
        chosen, code = _load_on(device, compile_for)
        program = Program(chosen, code, recipe, default_entry, tensors, dict(host_functions or {}), model)
    text.report(notes)
    return program


def load(
    path: StrPath,
    *,
    device: str | Device = "auto",
    entry: str | None = None,
    weights: _weights.Weights | None = None,
    host_functions: HostFunctions | None = None,
) -> Program:
    """Loads a `.spv` file from `Program.save` or from the command `tirc`, and makes it ready on a device.

    The arguments are those of `tirc.compile`. By default the weights are those that were saved with it, if any were.
    """
    try:
        compiled = _native.CompiledProgram.load(Path(path).read_bytes(), os.fspath(path), True)
    except Error as error:
        raise type(error)(error.cause, error.file or os.fspath(path)) from None
    if weights is None and weights_path(path).exists():
        weights = weights_path(path)
    chosen, code = _load_on(device, lambda _: compiled)
    if code is None:
        raise ArgumentError("the reference executor needs the source, not a compiled program")
    return Program(chosen, code, None, entry, _weights.gather(weights), dict(host_functions or {}))


def _read(source: Any, front_end_options: dict[str, Any]) -> tuple[Source, Model | None]:
    if isinstance(source, str) and _is_path(source):
        source = Path(source)
    is_model_file = isinstance(source, os.PathLike) and Path(source).suffix.lower() in _MODEL_SUFFIXES
    if is_model_file or not isinstance(source, (str, bytes, os.PathLike, _script.Definition, Model)):
        from . import frontends

        source = frontends.convert(Path(source) if is_model_file else source, **front_end_options)
    elif front_end_options:
        raise ArgumentError(f"compile() has no option '{next(iter(front_end_options))}' for a source in TVMScript")

    if isinstance(source, Model):
        return Source(source.text.encode(), source.name), source
    if isinstance(source, _script.Definition):
        return source.to_source(), None
    if isinstance(source, str):
        return Source.of_text(source), None
    if isinstance(source, bytes):
        return Source(source, "<source>"), None
    data = read_source_file(Path(source))
    if data.startswith(_SPIRV_MAGIC):
        raise CompileError("this is a compiled program, so open it with tirc.load", os.fspath(source))
    return Source(data, os.fspath(source), folder=Path(source).absolute().parent), None


def _is_path(text: str) -> bool:
    """A function has at least two lines. One line that looks like code still goes to the compiler, for its error."""
    if "\n" in text or "\r" in text or not text.strip():
        return False
    return os.path.exists(text) or not text.lstrip().startswith(("@", "def ", "class "))


def _checked_sizes(sizes: Mapping[str, int]) -> dict[str, int]:
    for name, value in sizes.items():
        if not hasattr(value, "__index__") or not -(2**63) <= value < 2**63:
            raise ArgumentError(f"size '{name}' must be a value that int64 can hold, not {value!r}")
    return {name: operator.index(value) for name, value in sizes.items()}


def _parse(source: Source, options: Options) -> tuple[Source, _native.ParsedModule]:
    """Gives the source again, with its imports."""
    importer = Importer(source, options.include_dirs)
    try:
        with Progress("reading"):
            parsed, notes = _native.parse(source.data, source.name, importer, options.prints)
    except Error as error:
        raise dataclasses.replace(source, imports=importer.files).locate(error, CompileError) from None
    source = dataclasses.replace(
        source, imports={name: importer.files.get(name, source.data) for name in parsed.imports()}
    )
    source.report(map(Note.of, notes))
    return source, parsed


def _read_tuning(path: Path) -> str:
    text = read_source_file(path).decode(errors="replace")
    if not text:
        raise CompileError("the tuning file is not valid JSON: it is empty", str(path))
    return text


def _unmarked_weights(parsed: _native.ParsedModule, options: Options, given: Mapping[str, Any]) -> tuple[str, ...]:
    """The parameters that are given as weights although the source does not mark them, so that they are prepared once."""
    if not given:
        return ()
    parameters = [each for entry in options.entries_of(parsed) for each in entry.parameters() if not each.is_result]
    unmarked = {each.name for each in parameters if not each.is_weight}
    written = {each.name for each in parameters if each.is_written}
    return tuple(sorted(_weights.match(given, parameters).keys() & unmarked - written))


def _load_on(
    device: str | Device, program_for: Callable[[Device], _native.CompiledProgram]
) -> tuple[Device, tuple[_native.CompiledProgram, _native.Executable] | None]:
    """The reference executor gets no code. "auto" passes over each device on which the program fails."""
    if device != "auto":
        chosen = device if isinstance(device, Device) else Device(device)
        if chosen.name == "reference":
            return chosen, None
        compiled = program_for(chosen)
        with Progress("making pipelines"):
            return chosen, (compiled, chosen._handle.load(compiled))

    failures: dict[str, Error] = {}
    for name in automatic_choices():
        try:
            loaded = _load_on(name, program_for)
        except Error as error:
            failures[name] = error
            continue
        if failures or name == "cpu":
            reasons = "; ".join(f"{each}: {error.cause}" for each, error in failures.items()) or why_no_gpu()
            warn(f"running on {'the CPU' if name == 'cpu' else loaded[0].product}: {reasons}", PerformanceWarning)
        return loaded
    raise failures["cpu"]
