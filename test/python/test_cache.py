import os

import pytest
from sources import SCALE

import tirc
from tirc import _cache, _native


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TIRC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """Compiles a source, checks its result, and says whether the compiler had to run."""
    runs, original = [], _native.compile
    monkeypatch.setattr(_native, "compile", lambda *args: runs.append(1) or original(*args))

    def compile(text=SCALE, device="cpu", **options):
        runs.clear()
        assert tirc.compile(text, device=device, **options)(2, [1, 2]).tolist() == [2, 4]
        return bool(runs)

    return compile


def test_whatever_matters_is_in_the_key(compiles, monkeypatch):
    variants = [
        {},
        {"text": SCALE.replace("a * X[i]", "X[i] * a")},
        {"device": "vulkan"},
        {"device": "vulkan", "target": "minimal,int64=true"},
        {"sizes": {"n": 2}},
        {"optimize": False},
        {"fast_math": True},
        {"debug_info": True},
    ]
    assert all(compiles(**each) for each in variants)
    assert not any(compiles(**each) for each in variants)
    monkeypatch.setattr(_cache, "_build_stamp", lambda: "another build")
    assert compiles()


def test_a_remark_comes_from_the_cache_too():
    text = SCALE.replace("Y[i] = a * X[i]", "Y[T.int32(X[i])] = Y[i] * a")
    for _ in range(2):
        with pytest.warns(tirc.PerformanceWarning, match="one thread"):
            tirc.compile(text, device="vulkan")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-4], lambda data: data[:-9] + b"?" + data[-8:]]
)
def test_a_damaged_entry_is_made_again(compiles, folder, damage):
    compiles()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_it_can_be_switched_off_or_be_unwritable(compiles, folder, monkeypatch):
    assert compiles(cache=False) and not folder.exists()
    monkeypatch.setenv("TIRC_CACHE_MB", "0")
    assert compiles() and not folder.exists()
    monkeypatch.delenv("TIRC_CACHE_MB")
    folder.write_text("a file in the way")
    assert [compiles(), compiles()] == [True, True]


def test_the_longest_unused_go_first_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("TIRC_CACHE_MB", "1")
    keys, contents = [_cache.key_of(number) for number in range(3)], bytes(400_000)
    _cache.write(keys[0], contents)
    _cache.write(keys[1], contents)
    (folder / "notes.txt").write_bytes(contents)
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    _cache.read(keys[0])
    _cache.write(keys[2], contents)
    assert [_cache.read(key) for key in keys] == [contents, None, contents]
    assert (folder / "notes.txt").exists()


def test_processes_share_programs_and_pipelines(python, folder):
    script = f"import tirc; print(tirc.compile({SCALE!r}, device='vulkan')(2, [1, 2]).tolist())"
    processes = [python(script) for _ in range(4)]
    assert [process.communicate() for process in processes] == [("[2.0, 4.0]\n", "")] * 4
    assert sorted(file.read_bytes().startswith(b"tirc pipeline cache") for file in folder.iterdir()) == [False, True]
