"""PyTorch's operators, with the arguments and types on which a front end may differ from it."""

import pytest
import torch
from torch.export import Dim, export
from torch.nn import functional as F

import tirc

NAN, INF = float("nan"), float("inf")

# Each takes floats x of shape (n, 6), and integers k of that shape, from -6 to 5.
ROWS = {
    "alpha": lambda x, k: (torch.add(x, k, alpha=3), torch.sub(x, 2, alpha=0.5), 1 - x),
    "promotion": lambda x, k: (k * 0.5, k / 4, k.int() + x.half(), k > 0.5, (k > 0) + (x > 0), (k > 0) * 2.5, k.exp()),
    "division": lambda x, k: (k // 4, k % -4, k.fmod(4), k.div(4, rounding_mode="trunc"), x // 0.3, x % -0.7, x.fmod(0.7)),
    "powers": lambda x, k: (k**3, x**2, x.abs() ** 0.3, 2**x, x.abs().rsqrt(), x.reciprocal()),
    "small values": lambda x, k: ((x * 1e-9).expm1() * 1e9, (x * 1e-9).log1p() * 1e9, x.abs().log2(), x.abs().log10()),
    "rounding": lambda x, k: ((k / 2).round(), x.round(decimals=1), x.floor(), k.ceil(), x.trunc(), x.sign(), -k, x.long()),
    "nan": lambda x, k: ((y := x.sqrt()).relu(), y.clamp(0, 1), y.maximum(x), x.minimum(y), y != x, y.isnan(), y.bool(), y.nan_to_num()),
    "infinity": lambda x, k: (x.masked_fill(k > 0, -INF).isinf(), (x / k).isfinite(), x.half().masked_fill(k > 0, -INF)),
    "clamp": lambda x, k: (k.clamp(min=0), k.clamp(-0.5, 2.5), x.clamp(max=k), F.relu6(x * 9), F.hardtanh(x)),
    "activations": lambda x, k: (F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.selu(x), F.celu(x, 2), F.mish(x), F.leaky_relu(x, 0.3), F.hardswish(x), F.softplus(x), F.glu(x)),
    "bits": lambda x, k: (k & 3, k | k[:1], k ^ 5, ~k, ~(k > 0), k << 2, k >> 1, (k > 0) & (x > 0), x.logical_xor(k), k.logical_not()),
    "where": lambda x, k: (torch.where(k > 0, x, 0), torch.where(x > 0, k, x[0]), x.tril(-1), x.triu(2)),
    "sizes as numbers": lambda x, k: (x * x.shape[0], x / x.shape[0] ** 0.5, torch.arange(x.shape[0]), torch.full((2,), x.shape[0] // 2)),
    "creation": lambda x, k: (torch.ones_like(k), x.new_zeros(x.shape[0], 2), torch.arange(1, 2, 0.25), torch.linspace(0, 1, 5), torch.eye(3), F.one_hot(k + 6, 12)),
    "slices": lambda x, k: (x[-1], x[:, -2], x[1:], x[:-1, ::2], x[-2:, -9:9], x.flip(0), x.roll(1, 1), x.diagonal()),
    "splits": lambda x, k: (x.split(4, 1), x.chunk(3, 1), x.unbind(1), x.split([1, x.shape[0] - 1])),
    "joins": lambda x, k: (torch.cat([x, k, x[:1]]), torch.stack([x, x], -1), torch.cat([torch.empty(0), x], 1), x.repeat(2, 1, 2), x.repeat_interleave(2, 1)),
    "views": lambda x, k: (x.view(-1, 3), x.t().reshape(-1), x[None].expand(2, -1, -1), x[:, :1].squeeze(), x.unfold(1, 3, 2)),
    "indexing": lambda x, k: (x[:, k[0]], x[k[0] % 2, k], x.view(-1, 2, 3)[k[0] % 2, :, k[1] % 3], x.gather(1, k % 6), x.index_select(1, k[0] % 6), F.embedding(k % 6, x.t())),
    "assignment": lambda x, k: (assigned(x, (slice(1, None), slice(None, None, 2)), 1.0), assigned(x, k > 0, 2.0), assigned(x, -1, x[0]), assigned(x, (slice(None), torch.tensor([-1, 0])), x[:, 2:4])),
    "scatters": lambda x, k: (x.scatter_add(1, k % 6, x), x.scatter(1, k[:, :1] % 6, 9.0), x.index_add(1, k[0] % 6, x)),
    "pads": lambda x, k: (F.pad(x, (1, -2, 0, 3), value=7), F.pad(x, (2, 1), "reflect"), F.pad(x, (2, 1), "replicate"), F.pad(x[None], (2, 1), "circular")),
    "sums": lambda x, k: (x.sum(), (k > 0).sum(0), x.mean(0), x.mean(), x.prod(1), x.norm(dim=1), x.logsumexp(1), x.cumsum(0), (k > 0).cumsum(1)),
    "extremes": lambda x, k: (x.amax(0), x.amin(), x.max(), tuple(k.max(1)), tuple(k.min(0, True)), k.argmax(), (k > 4).any(), (k > -5).all(1), k.any(0)),
    "moments": lambda x, k: (x.var(0), x.std(), x.var(1, correction=0, keepdim=True), torch.var_mean(x, 0), F.normalize(x)),
    "order": lambda x, k: (tuple(x.sort(1, descending=True)), x.argsort(0), tuple(x.topk(2, largest=False))),
    "products": lambda x, k: (x @ x.t(), torch.addmm(x[0], x, x.t() @ x, beta=2, alpha=0.5), x @ x[0], k @ k.t(), x.double() @ x.double().t(), torch.einsum("ab,cb->ca", x, x)),
    "halves": lambda x, k: ((h := x.half()) @ h.t(), h.softmax(1), F.layer_norm(h, (6,)), h.mean(0), h * 0.1, F.gelu(x.bfloat16())),
    "norms": lambda x, k: (x.softmax(0), x.log_softmax(1), F.layer_norm(x, (6,), x[0], x[1]), F.rms_norm(x, (6,))),
    "extremes of what is not finite": lambda x, k: ((y := torch.where(k[:, :1] > 0, x, -torch.inf)).amax(1), (-y).amin(1), y.half().amax(1), x.log().amax(0), x.log().amin(1)),
    "attention": lambda x, k: (F.scaled_dot_product_attention(q := x[None, None], q, q, is_causal=True), F.scaled_dot_product_attention(q, q, q, k[:, :1] > 0, scale=0.3)),
}  # fmt: skip

# Each takes images x of shape (n, 4, h, w), and filters f of shape (4, 4, 3, 3).
IMAGES = {
    "convolutions": lambda x, f: (F.conv2d(x, f, f[0, :, 0, 0], 2, 1), F.conv2d(x, f[:, :2], padding="same", dilation=2, groups=2), F.conv1d(x[:, :, 0], f[:, :, 0], stride=2)),
    "transposed": lambda x, f: (F.conv_transpose2d(x, f, None, 2, 1, 1), F.conv_transpose1d(x[:, :, 0], f[:, :, 0], stride=2)),
    "pools": lambda x, f: (F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2), F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), F.adaptive_avg_pool2d(x, 1)),
    "norms": lambda x, f: (F.group_norm(x, 2), F.group_norm(x, 2, f[0, :, 0, 0], f[1, :, 0, 0]), F.instance_norm(x), F.batch_norm(x, f[0, :, 0, 0], f[1, :, 0, 0].abs())),
    "resizing": lambda x, f: (F.interpolate(x, scale_factor=2), F.interpolate(x, (5, 16)), F.interpolate(x, (5, 16), mode="bilinear"), F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True), F.pixel_shuffle(x, 2)),
}  # fmt: skip

FIXED_IMAGES = {
    "uneven pools": lambda x, f: (F.adaptive_avg_pool2d(x, (3, 4)), F.max_pool2d(x, 2, ceil_mode=True), F.avg_pool2d(x, 2, ceil_mode=True), F.max_pool2d(x, 2, 2, 1, ceil_mode=True)),
    "sampling": lambda x, f: (F.grid_sample(x, f[:2, :, :, :2], align_corners=False), F.interpolate(x, (5, 16), mode="bicubic"), F.unfold(x, 2)),
    "half convolution": lambda x, f: F.conv2d(x.half(), f.half(), f[0, :, 0, 0].half()),
}  # fmt: skip


def assigned(x, index, value):
    y = x.clone()
    y[index] = value
    return y


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, first, second):
        return self.function(first, second)


def check(function, samples, dynamic_shapes):
    program = tirc.compile(export(Function(function), samples[0], dynamic_shapes=dynamic_shapes), device="cpu")
    for sample in samples:
        torch.testing.assert_close(program(*sample), function(*sample), equal_nan=True)


@pytest.mark.parametrize("name", ROWS)
def test_rows(name):
    torch.manual_seed(0)
    samples = [(torch.randn(n, 6), torch.randint(-6, 6, (n, 6))) for n in (4, 5)]
    check(ROWS[name], samples, [{0: Dim.AUTO}] * 2)


@pytest.mark.parametrize("name", IMAGES)
def test_images(name):
    torch.manual_seed(0)
    samples = [(torch.randn(shape), torch.randn(4, 4, 3, 3)) for shape in ((2, 4, 7, 9), (3, 4, 10, 8))]
    check(IMAGES[name], samples, [dict.fromkeys((0, 2, 3), Dim.AUTO), None])


@pytest.mark.parametrize("name", FIXED_IMAGES)
def test_images_of_fixed_size(name):
    torch.manual_seed(0)
    check(FIXED_IMAGES[name], [(torch.randn(2, 4, 7, 9), torch.randn(4, 4, 3, 3))], None)
