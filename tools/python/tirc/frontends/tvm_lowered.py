"""Takes a module back from the form that TVM's virtual machine runs to the calls that it was lowered from.

Lowering gives each call's results an allocation, places those in shared storage, and moves symbolic sizes into a
tensor, the *shape heap*. tirc plans memory and sizes itself, so all three are undone:

    storage = R.vm.alloc_storage(...)
    shape = R.call_packed("vm.builtin.make_shape", heap, ...)
    y = R.vm.alloc_tensor(storage, 0, shape, "float32")      ->    y = R.call_tir(f, (x,), R.Tensor((n, 4), "float32"))
    f(x, y)
"""

from collections.abc import Iterator, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

# Where each allocating operator takes its shape. The type follows.
_SHAPE_POSITION = {"relax.builtin.alloc_tensor": 0, "relax.memory.alloc_tensor": 2, "relax.vm.alloc_tensor": 2}
_BOOKKEEPING = {
    "relax.memory.alloc_storage",
    "relax.memory.kill_storage",
    "relax.memory.kill_tensor",
    "relax.vm.alloc_storage",
    "relax.vm.kill_object",
    "vm.builtin.alloc_shape_heap",
    "vm.builtin.check_prim_value_info",
    "vm.builtin.check_shape_info",
    "vm.builtin.check_tensor_info",
    "vm.builtin.check_tuple_info",
    "vm.builtin.match_prim_value",
}
# The codes that go with each extent in the machine's builtins.
_STORE_IN_HEAP = 1
_LOAD_FROM_HEAP = 1


def undo_lowering(module: tvm.IRModule) -> tvm.IRModule:
    """Gives `module` itself if none of its graphs is lowered."""
    builder = relax.BlockBuilder(module.clone())
    is_lowered = False
    for name, graph in module.functions_items():
        if isinstance(graph, relax.Function) and _is_lowered(graph):
            is_lowered = True
            body = _Raiser(module, builder).sequence(graph.body, graph.params)
            builder.update_func(name, relax.Function(graph.params, body, None, False, _without_force_pure(graph)))
    if not is_lowered:
        return module
    functions = {
        name: function for name, function in builder.get().functions_items() if not _is_shape_function(function)
    }
    return tvm.IRModule(functions, module.attrs, module.global_infos)


def _without_force_pure(graph: relax.Function) -> Any:
    return graph.without_attr("relax.force_pure").attrs


def _callee_of(value: relax.Expr) -> str:
    if not isinstance(value, relax.Call):
        return ""
    callee = value.args[0] if getattr(value.op, "name", "") == "relax.call_builtin_with_ctx" else value.op
    return str(getattr(callee, "global_symbol", None) or (callee.name if isinstance(callee, tvm.ir.Op) else ""))


def _is_lowered(graph: relax.Function) -> bool:
    callees: set[str] = set()
    relax.analysis.post_order_visit(graph, lambda value: callees.add(_callee_of(value)))
    return not callees.isdisjoint(_BOOKKEEPING | _SHAPE_POSITION.keys())


def _is_shape_function(function: Any) -> bool:
    return isinstance(function, tirx.PrimFunc) and str(function.attrs.get("global_symbol")).startswith("shape_func")


def _pairs(arguments: Sequence[Any]) -> Iterator[tuple[int, int]]:
    return zip(map(int, arguments[::2]), map(int, arguments[1::2]))


class _Raiser:
    def __init__(self, module: tvm.IRModule, builder: relax.BlockBuilder) -> None:
        self._module = module
        self._builder = builder
        self._values: dict[relax.Var, relax.Expr] = {}
        self._unwritten: dict[relax.Var, relax.TensorType] = {}
        self._heap: dict[int, Any] = {}

    def sequence(self, code: relax.SeqExpr, parameters: Sequence[relax.Var] | None = None) -> relax.SeqExpr:
        self._builder.begin_scope(parameters)
        self._builder._begin_binding_block()
        for block in code.blocks:
            for binding in block.bindings:
                self._binding(binding)
        result = self._builder.normalize(self._value(code.body))
        block = self._builder._end_block()
        self._builder.end_scope()
        return self._builder.normalize(relax.SeqExpr([block], result))

    def _value(self, value: relax.Expr) -> relax.Expr:
        if isinstance(value, relax.Tuple):
            return relax.Tuple([self._value(field) for field in value.fields])
        if isinstance(value, relax.TupleGetItem):
            return relax.TupleGetItem(self._value(value.tuple_value), value.index)
        if isinstance(value, relax.If):
            return relax.If(
                self._value(value.cond), self.sequence(value.true_branch), self.sequence(value.false_branch)
            )
        if isinstance(value, relax.Call):
            arguments = [self._value(argument) for argument in value.args]
            if _callee_of(value) == "vm.builtin.reshape":
                return relax.op.reshape(*arguments)
            if _callee_of(value) == "vm.builtin.shape_of":
                return arguments[0].ty.shape
            return relax.Call(value.op, arguments, value.attrs, value.ty_args)
        return self._values.get(value, value)

    def _binding(self, binding: relax.Binding) -> None:
        var, value = binding.var, binding.value
        callee = _callee_of(value)
        if isinstance(binding, relax.MatchCast):
            self._values[var] = self._builder.match_cast(self._value(value), binding.ty)
        elif callee in _SHAPE_POSITION:
            shape, dtype = value.args[_SHAPE_POSITION[callee] :][:2]
            self._unwritten[var] = relax.TensorType(self._value(shape), str(dtype.value))
        elif callee == "vm.builtin.match_shape":
            self._match_shape(self._value(value.args[0]), value.args[3:-1])
        elif callee == "vm.builtin.make_shape":
            self._values[var] = relax.ShapeExpr(self._extents(value.args[2:]))
        elif callee == "vm.builtin.make_prim_value":
            self._values[var] = self._extents(value.args[1:])[0]
        elif isinstance(value, relax.Call) and isinstance(self._function_of(value), tirx.PrimFunc):
            self._call(value)
        elif callee not in _BOOKKEEPING:
            raised = self._value(value)
            self._values[var] = raised if isinstance(raised, relax.ShapeExpr) else self._builder.emit(raised, var.name)

    def _function_of(self, call: relax.Call) -> Any:
        return self._module[call.op] if isinstance(call.op, tvm.ir.GlobalVar) else None

    def _extents(self, arguments: Sequence[Any]) -> list[Any]:
        return [
            self._heap[number] if code == _LOAD_FROM_HEAP else tirx.const(number, "int64")
            for code, number in _pairs(arguments)
        ]

    def _match_shape(self, value: relax.Expr, arguments: Sequence[Any]) -> None:
        extents = value.ty.shape.values if isinstance(value.ty, relax.TensorType) else value.ty.values
        for extent, (code, slot) in zip(extents, _pairs(arguments)):
            if code == _STORE_IN_HEAP:
                self._heap[slot] = extent

    def _call(self, call: relax.Call) -> None:
        function = self._function_of(call)
        if _is_shape_function(function):
            for store in getattr(function.body, "seq", [function.body]):
                self._heap[int(store.indices[0])] = self._from_heap(store.value)
            return
        results = [argument for argument in call.args if argument in self._unwritten]
        inputs = [self._value(argument) for argument in call.args[: len(call.args) - len(results)]]
        if not results:  # It works in place.
            self._builder.emit(relax.Call(call.op, inputs))
            return
        if any(argument not in self._unwritten for argument in call.args[len(inputs) :]):
            raise ValueError(f"the results of {call.op.name_hint} are not its last arguments")
        types = [self._unwritten.pop(result) for result in results]
        made = self._builder.emit(relax.call_tir(call.op, inputs, types))
        for position, result in enumerate(results):
            self._values[result] = made if len(results) == 1 else self._builder.emit(relax.TupleGetItem(made, position))

    def _from_heap(self, size: Any) -> Any:
        return tvm_ffi.structural_map(size, (tvm.ir.TensorLoad, lambda load: self._heap[int(load.indices[0])]))
