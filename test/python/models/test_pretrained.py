"""Published models, which are downloaded from Hugging Face, against their own frameworks."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download, snapshot_download

import tirc

SMOLLM2 = Path(__file__).parents[3] / "examples/smollm2"


def assert_matches(result, expected):
    """Sums in another order differ by a share of the outputs' size, not of each output."""
    assert result.shape == expected.shape and result.dtype == expected.dtype
    assert abs(result - expected).max() < 1e-4 * abs(expected).max()


def test_minilm_from_onnx_with_a_symbolic_length(device):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model, session = tirc.compile(path, device=device), onnxruntime.InferenceSession(path)
    assert len(model.source) < 1e6
    for batch, length in ((1, 1), (1, 16), (3, 37)):
        ids = np.random.default_rng(length).integers(1000, 30000, (batch, length))
        mask = (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
        inputs = {"token_type_ids": 0 * ids, "input_ids": ids, "attention_mask": mask}
        assert_matches(model(**inputs), session.run(None, inputs)[0])


def test_resnet_through_torch_compile(device):
    torch.compiler.reset()
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    fast = torch.compile(model, backend="tirc", fullgraph=True, options={"device": device})
    # The second batch has PyTorch trace it again, with a symbolic size.
    for batch in (1, 2):
        x = torch.rand(batch, 3, 224, 224, generator=torch.manual_seed(batch))
        assert_matches(fast(x), model(x))


def test_gpt2_from_torch_export_with_a_symbolic_length():
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    ids = torch.randint(50000, (1, 11), generator=torch.manual_seed(0))
    shapes = {"input_ids": {1: torch.export.Dim.DYNAMIC}, "use_cache": None}
    program = tirc.compile(
        torch.export.export(model, (ids,), {"use_cache": False}, dynamic_shapes=shapes), device="cpu"
    )
    for tokens in (ids, ids[:, :4]):
        assert_matches(program(tokens, use_cache=False).logits, model(tokens).logits)


@pytest.fixture(scope="module")
def conversation():
    """The checkpoint, two questions, and PyTorch's greedy answers. The second needs the first to be remembered."""
    folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    questions, turns = ["What is the capital of France?", "And of Italy?"], []
    for question in questions:
        turns.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        tokens = model.generate(**prompt, do_sample=False, max_new_tokens=16)[0, prompt["input_ids"].shape[1] :]
        turns.append({"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)})
    return folder, questions, [turn["content"] for turn in turns[1::2]]


def test_the_language_model_chats(conversation, device):
    folder, questions, answers = conversation
    command = [sys.executable, SMOLLM2 / "chat.py", "--model", folder, "--device", device.name, "--tokens", "16"]
    chat = subprocess.run(command, input="\n".join(questions), stdout=subprocess.PIPE, text=True, check=True)
    assert chat.stdout == "".join(f"{answer}\n" for answer in answers)
    assert "Rome" in answers[1]


def test_the_tiny_model_is_what_the_export_writes(tmp_path):
    subprocess.run([sys.executable, SMOLLM2 / "export.py", SMOLLM2 / "tiny", tmp_path / "model.tir"], check=True)
    # TVM declares symbolic sizes in another syntax from Python 3.12 on, so the two are compared as tirc prints them.
    fresh, stored = (
        subprocess.check_output([sys.executable, "-m", "tirc", "opt", folder / "model.tir"], text=True)
        for folder in (tmp_path, SMOLLM2 / "tiny")
    )
    assert "def decode" in stored and fresh == stored
