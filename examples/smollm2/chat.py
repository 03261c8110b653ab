"""Chats with SmolLM2-Instruct. Each line of input is a question, and the model remembers the ones before it.

See docs/language-model.md.
"""

import argparse
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from llama import describe
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tirc

SYSTEM_PROMPT = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
END_OF_TURN = "<|im_end|>"


class Chat:
    def __init__(self, checkpoint: Path, weights: Path | None, device: str, capacity: int) -> None:
        """`capacity` is the most tokens in the whole conversation. `weights` is a file from `export.py --quantize`."""
        module = describe(checkpoint, quantized=weights is not None)
        self.program = tirc.compile(module, weights=weights or checkpoint / "model.safetensors", device=device)
        self.tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
        # The caches are the parameters that the model writes. They stay on the device.
        self.caches = [
            self.program.device.zeros([capacity, *map(int, parameter.shape[1:])])
            for parameter in self.program.decode.parameters
            if parameter.shape and parameter.is_written and not parameter.is_result
        ]
        self.capacity = capacity
        self.cached = 0
        self.tokens = self.encode(f"<|im_start|>system\n{SYSTEM_PROMPT}{END_OF_TURN}\n")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def answer(self, question: str, most_tokens: int, temperature: float) -> Iterator[int]:
        """Gives each token as it is drawn."""
        self.tokens += self.encode(f"<|im_start|>user\n{question}{END_OF_TURN}\n<|im_start|>assistant\n")
        for _ in range(most_tokens):
            token = self.draw(temperature)
            if token == self.tokenizer.token_to_id(END_OF_TURN):
                break
            self.tokens.append(token)
            yield token
        self.tokens += self.encode(f"{END_OF_TURN}\n")

    def draw(self, temperature: float) -> int:
        """Takes in the tokens that the caches lack, and draws the next."""
        if len(self.tokens) > self.capacity:
            raise SystemExit(f"\nthe conversation is longer than --capacity, which is {self.capacity} tokens")
        fresh, self.cached = self.tokens[self.cached :], len(self.tokens)
        entry = self.program.decode if len(fresh) == 1 else self.program.prefill
        # A random number of 0 takes the likeliest token.
        uniform = random.random() if temperature > 0 else 0.0
        (token,) = entry(fresh, self.cached, [[temperature or 1.0]], [[uniform]], *self.caches)
        return int(token.numpy()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on the hub")
    parser.add_argument("--quantized", type=Path, metavar="WEIGHTS", help="4-bit weights from export.py --quantize")
    parser.add_argument("--device", default="auto", help="auto, vulkan or cpu")
    parser.add_argument("--tokens", type=int, default=256, help="the most in one answer")
    parser.add_argument("--capacity", type=int, default=2048, help="the most tokens in the conversation")
    parser.add_argument("--temperature", type=float, default=0, help="0 always takes the likeliest token")
    arguments = parser.parse_args()
    checkpoint = Path(arguments.model)
    if not checkpoint.is_dir():
        files = ["config.json", "model.safetensors", "tokenizer.json"]
        checkpoint = Path(snapshot_download(arguments.model, allow_patterns=files))
    chat = Chat(checkpoint, arguments.quantized, arguments.device, arguments.capacity)
    print("> ", end="", file=sys.stderr, flush=True)
    for question in sys.stdin:
        # A character may take several tokens.
        text = DecodeStream(skip_special_tokens=True)
        for token in chat.answer(question.strip(), arguments.tokens, arguments.temperature):
            print(text.step(chat.tokenizer, token) or "", end="", flush=True)
        print()
        print("> ", end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
