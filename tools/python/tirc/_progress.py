"""A progress bar for long work. The package requires only NumPy, so it draws its own."""

import sys
import threading
import time

_QUIET_SECONDS = 1.0
_SECONDS_PER_FRAME = 0.1
_WIDTH = 30


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    return sys.stderr is not None and (sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"))


class Progress:
    """While its block runs, shows a bar on standard error, if someone watches that and the work takes over a second.

    The bar fills as `update` nears `total`, or as the time nears `seconds`. With neither, a mark moves along it.
    """

    def __init__(self, label: str, total: float | None = None, *, seconds: float | None = None) -> None:
        self._label = label
        self._total = total
        self._seconds = seconds
        self._done = 0.0
        self._has_ended = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True) if _is_watched() else None

    def update(self, done: float) -> None:
        self._done = done

    def __enter__(self) -> "Progress":
        if self._painter:
            self._painter.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._has_ended.set()
        if self._painter:
            self._painter.join()

    def _bar(self, elapsed: float) -> str:
        done, total = (elapsed, self._seconds) if self._seconds else (self._done, self._total)
        if total:
            return "#" * int(min(done / total, 1) * _WIDTH)
        return " " * (int(elapsed / _SECONDS_PER_FRAME) % _WIDTH) + "#"

    def _paint(self) -> None:
        start = time.monotonic()
        if self._has_ended.wait(_QUIET_SECONDS):
            return
        line = ""
        while not self._has_ended.wait(_SECONDS_PER_FRAME):
            elapsed = time.monotonic() - start
            line = f"[{self._bar(elapsed):{_WIDTH}}] {self._label}, {elapsed:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
