"""Time operators of many shapes on a GPU, as plain loops, beside PyTorch's CUDA kernels where it has a device.

    shapes.py [NAME...]       times those whose names start so
    shapes.py write FOLDER    writes the sources

Both sides give the device's own time for a call, in microseconds. PyTorch's float32 is kept from using TF32.
TIRC names the program, and TORCH_DEVICE=cpu times PyTorch on the processor.
"""

import json
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import torch_timer

TIRC = os.environ.get("TIRC", "build/bin/tirc")


class Operator(NamedTuple):
    shapes: dict  # The output is last.
    body: str
    twin: str  # An expression in PyTorch.
    dtype: str = "float32"
    steps: int = 0  # The multiply-adds for each element of the output, if it is a product.

    def inputs(self) -> dict[str, tuple[int, ...]]:
        return {name: shape for name, shape in self.shapes.items() if name != "Y"}

    def operations(self) -> int:
        return 2 * self.steps * math.prod(self.shapes["Y"])

    def bytes(self) -> int:
        """The least that it can move: each tensor once."""
        return sum(map(math.prod, self.shapes.values())) * (2 if self.dtype == "float16" else 4)

    def source(self) -> str:
        parameters = ", ".join(f'{name}: T.Buffer({shape}, "{self.dtype}")' for name, shape in self.shapes.items())
        return f"@T.prim_func\ndef main({parameters}):\n" + "".join(f"    {line}\n" for line in self.body.split("\n"))


def summed(points: dict[str, int], steps: dict[str, int], term: str, dtype: str, result: str = "total") -> str:
    def loop(extents: dict[str, int]) -> str:
        return f"for {', '.join(extents)} in T.grid({', '.join(map(str, extents.values()))}):"

    return (
        f"{loop(points)}\n    total = T.float32(0)\n    {loop(steps)}\n        total += {term}\n"
        f'    Y[{", ".join(points)}] = T.Cast("{dtype}", {result})'
    )


def product(left: str, right: str) -> str:
    return f'T.Cast("float32", {left}) * T.Cast("float32", {right})'


def matmul(m: int, n: int, k: int, dtype: str = "float32") -> Operator:
    body = summed({"i": m, "j": n}, {"k": k}, product("A[i, k]", "B[k, j]"), dtype)
    return Operator({"A": (m, k), "B": (k, n), "Y": (m, n)}, body, "A @ B", dtype, k)


def linear(m: int, n: int, k: int, dtype: str = "float32") -> Operator:
    result = 'total + T.Cast("float32", C[j])'
    body = summed({"i": m, "j": n}, {"k": k}, product("A[i, k]", "B[j, k]"), dtype, result)
    return Operator({"A": (m, k), "B": (n, k), "C": (n,), "Y": (m, n)}, body, "F.linear(A, B, C)", dtype, k)


def batched(count: int, m: int, n: int, k: int, dtype: str = "float32") -> Operator:
    body = summed({"b": count, "i": m, "j": n}, {"k": k}, product("A[b, i, k]", "B[b, j, k]"), dtype)
    return Operator({"A": (count, m, k), "B": (count, n, k), "Y": (count, m, n)}, body, "A @ B.mT", dtype, k)


def padded(channel: str, side: int, taps: int, stride: int, outside: str) -> str:
    y, x = (f"{axis} * {stride} + d{axis} - {taps // 2}" for axis in "yx")
    return f"T.if_then_else(0 <= {y} < {side} and 0 <= {x} < {side}, X[n, {channel}, {y}, {x}], {outside})"


def convolution(
    count: int, channels: int, filters: int, side: int, taps: int, stride: int = 1, dtype: str = "float32"
) -> Operator:
    points = {"n": count, "f": filters, "y": side // stride, "x": side // stride}
    term = product(padded("c", side, taps, stride, f"T.{dtype}(0)"), "W[f, c, dy, dx]")
    body = summed(points, {"c": channels, "dy": taps, "dx": taps}, term, dtype, "T.max(total, T.float32(0))")
    shapes = {"X": (count, channels, side, side), "W": (filters, channels, taps, taps), "Y": tuple(points.values())}
    return Operator(shapes, body, f"F.conv2d(X, W, None, {stride}, {taps // 2}).relu_()", dtype, channels * taps**2)


def depthwise(count: int, channels: int, side: int) -> Operator:
    points = {"n": count, "c": channels, "y": side, "x": side}
    body = summed(points, {"dy": 3, "dx": 3}, f"{padded('c', side, 3, 1, 'T.float32(0)')} * W[c, 0, dy, dx]", "float32")
    shape = tuple(points.values())
    twin = f"F.conv2d(X, W, None, 1, 1, 1, {channels})"
    return Operator({"X": shape, "W": (channels, 1, 3, 3), "Y": shape}, body, twin, steps=9)


def max_pool(count: int, channels: int, side: int) -> Operator:
    body = (
        f"for n, c, y, x in T.grid({count}, {channels}, {side // 2}, {side // 2}):\n"
        '    top = T.min_value("float32")\n    for dy, dx in T.grid(3, 3):\n'
        f"        top = T.max(top, {padded('c', side, 3, 2, 'T.float32(-1e30)')})\n    Y[n, c, y, x] = top"
    )
    shapes = {"X": (count, channels, side, side), "Y": (count, channels, side // 2, side // 2)}
    return Operator(shapes, body, "F.max_pool2d(X, 3, 2, 1)")


def softmax(rows: int, columns: int) -> Operator:
    body = (
        f'for i in range({rows}):\n    top = T.min_value("float32")\n'
        f"    for j in range({columns}):\n        top = T.max(top, X[i, j])\n    total = T.float32(0)\n"
        f"    for j in range({columns}):\n        total += T.exp(X[i, j] - top)\n"
        f"    for j in range({columns}):\n        Y[i, j] = T.exp(X[i, j] - top) / total"
    )
    return Operator({"X": (rows, columns), "Y": (rows, columns)}, body, "X.softmax(1)")


def rms_norm(rows: int, columns: int, dtype: str = "float32") -> Operator:
    body = (
        f"for i in range({rows}):\n    total = T.float32(0)\n"
        f"    for j in range({columns}):\n        total += {product('X[i, j]', 'X[i, j]')}\n"
        f"    scale = T.rsqrt(total / {columns} + 1e-5)\n"
        f'    for j in range({columns}):\n        Y[i, j] = T.Cast("{dtype}", {product("X[i, j]", "G[j]")} * scale)'
    )
    shapes = {"X": (rows, columns), "G": (columns,), "Y": (rows, columns)}
    return Operator(shapes, body, "F.rms_norm(X, G.shape, G, 1e-5)", dtype)


def sums(rows: int, columns: int, axis: int) -> Operator:
    kept, reduced = ({"j": columns}, {"i": rows}) if axis == 0 else ({"i": rows}, {"j": columns})
    shapes = {"X": (rows, columns), "Y": tuple(kept.values())}
    return Operator(shapes, summed(kept, reduced, "X[i, j]", "float32"), f"X.sum({axis})")


def mapped(rows: int, columns: int, value: str, twin: str, dtype: str = "float32") -> Operator:
    body = f"for i, j in T.grid({rows}, {columns}):\n    Y[i, j] = {value}"
    return Operator({"X": (rows, columns), "Y": (rows, columns)}, body, twin, dtype)


HALF = "float16"
OPERATORS = {
    "matmul_256": matmul(256, 256, 256),
    "matmul_1024": matmul(1024, 1024, 1024),
    "matmul_4096": matmul(4096, 4096, 4096),
    "matmul_deep": matmul(128, 128, 16384),
    "linear_odd": linear(77, 1000, 300),
    "linear_2048": linear(2048, 2048, 2048),
    "linear_8_rows": linear(8, 4096, 4096),
    "linear_1_row": linear(1, 4096, 4096),
    "vector_matrix": matmul(1, 4096, 4096),
    "batched": batched(48, 512, 512, 64),
    "half_matmul_1024": matmul(1024, 1024, 1024, HALF),
    "half_matmul_4096": matmul(4096, 4096, 4096, HALF),
    "half_linear": linear(512, 11008, 4096, HALF),
    "half_linear_1_row": linear(1, 11008, 4096, HALF),
    "half_batched": batched(48, 512, 512, 64, HALF),
    "conv_stem": convolution(1, 3, 64, 224, 7, 2),
    "conv_28": convolution(1, 128, 128, 28, 3),
    "conv_7": convolution(1, 512, 512, 7, 3),
    "conv_pointwise": convolution(1, 96, 192, 28, 1),
    "conv_batch_56": convolution(16, 64, 64, 56, 3),
    "conv_batch_14": convolution(16, 256, 256, 14, 3),
    "half_conv_batch_28": convolution(16, 128, 128, 28, 3, 1, HALF),
    "depthwise": depthwise(16, 128, 56),
    "max_pool": max_pool(16, 64, 112),
    "softmax_128": softmax(65536, 128),
    "softmax_4096": softmax(4096, 4096),
    "softmax_vocabulary": softmax(8, 128256),
    "rms_norm": rms_norm(8192, 768),
    "half_rms_norm": rms_norm(4096, 4096, HALF),
    "sum_rows": sums(4096, 4096, 1),
    "sum_columns": sums(4096, 4096, 0),
    "sum_all": sums(1, 1 << 24, 1),
    "tanh": mapped(4096, 4096, "T.tanh(X[i, j])", "X.tanh()"),
    "half_relu": mapped(4096, 8192, "T.max(X[i, j], T.float16(0))", "X.relu()", HALF),
    "transpose": mapped(4096, 4096, "X[j, i]", "X.T.contiguous()"),
}


def device_microseconds(report: dict) -> float:
    """The device's own time for a call, from what `tirc bench --json` prints."""
    return 1000 * sum(kernel["best_ms"] for kernel in report["kernels"])


def with_tirc(operator: Operator) -> float:
    command = [TIRC, "bench", "-", "--device", "vulkan", "--json"]
    printed = subprocess.run(command, input=operator.source(), stdout=subprocess.PIPE, text=True, check=True).stdout
    return device_microseconds(json.loads(printed))


def compare(prefixes: tuple[str, ...]) -> None:
    torch, speeds = torch_timer.load(), []
    device = os.environ.get("TORCH_DEVICE", "cuda")
    if torch and device == "cuda" and not torch.cuda.is_available():
        torch = None
    print(f"{'':22}{'tirc':>10}{'PyTorch':>10}")
    for name, operator in OPERATORS.items():
        if name.startswith(prefixes or ""):
            ours = with_tirc(operator)
            line = f"{name:22}{ours:10.1f}"
            if torch:
                theirs = torch_timer.microseconds(torch, device, operator.twin, operator.inputs(), operator.dtype)
                speeds.append(theirs / ours)
                line += f"{theirs:10.1f}{speeds[-1]:7.2f}x"
            print(line, flush=True)
    if speeds:
        print(f"geometric mean {statistics.geometric_mean(speeds):.2f}x")


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "write":
        for name, operator in OPERATORS.items():
            Path(sys.argv[2], f"{name}.tir").write_text(operator.source())
    else:
        compare(tuple(sys.argv[1:]))
