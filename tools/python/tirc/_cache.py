"""Keeps compiled programs and pipelines on disk, for every process of the user's.

An entry is a file that is named by its key. It is replaced all at once and begins with a checksum, so a reader needs no
lock, and takes a damaged one for a missing one. A cache that cannot be written only makes things slower.
"""

import contextlib
import functools
import hashlib
import os
import re
from pathlib import Path

from . import _files, _native
from ._errors import Error

_DEFAULT_MEGABYTES = 1024
_TRIMS_PER_FILL = 64
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Each new pipeline has the whole file written again, so a large one is begun afresh.
_MOST_PIPELINE_BYTES = 64 << 20
# The folder may be one with other files, which are never removed. The second form is a draft that a crash left.
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.tirc|\.tirc-[0-9a-f]{32}")


def _byte_limit() -> int:
    setting = os.environ.get("TIRC_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not setting.isdecimal():
        raise Error(f"TIRC_CACHE_MB must be a whole number of megabytes, not {setting!r}")
    return int(setting) << 20


def _path_of(key: str) -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TIRC_CACHE_DIR") or os.path.join(base, "tirc")).absolute() / f"{key}.tirc"


@functools.cache
def _build_stamp() -> str:
    """Differs between any two builds of the compiler, even of one version."""
    status = os.stat(_native.__file__)
    return f"{_native.version} {status.st_size} {status.st_mtime_ns}"


_build_stamp()  # Now, since an upgrade may replace the file while this process lives.


def key_of(*parts: object) -> str:
    """Each part is bytes, or a value whose repr says all about it."""
    digest = hashlib.sha256()
    for part in (_build_stamp(), *parts):
        digest.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return digest.hexdigest()


def _checksum(key: str, contents: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(contents)
    return digest.digest()


def read(key: str) -> bytes | None:
    if _byte_limit() == 0:
        return None
    path = _path_of(key)
    try:
        with open(path, "rb") as file:
            checksum, contents = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return contents if checksum == _checksum(key, contents) else None


def write(key: str, contents: bytes) -> None:
    if _CHECKSUM_BYTES + len(contents) > _byte_limit():
        return
    path = _path_of(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _files.replacing(path) as file:
            file.write(_checksum(key, contents))
            file.write(contents)
        # Trimming reads the whole folder, so a small entry does it only by chance, for which its key serves.
        if int(key, 16) % _byte_limit() < len(contents) * _TRIMS_PER_FILL:
            _trim(path.parent)


def pipeline_file(device_description: str) -> str:
    """Where the runtime, which checks the contents itself, keeps a device's pipelines. Empty for nowhere."""
    if _byte_limit() == 0:
        return ""
    path = _path_of(key_of("pipelines", device_description))
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.stat().st_size > min(_MOST_PIPELINE_BYTES, _byte_limit()):
            path.unlink()
    return str(path)


def _trim(folder: Path) -> None:
    """Removes what has gone unused for longest, until the rest is within the limit."""
    files = []
    for entry in os.scandir(folder):
        if _OWN_FILE.fullmatch(entry.name):
            with contextlib.suppress(FileNotFoundError):
                files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    excess = sum(size for _, size, _ in files) - _byte_limit()
    for _, size, path in sorted(files):
        if excess <= 0:
            break
        Path(path).unlink(missing_ok=True)
        excess -= size
