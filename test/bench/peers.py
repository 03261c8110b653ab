"""Time tirc beside IREE's and ncnn's Vulkan back ends, or beside TVM's compiler.

    peers.py kernels [NAME...]    the operators below, each checked against PyTorch
    peers.py compile SOURCE...    TVM's lowering and code generation

Needs torch, timm, apache-tvm, iree-turbine, iree-base-compiler, iree-base-runtime, ncnn and pnnx. With NCNN_DIRECT set,
ncnn does not use Winograd's algorithm.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TIRC = str(Path(os.environ.get("TIRC", "build/bin/tirc")).resolve())


def operators():
    import timm
    import torch
    from torch import nn

    class Lambda(nn.Module):
        def __init__(self, function):
            super().__init__()
            self.function = function

        def forward(self, x):
            return self.function(x)

    def convolution(*args, **options):
        return nn.Sequential(nn.Conv2d(*args, **options), nn.ReLU())

    return {
        "gelu": (nn.GELU, (1024, 2048)),
        "softmax": (lambda: nn.Softmax(-1), (1024, 2048)),
        "layer_norm": (lambda: nn.LayerNorm(1024), (1024, 1024)),
        "sum_rows": (lambda: Lambda(lambda x: x.sum(1)), (1024, 4096)),
        "transpose": (lambda: Lambda(lambda x: x.transpose(0, 1).contiguous()), (2048, 2048)),
        "linear": (lambda: nn.Linear(512, 512), (512, 512)),
        "linear_odd": (lambda: nn.Linear(300, 1000), (77, 300)),
        "convolution": (lambda: convolution(64, 64, 3, padding=1), (1, 64, 56, 56)),
        "pointwise": (lambda: convolution(96, 192, 1), (1, 96, 28, 28)),
        "depthwise": (lambda: convolution(128, 128, 3, padding=1, groups=128), (1, 128, 56, 56)),
        "max_pool": (lambda: nn.MaxPool2d(3, 2, 1), (1, 64, 112, 112)),
        "resnet18": (lambda: timm.create_model("resnet18.a1_in1k", pretrained=True), (1, 3, 224, 224)),
    }, torch


def best_ms(work, seconds=1.5):
    work()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def run(*command):
    """Gives a process's output, its seconds, and its peak memory in MB."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], capture_output=True, text=True, check=True)
    return done.stdout, time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024


def with_tirc(torch, model, x):
    from tvm import relax
    from tvm.relax.frontend.torch import from_exported_program

    module = from_exported_program(torch.export.export(model, (x,)))
    module = relax.get_pipeline("zero")(relax.transform.DecomposeOpsForInference()(module))
    Path("model.tir").write_text(module.script(show_meta=True))
    Path("device.json").write_text(run(TIRC, "devices", "--json")[0])
    _, compiling, _ = run(TIRC, "model.tir", "--target", "device.json", "--no-cpu", "-o", "model.spv")
    call = ["model.spv", "--device", "vulkan", "--arg", "0=x.npy"]
    _, _, memory = run(TIRC, "run", *call, "--out", "result=y.npy")
    return min(json.loads(run(TIRC, "bench", *call, "--json")[0])["best_ms"] for _ in range(3)), compiling, memory


def with_iree(torch, model, x):
    from iree.turbine import aot

    aot.export(model, x).save_mlir("model.mlirbc")
    _, compiling, _ = run("iree-compile", "--iree-hal-target-device=vulkan", "model.mlirbc", "-o", "model.vmfb")
    call = ["--device=vulkan", "--module=model.vmfb", "--function=main", "--input=@x.npy"]
    _, seconds, memory = run("iree-run-module", *call, "--output=@y.npy")
    repetitions = f"--benchmark_repetitions={15 if seconds < 3 else 1}"
    timing = ["--benchmark_format=json", repetitions, "--benchmark_min_time=0.05s", "--time_unit=ms"]
    report = json.loads(run("iree-benchmark-module", *call, *timing)[0])
    return min(each["real_time"] for each in report["benchmarks"] if each["run_type"] == "iteration"), compiling, memory


def with_ncnn(torch, model, x):
    torch.jit.trace(model, x).save("model.pt")
    _, compiling, _ = run("pnnx", "model.pt", f"inputshape={list(x.shape)}".replace(" ", ""), "fp16=0")
    _, _, memory = run(sys.executable, __file__, "run-ncnn", "once")
    return float(run(sys.executable, __file__, "run-ncnn")[0]), compiling, memory


def repeated_ncnn_model(count, is_chain):
    """Writes a model of the same layers `count` times: in a chain, or else side by side on one input."""
    layers = [line.split() for line in Path("model.ncnn.param").read_text().splitlines()[3:]]
    ends = [f"out0_{copy}" for copy in range(count)]
    starts = ["in0", *ends] if is_chain else [f"in0_{copy}" for copy in range(count)]
    lines = [["Input", "in0", 0, 1, "in0"]] + ([] if is_chain else [["Split", "fork", 1, count, "in0", *starts]])
    for copy in range(count):
        for kind, name, inputs, outputs, *rest in layers:
            blobs = int(inputs) + int(outputs)
            names = [starts[copy] if blob == "in0" else f"{blob}_{copy}" for blob in rest[:blobs]]
            lines.append([kind, f"{name}_{copy}", inputs, outputs, *names, *rest[blobs:]])
    ends = ends[-1:] if is_chain else ends
    lines.append(["Noop", "join", len(ends), len(ends), *ends, *(f"out{i}" for i in range(len(ends)))])
    header = [[7767517], [len(lines), sum(int(line[3]) for line in lines)]]
    Path("repeated.ncnn.param").write_text("".join(" ".join(map(str, line)) + "\n" for line in header + lines))
    Path("repeated.ncnn.bin").write_bytes(Path("model.ncnn.bin").read_bytes() * count)


def run_ncnn(mode):
    """Its Python API copies the input and the output on each run, so a run is what one more copy of the model adds."""
    import ncnn

    x = np.load("x.npy")

    def loaded(name):
        net = ncnn.Net()
        net.opt.use_vulkan_compute = True
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_winograd_convolution = "NCNN_DIRECT" not in os.environ
        net.load_param(f"{name}.ncnn.param")
        net.load_model(f"{name}.ncnn.bin")
        given = ncnn.Mat(x[0] if x.ndim == 4 else x).clone()

        def once():
            with net.create_extractor() as extractor:
                extractor.input("in0", given)
                return extractor.extract("out0")[1]

        return once

    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn finds no Vulkan device")
    once = loaded("model")
    if mode == ["once"]:
        np.save("y.npy", np.array(once()))
    else:
        one = best_ms(once)
        count = 9 if one < 100 else 2
        repeated_ncnn_model(count, np.load("y.npy").squeeze().shape == x.squeeze().shape)
        print((best_ms(loaded("repeated")) - one) / (count - 1), flush=True)
    os._exit(0)


def kernels(names):
    table, torch = operators()
    speeds = []
    print("Each side: ms to run, seconds to compile, MB at its peak while running")
    for name in names or table:
        make, shape = table[name]
        torch.manual_seed(0)
        model, x, times = make().eval(), torch.rand(shape), {}
        with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
            os.chdir(scratch)
            np.save("x.npy", x.numpy())
            wanted = model(x).numpy().ravel()
            print(f"{name:12}", end="")
            for peer, measure in {"tirc": with_tirc, "IREE": with_iree, "ncnn": with_ncnn}.items():
                try:
                    milliseconds, compiling, memory = measure(torch, model, x)
                    np.testing.assert_allclose(np.load("y.npy").ravel(), wanted, rtol=1e-3, atol=1e-3)
                    times[peer] = milliseconds
                    print(f" | {peer} {milliseconds:8.2f} {compiling:6.2f} {memory:5.0f}", end="", flush=True)
                except (subprocess.CalledProcessError, AssertionError) as error:
                    print(f" | {peer} {'is wrong' if isinstance(error, AssertionError) else 'fails':>21}", end="")
            os.chdir(Path(scratch).parent)
        ours = times.pop("tirc")
        speeds += [min(times.values()) / ours] if times else []
        print(f" | {speeds[-1]:.2f}x" if times else "", flush=True)
    print(f"geometric mean over the best peer {statistics.geometric_mean(speeds):.2f}x")


def compile_with_tvm(paths):
    import tvm

    kind = "vulkan" if tvm.get_global_func("target.build.vulkan", True) else "metal"
    target, times, taken = tvm.target.Target(kind, host="c"), [], []
    for path in paths:
        try:
            module = tvm.script.from_source(Path(path).read_text())
            times.append(best_ms(lambda module=module: tvm.tirx.build(module, target), 0))
            taken.append(path)
        except Exception as error:  # noqa: BLE001
            print(f"{path}: {str(error).splitlines()[-1][:100]}", file=sys.stderr)
    print(f"TVM {tvm.__version__} for {kind}: a median of {statistics.median(times):.1f} ms over {len(times)} sources")
    sys.stdout.flush()
    subprocess.run([Path(TIRC).with_name("tirc_compile_speed"), *taken], check=True)


if __name__ == "__main__":
    __file__ = str(Path(__file__).resolve())
    modes = {"kernels": kernels, "compile": compile_with_tvm, "run-ncnn": run_ncnn}
    if len(sys.argv) < 2 or sys.argv[1] not in modes:
        sys.exit(__doc__)
    modes[sys.argv[1]](sys.argv[2:])
