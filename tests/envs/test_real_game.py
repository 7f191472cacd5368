"""Agreement with StarCraft II. docs/simulator.md gives the figures, and where they fall short."""

import numpy as np
import pytest

from tests.envs.real_game import (
    REAL_POLICIES,
    REAL_RANDOM,
    needs_recordings,
    replay_3m,
    score_random_policy,
    score_real_policy,
)


@needs_recordings
def test_recorded_steps_replay():
    replay = replay_3m(300)
    errors = {name: np.quantile(e, 0.9) for name, e in replay.position_errors().items()}
    assert errors["free moves"] < 1e-3
    assert errors["enemies that stood"] < 1e-3
    assert errors["allies walking up to attack"] < 0.25
    assert errors["enemies that moved"] < 0.25
    assert errors["obstructed moves"] < 0.5
    # Damage to each unit, which shows whom the enemy chose as well as how often it fired.
    real, ours = ((replay.before - end)[..., 2].sum(0) for end in (replay.real, replay.simulated))
    np.testing.assert_allclose(ours, real, rtol=0.05)


@needs_recordings
@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("3m", 10),
        ("8m", 10),
        ("2s3z", 15),
        ("5m_vs_6m", 20),
        ("MMM2.weak", 20),
        pytest.param("MMM2", 25, marks=pytest.mark.xfail(reason="a known gap", strict=True)),
    ],
)
def test_real_policies_keep_their_win_rates(name, points):
    won, _, _ = score_real_policy(name, 300)
    assert abs(won - REAL_POLICIES[name][0]) < points / 100


@needs_recordings
def test_the_stronger_mmm2_policy_is_far_ahead_here_too():
    strong, weak = (score_real_policy(name, 128)[0] for name in ("MMM2", "MMM2.weak"))
    assert strong > weak + 0.2


@pytest.mark.parametrize("name", REAL_RANDOM)
def test_random_play_goes_as_in_the_game(name):
    _, *ours = score_random_policy(name, 64 if name == "27m_vs_30m" else 200)
    for figure, (real, error) in zip(ours, REAL_RANDOM[name], strict=True):
        assert abs(figure - real) < 0.1 * real + 2 * error
