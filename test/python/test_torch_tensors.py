import pytest
from sources import SCALE, copy_of

import tirc

torch = pytest.importorskip("torch")


def test_tensors_are_written_in_place_and_results_are_tensors(any_device):
    scale, x, y = tirc.compile(SCALE, device=any_device), torch.arange(4.0), torch.zeros(4, 2)
    scale(torch.tensor(2.0), torch.nn.Parameter(x), y[:, 1])
    assert y.tolist() == [[0, 2 * i] for i in range(4)]
    assert torch.equal(scale(3, x), 3 * x)


def test_bfloat16(device):
    x = torch.tensor([1.5, -3e30, 0.1], dtype=torch.bfloat16)
    copy = tirc.compile(copy_of("bfloat16", (3,)), device=device)
    assert torch.equal(copy(x), x)
    assert torch.equal(torch.from_dlpack(copy(device.tensor(x))), x)


def test_views_whose_memory_is_not_their_values():
    scale = tirc.compile(SCALE, device="cpu")
    assert scale(1, torch.tensor([1 + 2j, 3 + 4j]).conj().imag).tolist() == [-2, -4]
    assert scale(1, torch.tensor(5.0).expand(3)).tolist() == [5, 5, 5]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.zeros(2, requires_grad=True), "gradient"),
        (lambda: torch.zeros(2, device="meta"), "device 'meta'"),
        (lambda: torch.zeros(2).to_sparse(), "cannot share"),
        (lambda: torch.zeros(2, dtype=torch.complex64), "must be a writable tensor of float32"),
    ],
)
def test_what_cannot_be_written_is_refused(make, message):
    with pytest.raises(tirc.ArgumentError, match=message):
        tirc.compile(SCALE, device="cpu")(1, torch.ones(2), make())
