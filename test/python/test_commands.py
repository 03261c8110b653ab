"""bench, tune and analyze."""

import io
import json
import time

import numpy as np
import pytest
from sources import LINEAR, SCALE

import tirc
from tirc import T, _progress

W = np.ones((4, 3), "float32")


def test_bench_times_each_kernel_and_changes_no_argument(device, tmp_path):
    x, y = np.ones(64, "float32"), np.zeros(64, "float32")
    result = tirc.bench(tirc.compile(SCALE, device=device), np.float32(2), x, y, repeats=3, trace=tmp_path / "trace")
    assert (result.entry, result.device, result.calls) == ("scale", device.product, 3)
    assert 0 < result.best_ms <= result.median_ms
    assert [each.launches for each in result.kernels] == [1] and result.kernels[0].name in str(result)
    assert json.loads((tmp_path / "trace").read_text())["traceEvents"]
    assert not y.any()


def test_bench_generates_what_is_left_out():
    model = tirc.compile(LINEAR, device="cpu", weights={"layer.weight": W})
    assert tirc.bench(model.both, n=5, repeats=1).entry == "both"
    with pytest.raises(tirc.Error, match="size 'n' does not follow"):
        tirc.bench(model)


def test_a_tuning_applies_to_its_program(device, tmp_path, recwarn):
    model, x = tirc.compile(LINEAR, device=device, weights={"layer.weight": W}), np.ones((8, 4), "float32")
    tuning = tirc.tune(model, x, path=tmp_path / "tuning.json", seconds=0.2)
    assert "schedules tried" in str(tuning)
    assert tirc.compile(LINEAR, device=device, entry="main", tuning=tuning)(x, W).tolist() == (x @ W).tolist()
    assert not recwarn
    with pytest.warns(tirc.PerformanceWarning, match="nothing in it was tuned"):
        tirc.compile(SCALE, device=device, tuning=tuning)
    tuning.path.write_text("{")
    with pytest.raises(tirc.CompileError, match="tuning.json"):
        tirc.compile(SCALE, device=device, tuning=tuning)


def test_analyze_counts_bytes_at_the_lines_of_this_file():
    @T.prim_func
    def copy(X: T.Buffer((4096,), "float32"), Y: T.Buffer((4096,), "float32")):
        for i in range(4096):
            Y[i] = X[i]

    analysis = tirc.analyze(tirc.compile(copy, device="cpu"), assume={"cores": 7})
    (kernel,) = analysis.figures["kernels"]
    assert (kernel["bytes"]["read"], kernel["bytes"]["written"]) == (16384, 16384)
    with open(__file__) as file:
        assert file.readlines()[kernel["accesses"][0]["line"] - 1].strip() == "Y[i] = X[i]"
    assert "cores=7" in str(analysis)


def test_a_loaded_program_can_only_be_timed(tmp_path):
    tirc.compile(SCALE, device="cpu").save(tmp_path / "scale.spv")
    loaded = tirc.load(tmp_path / "scale.spv", device="cpu")
    assert tirc.bench(loaded, 1, [1, 2], repeats=1).calls == 1
    with pytest.raises(tirc.ArgumentError, match="analysis needs a source"):
        tirc.analyze(loaded, 1, [1, 2])


def test_a_bar_is_drawn_on_a_terminal_and_then_rubbed_out(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    with _progress.Progress("tuning", 2) as progress:
        progress.update(1)
        while not terminal.getvalue():
            time.sleep(0.01)
    *_, bar, blank, rest = terminal.getvalue().split("\r")
    assert bar.startswith(f"[{'#' * 15:30}] tuning") and blank == " " * len(bar) and rest == ""
