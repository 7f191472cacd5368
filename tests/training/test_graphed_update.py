"""The captured update. Without a GPU the kernels are interpreted, and the graphs stood in for."""

from dataclasses import replace

import pytest
import torch

from tests.graph_stand_in import use_graph_stand_in
from tests.synthetic import random_episodes, small_spec
from tests.training.test_learner import assert_learns_like_the_reference
from twgq_fast import Config
from twgq_fast.errors import TrainingError
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware
from twgq_fast.training.batch import pack, row_layout
from twgq_fast.training.graphs import GraphPool
from twgq_fast.training.learner import Learner

pytest.importorskip("triton", reason="Triton is not installed")

from twgq_fast.training import graphed_update
from twgq_fast.training.graphed_update import GraphedUpdate
from twgq_fast.training.update_check import check_update

SPEC = small_spec(agents=2)
SMALL = {"hidden_width": 16, "temporal_width": 16, "dilations": [2], "graph_layers": 1}


@pytest.fixture(autouse=True)
def graphs(device, monkeypatch):
    if device.type == "cpu":
        use_graph_stand_in(monkeypatch)


class Keeper:
    """A learner that only keeps its batch, in tensors that outlive a graph's scratch memory."""

    edge_logits = None

    def __init__(self, device):
        self.weights = torch.zeros(4, device=device)

    def tensors(self):
        return {}

    def update(self, batch):
        self.batch = batch
        return self.weights


@pytest.mark.parametrize("storage", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("agents", [1, 170])
def test_one_graph_gathers_what_pack_does_from_any_episodes(device, agents, storage):
    spec, keeper, pauses = small_spec(agents), Keeper(device), []
    update = GraphedUpdate(keeper, spec, storage, lambda: pauses.append(1))
    for seed, lengths in enumerate([(9, 1, 6), (2, 12, 3)]):
        episodes = random_episodes(
            spec, lengths, seed, bootstrapping=[seed], dtype=storage, device=device
        )
        update(episodes)
        expected = pack(episodes, rounded=True)
        assert [n for n in keeper.batch.lengths.tolist() if n] == expected.lengths
        for name in set(expected.__slots__) - {"lengths", "longest"}:
            assert torch.equal(getattr(keeper.batch, name), getattr(expected, name)), name
    assert len(pauses) == 1


@pytest.mark.parametrize(
    "spoil", [lambda obs: obs.half(), lambda obs: obs[1:], lambda obs: obs.mT.contiguous().mT]
)
def test_an_episode_of_another_layout_is_refused(device, spoil):
    [episode] = random_episodes(SPEC, [4], device=device)
    update = GraphedUpdate(Keeper(device), SPEC, torch.float32, lambda: None)
    with pytest.raises(ValueError, match="obs is not laid out"):
        update([replace(episode, obs=spoil(episode.obs))])


@pytest.mark.parametrize("size", [1, 5, 16, 33, 128])
def test_batches_come_in_few_sizes_and_idle_rows_never_lengthen_the_scan(size):
    pool, sizes = random_episodes(SPEC, range(30, 120)), set()
    for seed in range(300):
        chosen = torch.randint(90, (size,), generator=torch.Generator().manual_seed(seed))
        episodes = [pool[i] for i in chosen]
        lengths, _ = row_layout(episodes, rounded=True)
        assert max(lengths) == max(episode.steps for episode in episodes)
        assert sum(lengths) <= sum(lengths[:size]) * 9 / 8
        sizes.add((sum(lengths), len(lengths)))
    assert len(sizes) <= 17


def test_graphs_learn_like_the_reference(device):
    config = Config(map="3m", preset="pymarl2", kernels="triton", **SMALL)
    assert_learns_like_the_reference(
        config, device, lambda learner, spec: GraphedUpdate(learner, spec, torch.float32, list)
    )


def checked(device, **settings):
    config = Config(map="3m", precision="fp32", kernels="triton", sync=True, **SMALL, **settings)
    config, machine = hardware.resolve(config.model_copy(update={"device": device.type}))
    check_update(config, SPEC, machine)


def test_the_start_up_check_passes_with_every_option_in_the_graph(device):
    checked(device, preset="paper", algo="qmix", normalize_rewards=True, double_q=False)


def test_the_start_up_check_catches_a_graph_that_keeps_its_first_batch(device, monkeypatch):
    first, plan = {}, GraphedUpdate._plan

    def stale(self, episodes):
        rows, fresh = plan(self, episodes)
        return rows, first.setdefault(rows, fresh)

    monkeypatch.setattr(graphed_update.GraphedUpdate, "_plan", stale)
    with pytest.raises(TrainingError, match=r"graphs give a wrong .*cuda_graphs=false"):
        checked(device, algo="qmix")


def test_a_larger_batch_renews_the_graphs_and_a_smaller_one_joins_them(device, monkeypatch):
    renewals, pauses = [], []
    renew = GraphPool.renew
    monkeypatch.setattr(GraphPool, "renew", lambda pool: renewals.append(renew(pool)))
    update = GraphedUpdate(Keeper(device), SPEC, torch.float32, lambda: pauses.append(1))
    counts = []
    for steps in (3, 2, 3, 4, 2):
        update(random_episodes(SPEC, [steps], device=device))
        counts.append((len(renewals), len(pauses)))
    assert counts == [(1, 1), (1, 2), (1, 2), (2, 3), (2, 4)]


def test_edge_logits_are_the_latest_batchs(device):
    config = Config(map="3m", kernels="triton", learning_rate=1e-9, **SMALL)
    learner = Learner(Networks(SPEC, config).to(device), config, torch.float32)
    update = GraphedUpdate(learner, SPEC, torch.float32, list)
    for seed, steps in enumerate((3, 2, 3)):
        update(episodes := random_episodes(SPEC, [steps], seed, device=device))
    batch = pack(episodes)
    _, expected = learner.networks.agent(batch.inputs, batch.position, batch.lengths)
    torch.testing.assert_close(learner.edge_logits, expected)
