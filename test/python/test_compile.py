import inspect
import pickle
import warnings

import numpy as np
import pytest
from sources import LINEAR, SCALE

import tirc

X = np.arange(3, dtype="float32")
USES_IMPORT = """
from lighting import shade

@T.prim_func
def main(X: T.Buffer((3,), "float32"), Y: T.Buffer((3,), "float32")):
    for i in range(3):
        Y[i] = shade(X[i])
"""


def lighting(body):
    return f"@T.inline\ndef shade(x):\n    {body}\n"


@pytest.mark.parametrize(
    "data",
    [SCALE.encode(), SCALE.encode("utf-8-sig"), SCALE.encode("utf-16"), SCALE.replace("\n", "\r\n").encode()],
    ids=["plain", "byte order mark", "UTF-16", "CRLF"],
)
def test_a_file_by_path_or_by_name(tmp_path, data):
    path = tmp_path / "skål e.tir"
    path.write_bytes(data)
    for source in (path, str(path)):
        assert tirc.compile(source, device="cpu")(2, X).tolist() == [0, 2, 4]
    path.write_bytes(path.read_bytes().replace(b"*", b"@"))
    with pytest.raises(tirc.CompileError) as caught:
        tirc.compile(path)
    assert (caught.value.file, caught.value.line, caught.value.source_line) == (str(path), 5, "        Y[i] = a @ X[i]")


def test_what_is_no_source_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing.tir"):
        tirc.compile("missing.tir")
    for text in ("", "def main(): pass"):
        with pytest.raises(tirc.CompileError):
            tirc.compile(text)
    with pytest.raises(TypeError, match="no option 'fastmath'"):
        tirc.compile(SCALE, fastmath=True)
    tirc.compile(SCALE, device="cpu").save(tmp_path / "scale.spv")
    with pytest.raises(tirc.CompileError, match="tirc.load"):
        tirc.compile(tmp_path / "scale.spv")


def test_an_error_in_a_string_is_at_its_line_of_this_file():
    line = inspect.currentframe().f_lineno + 4
    text = """
    @T.prim_func
    def main(Y: T.Buffer((1,), "int32")):
        é = 1; Y[0] = é + nothing
    """
    with pytest.raises(tirc.CompileError) as caught:
        tirc.compile(text)
    heading, source_line, caret = str(pickle.loads(pickle.dumps(caught.value))).splitlines()
    assert heading.startswith(f"{__file__}:{line}:27: ")
    assert source_line[caret.index("^") :] == "nothing"


def test_a_warning_in_made_up_text_is_at_the_call():
    text = SCALE.replace("a * X[i]", "i / 2")
    with pytest.warns(tirc.CompileWarning, match="<source>:5:") as caught:
        tirc.compile(text, device="cpu")
    assert (caught[0].filename, caught[0].lineno) == (__file__, inspect.currentframe().f_lineno - 1)
    with warnings.catch_warnings(), pytest.raises(tirc.CompileWarning):
        warnings.simplefilter("error")
        tirc.compile(text, device="cpu")


def test_entries_and_sizes():
    assert set(tirc.compile(LINEAR, device="cpu").entries) == {"main", "both"}
    both = tirc.compile(LINEAR, device="cpu", entry="both", sizes={"n": np.int64(2)})
    assert both.entries == ("both",)
    assert [each.shape for each in both.parameters] == [(2, 4), (4, 3), (2, 3), (2, 3)]
    with pytest.raises(tirc.CompileError, match="did you mean 'both'"):
        tirc.compile(LINEAR, entry="bath")
    with pytest.raises(tirc.CompileError, match="no symbolic size named 'm'"):
        tirc.compile(LINEAR, sizes={"m": 1})


def test_imports_are_found_beside_the_source_and_then_in_the_folders(tmp_path, any_device):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/lighting.tir").write_text(lighting("return x + 1"))
    (tmp_path / "main.tir").write_text(USES_IMPORT)

    def run():
        return tirc.compile(tmp_path / "main.tir", device=any_device, include_dirs=[tmp_path / "library"])(X).tolist()

    assert run() == [1, 2, 3]
    (tmp_path / "lighting.py").write_text(lighting("return x + 2"))
    assert run() == [2, 3, 4]
    (tmp_path / "lighting.py").write_text(lighting("return x + 3"))
    assert run() == [3, 4, 5]


def test_errors_and_warnings_in_an_import_are_at_its_lines(tmp_path, any_device):
    file = tmp_path / "lighting.py"
    options = {"device": any_device, "include_dirs": tmp_path}
    file.write_text(lighting("return x + nothing"))
    with pytest.raises(tirc.CompileError) as refused:
        tirc.compile(USES_IMPORT, **options)
    file.write_text(lighting('assert x < 2, "too bright"; return T.int32(x) / 2'))
    with pytest.warns(tirc.CompileWarning) as warned, pytest.raises(tirc.Error, match="too bright") as failed:
        tirc.compile(USES_IMPORT, **options)(X)
    assert (warned[0].filename, warned[0].lineno) == (str(file), 3)
    for error, word in ((refused.value, "nothing"), (failed.value, "assert")):
        assert (error.file, error.line) == (str(file), 3) and word in error.source_line


def test_print_goes_to_sys_stdout(any_device, capsys):
    text = '@T.prim_func\ndef main(X: T.Buffer((3,), "float32")):\n    print("läst", X[2])'
    tirc.compile(text, device=any_device)(X)
    assert "läst 2" in capsys.readouterr().out
    tirc.compile(text, device=any_device, prints=False)(X)
    assert capsys.readouterr().out == ""
