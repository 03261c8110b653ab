"""TVM's own objects, at each stage."""

import numpy as np
import pytest
import tvm
from tvm import relax, te
from tvm.relax.frontend import nn
from tvm.s_tir import dlight
from tvm.script import tirx as T

import tirc

VULKAN = tvm.target.Target({"kind": "vulkan", "supports_float16": True, "supports_int64": True}, host="llvm")
passes = relax.transform


def randomized(model):
    random = np.random.default_rng(0)
    for parameter in model.state_dict().values():
        parameter.data = random.uniform(-1, 1, [int(extent) for extent in parameter.shape]).astype(str(parameter.dtype))
    return model


def legalized(module):
    return relax.get_pipeline("zero")(module)


def scheduled(module):
    gpu = dlight.gpu
    rules = [gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback()]
    with VULKAN:
        return dlight.ApplyDefaultSchedule(*rules)(legalized(module))


def allocated(module):
    steps = [passes.ToNonDataflow(), passes.RemovePurityChecking(), passes.CallTIRRewrite()]
    return tvm.transform.Sequential(steps)(legalized(module))


def planned(module):
    steps = [passes.StaticPlanBlockMemory(), passes.LowerAllocTensor(), passes.KillAfterLastUse()]
    return tvm.transform.Sequential(steps)(allocated(module))


def for_the_machine(module):
    return relax.get_default_pipeline(VULKAN)(module)


STAGES = [lambda module: module, passes.LegalizeOps(), legalized, scheduled, allocated, planned, for_the_machine]
STAGE_NAMES = ["operators", "unfused", "legalized", "scheduled", "allocated", "planned", "machine"]


class Convolution(nn.Module):
    def __init__(self):
        self.conv = nn.Conv2D(3, 32, 3, padding=1, dtype="float16")

    def forward(self, x):
        return nn.op.relu(self.conv(x))


@pytest.mark.parametrize("stage", [lambda module: module, scheduled], ids=["unscheduled", "dlight"])
def test_a_convolution_of_a_whole_frame(stage, device):
    import torch

    model = randomized(Convolution())
    module, parameters = model.export_tvm({"forward": {"x": nn.spec.Tensor([1, 3, 1088, 1920], "float16")}})
    x = np.random.default_rng(1).random((1, 3, 1088, 1920), np.float32).astype(np.float16)
    program = tirc.compile((stage(module), parameters), device=device)
    assert ("thread_binding" in program.source) == (stage is scheduled)
    result = program(x)
    operands = [
        torch.from_numpy(array).float() for array in (x, model.conv.weight.data.numpy(), model.conv.bias.data.numpy())
    ]
    expected = torch.conv2d(*operands, padding=1).relu().numpy()
    assert result.dtype == np.float16
    # The source sums 27 products in float16, each sum below 8 and so within 2^-9 when it is rounded.
    assert np.abs(result - expected).max() < 28 * 2**-9


class Layer(nn.Module):
    def __init__(self):
        self.linear = nn.Linear(4, 6)

    def forward(self, x, k: int):
        y = nn.op.relu(self.linear(x)) + nn.Tensor.from_const(np.arange(6, dtype=np.float32))
        return nn.op.reshape(y, [x.shape[0] * 2, 3]), nn.op.softmax(y), nn.op.ones([k + 1])


LAYER_SPEC = {"forward": {"x": nn.spec.Tensor(["n", 4], "float32"), "k": int}}


def check_layer(call, model):
    for n in (1, 5):
        x = np.random.default_rng(n).random((n, 4), np.float32)
        y = np.maximum(x @ model.linear.weight.data.numpy().T + model.linear.bias.data.numpy(), 0) + np.arange(6)
        pairs, odds, ones = call(x, n + 1)
        np.testing.assert_allclose(pairs, y.reshape(-1, 3), rtol=1e-5)
        np.testing.assert_allclose(odds, np.exp(y) / np.exp(y).sum(1, keepdims=True), rtol=1e-5)
        np.testing.assert_array_equal(ones, np.ones(n + 2))


@pytest.mark.parametrize("stage", STAGES, ids=STAGE_NAMES)
def test_each_stage_keeps_symbolic_sizes_and_the_module(stage, device):
    model = randomized(Layer())
    module, parameters = model.export_tvm(LAYER_SPEC)
    module = stage(module)
    before = module.script()
    program = tirc.compile((module, parameters), device=device)
    check_layer(lambda x, k: program(x=x, k=k), model)
    assert module.script() == before
    assert "metadata[" not in program.source


@pytest.mark.parametrize("mode", ["plain", "packed"])
def test_an_nn_module_with_its_spec(mode):
    model = randomized(Layer())
    spec = {"forward": {**LAYER_SPEC["forward"], "$": {"param_mode": mode, "effect_mode": "none"}}}
    check_layer(tirc.compile(model, spec=spec, device="cpu"), model)
    with pytest.raises(TypeError, match="spec="):
        tirc.compile(model)


def test_parameters_without_data_are_given_later():
    exported, model = Layer().export_tvm(LAYER_SPEC), randomized(Layer())
    weights = {name: parameter.data for name, parameter in model.state_dict().items()}
    check_layer(tirc.compile(exported, weights=weights, device="cpu"), model)
    program = tirc.compile(exported, device="cpu")
    check_layer(lambda x, k: program(x, k, *weights.values()), model)


def test_weights_in_an_attribute_or_detached():
    model = randomized(Layer())
    module, parameters = model.export_tvm(LAYER_SPEC)
    module["forward"] = module["forward"].with_attr("params", [parameter.data for _, parameter in parameters])
    check_layer(tirc.compile(module, device="cpu"), model)
    check_layer(tirc.compile(relax.frontend.detach_params(module), device="cpu"), model)


def vector(name):
    return relax.Var(name, relax.TensorType([64], "float32"))


def test_constants_of_called_graphs_become_weights():
    first, second = np.arange(64, dtype=np.float32), np.ones(64, np.float32)
    builder, x, y = relax.BlockBuilder(), vector("x"), vector("y")
    with builder.function("inner", [x]):
        inner = builder.emit_func_output(x * relax.const(first))
    with builder.function("main", [y]):
        builder.emit_func_output(inner(y) + relax.const(second))
    program = tirc.compile(builder.get(), device="cpu")
    assert "metadata[" not in program.source and len(program.weights) == 2
    np.testing.assert_array_equal(program(first), first * first + 1)
    np.testing.assert_array_equal(program.inner(first), first * first)


def test_a_constant_that_is_changed_in_place_starts_afresh():
    @T.prim_func(private=True, s_tir=True)
    def accumulate(total: T.Buffer((64,), "float32"), x: T.Buffer((64,), "float32")):
        for i in range(64):
            total[i] = total[i] + x[i]

    builder, x, ones = relax.BlockBuilder(), vector("x"), np.ones(64, np.float32)
    with builder.function("main", [x]):
        arguments = [builder.emit(relax.const(ones)), x]
        builder.emit_func_output(
            relax.call_tir_inplace(builder.add_func(accumulate, "accumulate"), arguments, [0], x.ty)
        )
    program = tirc.compile(builder.get(), device="cpu")
    assert [program(ones)[0] for _ in range(2)] == [2, 2]


def test_inputs_keep_names_that_tvm_prints_otherwise():
    names = ["input.1", "input_1", "lambda", "T", "0", "metadata"]
    builder, inputs = relax.BlockBuilder(), [vector(name) for name in names]
    with builder.function("main", inputs):
        builder.emit_func_output(relax.op.concat(inputs))
    arguments = {name: np.full(64, i, np.float32) for i, name in enumerate(names)}
    result = tirc.compile(builder.get(), device="cpu")(**dict(reversed(arguments.items())))
    np.testing.assert_array_equal(result[::64], range(len(names)))


def split_from_its_host(module):
    with VULKAN:
        module = dlight.ApplyDefaultSchedule(dlight.gpu.Fallback())(module)
        module = tvm.tirx.transform.BindTarget(VULKAN)(module)
        return tvm.s_tir.pipeline.default_s_tir_pipeline()[0](module)


@pytest.mark.parametrize(
    "stage", [lambda module: module["main"], scheduled, split_from_its_host], ids=["loops", "scheduled", "lowered"]
)
def test_a_prim_func(stage, device):
    x = te.placeholder([te.var("n")], name="x")
    function = te.create_prim_func([x, te.compute(x.shape, lambda i: x[i] * 2, name="y")])
    given, doubled = np.arange(300, dtype=np.float32), np.zeros(300, np.float32)
    tirc.compile(stage(tvm.IRModule({"main": function})), device=device)(given, doubled)
    np.testing.assert_array_equal(doubled, given * 2)


def test_an_operator_that_cannot_be_legalized_is_named():
    builder, x = relax.BlockBuilder(), vector("x")
    with builder.function("main", [x]):
        builder.emit_func_output(relax.op.unique(x))
    with pytest.raises(tirc.CompileError, match="unique"):
        tirc.compile(builder.get(), device="cpu")


def test_layers_that_are_named_after_numbered_weights():
    builder, x, weight = relax.BlockBuilder(), vector("x"), vector("193")
    with builder.function("main", [x, weight]):
        builder.emit_func_output(x + weight)
    ones = np.ones(64, np.float32)
    program = tirc.compile((legalized(builder.get()), {"main": [ones]}), device="cpu")
    np.testing.assert_array_equal(program(ones), 2 * ones)
