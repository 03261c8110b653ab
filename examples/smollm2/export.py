"""Writes the model of llama.py as TVMScript, for the C++ example. See docs/language-model.md.

    python export.py CHECKPOINT model.tir
    python export.py CHECKPOINT model.tir --quantize weights.safetensors

CHECKPOINT is a folder from Hugging Face, such as that of HuggingFaceTB/SmolLM2-135M-Instruct. The float16 model takes
the checkpoint's own model.safetensors, so only the 4-bit one needs a file of weights.
"""

import argparse
from pathlib import Path

from llama import GROUP, describe
from tvm import relax


def quantize(checkpoint: Path, output: Path) -> None:
    """Rounds each group of a matrix's row to 16 levels, of which the lowest is its weight of largest magnitude."""
    import torch
    from safetensors.torch import load_file, save_file

    stored = {}
    for name, weight in load_file(checkpoint / "model.safetensors").items():
        if weight.ndim == 1:
            stored[name] = weight.half()
            continue
        groups = weight.float().reshape(len(weight), -1, GROUP)
        scales = (groups.gather(2, groups.abs().argmax(2, keepdim=True)) / -8).half()
        levels = ((groups / scales).nan_to_num().round() + 8).clamp(0, 15).byte().reshape(len(weight), -1)
        stored[name.replace("weight", "packed")] = (levels[:, 0::2] | levels[:, 1::2] << 4).view(torch.uint32)
        stored[name.replace("weight", "scales")] = scales.squeeze(2)
    save_file(stored, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("--quantize", type=Path, metavar="WEIGHTS", help="use 4-bit weights, and write them here")
    arguments = parser.parse_args()
    module = describe(arguments.checkpoint, arguments.quantize is not None)
    arguments.source.write_text(relax.get_pipeline("zero")(module).script(show_meta=True))
    if arguments.quantize:
        quantize(arguments.checkpoint, arguments.quantize)


if __name__ == "__main__":
    main()
