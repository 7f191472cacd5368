"""The one-step game with which QPLEX's authors show what a monotonic mixer cannot learn.

The payoffs are `matrix_game_2` of wjh720/QPLEX, whose state is zero. Its README trains on them
with epsilon held at 1, so every joint action is equally frequent, and gives the layers of λ two
hidden layers each, which is `qplex_layers=3`. Their SMAC form, our default, has none: it can hold
these payoffs, but does not find them from uniform play.
"""

from dataclasses import replace

import pytest
import torch

from tests.models.methods import config_of
from tests.synthetic import small_spec
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import pack
from twgq_fast.training.episode import Episode
from twgq_fast.training.hardware import torch_threads
from twgq_fast.training.learner import STATISTICS, Learner

PAYOFFS = torch.tensor([[8.0, -12, -12], [-12, 0, 0], [-12, 0, 0]])
SPEC = replace(small_spec(2), n_actions=3, obs_dim=1, state_dim=2, episode_limit=1)
EVERY_PLAY = [(first, second) for first in range(3) for second in range(3)]
OPTIMUM = 0, 0
CLOSE = 0.5  # a mean squared error; the payoffs' variance is 51


def batch_of(plays):
    episodes = [
        Episode(
            obs=torch.zeros(1, 2, 1),
            state=torch.zeros(1, 2),
            avail_actions=torch.ones(1, 2, 3, dtype=torch.bool),
            actions=torch.tensor([joint]),
            reward=PAYOFFS[joint][None],
            steps=1,
            bootstraps=False,
        )
        for joint in plays
    ]
    return pack(episodes)


QUICK = {"optimizer": "adam", "learning_rate": 0.01}


@torch_threads(1)  # such small products only wait for a second thread
def play(method, seed, plays, updates, settings=QUICK):
    """Learn until solved, or for `updates`: the greedy play and the mean squared error."""
    config = config_of(method, hidden_width=16, **settings)
    networks, batch = Networks(SPEC, config, seed), batch_of(plays)
    learner = Learner(networks, config, torch.float32)
    for _ in range(updates):
        if (error := learner.update(batch)[STATISTICS.index("loss")].item()) < CLOSE:
            break
    q, _ = networks.agent(batch.inputs, batch.position, batch.lengths)
    return tuple(q[0].argmax(-1).tolist()), error


@pytest.mark.parametrize("seed", range(3))
def test_qplex_at_its_authors_depth_finds_the_optimum_from_uniform_play(seed):
    greedy, error = play("qplex", seed, EVERY_PLAY, 12_000, {"qplex_layers": 3})
    assert greedy == OPTIMUM and error < CLOSE


@pytest.mark.parametrize("seed", range(3))
def test_qmix_misses_the_optimum_from_uniform_play(seed):
    greedy, error = play("qmix", seed, EVERY_PLAY, 300)
    assert greedy != OPTIMUM
    # It has converged: the best it does is to give one value to the five plays with a first action.
    assert error == pytest.approx(
        5 / 9 * torch.tensor([8.0, *[-12] * 4]).var(correction=0).item(), rel=0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_only_qplex_can_hold_the_payoffs(seed):
    plays = EVERY_PLAY + 30 * [OPTIMUM]
    greedy, error = play("qplex", seed, plays, 600)
    assert greedy == OPTIMUM and error < CLOSE
    assert play("qmix", seed, plays, 300)[1] > 10 * CLOSE
