"""A Llama-style model in TVM's nn front end, for export.py and chat.py. See docs/language-model.md."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tvm import IRModule, te, tirx
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn import Tensor, op, spec

GROUP = 32  # 4-bit weights that share a scale.
IN_WORD = 8  # 4-bit weights in a uint32.
TOP_K = 40  # The likeliest tokens, among which the next is drawn.


@dataclass
class Config:
    """The fields of a checkpoint's config.json that give the model its shape."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float


def compute(name: str, shape: list[Any], element: Any, *operands: Any) -> Tensor:
    """The tensor whose element at some indices is `element(*operands, *indices)`."""
    return op.tensor_expr_op(
        lambda *given: te.compute(shape, lambda *indices: element(*given, *indices), name=name), name, list(operands)
    )


class Linear(nn.Module):
    """A matrix that is stored small and used as float32. tirc widens each weight where it is used."""

    def __init__(self, rows: int, columns: int, quantized: bool) -> None:
        self.columns = columns
        if quantized:
            self.packed = nn.Parameter((rows, columns // IN_WORD), "uint32")
            self.scales = nn.Parameter((rows, columns // GROUP), "float16")
        else:
            self.weight = nn.Parameter((rows, columns), "float16")

    def widened(self, ids: Tensor | None = None) -> Tensor:
        """The whole matrix, or the rows that `ids` names."""
        stored = [self.weight] if hasattr(self, "weight") else [self.packed, self.scales]
        if ids is not None:
            stored = [op.take(part, ids, axis=0) for part in stored]
        if len(stored) == 1:
            return stored[0].astype("float32")

        def weight(packed: Any, scales: Any, i: Any, k: Any) -> Any:
            level = (packed[i, k // IN_WORD] >> (k % IN_WORD * 4).astype("uint32")) & tirx.const(15, "uint32")
            return (level.astype("float32") - 8) * scales[i, k // GROUP].astype("float32")

        return compute("dequantize", [stored[0].shape[0], self.columns], weight, *stored)

    def forward(self, x: Tensor) -> Tensor:
        return op.matmul(x, op.permute_dims(self.widened()))


class Norm(nn.Module):
    def __init__(self, config: Config) -> None:
        self.epsilon = config.rms_norm_eps
        self.weight = nn.Parameter((config.hidden_size,), "float16")

    def forward(self, x: Tensor) -> Tensor:
        return op.rms_norm(x, self.weight.astype("float32"), axes=-1, epsilon=self.epsilon)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary position embedding: turns each element of a head together with the one half a head away."""
    half = x.shape[2] // 2

    def turned(x: Any, cos: Any, sin: Any, i: Any, head: Any, d: Any) -> Any:
        partner = x[i, head, (d + half) % (2 * half)]
        return x[i, head, d] * cos[i, d % half] + tirx.Select(d < half, -partner, partner) * sin[i, d % half]

    return compute("rotate", x.shape, turned, x, cos, sin)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Causal attention of the last queries to all keys. Several heads of queries share one of keys and values."""
    (n, heads, width), total = q.shape, k.shape[0]
    group = heads // k.shape[1]

    def dot(q: Any, k: Any, head: Any, i: Any, j: Any) -> Any:
        d = te.reduce_axis((0, width), "d")
        return te.sum(q[i, head, d] * k[j, head // group, d], d)

    def masked(scores: Any, head: Any, i: Any, j: Any) -> Any:
        _, queries, keys = scores.shape
        return tirx.Select(j <= keys - queries + i, scores[head, i, j] * width**-0.5, tirx.min_value("float32"))

    def mixed(weights: Any, v: Any, i: Any, head: Any, d: Any) -> Any:
        j = te.reduce_axis((0, v.shape[0]), "j")
        return te.sum(weights[head, i, j] * v[j, head // group, d], j)

    scores = compute("scores", [heads, n, total], dot, q, k)
    weights = op.softmax(compute("mask", scores.shape, masked, scores))
    return compute("mix", q.shape, mixed, weights, v)


class Attention(nn.Module):
    def __init__(self, config: Config, quantized: bool) -> None:
        size = config.hidden_size
        self.width = size // config.num_attention_heads
        self.q_proj = Linear(size, size, quantized)
        self.k_proj = Linear(config.num_key_value_heads * self.width, size, quantized)
        self.v_proj = Linear(config.num_key_value_heads * self.width, size, quantized)
        self.o_proj = Linear(size, size, quantized)
        # The caller allocates the caches, as long as it likes.
        self.k_cache = nn.KVCache(1, [config.num_key_value_heads, self.width], "float32")
        self.v_cache = nn.KVCache(1, [config.num_key_value_heads, self.width], "float32")

    def forward(self, x: Tensor, total: Any, cos: Tensor, sin: Tensor) -> Tensor:
        def heads(y: Tensor) -> Tensor:
            return op.reshape(y, [x.shape[0], y.shape[1] // self.width, self.width])

        q = rotate(heads(self.q_proj(x)), cos, sin)
        self.k_cache.append(rotate(heads(self.k_proj(x)), cos, sin))
        self.v_cache.append(heads(self.v_proj(x)))
        return self.o_proj(op.reshape(attend(q, self.k_cache.view(total), self.v_cache.view(total)), x.shape))


class FeedForward(nn.Module):
    def __init__(self, config: Config, quantized: bool) -> None:
        self.gate_proj = Linear(config.intermediate_size, config.hidden_size, quantized)
        self.up_proj = Linear(config.intermediate_size, config.hidden_size, quantized)
        self.down_proj = Linear(config.hidden_size, config.intermediate_size, quantized)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(op.silu(self.gate_proj(x)) * self.up_proj(x))


class Layer(nn.Module):
    def __init__(self, config: Config, quantized: bool) -> None:
        self.input_layernorm = Norm(config)
        self.self_attn = Attention(config, quantized)
        self.post_attention_layernorm = Norm(config)
        self.mlp = FeedForward(config, quantized)

    def forward(self, x: Tensor, total: Any, cos: Tensor, sin: Tensor) -> Tensor:
        x = x + self.self_attn(self.input_layernorm(x), total, cos, sin)
        return x + self.mlp(self.post_attention_layernorm(x))


class Transformer(nn.Module):
    def __init__(self, config: Config, quantized: bool) -> None:
        self.config = config
        self.embed_tokens = Linear(config.vocab_size, config.hidden_size, quantized)
        self.layers = nn.ModuleList([Layer(config, quantized) for _ in range(config.num_hidden_layers)])
        self.norm = Norm(config)

    def forward(self, ids: Tensor, total: Any) -> Tensor:
        """The logits of the token that follows `ids`, which are the last of `total` tokens."""
        n, size = ids.shape[0], self.config.hidden_size
        half = size // self.config.num_attention_heads // 2

        def angle(ids: Any, total: Any, i: Any, d: Any) -> Any:
            position = (total - ids.shape[0] + i).astype("float32")
            return position / tirx.power(float(self.config.rope_theta), d.astype("float32") / half)

        cos = compute("cos", [n, half], lambda *at: tirx.cos(angle(*at)), ids, total)
        sin = compute("sin", [n, half], lambda *at: tirx.sin(angle(*at)), ids, total)
        x = self.embed_tokens.widened(ids)
        for layer in self.layers:
            x = layer(x, total, cos, sin)
        last = compute("last", [1, size], lambda x, _, k: x[x.shape[0] - 1, k], x)
        return self.embed_tokens(self.norm(last))


class LanguageModel(nn.Module):
    """Its parameters have the names that the checkpoint gives them."""

    def __init__(self, config: Config, quantized: bool) -> None:
        self.model = Transformer(config, quantized)

    def prefill(self, ids: Tensor, total: Any, temperature: Tensor, uniform: Tensor) -> Tensor:
        """Draws the next token. `uniform` is a random number in [0, 1), and 0 takes the likeliest."""
        logits, tokens = op.topk(self.model(ids, total), TOP_K)
        choice = op.multinomial_from_uniform(op.softmax(logits / temperature), uniform, dtype="int32")
        return op.take(op.reshape(tokens, [TOP_K]), op.reshape(choice, [1]), axis=0)

    decode = prefill


def describe(checkpoint: Path, quantized: bool) -> IRModule:
    """The model with two entries: `prefill` takes any number of tokens, and `decode` takes one."""
    settings = json.loads((checkpoint / "config.json").read_text())
    if settings["model_type"] != "llama" or not settings["tie_word_embeddings"] or settings.get("rope_scaling"):
        raise SystemExit("the checkpoint must be a Llama with tied embeddings and no rope_scaling, as SmolLM2 is")
    config = Config(**{field.name: settings[field.name] for field in fields(Config)})
    number = spec.Tensor([1, 1], "float32")
    entries = {
        name: {"ids": spec.Tensor([n], "int32"), "total": int, "temperature": number, "uniform": number}
        for name, n in (("prefill", "n"), ("decode", 1))
    }
    return LanguageModel(config, quantized).export_tvm(entries)[0]
