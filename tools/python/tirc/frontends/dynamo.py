"""The back end behind `torch.compile(model, backend="tirc")`, which PyTorch finds by the package's entry point."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import unset_fake_temporarily

import tirc

from .failures import require_extra
from .torch_decompositions import decompositions
from .torch_weights import uploaded


def backend(
    graph: fx.GraphModule, example_inputs: Sequence[Any], *, options: dict[str, Any] | None = None, mode: Any = None
) -> Callable[..., Any]:
    """`options` are the keywords of `tirc.compile`. `mode` chooses among the settings of another back end."""
    require_extra("torch")
    tracked = [_requires_grad(output) for output in graph.graph.output_node().args[0]]  # type: ignore[union-attr]
    _detach_inputs(graph)
    # AOTAutograd gives a functional graph of ATen operators, and itself applies what the original did in place.
    compiler = functools.partial(_compile_graph, settings=options or {})
    run = aot_autograd(fw_compiler=compiler, decompositions=decompositions())(graph, example_inputs)
    if not any(tracked):
        return run

    def run_and_mark(*arguments: Any) -> list[Any]:
        sources = [value for value in arguments if isinstance(value, torch.Tensor) and value.requires_grad]
        results = zip(run(*arguments), tracked)
        return [_WithoutGradient.apply([value], *sources) if is_tracked else value for value, is_tracked in results]

    return run_and_mark


class _WithoutGradient(torch.autograd.Function):
    """Ties a result to its sources, so that `backward` fails where it would otherwise leave out their gradients."""

    @staticmethod
    def forward(context: Any, boxed: list[torch.Tensor], *sources: torch.Tensor) -> torch.Tensor:
        return boxed[0].detach()

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> None:
        raise tirc.Error(
            "the tirc back end runs models for inference, and computes no gradients. Train the model uncompiled. "
            "To train other layers on its results, call it under torch.no_grad()."
        )


def _requires_grad(node: Any) -> bool:
    return isinstance(node, fx.Node) and getattr(node.meta.get("example_value"), "requires_grad", False)


def _detach_inputs(graph: fx.GraphModule) -> None:
    """With nothing to differentiate, AOTAutograd saves no activations."""
    inputs = graph.graph.find_nodes(op="placeholder")
    for node in filter(_requires_grad, inputs):
        with graph.graph.inserting_after(inputs[-1]):
            detached = graph.graph.call_method("detach", (node,))
        node.replace_all_uses_with(detached, functools.partial(operator.is_not, detached))
    graph.recompile()


def _compile_graph(graph: fx.GraphModule, example_inputs: Sequence[Any], settings: dict[str, Any]) -> Any:
    """Replaces the graph's work with one call of a tirc program."""
    output = graph.graph.output_node()
    computed = [node for node in output.all_input_nodes if not _is_view_of_input(node)]
    if computed:
        with unset_fake_temporarily():  # The graph's own constants are real.
            run, arguments = _compile_nodes(graph, computed, settings)
        with graph.graph.inserting_before(output):
            results = graph.graph.call_function(run, tuple(arguments))
            for position, node in enumerate(computed):
                output.replace_input_with(node, graph.graph.call_function(operator.getitem, (results, position)))
        graph.graph.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
        graph.recompile()

    def call(arguments: list[Any]) -> Any:
        return graph.forward(*arguments)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


def _is_view_of_input(node: Any) -> bool:
    """Such a result stays with PyTorch, since it must share the input's memory."""
    while getattr(node.target, "is_view", False):
        node = node.args[0]
    return bool(node.op == "placeholder")


def _compile_nodes(
    graph: fx.GraphModule, outputs: list[fx.Node], settings: dict[str, Any]
) -> tuple[Callable[..., Any], list[fx.Node]]:
    """Gives a function that computes `outputs`, and the inputs that it takes."""
    from .torch_graph import import_graph, needed_nodes
    from .tvm_module import convert_module

    # Parameters and buffers are inputs of the graph, which one graph may get from several modules.
    roles = TracingContext.get().fw_metadata
    assert roles is not None
    unchanged = set(roles.static_input_indices) - set(roles.mutated_inp_runtime_indices)
    needed = needed_nodes(outputs)
    inputs: dict[fx.Node, str] = {}
    weights: dict[fx.Node, str] = {}
    for position, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        value = node.meta.get("val")
        if isinstance(value, torch.Tensor) and value.device.type != "cpu":
            raise tirc.CompileError(f"the tirc back end takes tensors on the CPU, and one is on {value.device}")
        # A size may be used through a shape alone, so all are passed.
        if isinstance(value, torch.SymInt) or (node in needed and isinstance(value, torch.Tensor)):
            (weights if position in unchanged else inputs)[node] = node.name
    module = import_graph(graph, inputs, weights, outputs)
    program = tirc.compile(convert_module(module, {}, "<torch.compile graph>"), **settings)
    is_number = [not isinstance(node.meta["val"], torch.Tensor) for node in outputs]
    input_count = len(inputs)

    def run_on_tirc(*arguments: Any) -> list[Any]:
        given = [value.detach().contiguous() if torch.is_tensor(value) else value for value in arguments[:input_count]]
        results = program(*given, *(uploaded(weight, program.device) for weight in arguments[input_count:]))
        tensors = [result if torch.is_tensor(result) else torch.from_dlpack(result) for result in results]
        return [tensor.item() if is_item else tensor for tensor, is_item in zip(tensors, is_number)]

    return run_on_tirc, [*inputs, *weights]
