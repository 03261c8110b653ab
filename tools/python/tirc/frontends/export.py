"""`tirc export`, which writes a model as files that the compiler reads with no Python."""

import argparse
import sys
from pathlib import Path

from .. import _files, _safetensors
from .._errors import Error
from .._model import Model
from . import convert

_FAILED = 1


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tirc export",
        description="Writes a model as TVMScript, and its weights as a safetensors file for --tensors.",
    )
    parser.add_argument("model", type=Path, help="an .onnx file, or a .pt2 file from torch.export.save")
    parser.add_argument("-o", "--output", type=Path, help="the source to write (default: MODEL.tir, in this folder)")
    parser.add_argument("--weights", type=Path, help="where the weights go (default: OUTPUT.safetensors)")
    parser.add_argument(
        "--shape",
        type=_shape,
        action="append",
        metavar="INPUT=1,n,3",
        help="replaces the shape of an ONNX model's input; a name is a symbolic size",
    )
    arguments = parser.parse_args(argv)
    source = arguments.output or Path(arguments.model.stem + ".tir")
    weights = arguments.weights or source.with_suffix(".safetensors")
    if len({path.resolve() for path in (arguments.model, source, weights)}) < 3:
        parser.error("the model, the output and the weights must be three different files")
    if arguments.shape and arguments.model.suffix.lower() != ".onnx":
        parser.error("--shape applies only to an ONNX model")
    try:
        model = convert(arguments.model, **({"shapes": dict(arguments.shape)} if arguments.shape else {}))
        _write(model, source, weights)
    except (Error, ImportError, OSError, TypeError) as error:
        print(f"tirc: error: {error}", file=sys.stderr)
        return _FAILED
    print(f"Wrote {source}" + (f" and {weights}, which goes to --tensors" if model.weights else ""))
    return 0


def _shape(text: str) -> tuple[str, list[int | str]]:
    name, _, extents = text.rpartition("=")
    items = [item.strip() for item in extents.split(",") if item]
    if not name or not all(item.isdecimal() or item.isidentifier() for item in items):
        raise argparse.ArgumentTypeError(f"'{text}' is not an input's name and its extents, such as x=1,n,3")
    return name, [int(item) if item.isdecimal() else item for item in items]


def _write(model: Model, source: Path, weights: Path) -> None:
    """The source takes its place last, so that a failure leaves both files as they were."""
    with _files.replacing(source) as file:
        file.write(model.text.encode())
        file.flush()
        if model.weights:
            _safetensors.write(weights, model.weights)
