"""Writes PyTorch's operators with fewer, simpler ones, while a graph is traced."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.nn import functional as F

aten = torch.ops.aten

_MASK_OF_KEYS = 1  # The mask_type of a mask whose shape is (batch, keys).

# TVM lacks these, or ignores some of their arguments, so PyTorch's own formulas take their place.
_FROM_PYTORCH = [
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._upsample_nearest_exact1d,
    aten._upsample_nearest_exact2d,
    aten._upsample_nearest_exact3d,
    aten.grid_sampler_2d,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.reflection_pad1d,
    aten.reflection_pad2d,
    aten.reflection_pad3d,
    aten.replication_pad1d,
    aten.replication_pad2d,
    aten.replication_pad3d,
    aten.upsample_bicubic2d,
    aten.upsample_bilinear2d,
    aten.upsample_linear1d,
    aten.upsample_nearest1d,
    aten.upsample_nearest2d,
    aten.upsample_nearest3d,
    aten.upsample_trilinear3d,
]


def decompositions() -> dict[Any, Callable[..., Any]]:
    """Leaves the operators of Core ATen, less those that are listed here."""
    return {
        **torch.export.default_decompositions().materialize(),
        **get_decompositions(_FROM_PYTORCH),
        aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
        aten.addmm.default: _addmm,
        aten.index.Tensor: _index,
        aten.index_put.default: _index_put,
        aten.max.dim: _extreme(torch.amax, torch.argmax),
        aten.min.dim: _extreme(torch.amin, torch.argmin),
        aten.split_with_sizes.default: _split_with_sizes,
        aten.var.correction: _var,
        aten.var_mean.correction: _var_mean,
    }


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """A product, a softmax and a product, with nothing between the last two, so that tirc makes one kernel of them."""
    if dropout_p != 0:
        return NotImplemented
    wide = torch.promote_types(query.dtype, torch.float32)
    group = query.shape[1] // key.shape[1]
    keys, values = (part.to(wide).repeat_interleave(group, 1) for part in (key, value))
    scores = query.to(wide) @ keys.transpose(2, 3) * (query.shape[3] ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(torch.arange(key.shape[2]) > torch.arange(query.shape[2])[:, None], -math.inf)
    if attn_mask is not None:
        scores = scores + attn_mask
    result = scores.softmax(3) @ values
    if attn_mask is not None:  # A query that may see no key gives zeros.
        result = result.masked_fill(attn_mask.amax(-1, keepdim=True) == -math.inf, 0)
    # The views that follow were traced on a result that is laid out as the queries are.
    return aten.copy(torch.empty_like(query), result), scores.logsumexp(3)


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    uses_gelu: bool,
    normalizes_first: bool,
    epsilon: float,
    *rest: Any,
) -> Tensor:
    """The one operator that `nn.TransformerEncoderLayer` becomes under `torch.no_grad()`."""
    first_norm, second_norm, up, down = rest[0:2], rest[2:4], rest[4:6], rest[6:8]
    mask, mask_type = (*rest[8:], None, None)[:2]
    if mask is not None:
        hidden = (mask[:, None, None] if mask_type == _MASK_OF_KEYS else mask) != 0
        mask = torch.where(hidden, -math.inf, 0.0)

    def attend(y: Tensor) -> Tensor:
        query, key, value = F.linear(y, qkv_weight, qkv_bias).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = _attention(query, key, value, attn_mask=mask)[0]
        return F.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias)

    def feed_forward(y: Tensor) -> Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(y, *up)), *down)

    for step, (scale, shift) in ((attend, first_norm), (feed_forward, second_norm)):
        if normalizes_first:
            x = x + step(F.layer_norm(x, [width], scale, shift, epsilon))
        else:
            x = F.layer_norm(x + step(x), [width], scale, shift, epsilon)
    return x


def _addmm(bias: Tensor, first: Tensor, second: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    product = torch.mm(first, second)
    scaled = product if alpha == 1 else product * alpha
    return scaled if beta == 0 else torch.add(scaled, bias, alpha=beta)


def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Any:
    """A mask stands for the positions of its true elements."""
    if all(index is None or index.dtype != torch.bool for index in indices):
        return NotImplemented
    positions: list[Tensor | None] = []
    for index in indices:
        positions += index.nonzero().unbind(1) if index is not None and index.dtype == torch.bool else [index]
    return aten.index(x, positions)


def _index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False) -> Tensor:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool and values.ndim == 0:
        return torch.where(
            mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim)), x + values if accumulate else values, x
        )
    positions = aten.index(torch.arange(x.numel()).view(x.shape), indices)
    scatter = torch.scatter_add if accumulate else torch.scatter
    return scatter(x.flatten(), 0, positions.flatten(), values.expand(positions.shape).flatten()).view(x.shape)


def _extreme(value: Callable[..., Tensor], position: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    """TVM would sort each row to find its largest element."""
    return lambda x, dim, keepdim=False: (value(x, dim, keepdim), position(x, dim, keepdim))


def _split_with_sizes(x: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    parts, start = [], 0
    for size in sizes:
        parts.append(aten.slice(x, dim, start, start + size))
        start += size
    return parts


def _var(
    x: Tensor, dim: Sequence[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.mean(dim, keepdim=True)
    count = x.numel() // mean.numel()
    total = (wide - mean).square().sum(dim, keepdim=keepdim)
    return (total / torch.sym_max(count - (1 if correction is None else correction), 0)).to(x.dtype)


def _var_mean(x: Tensor, dim: Sequence[int] | None = None, **options: Any) -> tuple[Tensor, Tensor]:
    return _var(x, dim, **options), x.mean(dim, keepdim=options.get("keepdim", False))
