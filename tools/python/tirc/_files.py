"""Replacing a file so that a failure leaves it as it was."""

import contextlib
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


def listed(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """Takes one path for a list of one."""
    return [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Gives a new file, which takes the place of `path` if the block ends well. A symbolic link is followed."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".tirc-{uuid.uuid4().hex}")
    try:
        with open(draft, "xb") as file:
            yield file
        os.replace(draft, target)
    except OSError as error:
        if error.filename != str(draft):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
