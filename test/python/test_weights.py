"""Weights, and saving and loading."""

import subprocess
import sys

import numpy as np
import pytest
from sources import LINEAR, SCALE

import tirc

W = np.arange(12, dtype="float32").reshape(4, 3)
X = np.arange(8, dtype="float32").reshape(2, 4)


def test_weights_are_copied_once_and_left_out_of_calls(any_device):
    weight = W.copy()
    model = tirc.compile(LINEAR, device=any_device, weights={"layer.weight": weight, "unused": 1})
    weight[:] = 0
    assert model(X).tolist() == model.both(X)[0].tolist() == (X @ W).tolist()
    with pytest.raises(tirc.ArgumentError, match="'p_layer_weight' is a weight"):
        model(X, p_layer_weight=W)


def test_weights_from_a_file_take_their_parameters_float_type(tmp_path, device):
    np.savez_compressed(tmp_path / "weights.npz", **{"layer.weight": W.astype("float16")})
    assert tirc.compile(LINEAR, device=device, weights=tmp_path / "weights.npz")(X).tolist() == (X @ W).tolist()


def test_a_weight_that_is_written_is_state(any_device):
    text = '@T.prim_func\ndef main(Total: T.Buffer((1,), "int32"), n: T.int32):\n    Total[0] += n'
    add = tirc.compile(text, device=any_device, weights={"Total": [10]})
    add(1)
    add(2)
    assert add.weights["Total"].numpy().tolist() == [13]


def test_weights_that_are_arguments_may_change(device):
    model = tirc.compile(LINEAR, device=device)
    constants = [device.tensor(W * factor, constant=True) for factor in range(3)]
    for factor, weight in [(1, constants[1]), (1, constants[1]), (2, constants[2]), (3, 3 * W), (1, constants[1])]:
        assert model(X, weight).tolist() == (X @ W * factor).tolist()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"other": W}, "no weight has the name of a parameter; the first is 'other'"),
        ({"layer.weight": W.T}, r"must have shape \(4, 3\), not \(3, 4\)"),
        ({"layer.weight": W.astype("float64")}, "must have dtype float32, not float64"),
        ({"layer.weight": W, "layer_weight": W}, "two weights are given"),
        ([W], "must map names to tensors"),
    ],
)
def test_wrong_weights_are_refused_at_once(weights, message):
    with pytest.raises(tirc.ArgumentError, match=message):
        tirc.compile(LINEAR, device="cpu", weights=weights)


@pytest.mark.parametrize("saved_on", ["cpu", "vulkan", "reference"])
def test_a_saved_program_runs_on_any_device_and_from_the_command(tmp_path, saved_on, device):
    path = tmp_path / "model.spv"
    tirc.compile(LINEAR, device=saved_on, weights={"layer.weight": W}).save(path)
    assert tirc.load(path, device=device)(X).tolist() == (X @ W).tolist()
    assert tirc.load(path, device=device, weights={"layer.weight": -W})(X).tolist() == (-X @ W).tolist()
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", X @ W)
    options = ["--tensors=model.spv.safetensors", "--arg=x=x.npy", "--expect=result=y.npy", f"--device={device.name}"]
    subprocess.run([sys.executable, "-m", "tirc", "run", path, *options], cwd=tmp_path, check=True)


def test_saved_weights_are_safetensors(tmp_path):
    load_file = pytest.importorskip("safetensors.numpy").load_file
    weights = {"A": np.array([True, False, True]), "B": np.array(2.5), "C": np.zeros((0, 2), "int16")}
    types = ", ".join(f'{name}: T.Buffer({each.shape}, "{each.dtype}")' for name, each in weights.items())
    tirc.compile(f"@T.prim_func\ndef main({types}):\n    pass", device="cpu", weights=weights).save(tmp_path / "a.spv")
    read = load_file(tmp_path / "a.spv.safetensors")
    assert all(read[name].dtype == each.dtype and np.array_equal(read[name], each) for name, each in weights.items())


def test_saving_again_leaves_no_stale_weights_and_a_failure_no_file(tmp_path):
    path = tmp_path / "model.spv"
    model = tirc.compile(LINEAR, device="cpu", weights={"layer.weight": W})
    model.save(path)
    tirc.compile(SCALE, device="cpu").save(path)
    saved = path.read_bytes()
    assert list(tmp_path.iterdir()) == [path]
    (tmp_path / "model.spv.safetensors").mkdir()
    with pytest.raises(IsADirectoryError, match="model.spv.safetensors"):
        model.save(path)
    assert path.read_bytes() == saved and len(list(tmp_path.iterdir())) == 2
    with pytest.raises(FileNotFoundError, match="missing/model.spv"):
        model.save(tmp_path / "missing/model.spv")


def test_a_damaged_program_is_refused_by_name(tmp_path):
    path = tmp_path / "scale.spv"
    tirc.compile(SCALE, device="cpu").save(path)
    path.write_bytes(path.read_bytes()[:-64])
    with pytest.raises(tirc.Error, match="scale.spv"):
        tirc.load(path)


def test_a_model_shapes_its_arguments_and_results():
    model = tirc.Model(
        LINEAR,
        weights={"p_layer_weight": W},
        entry="both",
        flatten_arguments=lambda args, kwargs: ((args[0]["rows"],), kwargs),
        pack_results=lambda results: dict(zip(["once", "twice"], results)),
    )
    program = tirc.compile(model, device="cpu")
    assert program({"rows": X})["twice"].tolist() == (2 * X @ W).tolist()
    assert program.main(X).tolist() == (X @ W).tolist()
