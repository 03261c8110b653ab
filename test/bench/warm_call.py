"""Times a warm call of one small kernel from Python, beside the same call from C++.

    python test/bench/warm_call.py build/bin/tirc_warm_call

The package must be installed, and built with the same flags as that program. Each figure is the mean of the fastest
batch of calls. The two sides take turns, so that both meet the same noise.
"""

import importlib.util
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import tirc

LENGTH = 1024
ROUNDS = 5
BATCHES = 20
CALLS = 200
SOURCE = f"""
@T.prim_func
def scale(a: T.float32, X: T.Buffer(({LENGTH},), "float32"), Y: T.Buffer(({LENGTH},), "float32")):
    for i in range({LENGTH}):
        Y[i] = a * X[i]
"""


def vector_of(kind: str, device: tirc.Device) -> Any:
    if kind == "PyTorch":
        return importlib.import_module("torch").zeros(LENGTH)
    return np.zeros(LENGTH, "float32") if kind == "NumPy" else device.zeros(LENGTH)


def compare(native: str, file: Path, device: str, kind: str) -> tuple[float, float]:
    scale = tirc.load(file, device=device)
    names = {"scale": scale, "x": vector_of(kind, scale.device), "y": vector_of(kind, scale.device)}
    place = "device" if kind == "tirc.Tensor" else "host"
    command = [native, str(file), device, place, str(LENGTH), str(BATCHES), str(CALLS)]
    from_cpp, from_python = [], []
    for _ in range(ROUNDS):
        from_cpp.append(float(subprocess.check_output(command)))
        from_python += timeit.repeat("scale(3.0, x, y)", globals=names, repeat=BATCHES, number=CALLS)
    return min(from_cpp), min(from_python) / CALLS * 1e6


def main(native: str) -> None:
    kinds = ["NumPy", "tirc.Tensor"] + ["PyTorch"] * (importlib.util.find_spec("torch") is not None)
    print("| Device | Tensors | C++ | Python | More |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "scale.spv")
        for device in ("cpu", "vulkan"):
            tirc.compile(SOURCE, device=device).save(file)
            for kind in kinds:
                cpp, python = compare(native, file, device, kind)
                print(f"| {device} | {kind} | {cpp:.1f} µs | {python:.1f} µs | {python - cpp:.1f} µs |")


if __name__ == "__main__":
    main(sys.argv[1])
