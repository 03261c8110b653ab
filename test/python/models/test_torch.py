"""torch.export programs and torch.compile, against PyTorch's own results."""

import gc

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import tirc


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    torch.compiler.reset()


def compiled(model, device="cpu", **settings):
    return torch.compile(model, backend="tirc", options={"device": device}, **settings)


def small_network():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(8, 4),
    )
    model(torch.rand(4, 3, 8, 8))  # Moves the running statistics.
    return model.eval()


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.tied = nn.Linear(4, 4), nn.Linear(4, 4)
        self.tied.weight = self.linear.weight
        self.register_buffer("offset", torch.rand(4), persistent=False)
        self.table = torch.rand(4)

    def forward(self, x, pair, *, scale, mask=None):
        y = self.tied(self.linear(x)) * scale + self.offset + self.table * torch.tensor([1.0, 2, 3, 4])
        return {"y": y, "rest": [pair[0] + pair[1], None, x.shape[0] * 2, 7]}


def test_an_exported_program_is_called_as_its_module_was(device):
    model, pair = Nested(), (torch.rand(2), torch.rand(2))
    shapes = {"x": {0: Dim("n", max=16)}, "pair": (None, None), "scale": None, "mask": None}
    program = tirc.compile(
        export(model, (torch.rand(3, 4), pair), {"scale": 2.0, "mask": None}, dynamic_shapes=shapes), device=device
    )
    assert "linear_bias" in program.weights and "metadata[" not in program.source
    for x in (torch.rand(1, 4), torch.rand(9, 4)):
        assert_close(program(x, pair, mask=None, scale=2.0), model(x, pair, scale=2.0))
        assert_close(program(scale=2.0, pair=pair, x=x, mask=None), model(x, pair, scale=2.0))
    for arguments, keywords, message in [
        ((x, pair), {"scale": 3.0}, "'scale' was fixed at 2.0"),
        ((torch.rand(17, 4), pair), {"scale": 2.0}, "exported for 0 to 16"),
        ((x, pair[0]), {"scale": 2.0}, "not nested"),
        ((x,), {"scale": 2.0}, "x, pair, scale, mask"),
    ]:
        with pytest.raises(tirc.ArgumentError, match=message):
            program(*arguments, **keywords, mask=None)


def test_a_saved_program(tmp_path):
    model, x = small_network(), torch.rand(1, 3, 8, 8)
    torch.export.save(export(model, (x,)), tmp_path / "model.pt2")
    assert_close(tirc.compile(tmp_path / "model.pt2", device="cpu")(x), model(x))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cond(x.sum() > 0, lambda y: y.sin() * 2, lambda y: y.cos() + y.shape[0], (x,)),
        lambda x: (x[x > 0] * 2, x.nonzero()),
        lambda x: x.view(-1, 2).sum(1) / x.shape[0],
    ],
    ids=["branch", "mask", "derived size"],
)
def test_control_and_shapes_that_depend_on_the_call(function):
    program = tirc.compile(
        export(Function(function), (torch.randn(6),), dynamic_shapes=[{0: 2 * Dim("n")}]), device="cpu"
    )
    for x in (torch.randn(8) + 0.5, torch.randn(4) - 3):
        assert_close(program(x), function(x))


@pytest.mark.parametrize(
    "model, message",
    [
        (
            Function(lambda x: torch.special.i0(x)),
            r"TVM's PyTorch front end failed on aten.i0.default at .*test_torch.py:\d+",
        ),
        (Function(lambda x: nn.functional.max_pool2d(x, 2, return_indices=True)), "only the first result"),
        (nn.AvgPool2d(2, divisor_override=1), "divisor_override"),
        (nn.Dropout(), r"random numbers.*model.eval\(\)"),
        (nn.BatchNorm2d(2), "changes 'running_mean' in place"),
    ],
)
def test_what_would_give_other_numbers_is_refused(model, message):
    with pytest.raises(tirc.CompileError, match=message):
        tirc.compile(export(model, (torch.rand(2, 2, 4, 4),)))


def test_a_module_needs_example_inputs():
    with pytest.raises(TypeError, match="torch.export.export"):
        tirc.compile(nn.ReLU())


@pytest.fixture
def counts(monkeypatch):
    """How many programs were compiled, and how many tensors uploaded."""
    counted = {"compile": 0, "tensor": 0}
    for owner, name in ((tirc, "compile"), (tirc.Device, "tensor")):
        function = getattr(owner, name)

        def counting(*args, original=function, name=name, **kwargs):
            counted[name] += 1
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, counting)
    return counted


def test_dynamic_shapes_share_one_program_and_one_upload(device, counts):
    model = small_network()
    fast = compiled(model, device, dynamic=True)
    for shape in ((2, 3, 9, 10), (5, 3, 12, 7), (4, 3, 8, 11)):
        x = torch.rand(shape)
        assert_close(fast(x), model(x))
    assert counts == {"compile": 1, "tensor": 8}


def through_numpy(model):
    model.weight.detach().numpy()[:] += 1


@pytest.mark.parametrize("storage", ["own", "numpy", "shared"])
def test_a_changed_weight_is_never_stale(storage, device, counts):
    model, x = nn.Linear(4, 4).requires_grad_(False), torch.rand(2, 4)
    array = np.ones((4, 4), np.float32)
    if storage == "numpy":
        model.weight.data = torch.from_numpy(array)
    elif storage == "shared":
        model.share_memory()
    fast = compiled(model, device, dynamic=False)
    for change in (
        lambda: model.weight.mul_(2),
        lambda: model.weight.data.neg_(),
        lambda: array.fill(3),
        lambda: model.load_state_dict(nn.Linear(4, 4).state_dict()),
        lambda: through_numpy(model),
        lambda: through_numpy(model),
        lambda: setattr(model.weight, "data", torch.rand(4, 4)),
        lambda: setattr(model, "weight", nn.Parameter(torch.rand(4, 4), False)),
    ):
        change()
        # Two graphs share the weight, and the second must see what the first has already noticed.
        for rows in (x, x[:1]):
            assert_close(fast(rows), model(rows))
        uploads = counts["tensor"]
        fast(x)
        assert counts["tensor"] == uploads


def test_modules_that_share_a_graph_keep_their_own_weights(counts):
    from tirc.frontends.torch_weights import _uploads

    gc.collect()
    before = len(_uploads)
    models, x = [nn.Linear(4, 4), nn.Linear(4, 4)], torch.rand(2, 4)
    apply = compiled(lambda model, x: model(x))
    for position in (0, 1, 0, 1):
        assert_close(apply(models[position], x), models[position](x))
    assert counts == {"compile": 1, "tensor": 4}
    del models, apply
    torch.compiler.reset()
    gc.collect()
    assert len(_uploads) == before


def test_backward_fails_and_says_why():
    model, x = small_network(), torch.rand(2, 3, 8, 8)
    fast = compiled(model)
    with pytest.raises(tirc.Error, match="computes no gradients"):
        (fast(x).relu_().sum() + model(x).sum()).backward()
    with torch.inference_mode():
        assert_close(fast(x), model(x))
    with pytest.raises(Exception, match=r"model.eval\(\)"):
        compiled(model.train())(x)


def test_views_changes_in_place_and_breaks():
    def step(x, y):
        y.add_(x.sum())
        z = y * 2
        torch._dynamo.graph_break()
        return x.t()[1:], z.t() + 1, z.shape[0] + 1

    fast, x = compiled(step, dynamic=True), torch.rand(3, 5)
    mine, theirs = torch.ones(4, 2), torch.ones(4, 2)
    results = fast(x, mine)
    assert_close((results, mine), (step(x, theirs), theirs))
    assert results[0].data_ptr() == x.t()[1:].data_ptr()


@pytest.mark.parametrize("settings", [{}, {"norm_first": True, "activation": "gelu"}])
def test_the_fused_form_of_an_encoder_layer(settings):
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **settings).eval(), torch.rand(2, 3, 8)
    padding = torch.tensor([[False, False, True], [False] * 3])
    with torch.no_grad():
        for masks in ({}, {"src_key_padding_mask": padding}, {"src_mask": torch.ones(3, 3).triu(1).bool()}):
            assert_close(compiled(layer)(x, **masks), layer(x, **masks))


def test_constants_numbers_and_no_inputs():
    def function(x, scale, count):
        return torch.cat([torch.tensor([]), x * scale + torch.tensor([1.0, 2.0])]).repeat(count, 1)

    fast, x = compiled(function), torch.rand(3, 2)
    for scale, count in ((2.0, 2), (3.5, 3), (4.5, 4)):
        assert_close(fast(x, scale, count), function(x, scale, count))
    assert_close(compiled(lambda: torch.arange(4) * 2)(), torch.tensor([0, 2, 4, 6]))


def test_large_weights_that_must_be_compared_get_a_warning():
    model = nn.Linear(1024, 512)
    model.weight.data = torch.from_numpy(np.ones((512, 1024), np.float32))
    with pytest.warns(tirc.PerformanceWarning, match=r"p.data.clone\(\)"):
        compiled(model)(torch.rand(1, 1024))


def test_batch_statistics_follow_pytorchs():
    mine, theirs, x = nn.BatchNorm1d(3), nn.BatchNorm1d(3), torch.rand(5, 3)
    fast = compiled(mine)
    for _ in range(2):
        assert_close(fast(x), theirs(x))
    assert_close(mine.state_dict(), theirs.state_dict())
