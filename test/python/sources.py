"""Sources that several tests compile."""

SCALE = """
@T.prim_func
def scale(a: T.float32, X: T.Buffer(("n",), "float32"), Y: T.Buffer(("n",), "float32")):
    for i in range(len(X)):
        Y[i] = a * X[i]
"""

# Its results are x @ w, and twice that.
LINEAR = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def product(x: T.handle, W: T.Buffer((4, 3), "float32"), y: T.handle):
        n = T.int64()
        X = T.match_buffer(x, (n, 4), "float32")
        Y = T.match_buffer(y, (n, 3), "float32")
        for i, j in T.grid(n, 3):
            Y[i, j] = T.float32(0)
            for k in range(4):
                Y[i, j] = Y[i, j] + X[i, k] * W[k, j]

    @T.prim_func(private=True)
    def double(x: T.handle, y: T.handle):
        n = T.int64()
        X = T.match_buffer(x, (n, 3), "float32")
        Y = T.match_buffer(y, (n, 3), "float32")
        for i, j in T.grid(n, 3):
            Y[i, j] = X[i, j] * T.float32(2)

    @R.function
    def main(x: R.Tensor(("n", 4), "float32"), p_layer_weight: R.Tensor((4, 3), "float32")):
        n = T.int64()
        R.func_attr({"num_input": 1})
        y = R.call_tir(Module.product, (x, p_layer_weight), out_sinfo=R.Tensor((n, 3), "float32"))
        return y

    @R.function
    def both(x: R.Tensor(("n", 4), "float32"), p_layer_weight: R.Tensor((4, 3), "float32")):
        n = T.int64()
        R.func_attr({"num_input": 1})
        y = R.call_tir(Module.product, (x, p_layer_weight), out_sinfo=R.Tensor((n, 3), "float32"))
        z = R.call_tir(Module.double, (y,), out_sinfo=R.Tensor((n, 3), "float32"))
        return (y, z)
"""


def copy_of(dtype, shape):
    indices = ", ".join(f"i{axis}" for axis in range(len(shape)))
    return f"""
@T.prim_func
def main(X: T.Buffer({shape}, "{dtype}"), Y: T.Buffer({shape}, "{dtype}")):
    for {indices} in T.grid({", ".join(map(str, shape))}):
        Y[{indices}] = X[{indices}]
"""
