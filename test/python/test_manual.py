"""The first examples that a newcomer meets."""

import re
import runpy
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).parents[2]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", (CHECKOUT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_as_file(code, folder, **names):
    path = folder / "example.py"
    path.write_text(code)
    return runpy.run_path(str(path), names)


def test_the_readme_calls_the_kernel_that_it_shows(tmp_path, monkeypatch):
    kernel, call = python_blocks("README.md")
    assert (CHECKOUT / "examples/matmul.tir").read_text().endswith(kernel)
    monkeypatch.chdir(CHECKOUT)
    a, b = np.arange(6, dtype="float32").reshape(2, 3), np.arange(12, dtype="float32").reshape(3, 4)
    np.testing.assert_array_equal(run_as_file(call, tmp_path, a=a, b=b)["c"], a @ b)


def test_the_python_page_opens_with_a_whole_program(tmp_path):
    names = run_as_file(python_blocks("docs/python.md")[0], tmp_path)
    assert names["y"].tolist() == [0, 3, 6, 9] and names["z"].tolist() == [0, 6, 12, 18]
