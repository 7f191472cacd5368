import pytest
import torch

from tests.graph_stand_in import HostSynchronisation, record, use_graph_stand_in
from twgq_fast.errors import TrainingError
from twgq_fast.training.graphs import GraphPool

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@pytest.fixture
def pool(monkeypatch):
    if DEVICE.type == "cpu":
        use_graph_stand_in(monkeypatch)
    return GraphPool(DEVICE)


def test_a_graph_reads_new_inputs_and_capturing_changes_nothing(pool):
    x, total = torch.ones(3, device=DEVICE), torch.zeros(3, device=DEVICE)
    weight = torch.full((3,), 2.0, device=DEVICE, requires_grad=True)

    def work():
        total.add_(torch.autograd.grad((weight * x).square().sum(), weight)[0])

    replay = pool.capture("a sum", work, {"total": total})
    assert total.tolist() == [0, 0, 0]
    replay()
    x.fill_(2)
    replay()
    assert total.tolist() == [20, 20, 20]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_a_graph_that_differs_from_the_plain_calls_is_refused(pool, dtype):
    total, calls = torch.full((3,), 1000, dtype=dtype, device=DEVICE), iter([1, 2])
    with pytest.raises(TrainingError, match="graph of a sum gives a wrong total"):
        pool.capture("a sum", lambda: total.add_(next(calls)), {"total": total})
    assert total.tolist() == [1000] * 3


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x + torch.tensor([1, 2, 3]),
    ],
)
def test_the_stand_in_refuses_what_a_graph_cannot_hold(work):
    x = torch.ones(3)
    with pytest.raises(HostSynchronisation):
        record(lambda: work(x))
