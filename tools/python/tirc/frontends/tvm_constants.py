"""Makes parameters of a module's constants, so that they reach tirc as tensors and not as text."""

import math
from typing import Any

import tvm
import tvm_ffi
from tvm import relax


def lift_constants(module: tvm.IRModule, largest_kept: int, weights: dict[str, Any]) -> tvm.IRModule:
    """Each constant with more than `largest_kept` elements, other than a scalar, becomes a weight of the graphs that
    use it. Its tensor is added to `weights`, under the new parameter's name."""
    return _Lifter(module, largest_kept, weights).run()


class _Lifter:
    def __init__(self, module: tvm.IRModule, largest_kept: int, weights: dict[str, Any]) -> None:
        functions = dict(module.functions_items())
        self._graphs = {name: graph for name, graph in functions.items() if isinstance(graph, relax.Function)}
        kernels = {name: function for name, function in functions.items() if name not in self._graphs}
        self._builder = relax.BlockBuilder(tvm.IRModule(kernels, module.attrs, module.global_infos))
        self._largest_kept = largest_kept
        self._weights = weights
        self._taken = {parameter.name for graph in self._graphs.values() for parameter in graph.params}
        self._overwritten = {tensor for graph in self._graphs.values() for tensor in _changed_in_place(graph)}
        self._names: dict[tvm.runtime.Tensor, str] = {}
        # What each graph has become, and the tensors that a call of it must add to its arguments.
        self._lifted: dict[tvm.ir.GlobalVar, tuple[tvm.ir.GlobalVar, list[tvm.runtime.Tensor]]] = {}

    def run(self) -> tvm.IRModule:
        for name in self._graphs:
            self._lift(name)
        return self._builder.get()

    def _lift(self, name: tvm.ir.GlobalVar) -> tuple[tvm.ir.GlobalVar, list[tvm.runtime.Tensor]]:
        if name in self._lifted:
            return self._lifted[name]
        self._lifted[name] = name, []  # Ends a recursion, which tirc will refuse.
        added: dict[tvm.runtime.Tensor, relax.Var] = {}

        def parameter_for(tensor: tvm.runtime.Tensor) -> relax.Var:
            if tensor not in added:
                added[tensor] = relax.Var(self._name_of(tensor), relax.TensorType(tensor.shape, tensor.dtype))
            return added[tensor]

        def on_constant(constant: tvm.ir.GenericConst) -> relax.Expr:
            return parameter_for(constant.value) if self._is_lifted(constant.value) else constant

        def on_call(call: relax.Call) -> relax.Expr:
            if call.op not in self._graphs:
                return call
            callee, tensors = self._lift(call.op)
            return self._builder.normalize(relax.Call(callee, [*call.args, *map(parameter_for, tensors)]))

        graph = self._graphs[name]
        body = tvm_ffi.structural_map(graph.body, [(tvm.ir.GenericConst, on_constant), (relax.Call, on_call)])
        lifted = relax.Function([*graph.params, *added.values()], body, graph.ret_ty, graph.is_pure, graph.attrs)
        if added and "num_input" not in graph.attrs:
            lifted = lifted.with_attr("num_input", len(graph.params))
        self._lifted[name] = self._builder.add_func(lifted, name.name_hint), list(added)
        return self._lifted[name]

    def _is_lifted(self, value: Any) -> bool:
        if not isinstance(value, tvm.runtime.Tensor) or not value.shape or value in self._overwritten:
            return False
        return bool(math.prod(value.shape) > self._largest_kept)

    def _name_of(self, tensor: tvm.runtime.Tensor) -> str:
        if tensor not in self._names:
            name = f"constant_{len(self._weights)}"
            while name in self._taken:
                name += "_"
            self._names[tensor] = name
            self._weights[name] = tensor
        return self._names[tensor]


def _changed_in_place(graph: relax.Function) -> list[tvm.runtime.Tensor]:
    """tirc copies such a constant in each call. As a weight, it would keep what one call wrote for the next."""
    bindings = relax.analysis.get_var2val(graph)
    tensors = []
    for call in bindings.values():
        if isinstance(call, relax.Call) and getattr(call.op, "name", "") == "relax.call_tir_inplace":
            for value in [call.args[1].fields[int(i)] for i in call.attrs.inplace_indices if i >= 0]:
                while isinstance(value, relax.Var) and value in bindings:
                    value = bindings[value]
                if isinstance(value, tvm.ir.GenericConst):
                    tensors.append(value.value)
    return tensors
