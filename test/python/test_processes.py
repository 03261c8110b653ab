"""Interrupts, the interpreter's lock, forks and exits. A run or a compilation here ends only if something stops it."""

import signal
import subprocess
import sys

import pytest
from sources import SCALE

PATIENCE = 120
# Flag is read afresh in each iteration, so another thread can end the loop.
ENDLESS = """
@T.prim_func
def main(Flag: T.Buffer((2,), "int32")):
    while T.atomic_add(T.address_of(Flag[0]), 0) == 0:
        Flag[1] = 1
"""


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_an_interrupt_ends_a_run_and_the_function_works_afterwards(python, device):
    process = python(f"""
        import signal, threading, numpy as np, tirc
        spin = tirc.compile({ENDLESS!r}, device={device!r})
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            spin(np.zeros(2, "int32"))
        except KeyboardInterrupt:
            print("interrupted")
        spin(np.ones(2, "int32"))
        print(tirc.compile({SCALE!r}, device={device!r})(2, [1]).tolist())
    """)
    assert process.communicate(timeout=PATIENCE)[0] == "interrupted\n[2.0]\n"
    assert process.returncode == 0


def test_python_goes_on_during_a_run(python):
    process = python(f"""
        import threading, time, numpy as np, tirc
        flag = np.zeros(2, "int32")
        def stop():
            while flag[1] == 0:
                time.sleep(0.01)
            flag[0] = 1
        threading.Thread(target=stop).start()
        tirc.compile({ENDLESS!r}, device="cpu")(flag)
        print("ended")
    """)
    assert process.communicate(timeout=PATIENCE)[0] == "ended\n"


def test_an_interrupt_ends_a_compilation(python):
    process = python("""
        import signal, threading, tirc
        lines = "".join(f"    for i in range(99):\\n        A[i, {n + 1}] = T.exp(A[98 - i, {n}])\\n" for n in range(3000))
        text = '@T.prim_func\\ndef main(A: T.Buffer((99, 3001), "float32")):\\n' + lines
        compile = tirc._native.compile
        def compile_until_interrupted(*args):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            compile(*args)
        tirc._native.compile = compile_until_interrupted
        tirc.compile(text, device="cpu")
    """)
    assert process.communicate(timeout=PATIENCE)[1].endswith("    compile(*args)\nKeyboardInterrupt\n")
    assert process.returncode == -signal.SIGINT


def test_a_forked_process_is_refused_old_programs_and_can_make_new_ones(python):
    process = python(f"""
        import os, tirc
        scale = tirc.compile({SCALE!r}, device="cpu")
        scale(2, [1] * 100_000)
        if os.fork() == 0:
            try:
                scale(2, [1])
            except tirc.Error as error:
                print(error)
            print(tirc.compile({SCALE!r}, device="cpu")(2, [1] * 100_000).sum())
        else:
            os.wait()
    """)
    refusal, total = process.communicate(timeout=PATIENCE)[0].splitlines()
    assert "after a fork" in refusal and total == "200000.0"


def test_the_command_loads_no_numpy():
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tirc", "--version"], capture_output=True, check=True
    )
    assert ended.stdout.startswith(b"tirc ") and b"numpy" not in ended.stderr
