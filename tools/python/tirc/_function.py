"""Calling one entry of a program."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays, _native
from ._device import Device, Tensor, export
from ._errors import ArgumentError, Error
from ._model import Model
from ._recipe import Recipe

__all__ = ["Function", "Parameter"]


@dataclass(frozen=True)
class Parameter:
    """A parameter of a function, or one of a graph's results."""

    name: str
    dtype: str
    shape: tuple[int | str, ...] | None
    """A symbolic extent is its size's name, or "?" for a formula. None for a number, and where any shape will do or it
    depends on data."""
    is_tensor: bool
    is_written: bool
    is_result: bool

    @classmethod
    def _of(cls, info: _native.ParameterInfo) -> "Parameter":
        extents = [name or ("?" if extent < 0 else extent) for extent, name in zip(info.shape or (), info.extent_names)]
        shape = None if info.shape is None else tuple(extents)
        return cls(info.name, info.dtype, shape, info.is_tensor, info.is_written, info.is_result)

    def _type_text(self) -> str:
        if not self.is_tensor:
            return self.dtype
        return f"{self.dtype}[{'...' if self.shape is None else ', '.join(map(str, self.shape))}]"


class Function:
    """An entry of a program, ready to be called on its device. Any number of threads may call it at once.

    Arguments go by position or by name, and leave out the weights. A tensor that the function writes is updated in
    place. One that is left out, as a graph's results usually are, is returned: as a `tirc.Tensor` if any argument but a
    constant is one, or else as a PyTorch tensor if any is one, or else as a NumPy array.
    """

    __module__ = "tirc"

    def __init__(
        self,
        entry: _native.EntryPoint,
        caller: _native.DeviceCaller | _native.ReferenceCaller,
        device: Device,
        weights: Mapping[str, Tensor],
        compiled: _native.CompiledProgram | None,
        recipe: Recipe | None,
        model: Model | None,
    ) -> None:
        infos = entry.parameters()
        self.name = entry.name
        self.device = device
        self.parameters = tuple(Parameter._of(info) for info in infos if info.is_result or info.name not in weights)
        """Those that a call may give, with a graph's results last."""
        self.sizes = tuple(size.name for size in entry.sizes())
        """The symbolic sizes. One that does not follow from the shapes of the tensors must be given by name."""
        self._entry = entry
        self._call = caller.call
        self._weights = {info.name: weights[info.name] for info in infos if not info.is_result and info.name in weights}
        self._compiled = compiled
        self._recipe = recipe
        self._flatten_arguments = model.flatten_arguments if model else None
        self._pack_results = model.pack_results if model else None

        # A slot is a place in the tuple of values that the extension module takes.
        self._slots = (*self.parameters, *map(Parameter._of, entry.sizes()))
        self._subjects = [f"argument '{slot.name}'" for slot in self._slots]
        self._written_slots = [index for index, slot in enumerate(self._slots) if slot.is_written]
        # Where an input has the name of a result, the name means the input.
        self._slots_by_name = {slot.name: index for index, slot in reversed(list(enumerate(self._slots)))}
        self._has_tuples = any("." in slot.name and not slot.is_result for slot in self._slots)
        self._most_plain_arguments = -1 if self._has_tuples or self._flatten_arguments else len(self.parameters)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = args if not kwargs and len(args) <= self._most_plain_arguments else self._arrange(args, kwargs)
        leaves_on_device = Tensor in map(type, values) and any(map(_is_variable, values))
        try:
            returned, outputs = self._call(values, self._adapt, leaves_on_device)
        except Error as error:
            raise (self._recipe.source.locate(error) if self._recipe else error) from None
        return self._results(returned, outputs, values, leaves_on_device) if outputs else returned

    def _arrange(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Gives a value or None for each slot."""
        if self._flatten_arguments:
            args, kwargs = self._flatten_arguments(args, kwargs)
        if self._has_tuples:
            args = self._spread_positional(args)
        if len(args) > len(self.parameters):
            names = ", ".join(parameter.name for parameter in self.parameters)
            raise ArgumentError(f"'{self.name}' takes {len(self.parameters)} arguments ({names}), not {len(args)}")
        values = [*args, *[None] * (len(self._slots) - len(args))]
        for name, value in kwargs.items():
            self._give(values, name, value)
        return tuple(values)

    def _spread_positional(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """A tuple or a shape `p` has the slots `p.0`, `p.1` and so on."""
        values: list[Any] = []
        for value in args:
            name = self._slots[len(values)].name if len(values) < len(self._slots) else ""
            # A list of numbers for a tensor is that tensor.
            is_group = name.endswith(".0") and isinstance(value, (tuple, list)) and len(value) > 0
            if is_group and not (self._slots[len(values)].is_tensor and isinstance(value[0], (int, float))):
                values.extend(_leaves(value))
            else:
                values.append(value)
        return tuple(values)

    def _give(self, values: list[Any], name: str, value: Any) -> None:
        index = self._slots_by_name.get(name)
        if index is None and f"{name}.0" in self._slots_by_name and isinstance(value, (tuple, list)):
            for position, item in enumerate(value):
                self._give(values, f"{name}.{position}", item)
            return
        if index is None:
            index = self._slot_called(name)
        if values[index] is not None:
            raise ArgumentError(f"argument '{name}' is given twice")
        values[index] = value

    def _slot_called(self, name: str) -> int:
        """The runtime knows the other names of a slot, and suggests one for a name that is wrong."""
        if name in self._weights:
            raise ArgumentError(f"'{name}' is a weight, which was given when the program was compiled or loaded")
        try:
            position = self._entry.position_of(name)
        except Error as error:
            raise ArgumentError(error.cause) from None
        return self._slots_by_name[self._entry.parameters()[position].name]

    def _adapt(self, value: Any, index: int) -> object:
        """The extension module calls this for whatever is not a plain number or NumPy array."""
        slot = self._slots[index]
        if slot.is_tensor:
            return export(value, self._subjects[index], slot.dtype, slot.is_written)
        if isinstance(value, Tensor):
            value = value.numpy()
        if not hasattr(value, "item") or any(extent != 1 for extent in np.shape(value)):
            raise ArgumentError(f"{self._subjects[index]} must be a number, not {type(value).__name__}")
        return value.item()

    def _results(
        self, returned: object, outputs: list[_native.Tensor], values: tuple[Any, ...], is_on_device: bool
    ) -> Any:
        tensors: list[Any]
        if is_on_device:
            tensors = [Tensor(output, self.device) for output in outputs]
        else:
            tensors = list(map(_arrays.as_torch if any(map(_arrays.is_torch, values)) else _arrays.as_numpy, outputs))
        made = iter(tensors)
        results = {}
        for index in self._written_slots:
            given = values[index] if index < len(values) else None
            if given is None or self._slots[index].is_result:
                results[self._slots[index].name] = next(made) if given is None else given
        if self._pack_results:
            return self._pack_results(list(results.values()))
        if all(name.startswith("result.") for name in results):
            return _nested(results, "result")
        flat = (*([] if returned is None else [returned]), *results.values())
        return flat[0] if len(flat) == 1 else flat

    @property
    def __signature__(self) -> inspect.Signature:
        """For `help` and for notebooks."""
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        inputs = [parameter for parameter in self.parameters if not parameter.is_result]
        return inspect.Signature(
            [inspect.Parameter(each.name.replace(".", "_"), kind, annotation=each._type_text()) for each in inputs]
        )

    def __repr__(self) -> str:
        inputs = ", ".join(f"{each.name}: {each._type_text()}" for each in self.parameters if not each.is_result)
        results = ", ".join(each._type_text() for each in self.parameters if each.is_result)
        return f"<tirc.Function {self.name}({inputs}){f' -> {results}' if results else ''} on {self.device.name}>"


def _is_variable(value: object) -> bool:
    """A constant is on the device for speed, and says nothing of where the caller wants the results."""
    return type(value) is Tensor and not value._handle.is_constant


def _leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, (tuple, list)) else [value]


def _nested(results: Mapping[str, Any], name: str) -> Any:
    """Puts `result.0`, `result.1.0` and so on back into their tuples."""
    if name in results:
        return results[name]
    positions = {
        int(each.removeprefix(f"{name}.").partition(".")[0]) for each in results if each.startswith(f"{name}.")
    }
    return tuple(_nested(results, f"{name}.{position}") for position in sorted(positions))
