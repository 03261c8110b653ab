"""Messages for what goes wrong outside tirc: a package that is missing, or a front end that fails."""

import contextlib
import importlib.util
from collections.abc import Iterator

from .._errors import CompileError, Error

_PACKAGES_OF_EXTRA = {"tvm": ["tvm"], "onnx": ["tvm", "onnx"], "torch": ["tvm", "torch"]}

# TVM's messages may end with a whole module.
_LONGEST_CAUSE = 600


def require_extra(extra: str) -> None:
    missing = [name for name in _PACKAGES_OF_EXTRA[extra] if importlib.util.find_spec(name) is None]
    if missing:
        raise ModuleNotFoundError(
            f"this model needs {' and '.join(missing)}, which tirc's extra '{extra}' brings: "
            f"pip install 'tirc[{extra}]'",
            name=missing[0],
        )


def cause_of(error: Exception) -> str:
    text = f"{type(error).__name__}: {str(error).strip()}"
    return text if len(text) <= _LONGEST_CAUSE else text[:_LONGEST_CAUSE] + " ..."


@contextlib.contextmanager
def blaming(failure: str, advice: str) -> Iterator[None]:
    """Reports whatever another project's code raises as a CompileError, which keeps the original as its cause."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:
        raise CompileError(f"{failure}: {cause_of(error)}\n{advice}") from error
