"""Takes a `torch.export` program, and makes it callable as its module was."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from .._errors import ArgumentError, CompileError
from .._model import Model
from .failures import blaming
from .torch_decompositions import decompositions
from .torch_graph import import_graph, needed_nodes
from .torch_sizes import expression_of
from .tvm_module import convert_module


def convert_torch(source: Any) -> Model:
    name = "<PyTorch program>"
    if isinstance(source, (str, os.PathLike)):
        name = os.fspath(source)
        with Path(source).open("rb") as file, blaming(f"PyTorch cannot load '{name}'", "torch.export.save writes one."):
            source = torch.export.load(file)
    if not isinstance(source, torch.export.ExportedProgram):
        raise TypeError(
            f"cannot compile PyTorch's {type(source).__name__} without example inputs; give "
            "torch.export.export(model, inputs), or call torch.compile(model, backend='tirc')"
        )
    with blaming(f"PyTorch failed to decompose {name}", "Try torch.compile(model, backend='tirc')."):
        program = source.run_decompositions(decompositions())
    signature = program.graph_signature
    for output in signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise CompileError(
                f"{name} changes '{output.target}' in place, which tirc.compile does not do. For a model in training "
                "mode, call model.eval() first. Otherwise return the new value, or use torch.compile."
            )

    outputs: Any = program.graph.output_node().args[0]
    computed = [output for output in outputs if isinstance(output, fx.Node)]
    needed = needed_nodes(computed)
    stored = {**program.state_dict, **program.constants}
    arguments, weights, tensors = [], {}, []
    for node, spec in zip(program.graph.find_nodes(op="placeholder"), signature.input_specs):
        if spec.kind == InputKind.USER_INPUT:
            arguments.append(node)
        elif node in needed:
            weights[node] = spec.target
            tensors.append(stored[spec.target].detach().cpu().contiguous())
    inputs = {node: node.name for node in arguments if _is_variable(node)}
    model = convert_module(import_graph(program.graph_module, inputs, weights, computed), {"main": tensors}, name)
    convention = _CallingConvention(program, arguments, outputs)
    return dataclasses.replace(model, flatten_arguments=convention.flatten, pack_results=convention.pack)


def _is_variable(argument: fx.Node) -> bool:
    """Any other argument was fixed when the program was traced."""
    return isinstance(argument.meta.get("val"), (torch.Tensor, torch.SymInt))


class _CallingConvention:
    """Maps the module's arguments and results, which may be nested, to the entry's. It keeps no weights alive."""

    def __init__(self, program: torch.export.ExportedProgram, arguments: Sequence[fx.Node], outputs: Sequence[Any]):
        self._input_tree, self._output_tree = program.call_spec.in_spec, program.call_spec.out_spec
        positional, keywords = pytree.tree_unflatten(arguments, self._input_tree)
        names = program.module_call_graph[0].signature.forward_arg_names or []
        self._names = [
            *(names + [f"argument {i}" for i in range(len(names), len(positional))])[: len(positional)],
            *keywords,
        ]
        self._positional_count = len(positional)
        self._arguments = [(node.name, _is_variable(node), node.meta.get("val")) for node in arguments]
        self._outputs = [(isinstance(o, fx.Node), o.meta["val"] if isinstance(o, fx.Node) else o) for o in outputs]
        # The trace holds only within these. It always assumes that a size is at least 2, but holds for 0 and 1 too.
        self._ranges = []
        for position, (_, _, value) in enumerate(self._arguments):
            for axis, extent in enumerate(value.shape if isinstance(value, torch.Tensor) else []):
                if (bounds := program.range_constraints.get(expression_of(extent))) is not None:
                    lowest = int(bounds.lower) if bounds.lower > 2 else 0
                    highest = float(bounds.upper)
                    self._ranges.append((position, axis, lowest, highest if math.isinf(highest) else int(highest)))

    def flatten(self, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
        given = {**dict(zip(self._names, args)), **kwargs}
        if len(given) != len(args) + len(kwargs) or given.keys() != set(self._names):
            raise ArgumentError(f"the program was exported with one value for each of {', '.join(self._names)}")
        values = [given[name] for name in self._names]
        count = self._positional_count
        try:
            leaves = self._input_tree.flatten_up_to(
                (tuple(values[:count]), dict(zip(self._names[count:], values[count:])))
            )
        except ValueError as error:
            raise ArgumentError(f"the arguments are not nested as they were for the export: {error}") from None
        for leaf, (name, is_variable, traced) in zip(leaves, self._arguments):
            if not is_variable and (type(leaf) is not type(traced) or leaf != traced):
                raise ArgumentError(f"'{name}' was fixed at {traced!r} when the program was exported")
        for position, axis, lowest, highest in self._ranges:
            shape = getattr(leaves[position], "shape", ())
            if axis < len(shape) and not lowest <= shape[axis] <= highest:
                raise ArgumentError(
                    f"axis {axis} of '{self._arguments[position][0]}' has size {shape[axis]}, "
                    f"but the program was exported for {lowest} to {highest}"
                )
        return tuple(leaf for leaf, (_, is_variable, _) in zip(leaves, self._arguments) if is_variable), {}

    def pack(self, results: list) -> Any:
        remaining = iter(results)
        leaves = []
        for is_computed, value in self._outputs:
            if not is_computed:
                leaves.append(value)
            elif isinstance(value, torch.Tensor):
                leaves.append(next(remaining))
            else:
                leaves.append(np.asarray(next(remaining)).item())
        return pytree.tree_unflatten(leaves, self._output_tree)
