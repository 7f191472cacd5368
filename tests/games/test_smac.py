"""The real smac package against the stand-in."""

import json
from contextlib import closing

import numpy as np
import pytest
import yaml

from tests.games.playing import STOP, assert_fits_spec, assert_matches_simulator, needs, play
from tests.stand_in import EXIT_CODE, Fault, launches, running, smac_maps, write_map
from twgq_fast.envs.games.base import GameError
from twgq_fast.envs.games.smac import open_smac
from twgq_fast.envs.scenario import Scenario, load_scenario
from twgq_fast.errors import UserError

pytestmark = needs("smac")

# Marauders cannot hit a medivac, so only SMAC's rule for a lone one lets them win.
LONE_MEDIVAC = {
    "allies": [{"unit": "marauder", "count": 3, "at": (9, 16)}],
    "enemies": [
        {"unit": "marine", "count": 2, "at": (23, 16)},
        {"unit": "medivac", "count": 1, "at": (23, 16)},
    ],
}


def custom_map(folder, scenario, **parameters):
    write_map(folder / "custom.SC2Map", scenario)
    marines = {"a_race": "T", "b_race": "T", "unit_type_bits": 0, "map_type": "marines"}
    path = folder / "custom.yaml"
    path.write_text(yaml.safe_dump({"file": "custom.SC2Map"} | marines | parameters))
    return str(path)


@pytest.mark.parametrize("map_name", smac_maps())
def test_smac_sees_what_the_simulator_reports(stand_in, map_name):
    stand_in()
    styles = ["fight", "flee", "any"] + ["fight"] * 30 * (map_name == "3m")
    with closing(open_smac(map_name, {}, 5)) as game:
        endings = assert_matches_simulator(game, 5, styles)
    # Even random actions mostly win bane_vs_bane.
    assert endings["won" if map_name == "bane_vs_bane" else "lost"]
    assert endings["won"] or map_name != "3m"


@pytest.mark.parametrize(
    ("map_name", "changes", "entry", "ending"),
    [
        ("3m", {"episode_limit": 9}, {"limit": 9}, "timed out"),
        ("MMM2", LONE_MEDIVAC, {"n_agents": 3, "n_enemies": 3}, "won"),
    ],
)
def test_rare_endings_agree_too(stand_in, monkeypatch, map_name, changes, entry, ending):
    from smac.env.starcraft2.maps.smac_maps import map_param_registry as registry

    scenario = Scenario(**load_scenario(map_name).model_dump() | changes)
    write_map(stand_in() / "Maps" / "SMAC_Maps" / f"{map_name}.SC2Map", scenario)
    monkeypatch.setitem(registry, map_name, registry[map_name] | entry)
    monkeypatch.setattr("twgq_fast.envs.scenario.load_scenario", lambda name: scenario)
    with closing(open_smac(map_name, {}, 5)) as game:
        assert assert_matches_simulator(game, 5, ["fight"] * 12)[ending] >= 2


def test_one_launch_and_one_reward_scale(stand_in):
    sc2path = stand_in()
    with closing(open_smac("3M", {"difficulty": 3}, 2**32 + 9)) as game:
        assert (game.name, launches(sc2path)) == ("3m", [])
        random = np.random.default_rng(0)
        episodes = [play(game, random)[1] for _ in range(20)]
        returns = [sum(o.reward for o in outcomes) for outcomes in episodes if outcomes[-1].won]
        assert len(returns) > 1
        assert returns == pytest.approx([20] * len(returns))
        record = {"map": "SMAC_Maps/3m.SC2Map", "seed": 9, "difficulty": 3}
        assert json.loads(game.replay()) == record | {"steps": sum(map(len, episodes))}
        about = game.describe()
        assert (about["game_build"], about["port"]) == (75689, launches(sc2path)[0]["port"])
    assert (len(launches(sc2path)), running(sc2path)) == (1, [])


def test_a_fresh_game_is_never_reset_twice(stand_in):
    sc2path = stand_in()
    with closing(open_smac("3m", {}, 0)) as game:
        game.reset()
        with pytest.raises(RuntimeError, match="launched already"):
            game.reset()
        assert (game.env.max_reward, len(launches(sc2path))) == (365, 1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault("crash", "launch"), f"code {EXIT_CODE} before"),
        (Fault("crash", "step", at=3), f"code {EXIT_CODE}: Error during action"),
        (Fault("crash", "reset", exit_code=-9), "signal 9"),
        (Fault("error", "step"), "without exiting"),
    ],
)
def test_a_failure_is_raised_and_nothing_is_relaunched(stand_in, fault, message):
    sc2path = stand_in(faults=[fault])
    with closing(open_smac("3m", {}, 0)) as game, pytest.raises(GameError, match=message):
        for _ in range(2):
            play(game, np.random.default_rng(0))
    assert len(launches(sc2path)) == 1


@pytest.mark.parametrize(
    "switched_on",
    [
        ["obs_timestep_number", "state_timestep_number"],
        ["obs_timestep_number", "obs_instead_of_state"],
        ["obs_last_action", "obs_pathing_grid", "obs_terrain_height"],
    ],
)
def test_the_spec_is_true_under_options(stand_in, switched_on):
    stand_in()
    with closing(open_smac("2s3z", dict.fromkeys(switched_on, True), 0)) as game:
        assert game.spec.obs_dim > 80
        for view in play(game, np.random.default_rng(0))[0]:
            assert_fits_spec(game, view)


@pytest.mark.parametrize("continuing", [False, True])
def test_a_custom_map_and_its_time_limit(stand_in, tmp_path, continuing):
    sc2path = stand_in()
    installed = set(sc2path.rglob("*"))
    name = custom_map(tmp_path, load_scenario("5m_vs_6m"), n_agents=5, n_enemies=6, limit=2)
    with closing(open_smac(name, {"continuing_episode": continuing}, 0)) as game:
        assert (game.name, game.spec.obs_dim) == (name, 55)
        assert game.spec.timeout_is_terminal != continuing
        game.reset()
        outcomes = [game.step(np.full(5, STOP)) for _ in range(2)]
    assert [(o.terminated, o.truncated) for o in outcomes] == [(False, False), (False, True)]
    assert set(sc2path.rglob("*")) - installed == {sc2path / "launches.jsonl"}


def test_a_map_that_the_game_rejects(stand_in):
    (stand_in() / "Maps" / "SMAC_Maps" / "3m.SC2Map").write_text("cut short")
    with closing(open_smac("3m", {}, 0)) as game, pytest.raises(GameError, match="InvalidMapData"):
        game.reset()


@pytest.mark.parametrize(
    ("map_name", "options", "message"),
    [
        ("3s5z_vs_3s6", {}, "did you mean '3s5z_vs_3s6z'"),
        ("corridor", {}, "corridor.SC2Map is missing"),
        ("3m", {"reward_spars": True}, "did you mean 'reward_sparse'"),
        ("3m", {"game_version": "4.6.2"}, "cannot run game_version 4.6.2"),
    ],
)
def test_mistakes_are_found_before_a_launch(stand_in, map_name, options, message):
    (stand_in() / "Maps" / "SMAC_Maps" / "corridor.SC2Map").unlink(missing_ok=True)
    with pytest.raises(UserError, match=message):
        open_smac(map_name, options, 0)
