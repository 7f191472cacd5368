"""Agreement with StarCraft II. docs/fidelity.md gives the figures, and where they fall short."""

import numpy as np
import pytest

from bench.fidelity.real_game import POLICIES, RANDOM_PLAY
from bench.fidelity.replay import replay_3m
from bench.fidelity.scores import at_random, score_real_policy, score_script
from bench.fidelity.scripts import attack_the_nearest, hit_and_run
from tests.envs.recordings import needs_recordings

KNOWN_GAPS = ("2s_vs_1sc", "corridor", "2c_vs_64zg", "bane_vs_bane")
known_gap = pytest.mark.xfail(reason="a known gap", strict=True)


@needs_recordings
def test_recorded_steps_replay():
    replay = replay_3m(1000)
    errors = {name: np.quantile(e, 0.9) for name, e in replay.position_errors().items()}
    assert np.quantile(replay.position_errors()["free moves"], 0.99) < 5e-3
    assert errors["free moves"] < 1e-3
    assert errors["enemies that stood"] < 1e-3
    assert errors["allies walking up to attack"] < 0.25
    assert errors["enemies that moved"] < 0.25
    assert errors["obstructed moves"] < 0.25
    # Damage to each unit, which shows whom the enemy chose as well as how often it fired.
    real, ours = ((replay.before - end)[..., 2].sum(0) for end in (replay.real, replay.simulated))
    np.testing.assert_allclose(ours, real, rtol=0.05)

    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    for measure in replay.shot_intervals, replay.first_hit_distances:
        real, ours = measure(replay.real), measure(replay.simulated)
        assert min(len(real), len(ours)) >= 1000
        # Less than one loop's walk, and a small part of a loop between shots.
        np.testing.assert_allclose(np.quantile(ours, shares), np.quantile(real, shares), atol=0.14)


@needs_recordings
def test_real_policies_keep_their_win_rates_and_lengths():
    gaps = []
    for name, real in POLICIES.items():
        # As many as the report plays: a few time-outs move the mean length of fewer by 3%.
        ours = score_real_policy(name, 1000)
        gaps.append(abs(ours.win_rate - real.win_rate))
        assert gaps[-1] <= 0.2, name
        assert real.length is None or ours.length == pytest.approx(real.length, rel=0.1), name
    assert np.mean(gaps) <= 0.1


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[known_gap] * (name in KNOWN_GAPS)) for name in RANDOM_PLAY]
)
def test_random_play_goes_as_in_the_game(name):
    real = RANDOM_PLAY[name]
    ours = score_script(name, at_random, 1000 if real.episodes >= 10 else 400)
    assert real.episode_return.admits(ours.episode_return)
    assert real.length.admits(ours.length)


@pytest.mark.parametrize("name", ["1m2h_vs_8m", "nuke_vs_cannon"])
def test_the_papers_maps_are_won_by_timing_the_slow_weapon(name):
    assert score_script(name, hit_and_run, 200).win_rate > 0.8
    assert score_script(name, attack_the_nearest, 200).win_rate < 0.1
