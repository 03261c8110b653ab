import array
import concurrent.futures
import inspect

import numpy as np
import pytest
from sources import LINEAR, SCALE, copy_of

import tirc

X = np.arange(6, dtype="float32")
X.flags.writeable = False
W = np.arange(12, dtype="float32").reshape(4, 3)
ROWS = np.arange(8, dtype="float32").reshape(2, 4)


@pytest.fixture
def scale(any_device):
    return tirc.compile(SCALE, device=any_device)


def test_an_output_is_written_in_place(scale):
    y = np.zeros_like(X)
    assert scale(3.0, X, y) is None
    assert y.tolist() == (3 * X).tolist()


def test_arguments_go_by_name_too(scale):
    y = np.zeros_like(X)
    scale(2, Y=y, X=X)
    assert y.tolist() == (2 * X).tolist()


def test_a_warm_call_follows_each_change(scale):
    x, y = X.copy(), np.zeros_like(X)
    for a, length in [(1, 6), (1, 6), (2, 6), (2, 3), (2, 0), (5, 6)]:
        x += 1
        y[:] = -1
        scale(a, x[:length], y[:length])
        assert y.tolist() == [*(a * x[:length]), *[-1] * (6 - length)]


def test_an_output_that_is_left_out_starts_as_zeros_each_time(any_device):
    count = tirc.compile(
        """
        @T.prim_func
        def main(X: T.Buffer((4,), "int32"), H: T.Buffer((3,), "int32")):
            for i in range(4):
                H[X[i]] += 1
        """,
        device=any_device,
    )
    assert [count([0, 2, 2, 2]).tolist() for _ in range(3)] == [[1, 0, 3]] * 3


def test_a_function_returns_its_number(any_device):
    text = "@T.prim_func\ndef main(a: T.uint64, b: T.bool) -> T.uint64:\n    return T.Select(b, a, T.uint64(0))"
    choose = tirc.compile(text, device=any_device)
    assert choose(2**64 - 1, True) == 2**64 - 1
    assert choose(np.uint8(3), np.False_) == 0


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((1, X.astype("float64")), {}, "'X' must have dtype float32, not float64"),
        ((1, X.astype("complex64")), {}, "'X' has dtype complex64"),
        ((1, X, np.zeros(5, "float32")), {}, r"'Y' must have shape \(6,\), not \(5,\)"),
        ((1, X.copy(), X), {}, "'Y' is written in place, but its array is read-only"),
        ((1, X, [0.0] * 6), {}, "'Y' is written in place, so it must be a tensor, not list"),
        ((1, X, np.lib.stride_tricks.as_strided(X.copy(), (6,), (0,))), {}, "'Y' is written, but is a broadcast"),
        ((1, "x"), {}, "'X' must be a tensor, not str"),
        ((1, [1e300]), {}, "'X' holds 1e\\+300, which float32 cannot hold"),
        ((1,), {}, r"'X' \(position 1\) of 'scale' is missing"),
        ((X, X), {}, "'a' must be a number, not ndarray"),
        ((1e300, X), {}, "'a' must be a value that float32 can hold"),
        ((1, X, None, 6), {}, r"takes 3 arguments \(a, X, Y\), not 4"),
        ((1, X), {"a": 2}, "'a' is given twice"),
        ((1, X), {"YY": X}, "no parameter named 'YY'; did you mean 'Y'"),
    ],
)
def test_a_bad_argument_is_named_and_the_next_call_works(scale, args, kwargs, message):
    for _ in range(2):
        with pytest.raises(tirc.ArgumentError, match=message):
            scale(*args, **kwargs)
        assert scale(2, X).tolist() == (2 * X).tolist()


@pytest.mark.parametrize(
    ("dtype", "value"), [("int8", 128), ("uint32", -1), ("int32", 1.5), ("bool", 2), ("int64", 2**70)]
)
def test_a_number_is_never_wrapped_or_truncated(dtype, value):
    text = f'@T.prim_func\ndef main(a: T.{dtype}, Y: T.Buffer((1,), "{dtype}")):\n    Y[0] = a'
    with pytest.raises(tirc.ArgumentError, match=f"'a' must be a value that {dtype} can hold"):
        tirc.compile(text, device="cpu")(value)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
def test_each_dtype_comes_back(device, dtype):
    x = np.array([1, 0, 5]).astype(dtype)
    y = tirc.compile(copy_of(dtype, (3,)), device=device)(x)
    assert y.dtype == x.dtype and y.tolist() == x.tolist()


@pytest.mark.parametrize(
    "view", [lambda a: a[:3, :4], lambda a: a[:4, :3].T, lambda a: a[::-2, ::2], lambda a: a[1:4, 7:3:-1]]
)
def test_strided_arrays_are_read_and_written_where_they_are(any_device, view):
    source, written, wanted = np.arange(48, dtype="int16").reshape(6, 8), *np.full((2, 6, 8), -1, "int16")
    tirc.compile(copy_of("int16", (3, 4)), device=any_device)(view(source), view(written))
    view(wanted)[:] = view(source)
    assert written.tolist() == wanted.tolist()


class OldDLPack:
    def __dlpack__(self, stream=None):
        return X.copy().__dlpack__()


def field_of_records():
    records = np.zeros(6, [("tag", "u1"), ("x", "f4")])
    records["x"] = X
    return records["x"]


@pytest.mark.parametrize(
    "x",
    [
        X.astype(">f4"),
        X.tolist(),
        range(6),
        array.array("f", X),
        OldDLPack(),
        field_of_records(),
        np.frombuffer(b"\0" + X.tobytes(), "float32", offset=1),
    ],
    ids=["big-endian", "list", "range", "buffer", "old DLPack", "field", "unaligned"],
)
def test_other_forms_of_input(scale, x):
    assert scale(np.float32(2), x).tolist() == (2 * X).tolist()


def test_bfloat16_in_numpy(any_device):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    x = X.astype(ml_dtypes.bfloat16)
    y = tirc.compile(copy_of("bfloat16", (6,)), device=any_device)(x)
    assert y.dtype == x.dtype and y.tolist() == x.tolist()


def test_one_array_may_be_input_and_output_but_two_may_not_overlap(device):
    scale, x = tirc.compile(SCALE, device=device), X.copy()
    scale(2, x, x)
    assert x.tolist() == (2 * X).tolist()
    with pytest.raises(tirc.ArgumentError, match="overlaps"):
        scale(2, x[1:], x[:-1])


def test_results_outlive_the_next_call(any_device):
    model = tirc.compile(LINEAR, device=any_device)
    first, second, longer = model(ROWS, W), model(2 * ROWS, W), model(np.tile(ROWS, (9, 1)), W)
    del model
    assert first.tolist() == (ROWS @ W).tolist()
    assert second.tolist() == (2 * ROWS @ W).tolist()
    assert longer.shape == (18, 3)


def test_results_stay_on_the_device_if_an_argument_is_there(any_device):
    model = tirc.compile(LINEAR, device=any_device)
    first, second = (model(any_device.tensor(ROWS * factor), W) for factor in (1, 2))
    assert isinstance(first, tirc.Tensor) and first.device is any_device
    assert first.numpy().tolist() == (ROWS @ W).tolist()
    assert np.from_dlpack(second).tolist() == (2 * ROWS @ W).tolist()


def test_a_tuple_of_results_and_one_given_by_name(any_device):
    model = tirc.compile(LINEAR, device=any_device)
    assert [each.tolist() for each in model.both(ROWS, W)] == [(ROWS @ W).tolist(), (2 * ROWS @ W).tolist()]
    out = np.zeros((2, 3), "float32")
    assert model["main"](ROWS, W, result=out) is None
    assert out.tolist() == (ROWS @ W).tolist()


def test_tuple_parameters_are_spread(any_device):
    swap = tirc.compile(
        """
        @I.ir_module
        class Module:
            @R.function
            def main(p: R.Tuple(R.Tensor((1,), "int32"), R.Tensor((2,), "int32"))):
                return (p[1], (p[0],))
        """,
        device=any_device,
    )
    pair = (np.array([1], "int32"), np.array([2, 3], "int32"))
    for second, (first,) in (swap(pair), swap(p=pair), swap(*pair)):
        assert (first.tolist(), second.tolist()) == ([1], [2, 3])


def test_a_result_whose_shape_depends_on_data(any_device):
    unique = tirc.compile(
        """
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor((4,), "int32")):
                y = R.nonzero(x)
                return y
        """,
        device=any_device,
    )
    results = [unique([0, 7, 0, 7]), unique(any_device.tensor(np.ones(4, "int32"))), unique([0, 0, 0, 0])]
    assert [np.asarray(each).tolist() for each in results] == [[[1, 3]], [[0, 1, 2, 3]], [[]]]


def test_an_array_serves_as_an_image(any_device):
    middle = tirc.compile(
        """
        @T.prim_func
        def main(Photo: T.Buffer((1, 2, 4), format="rgba8"), Texel: T.Buffer((1, 1, 4), format="rgba8")):
            for y, x in T.grid(1, 1):
                Texel[y, x, 0:4] = T.sample(Photo, 0.5, 0.5)
        """,
        device=any_device,
    )
    assert middle([[[0, 10, 20, 255], [100, 30, 20, 255]]]).tolist() == [[[50, 20, 20, 255]]]


def test_a_host_function_fills_its_result_or_raises(device):
    def negate(x, y):
        y[:] = -x / x.min().item()
        if x[0] == 9:
            raise KeyError("nine")

    program = tirc.compile(
        """
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor((2,), "float32")):
                y = R.call_dps_packed("negate", (x,), out_sinfo=R.Tensor((2,), "float32"))
                return y
        """,
        device=device,
        host_functions={"negate": negate},
    )
    for _ in range(2):
        assert program([1, 2]).tolist() == [-1, -2]
        with pytest.raises(KeyError, match="nine"):
            program([9, 9])


def test_threads_call_one_function_at_once(device):
    scale = tirc.compile(SCALE, device=device)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda a: scale(a, X).tolist(), range(100)))
    assert results == [(a * X).tolist() for a in range(100)]


def test_a_function_describes_itself():
    main = tirc.compile(LINEAR, device="cpu", weights={"layer.weight": W})["main"]
    assert repr(main) == "<tirc.Function main(x: float32[n, 4]) -> float32[n, 3] on cpu>"
    assert list(inspect.signature(main).parameters) == ["x"]
    assert main.sizes == ("n",)
