import inspect
import math
from types import SimpleNamespace

import numpy as np
import pytest

import tirc
from tirc import I, R, T

WIDTH = 4
TABLE = np.array([10, 20, 30, 40])
X = np.arange(WIDTH, dtype="float32")


def run(definition, *args):
    return tirc.compile(definition, device="cpu")(*args).tolist()


def line_with(text):
    """The one line of the calling test that has it, apart from the call."""
    frame = inspect.currentframe().f_back
    lines, first = inspect.getsourcelines(frame)
    return next(first + at for at, line in enumerate(lines) if text in line)


def adder(amount):
    @T.inline
    def add(x):
        return x + amount

    return add


def test_constants_come_from_closures_globals_and_annotations():
    def make(factor, dtype):
        @T.prim_func
        def scale(X: T.Buffer((WIDTH,), dtype), Y: T.Buffer((WIDTH,), dtype)):
            for i in range(WIDTH):
                Y[i] = X[i] * factor + TABLE[i]

        return scale

    assert run(make(2.0, "float32"), X) == (2 * X + TABLE).tolist()
    assert run(make(np.int64(3), np.int32), X.astype("int32")) == (3 * X + TABLE).tolist()


def test_a_constant_has_the_value_that_it_had_at_the_decorator():
    kernels = []
    for value in (1, 2):

        @T.prim_func
        def fill(Y: T.Buffer((1,), "int32")):
            Y[0] = value  # noqa: B023

        kernels.append(fill)
    assert [run(each) for each in kernels] == [[1], [2]]


def test_helpers_of_one_name_keep_their_own_constants():
    one, ten, amount = adder(1.0), adder(10.0), 100.0

    @T.prim_func
    def main(X: T.Buffer((4,), "float32"), Y: T.Buffer((4,), "float32")):
        for i in range(4):
            Y[i] = one(ten(X[i])) + later(amount)

    assert run(main, X) == (X + 211).tolist()


@T.inline
def later(x):
    return x * 2


def test_python_evaluates_what_depends_on_constants_alone():
    config, bits = SimpleNamespace(size=2, step=adder(1.0)), 32

    def halved(n):
        return n // 2

    @T.prim_func
    def main(Y: T.Buffer((config.size + 1,), f"float{bits}")):
        Y[0] = config.step(Y[0]) + math.sqrt(
            WIDTH,
        ) * halved(config.size * 8)
        Y[1] = tirc.T.sqrt(T.float32(9)) + math.pi
        Y[2] = -math.inf

    assert run(main) == pytest.approx([17, 3 + math.pi, -math.inf])


def test_a_local_hides_a_constant():
    @T.prim_func
    def main(X: T.Buffer((WIDTH,), "float32"), Y: T.Buffer((2,), "float32")):
        for WIDTH in range(2):
            Y[WIDTH] = X[WIDTH + 1]

    assert run(main, X) == [1, 2]


def test_aliases_and_symbolic_sizes():
    n = T.int64()
    Vector = T.Buffer((n,), "float32")

    @T.prim_func
    def main(X: Vector, Y: T.Buffer((n * 2,), "float32")):
        for i in range(n * 2):
            Y[i] = X[i // 2]

    assert run(main, X) == np.repeat(X, 2).tolist()


def test_a_function_calls_another():
    @T.prim_func(private=True)
    def square(x: T.float32) -> T.float32:
        return x * x

    @T.prim_func
    def outer(X: T.Buffer((4,), "float32"), Y: T.Buffer((4,), "float32")):
        for i in range(4):
            Y[i] = square(X[i])

    assert run(outer, X) == (X * X).tolist()


def test_a_module_with_a_graph():
    offset = 5.0

    @I.ir_module
    class Module:
        @T.prim_func
        def shift(A: T.Buffer((WIDTH,), "float32"), B: T.Buffer((WIDTH,), "float32")):
            for i in range(WIDTH):
                B[i] = later(A[i]) + offset

        @R.function
        def main(x: R.Tensor((WIDTH,), "float32")):
            y = R.call_tir(Module.shift, (x,), out_sinfo=R.Tensor((WIDTH,), "float32"))
            z = R.call_tir(Module.shift, (y,), out_sinfo=R.Tensor((WIDTH,), "float32"))
            return z

    assert run(Module, X) == (4 * X + 15).tolist()
    assert run(Module.shift, X) == (2 * X + 5).tolist()


def test_the_script_stands_alone():
    def plain(Y: T.Buffer((1,), "int32")):
        Y[0] = later(WIDTH)

    assert run(T.prim_func(plain).script()) == [8]


def test_an_error_is_at_its_line_and_column_of_this_file():
    @T.inline
    def broken(x):
        return x + T.sqroot(x)

    @T.prim_func
    def main(Y: T.Buffer((WIDTH,), "float32")):
        Y[0] = broken(Y[1])

    with pytest.raises(tirc.CompileError, match="sqroot") as caught:
        tirc.compile(main, device="cpu")
    error = caught.value
    assert (error.file, error.line) == (__file__, line_with("T.sqroot"))
    assert "sqroot(x)" in error.source_line[error.column - 1 :][:11]


def test_a_warning_is_at_its_line_each_time():
    @T.prim_func
    def main(Y: T.Buffer((WIDTH,), "int32")):
        for i in range(WIDTH):
            Y[i] = i / 2

    for _ in range(2):
        with pytest.warns(tirc.CompileWarning) as caught:
            tirc.compile(main, device="cpu")
        assert [(each.filename, each.lineno) for each in caught] == [(__file__, line_with("i / 2"))]


def test_a_failed_assertion_is_at_its_line(any_device):
    @T.prim_func
    def main(n: T.int32, Y: T.Buffer((1,), "int32")):
        assert n < WIDTH, "too many"
        Y[0] = n

    with pytest.raises(tirc.Error, match="too many") as caught:
        tirc.compile(main, device=any_device)(9)
    assert (caught.value.file, caught.value.line) == (__file__, line_with("n < WIDTH"))


def test_python_code_is_refused_where_it_is_used():
    def twice(x):
        return 2 * x

    @T.prim_func
    def main(Y: T.Buffer((1,), "int32")):
        Y[0] = twice(Y[0])

    with pytest.raises(tirc.CompileError, match="'twice' is Python code.*@T.inline") as caught:
        tirc.compile(main, device="cpu")
    assert caught.value.line == line_with("twice(Y[0])")


def test_what_cannot_be_compiled_or_called_says_so():
    with pytest.raises(tirc.CompileError, match="is a helper"):
        tirc.compile(later)
    with pytest.raises(TypeError, match="call tirc.compile"):
        later(1)
    names = {"T": T}
    exec("@T.prim_func\ndef main():\n    pass", names)  # noqa: S102
    with pytest.raises(tirc.CompileError, match="source of 'main' cannot be found"):
        tirc.compile(names["main"])
