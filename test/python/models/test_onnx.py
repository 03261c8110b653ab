"""ONNX models, against ONNX Runtime, and `tirc export`."""

import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import tirc

RANDOM = np.random.default_rng(0)


def parsed(graph, **initializers):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "own": 1]>' + graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in initializers.items())
    return model


def layer():
    return parsed(
        """layer (float["batch size", 8] "input.1", float[?, 6] lambda) => (float[?, 2, 3] "out/0", float[?, 6] sums) {
            product = MatMul("input.1", "fc.weight")
            biased = Add(product, bias)
            "out/0" = Reshape(biased, shape)
            sums = Add(lambda, bias)
        }""",
        **{"fc.weight": RANDOM.random((8, 6), np.float32)},
        bias=RANDOM.random(6, np.float32),
        shape=np.array([-1, 2, 3]),
    )


def layer_inputs(rows):
    return {"input.1": RANDOM.random((rows, 8), np.float32), "lambda": RANDOM.random((rows + 1, 6), np.float32)}


def check(results, model, inputs):
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5, strict=True)


def test_inputs_keep_their_names_and_sizes(device):
    model = layer()
    before = model.SerializeToString()
    program = tirc.compile(model, device=device)
    assert model.SerializeToString() == before
    assert "fc_weight" in program.weights and "metadata[" not in program.source
    for rows in (1, 7):
        inputs = layer_inputs(rows)
        for results in (program(*inputs.values()), program(**inputs), program(inputs)):
            check(results, model, inputs)
    assert results.sums is results[1]


def test_external_data(tmp_path):
    model, saved, path = layer(), onnx.ModelProto(), tmp_path / "model.onnx"
    saved.CopyFrom(model)
    onnx.save(saved, path, save_as_external_data=True, location="model.data", size_threshold=0)
    inputs = layer_inputs(3)
    for source in (path, str(path)):
        check(tirc.compile(source, device="cpu")(inputs), model, inputs)
    with pytest.raises(tirc.CompileError, match="give tirc its path"):
        tirc.compile(onnx.load(path, load_external_data=False))
    (tmp_path / "model.data").unlink()
    with pytest.raises(tirc.CompileError, match="model.data"):
        tirc.compile(path)


def test_shapes_are_replaced():
    program = tirc.compile(layer(), shapes={"input.1": [2, 8]}, device="cpu")
    assert program.parameters[0].shape == (2, 8)
    with pytest.raises(tirc.CompileError, match="no input named 'x'; it has input.1, lambda"):
        tirc.compile(layer(), shapes={"x": [2, 8]})


def test_local_functions_and_one_output():
    model = parsed(
        """outer (float[n] x) => (float[n] y) { y = own.Twice(x) }
        <domain: "own", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }"""
    )
    np.testing.assert_array_equal(tirc.compile(model, device="cpu")(np.ones(3, np.float32)), [2, 2, 2])


# Each computes y from x, of shape (n, m, 6). N and M are those sizes, as vectors of one element.
SYMBOLIC = {
    "reshape": "s = Concat<axis=0>(N, minus, two) y = Reshape(x, s)",
    "reshape with a copied extent": "k = Mul(M, two) s = Concat<axis=0>(zero, k, minus) y = Reshape(x, s)",
    "slice to a size": "k = Div(M, two) y = Slice(x, zero, k, one)",
    "slice from the end": "k = Neg(N) y = Slice(x, k, huge, one, two)",
    "slice backwards": "k = Neg(huge) y = Slice(x, minus, k, one, minus)",
    "slice of a table": "t = Slice(table, zero, M, zero) y = Add(x, t)",
    "join with a slice": "t = Slice(table, zero, M, zero) u = Unsqueeze(t, zero) y = Concat<axis=0>(x, u)",
    "expand": "s = Concat<axis=0>(two, minus, M, one) e = Equal(s, minus) k = Where(e, one, s) y = Expand(x, k)",
    "expand a symbolic one": "t = Slice(x, minus, huge, one) s = Concat<axis=0>(M, one) y = Expand(t, s)",
    "range": "a = Squeeze(N) b = Squeeze(minus) r = Range(a, b, b) y = Cast<to=1>(r)",
    "fill": "s = Concat<axis=0>(M, N) f = ConstantOfShape<value=int64[1]{5}>(s) g = Min(f, f) y = Cast<to=1>(g)",
    "sizes as data": "s = Shape(x) f = Cast<to=1>(s) y = Sqrt(f)",
    "gather": "k = Sub(M, one) s = Concat<axis=0>(minus, k, zero) y = Gather<axis=1>(x, s)",
    "pad": "k = Mod(M, two) s = Concat<axis=0>(zero, k, minus, one, N, zero) y = Pad(x, s)",
    "tile": "s = Concat<axis=0>(M, two, one) y = Tile(x, s)",
    "split": "k = Sub(M, one) s = Concat<axis=0>(one, k) a, y = Split<axis=1>(x, s)",
    "resize": "u = Unsqueeze(x, one) k = Mul(M, two) s = Concat<axis=0>(N, one, k, M) y = Resize(u, , , s)",
    "resize smoothly": 'u = Unsqueeze(x, one) s = Concat<axis=0>(N, one, two, M) y = Resize<mode="linear">(u, , , s)',
    "flatten": "s = Shape(x) k = ReduceProd(s) f = Flatten<axis=2>(x) y = Reshape(f, k)",
}


def symbolic_model(nodes):
    numbers = {"minus": -1, "zero": 0, "one": 1, "two": 2, "huge": 2**63 - 1}
    model = parsed(
        f"g (float[n, m, 6] x) => (float y) {{ N = Shape<end=1>(x) M = Shape<start=1, end=2>(x) {nodes} }}",
        table=RANDOM.random((8, 6), np.float32),
        **{name: np.array([number]) for name, number in numbers.items()},
    )
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


@pytest.mark.parametrize("name", SYMBOLIC)
def test_shapes_that_the_graph_computes(name):
    model = symbolic_model(SYMBOLIC[name])
    program = tirc.compile(model, device="cpu")
    for shape in ((3, 5, 6), (1, 2, 6), (4, 3, 6)):
        inputs = {"x": RANDOM.random(shape, np.float32)}
        check([program(inputs)], model, inputs)


@pytest.mark.parametrize("nodes", [SYMBOLIC["slice of a table"], "s = Concat<axis=0>(M, M, two) y = Reshape(x, s)"])
def test_sizes_that_do_not_fit_fail_the_call(nodes):
    program = tirc.compile(symbolic_model(nodes), device="cpu")
    program(np.zeros((2, 6, 6), np.float32))
    with pytest.raises(tirc.Error, match="must have size"):
        program(np.zeros((2, 9, 6), np.float32))


def test_a_failure_is_said_to_be_tvms():
    with pytest.raises(tirc.CompileError, match=r"(?s)TVM's ONNX front end failed.*Mystery.*Try"):
        tirc.compile(parsed("odd (float[n] x) => (float[n] y) { y = own.Mystery(x) }"))


@pytest.mark.parametrize(
    "contents",
    [b"", b"version https://git-lfs.github.com/spec/v1\n", layer().SerializeToString()[:200]],
    ids=["empty", "pointer", "cut"],
)
def test_a_damaged_file_is_named(contents, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(contents)
    with pytest.raises(tirc.CompileError, match="bad.onnx"):
        tirc.compile(tmp_path / "bad.onnx")


def command(folder, line):
    subprocess.run([sys.executable, "-m", "tirc", *line.split()], cwd=folder, check=True)


def test_export_writes_what_the_command_line_runs(tmp_path):
    model, inputs = layer(), layer_inputs(3)
    onnx.save(model, tmp_path / "layer.onnx")
    for position, array in enumerate(inputs.values()):
        np.save(tmp_path / f"{position}.npy", array)
    for line in (
        "export layer.onnx -o model.tir --shape input.1=rows,8",
        "model.tir -o model.spv",
        "run model.spv --tensors model.safetensors --arg 0=0.npy --arg 1=1.npy --out result.0=a.npy --out result.1=b.npy",
    ):
        command(tmp_path, line)
    check([np.load(tmp_path / name) for name in ("a.npy", "b.npy")], model, inputs)


def test_a_failed_export_keeps_earlier_files(tmp_path, capsys):
    from tirc.frontends.export import main

    onnx.save(layer(), tmp_path / "layer.onnx")
    source = tmp_path / "model.tir"
    source.write_text("earlier")
    assert main([str(tmp_path / "layer.onnx"), "-o", str(source), "--weights", str(tmp_path / "absent/weights")]) == 1
    assert "absent/weights" in capsys.readouterr().err
    assert source.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
