"""Compiles a source with its options for any target, by way of the cache."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import _cache, _native
from ._device import Device
from ._errors import CompileError, Error
from ._progress import Progress
from ._source import Note, Source

# A compilation can either use every core or be stopped half-way. Only a model has enough kernels to share out.
_MODEL_BYTES = 16 << 10
_TUNING_NAME = "<tuning>"


@dataclass(frozen=True)
class Options:
    entry: str
    sizes: Mapping[str, int]
    optimize: bool
    fast_math: bool
    debug_info: bool
    prints: bool
    include_dirs: tuple[Path, ...]
    host_functions: tuple[str, ...]
    weights: tuple[str, ...] = ()
    """Parameters that are weights, although the source does not say so."""

    def settings(self, entry: str | None = None) -> _native.Settings:
        settings = _native.Settings()
        settings.entry = entry or self.entry
        settings.sizes = list(self.sizes.items())
        settings.optimize = self.optimize
        settings.fast_math = self.fast_math
        settings.debug_info = self.debug_info
        settings.host_functions = list(self.host_functions)
        settings.weights = list(self.weights)
        return settings

    def entries_of(self, parsed: _native.ParsedModule) -> list[_native.EntryPoint]:
        """Without compiling it."""
        return [parsed.entry(self.settings(name)) for name in ([self.entry] if self.entry else parsed.entries())]


@dataclass(frozen=True)
class Recipe:
    source: Source
    parsed: _native.ParsedModule
    options: Options
    target: _native.Target | None
    """The one that the user asked for."""
    tuning_file: Path | None
    tuning: str
    uses_cache: bool

    def target_on(self, device: Device) -> _native.Target:
        own = device._handle.target
        return self.target.limited_to(own) if self.target and device.name != "cpu" else own

    def compile(self, target: _native.Target | None, *, cpu_code: bool) -> tuple[_native.CompiledProgram, list[Note]]:
        source = self.source
        files = (source.name, source.data, *source.imports, *source.imports.values())
        key = _cache.key_of(*files, self.options, target and target.to_json(), self.tuning, cpu_code)
        if self.uses_cache and (entry := _cache.read(key)) is not None:
            stored_notes, _, file = entry.partition(b"\n")
            return _native.CompiledProgram.load(file, "", False), [Note(*note) for note in json.loads(stored_notes)]

        settings = self.options.settings()
        settings.tuning = self.tuning
        settings.cpu_code = cpu_code
        if target is not None:
            settings.target = target
        try:
            with Progress("compiling"):
                program, raised = _native.compile(self.parsed, settings, len(source.data) > _MODEL_BYTES)
        except Error as error:
            if error.file == _TUNING_NAME:
                raise CompileError(error.cause, str(self.tuning_file)) from None
            raise source.locate(error, CompileError) from None
        notes = [Note.of(note) for note in raised]
        if self.uses_cache:
            _cache.write(key, json.dumps(notes).encode() + b"\n" + program.to_bytes())
        return program, notes
