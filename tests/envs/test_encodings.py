"""Observations, state and masks against the smac package's, and against the real game's."""

import dataclasses

import numpy as np
import pytest
import torch

from bench.fidelity.encodings import encoding_errors, smac_maps
from bench.fidelity.real_game import ENCODINGS, recorded_3m
from bench.fidelity.replay import units_of_3m
from tests.envs.recordings import needs_recordings
from twgq_fast.envs import make_env


def test_all_of_smacs_maps_are_there():
    assert len(smac_maps()) == 23


@pytest.mark.skipif(not ENCODINGS.exists(), reason=f"smac's output is not at {ENCODINGS}")
@pytest.mark.parametrize("name", smac_maps())
def test_matches_the_smac_package(name):
    errors = encoding_errors(name)
    assert len(errors) == 4
    assert max(errors) <= 1e-5


@needs_recordings
def test_matches_the_real_games_observations():
    data = {key: recorded_3m()[key][:3000] for key in ("obs", "state", "avail_actions")}
    env = make_env("3m", 3000, threads=1)
    env.reset()
    step = env.set_units(torch.from_numpy(units_of_3m(data["state"])))
    np.testing.assert_allclose(step.obs, data["obs"], rtol=0, atol=1e-5)
    np.testing.assert_array_equal(step.avail_actions, data["avail_actions"])


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("3m", (3, 9, 30, 48, 60)),
        ("8m", (8, 14, 80, 168, 120)),
        ("5m_vs_6m", (5, 12, 55, 98, 70)),
        ("27m_vs_30m", (27, 36, 285, 1170, 180)),
        ("MMM2", (10, 18, 176, 322, 180)),
        ("2s3z", (5, 11, 80, 120, 120)),
        ("3s5z", (8, 14, 128, 216, 150)),
        ("3s5z_vs_3s6z", (8, 15, 136, 230, 170)),
        ("6h_vs_8z", (6, 14, 78, 140, 150)),
    ],
)
def test_sizes_are_smacs(name, sizes):
    env = make_env(name, 2)
    agents, actions, obs, state, _ = sizes
    assert dataclasses.astuple(env.spec)[:7] == (*sizes, True, True)
    step = env.reset()
    assert step.obs.shape == step.final_obs.shape == (2, agents, obs)
    assert step.state.shape == step.final_state.shape == (2, state)
    assert step.avail_actions.shape == step.final_avail_actions.shape == (2, agents, actions)


def test_a_position_worked_by_hand():
    env = make_env("2s3z")
    env.reset()
    table = torch.zeros(1, 10, 8)
    table[..., 6] = -1
    assert env.unit_types == ("stalker", "zealot", "stalker", "zealot")
    table[..., 7] = torch.tensor([0, 0, 1, 1, 1, 2, 2, 3, 3, 3])
    table[0, 0, :7] = torch.tensor([9, 7.5, 40, 20, 7, 0, 4])  # a stalker by the southern cliff
    table[0, 2, :7] = torch.tensor([9, 16.5, 100, 0, 0, 0, 1])  # a zealot exactly out of its sight
    table[0, 5, :4] = torch.tensor([12, 11.5, 80, 40])  # an enemy stalker 5 away
    table[0, 9, :4] = torch.tensor([16, 7.5, 25, 50])  # an enemy zealot 7 away
    step = env.set_units(table)

    moves = [1, 0, 1, 1]
    enemies = [1, 5 / 9, 3 / 9, 4 / 9, 1, 0.5, 0, 1, *[0] * 24, 0, 7 / 9, 7 / 9, 0, 0.25, 1, 1, 0]
    assert step.obs[0, 0].tolist() == pytest.approx([*moves, *enemies, *[0] * 32, 0.5, 0.25, 1, 0])
    assert step.avail_actions[0, 0].tolist() == [0, 1, *moves, 1, 0, 0, 0, 0]
    assert not step.obs[0, 1].any()
    assert step.avail_actions[0, 1].tolist() == [1] + [0] * 10

    state = step.state[0].tolist()
    assert state[:14] == pytest.approx([0.5, 7 / 35, -7 / 28, -8.5 / 28, 0.25, 1, 0, *[0] * 7])
    assert state[35:41] == pytest.approx([1, -4 / 28, -4.5 / 28, 0.5, 0, 1])
    assert np.flatnonzero(state[65:]).tolist() == [4, 2 * 11 + 1]
