"""The real smacv2 package against the stand-in."""

from contextlib import closing

import numpy as np
import pytest
import yaml

from tests.games.playing import assert_fits_spec, needs, play
from tests.stand_in import EXIT_CODE, Fault, launches, write_map
from twgq_fast.envs.games.base import GameError
from twgq_fast.envs.games.smac import open_smacv2
from twgq_fast.errors import UserError

pytestmark = needs("smacv2")

UNIFORM = {
    "dist_type": "per_agent_uniform",
    "lower_bound": [0.2],
    "upper_bound": [0.8],
    "observe": True,
}
MIRRORED_UNEVENLY = {"n_enemies": 6, "team_gen": {"dist_type": "all_teams"}}


def observations(map_name, options, seed, episodes=3):
    """The spec, and the observations of some whole episodes."""
    random = np.random.default_rng(0)
    with closing(open_smacv2(map_name, options, seed)) as game:
        views = [view for _ in range(episodes) for view in play(game, random)[0]]
    for view in views:
        assert_fits_spec(game, view)
    return game.spec, np.array([view.obs for view in views])


@pytest.mark.parametrize(
    ("map_name", "sizes"),
    [("10gen_terran", (82, 120)), ("10GEN_Protoss", (92, 130)), ("10gen_zerg", (82, 120))],
)
def test_the_benchmarks_need_no_options(stand_in, map_name, sizes):
    sc2path = stand_in()
    spec, _ = observations(map_name, {}, 0)
    assert (spec.n_agents, spec.n_actions, spec.obs_dim, spec.state_dim) == (5, 11, *sizes)
    assert len(launches(sc2path)) == 1


def test_a_seed_repeats_teams_positions_and_sightings(stand_in):
    stand_in()
    first, again, other = (
        observations("10gen_terran", {"prob_obs_enemy": 0.5}, seed)[1] for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first[0], other[0])


@pytest.mark.parametrize(
    ("options", "n_agents", "n_actions"),
    [
        ({"capability_config": {"n_units": 10, "n_enemies": 11}}, 10, 17),
        ({"conic_fov": True, "obs_timestep_number": True, "action_mask": False}, 5, 23),
        ({"capability_config": {"attack": UNIFORM, "health": UNIFORM}}, 5, 11),
    ],
)
def test_options(stand_in, options, n_agents, n_actions):
    stand_in()
    spec, _ = observations("10gen_terran", options, 0, episodes=2)
    assert (spec.n_agents, spec.n_actions) == (n_agents, n_actions)


def test_a_custom_map(stand_in, tmp_path):
    stand_in()
    write_map(tmp_path / "field.SC2Map", None)
    entry = {"file": "field.SC2Map", "n_agents": 2, "n_enemies": 3, "limit": 4}
    entry |= {"a_race": "P", "b_race": "P", "unit_type_bits": 3, "map_type": "protoss_gen"}
    (path := tmp_path / "field.yaml").write_text(yaml.safe_dump(entry))
    spec, obs = observations(str(path), {}, 0, episodes=2)
    assert (spec.n_agents, spec.n_actions, len(obs)) == (2, 9, 2 * 5)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault("ignore", "spawn", at=1), "did not create the units"),
        (Fault("crash", "spawn", at=3), f"code {EXIT_CODE}"),
        (Fault("crash", "step", at=3), f"code {EXIT_CODE}"),
    ],
)
def test_a_failure_is_raised_and_nothing_is_relaunched(stand_in, fault, message):
    sc2path = stand_in(faults=[fault])
    with pytest.raises(GameError, match=message):
        observations("10gen_terran", {}, 0)
    assert len(launches(sc2path)) == 1


@pytest.mark.parametrize(
    ("map_name", "options", "message"),
    [
        ("3m", {}, "unknown smacv2 map '3m'.*10gen_terran"),
        ("10gen_zerg", {"capability_config": {"team_gen": {"weights": [1, 1, 1]}}}, "sum to 1"),
        ("10gen_zerg", {"capability_config": {"team_gen": {"dist_type": "teams"}}}, "'teams'"),
        ("10gen_zerg", {"capability_config": MIRRORED_UNEVENLY}, "does not draw n_units against"),
        ("10gen_zerg", {"obs_instead_of_state": True}, "does not implement"),
    ],
)
def test_mistakes_are_found_before_a_launch(stand_in, map_name, options, message):
    stand_in()
    with pytest.raises(UserError, match=message):
        open_smacv2(map_name, options, 0)
