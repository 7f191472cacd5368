"""SimEnv beside the real smac package, which plays the same battles on the stand-in."""

import inspect
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from tests.drop_in.playing import trace
from tests.games.playing import choose, needs
from tests.stand_in import smac_maps, write_map
from twgq_fast import SimEnv
from twgq_fast.envs.scenario import Scenario, load_scenario

pytestmark = needs("smac")

GAME_ONLY = {"get_agent_action", "get_agent_action_heuristic", "init_units", "update_units"}
GETTERS = (
    *("get_state_dict", "get_avail_actions", "get_visibility_matrix", "get_total_actions"),
    *("get_obs", "get_state", "get_ally_num_attributes", "get_enemy_num_attributes", "seed"),
    *("get_obs_move_feats_size", "get_obs_enemy_feats_size", "get_obs_ally_feats_size"),
)
SIZES = ("get_env_info", "get_obs_size", "get_state_size", "get_obs_own_feats_size")
UNIT_FIELDS = ("owner", "health", "health_max", "shield", "shield_max", "energy", "weapon_cooldown")
# The game's own objects, and the numbers that it happens to give the allies' types.
UNCOMPARED = {"agents", "enemies", "previous_ally_units", "previous_enemy_units", "last_stats"}
UNCOMPARED |= {"renderer"}


@pytest.fixture
def smac(stand_in, monkeypatch):
    from pysc2 import maps
    from smac.env import StarCraft2Env
    from smac.env.starcraft2.maps import smac_maps as own_maps

    # Once another test has imported smacv2, pysc2 finds each map twice and refuses.
    monkeypatch.setattr(maps, "get", lambda name: getattr(own_maps, name)())
    stand_in()
    return StarCraft2Env


def assert_same(ours, theirs, what):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), what
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{what} {key}")
    elif np.asarray(theirs).dtype.kind == "f":
        assert np.shape(ours) == np.shape(theirs), what
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6, err_msg=what)
    else:
        assert np.array_equal(ours, theirs), what


def about_unit(env, unit):
    """All that `env` says about a living unit."""
    ally = unit.owner == 1
    facts = {field: getattr(unit, field) for field in UNIT_FIELDS}
    return facts | {
        "position": (unit.pos.x, unit.pos.y),
        "type": unit.unit_type - (min(a.unit_type for a in env.agents.values()) if ally else 0),
        "type bit": env.unit_type_bits and env.get_unit_type_id(unit, ally),
        "cooldown": ally and env.unit_max_cooldown(unit),
        "shield_max again": env.unit_max_shield(unit),
        "moves": [env.can_move(unit, direction) for direction in range(4)],
        "points": env.get_surrounding_points(unit, include_self=ally),
        "pathing": env.get_surrounding_pathing(unit),
        "height": env.get_surrounding_height(unit),
    }


def assert_same_position(ours, theirs):
    for name in GETTERS + (() if theirs.obs_timestep_number else SIZES):
        assert_same(getattr(ours, name)(), getattr(theirs, name)(), name)
    for name, value in vars(theirs).items():
        if name.endswith("_id"):
            allies = zip(ours.agents.values(), theirs.agents.values(), strict=True)
            assert all(
                (a.unit_type == getattr(ours, name)) == (b.unit_type == value) for a, b in allies
            )
        elif not name.startswith("_") and name not in UNCOMPARED:
            assert_same(getattr(ours, name), value, name)
    for side in "agents", "enemies":
        for slot, unit in getattr(theirs, side).items():
            if unit.health:
                ourself = getattr(ours, side)[slot]
                assert_same(about_unit(ours, ourself), about_unit(theirs, unit), side)
    for ally in False, True:
        assert ours.only_medivac_left(ally) == theirs.only_medivac_left(ally)


def compare(smac, map_name, options, styles, every=5):
    """Play both, comparing each result and every few positions. Counts the endings."""
    ours, random, endings = SimEnv(map_name, seed=3, **options), np.random.default_rng(0), Counter()
    with closing(smac(map_name, seed=3, **options)) as theirs:
        for style in styles:
            for mine, other in zip(ours.reset(), theirs.reset(), strict=True):
                assert_same(mine, other, "reset")
            over = False
            while not over:
                if theirs._episode_steps % every == 0:
                    assert_same_position(ours, theirs)
                actions = choose(ours.get_avail_actions(), random, style)
                reward, over, info = theirs.step(actions)
                assert ours.step(actions) == (pytest.approx(reward, abs=1e-9), over, info)
            assert_same_position(ours, theirs)
            for slot, unit in theirs.previous_enemy_units.items():
                assert ours.previous_enemy_units[slot].health == unit.health
            assert ours.get_stats() == theirs.get_stats()
            endings[
                "won" if theirs.win_counted else "lost" if theirs.defeat_counted else "tied"
            ] += 1
    return endings


def test_the_interface_is_smacs(smac):
    ours, theirs = (inspect.signature(cls).parameters.values() for cls in (SimEnv, smac))
    wanted = [(p.name, p.default) for p in theirs] + [("reward_regeneration", True)]
    assert [(p.name, p.default) for p in ours] == wanted
    for name in {name for name in dir(smac) if not name.startswith("_")} - GAME_ONLY - {"seed"}:
        mine, other = (inspect.signature(getattr(cls, name)).parameters for cls in (SimEnv, smac))
        assert list(mine) == list(other), name


@pytest.mark.parametrize("map_name", smac_maps())
def test_every_map(smac, map_name):
    assert SimEnv(map_name).get_env_info() == smac(map_name).get_env_info()
    compare(smac, map_name, {"obs_pathing_grid": True, "obs_terrain_height": True}, ["fight"], 20)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"obs_all_health": False},
        {"obs_all_health": False, "obs_own_health": False, "obs_last_action": True},
        {"obs_own_health": False, "obs_last_action": True, "obs_pathing_grid": True},
        {"obs_terrain_height": True, "state_last_action": False},
        {"obs_timestep_number": True, "state_timestep_number": True},
        {"obs_instead_of_state": True, "obs_timestep_number": True, "state_timestep_number": True},
        {"obs_instead_of_state": True, "obs_last_action": True, "state_last_action": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("map_name", ["2s3z", "MMM2"])
def test_observation_options(smac, map_name, options):
    compare(smac, map_name, options, ["fight", "flee"])


@pytest.mark.parametrize(
    "options",
    [
        {"reward_sparse": True},
        {"reward_sparse": True, "reward_scale": False, "continuing_episode": True},
        {"reward_only_positive": False},
        {"reward_only_positive": False, "reward_negative_scale": 2, "reward_death_value": 3},
        {"reward_win": 50, "reward_defeat": -70, "reward_scale_rate": 7},
    ],
    ids=str,
)
def test_reward_options(smac, options):
    endings = compare(smac, "2s3z", options, ["fight", "flee", "any"], 1000)
    endings += compare(smac, "3m", options, ["fight"] * 12, 1000)
    assert endings["won"]
    assert endings["lost"]


def test_a_subclass_may_keep_smacs_own_reward(smac):
    subclass = type("Own", (SimEnv,), {"reward_battle": smac.reward_battle})
    own, plain = (cls("2s3z", seed=0, reward_only_positive=False) for cls in (subclass, SimEnv))
    assert [r for _, r in trace(own)] == pytest.approx([r for _, r in trace(plain)])


def lone(unit, side, *others):
    at = (13, 16) if side == "allies" else (19, 16)
    return {side: [{"unit": name, "count": 1, "at": at} for name in (unit, *others)]}


@pytest.mark.parametrize(
    ("map_name", "changes", "ending"),
    [
        ("3m", {"episode_limit": 9}, "tied"),
        ("3m", lone("marine", "allies") | lone("baneling", "enemies", "baneling"), "tied"),
        (
            "MMM2",
            lone("marauder", "allies", "marauder") | lone("marine", "enemies", "medivac"),
            "won",
        ),
    ],
)
def test_rare_endings(smac, stand_in, monkeypatch, map_name, changes, ending):
    from smac.env.starcraft2.maps.smac_maps import map_param_registry as registry

    scenario = Scenario(**load_scenario(map_name).model_dump() | changes)
    write_map(stand_in() / "Maps" / "SMAC_Maps" / f"{map_name}.SC2Map", scenario)
    monkeypatch.setattr("twgq_fast.envs.drop_in.env.load_scenario", lambda name: scenario)
    env = SimEnv(map_name)
    entry = {"limit": env.episode_limit, "n_agents": env.n_agents, "n_enemies": env.n_enemies}
    monkeypatch.setitem(registry, map_name, registry[map_name] | entry)
    monkeypatch.setattr(f"{__name__}.assert_same_position", lambda ours, theirs: None)
    options = {"reward_defeat": -50, "continuing_episode": True}
    assert compare(smac, map_name, options, ["fight", "any"] * 4)[ending]
