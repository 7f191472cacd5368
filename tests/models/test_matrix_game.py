"""The one-step game with which QPLEX's authors show what a monotonic mixer cannot learn.

The payoffs are `matrix_game_2` of wjh720/QPLEX, whose state is zero. Its README trains on them
with epsilon held at 1, so every joint action is equally frequent, and gives the layers of λ two
hidden layers each. Our mixer has their SMAC form, with none: it can hold these payoffs, but does
not find them from uniform play.
"""

from dataclasses import replace
from itertools import islice

import pytest
import torch
from torch import nn

from tests.models.methods import config_of
from tests.synthetic import small_spec
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import pack
from twgq_fast.training.episode import Episode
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


def deepened(layer):
    return nn.Sequential(
        nn.Linear(layer.in_features, 64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        nn.Linear(64, layer.out_features),
    )


def play(method, seed, plays, updates, *, deep=False):
    """Learn until solved, or for `updates`: the greedy play and the mean squared error."""
    config = config_of(method, optimizer="adam", learning_rate=0.01, hidden_width=16)
    networks, batch = Networks(SPEC, config, seed), batch_of(plays)
    if deep:
        torch.manual_seed(seed)
        mixer = networks.mixer
        mixer.to_f_and_g, mixer.to_h = deepened(mixer.to_f_and_g), deepened(mixer.to_h)
    learner = Learner(networks, config, torch.float32)
    for _ in range(updates):
        if (error := learner.update(batch)[STATISTICS.index("loss")].item()) < CLOSE:
            break
    q, _ = networks.agent(batch.inputs, batch.position, batch.lengths)
    return tuple(q[0].argmax(-1).tolist()), error


def test_qplex_at_its_authors_depth_finds_the_optimum_from_uniform_play():
    results = (play("qplex", seed, EVERY_PLAY, 1000, deep=True) for seed in range(6))
    solved = (error for greedy, error in results if greedy == OPTIMUM and error < CLOSE)
    # The path is chaotic, so which seeds get there in time depends on the machine's rounding.
    assert len(list(islice(solved, 3))) == 3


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
