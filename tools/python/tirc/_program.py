"""A compiled program on a device, with its weights."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from . import _arrays, _files, _native, _safetensors, _weights
from ._device import Device, Tensor
from ._errors import ArgumentError, Error
from ._function import Function, Parameter
from ._model import Model
from ._recipe import Recipe

__all__ = ["Program"]

HostFunctions = Mapping[str, Callable[..., object]]


def weights_path(path: _files.StrPath) -> Path:
    """Not `model.safetensors`, which may well be the checkpoint that the weights came from."""
    return Path(f"{os.fspath(path)}.safetensors")


def parse_target(target: _files.StrPath | None) -> _native.Target | None:
    try:
        return None if target is None else _native.Target.parse(os.fspath(target))
    except Error as error:
        raise ArgumentError(error.cause, error.file) from None


class Program:
    """What `tirc.compile` and `tirc.load` give. Calling it runs its only entry, or else "main".

    `program["name"]` and `program.name` give any entry, as a `tirc.Function`. The entries share the weights.
    """

    __module__ = "tirc"

    def __init__(
        self,
        device: Device,
        code: tuple[_native.CompiledProgram, _native.Executable] | None,
        recipe: Recipe | None,
        entry: str | None,
        weights: Mapping[str, Any],
        host_functions: HostFunctions,
        model: Model | None = None,
    ) -> None:
        """The reference executor has no code, and a program from a file has no recipe."""
        self.device = device
        self._compiled = code[0] if code else None
        executable = code[1] if code else None
        self._recipe = recipe
        if self._compiled:
            entries = [self._compiled.entry(name) for name in self._compiled.entries()]
        else:
            assert recipe is not None
            entries = recipe.options.entries_of(recipe.parsed)
        self.weights: Mapping[str, Tensor] = MappingProxyType(_weights.place(weights, entries, device))
        """On the device, by their parameters' names."""
        self.entries = tuple(each.name for each in entries)
        self._default_name = entry or _usual_entry(entries)
        self._functions = {
            each.name: self._function(each, executable, model if each.name == self._default_name else None)
            for each in entries
        }
        self._default = self[entry] if entry else self._functions.get(self._default_name)
        if executable:
            for name, function in host_functions.items():
                executable.define(name, functools.partial(_call_on_host, function))

    def _function(
        self, entry: _native.EntryPoint, executable: _native.Executable | None, model: Model | None
    ) -> Function:
        bound = [
            self.weights[each.name]._handle if each.name in self.weights and not each.is_result else None
            for each in entry.parameters()
        ]
        caller: _native.DeviceCaller | _native.ReferenceCaller
        if executable:
            caller = _native.DeviceCaller(self.device._handle, executable, entry, bound)
        else:
            assert self._recipe is not None
            settings = self._recipe.options.settings(entry.name)
            caller = _native.ReferenceCaller(self.device._handle, self._recipe.parsed, settings, bound)
        return Function(entry, caller, self.device, self.weights, self._compiled, self._recipe, model)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._default or self._default_entry())(*args, **kwargs)

    def _default_entry(self) -> Function:
        return self[self._default_name]

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise ArgumentError(f"there is no entry '{name}'; choose one with program[name] from {self.entries}")
        return self._functions[name]

    def __getattr__(self, name: str) -> Function:
        functions: dict[str, Function] = self.__dict__.get("_functions", {})
        if name not in functions:
            raise AttributeError(f"a tirc.Program has no attribute '{name}', and its entries are {tuple(functions)}")
        return functions[name]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that a call of the program may give."""
        return self._default_entry().parameters

    @property
    def source(self) -> str | None:
        """The TVMScript that was compiled. None for a program that was loaded."""
        return self._recipe.source.text if self._recipe else None

    def save(self, path: _files.StrPath, *, target: _files.StrPath | None = None) -> None:
        """Writes a `.spv` file for `tirc.load`, `tirc run` and the C++ runtime, and any weights to `PATH.safetensors`.

        The file holds code for the CPU, and SPIR-V for `target`. By default that is the program's Vulkan device, or if
        it has none, what the command `tirc FILE` would compile for.
        """
        program = self._compiled_to_save(parse_target(target))
        with _files.replacing(path) as file:
            file.write(program.to_bytes())
            file.flush()
            if self.weights:
                _safetensors.write(weights_path(path), self.weights)
            else:
                weights_path(path).unlink(missing_ok=True)

    def _compiled_to_save(self, target: _native.Target | None) -> _native.CompiledProgram:
        recipe = self._recipe
        if recipe is None:
            if target is not None:
                raise ArgumentError("a program that was loaded cannot be compiled for another target")
            assert self._compiled is not None
            return self._compiled
        if target is None:
            target = recipe.target_on(self.device) if self.device.name.startswith("vulkan") else recipe.target
        return recipe.compile(target, cpu_code=True)[0]

    def __repr__(self) -> str:
        return f"<tirc.Program with {', '.join(self.entries)} on {self.device.name}>"


def _usual_entry(entries: list[_native.EntryPoint]) -> str:
    """The only one, or else the only graph, or else "main"."""
    graphs = [entry for entry in entries if any(parameter.is_result for parameter in entry.parameters())]
    return next((candidates[0].name for candidates in (entries, graphs) if len(candidates) == 1), "main")


def _call_on_host(function: Callable[..., object], arguments: list[Any]) -> None:
    """The function gets copies, which it may keep. The runtime's memory lasts only until it returns."""
    tensors = {index: each for index, each in enumerate(arguments) if isinstance(each, _native.Tensor)}
    copies = {index: tensor.copy_to_host() for index, tensor in tensors.items()}
    function(*(_arrays.as_numpy(copies[index]) if index in copies else each for index, each in enumerate(arguments)))
    for index, tensor in tensors.items():
        # An input may be in memory that cannot be written.
        if tensor.numpy_view().tobytes() != copies[index].numpy_view().tobytes():
            tensor.write(copies[index])
