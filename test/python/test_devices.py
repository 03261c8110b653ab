import pickle

import numpy as np
import pytest
from sources import SCALE

import tirc

X = np.arange(6, dtype="float32")


def test_a_device_is_opened_once():
    assert tirc.Device("vulkan") is tirc.Device("vulkan:0") is tirc.compile(SCALE, device="vulkan").device
    assert tirc.Device("cpu") is not tirc.Device("cpu", threads=1)
    assert pickle.loads(pickle.dumps(tirc.Device("vulkan"))) is tirc.Device("vulkan")
    names = [each.name for each in tirc.devices()]
    assert (names[0], names[-1]) == ("vulkan:0", "cpu")


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(tirc.ArgumentError, match="not 'cuda'"):
        tirc.compile(SCALE, device="cuda")
    with pytest.raises(tirc.DeviceError, match="no device vulkan:99"):
        tirc.compile(SCALE, device="vulkan:99")


def test_with_no_driver_auto_warns_and_vulkan_fails(python):
    script = f"""
        import tirc
        scale = tirc.compile({SCALE!r})
        print(scale.device.name, scale(2, [1, 2]).tolist())
        tirc.compile({SCALE!r}, device="vulkan")
    """
    output, errors = python(script, VK_DRIVER_FILES="/nowhere").communicate()
    assert output == "cpu [2.0, 4.0]\n"
    assert "script0.py:3: PerformanceWarning: running on the CPU: " in errors
    assert "tirc.DeviceError: " in errors


def test_tensors_stay_on_the_device_between_programs(device):
    first, second = tirc.compile(SCALE, device=device), tirc.compile(SCALE.replace("*", "+"), device=device)
    x, y = device.tensor(X), device.zeros(6)
    first(2, x, y)
    assert np.asarray(second(1, y)).tolist() == (2 * X + 1).tolist()
    x.copy_from(-X)
    first(2, x, y)
    assert (y.shape, y.dtype, y.numpy().tolist()) == ((6,), "float32", (-2 * X).tolist())


def test_views_share_the_memory(device):
    rows = device.zeros(18).reshape(3, -1)
    tirc.compile(SCALE, device=device)(2, X, rows[-1])
    rows[:1].copy_from([X])
    assert rows.numpy().tolist() == [X.tolist(), [0] * 6, (2 * X).tolist()]
    assert [row.shape for row in rows] == [(6,)] * 3 and rows[5:].shape == (0, 6)
    with pytest.raises(tirc.ArgumentError, match="step"):
        rows[::2]


def test_a_tensor_is_a_copy_and_so_is_its_array(device):
    original = X.copy()
    tensor = device.tensor(original[::-1])
    original[:] = 0
    tensor.numpy()[:] = 0
    assert tensor.numpy().tolist() == X[::-1].tolist()


def test_tensors_with_no_axes_or_no_elements(device):
    assert device.tensor(np.int32(7)).numpy().tolist() == 7
    assert device.zeros((2, 0), np.int8).numpy().shape == (2, 0)


def test_what_a_tensor_cannot_take_is_refused(device):
    with pytest.raises(tirc.ArgumentError, match=r"must be float32 \(2, 3\), not float32 \(6,\)"):
        device.zeros((2, 3)).copy_from(X)
    with pytest.raises(tirc.ArgumentError, match="cannot be written"):
        device.tensor(X, constant=True).copy_from(X)
    with pytest.raises(tirc.ArgumentError, match="dtype 'complex64'"):
        device.zeros(1, "complex64")
    with pytest.raises(tirc.Error, match="negative"):
        device.zeros(-1)


def test_a_tensor_on_another_device_is_refused_and_can_be_copied():
    scale, elsewhere = tirc.compile(SCALE, device="cpu"), tirc.Device("vulkan").tensor(X)
    with pytest.raises(tirc.ArgumentError, match="'X' is on .*program.device.tensor"):
        scale(2, elsewhere)
    assert scale(2, scale.device.tensor(elsewhere)).numpy().tolist() == (2 * X).tolist()
