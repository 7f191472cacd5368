"""Battles in worker processes: SimEnv always, and smac and smacv2 on the stand-in if installed."""

from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest

from tests.games.playing import needs, play
from tests.pool.toys import Counting
from tests.stand_in import Fault, injected
from tests.watch.battles import FIRST_TARGET, TRAINED, arrays_of, fighter, recorded, scenario_file
from twgq_fast import SimEnv, make_env
from twgq_fast.analysis.battle import simulated, watch
from twgq_fast.analysis.battle.looks import Looks
from twgq_fast.analysis.battle.recording import Battlefield
from twgq_fast.envs.drop_in.accessors import Accessors
from twgq_fast.envs.games.pymarl import PymarlGame, from_factory
from twgq_fast.envs.games.smac import open_smac, open_smacv2
from twgq_fast.envs.scenario import load_scenario
from twgq_fast.errors import UserError

PLACES = ("health_at", "teammates_at", "teammate_dim", "ally_state_dim")
UNIFORM = {
    "dist_type": "per_agent_uniform",
    "lower_bound": [0.2],
    "upper_bound": [0.8],
    "observe": True,
}
GROUND_AND_TIME = dict.fromkeys(
    ("obs_pathing_grid", "obs_terrain_height", "obs_timestep_number"), True
)
FACING = {"start_positions": None}  # smacv2 then starts the teams to the west and the east
NO_HEALTH = {"obs_all_health": False, "obs_own_health": False}


def open_sim(map_name, options, seed):
    return from_factory(SimEnv, map_name, options | {"map_name": map_name}, seed)


def assert_is_simulated(field, map_name, seed, actions):
    """But for the enemy's targets, and the places of the dead, which a game does not report."""
    expected, agents = (
        asdict(simulated.replay(load_scenario(map_name), seed, actions)),
        actions.shape[1],
    )
    expected["target"][:, agents:] = -1
    dead = expected["health"] == 0
    expected["position"][dead] = field.position[dead]
    for name in expected.keys() - {"radius"}:  # which the stand-in leaves out
        np.testing.assert_array_equal(getattr(field, name), expected[name], name)


def filmed(game, style="fight"):
    """A random episode's battlefield, actions [T, N] and views."""
    films, actions, step = [], [], game.step

    def filmed_step(chosen):
        films.append(game.film())
        actions.append(chosen)
        return step(chosen)

    game.step = filmed_step
    with closing(game):
        views, _ = play(game, np.random.default_rng(0), style)
        frames = [film["frames"][0] for film in (*films, game.film())]
    return (
        Battlefield.of(films[0] | {"frames": frames}, np.array(actions), None),
        np.array(actions),
        views,
    )


def test_a_worker_that_fails_mid_battle_is_filmed_afresh(tmp_path):
    fallen = tmp_path / "fallen"

    class Stumbling(SimEnv):
        def step(self, actions):
            if self._episode_steps == 4 and not fallen.exists():
                fallen.touch()
                raise OSError("the game is gone")
            return super().step(actions)

    file = fighter(tmp_path, "MMM2")
    recording = recorded(file, env="factory", env_factory=lambda: Stumbling("MMM2", seed=3))
    direct = recorded(file, seed=3)
    assert fallen.exists() and recording.about.outcome == direct.about.outcome
    np.testing.assert_array_equal(recording.weights, direct.weights)
    assert_is_simulated(recording.field, "MMM2", 3, direct.actions)


def test_neither_units_nor_a_graph_is_refused(tmp_path):
    spec = PymarlGame(Counting(0), "toy").spec
    assert [getattr(spec, place) for place in PLACES] == [None] * 4
    file = fighter(tmp_path, "toy", spec, env="factory", algo="vdn")
    with pytest.raises(UserError, match=r"nothing to watch: toy has no units.*vdn has no"):
        recorded(file, env_factory=Counting)


@needs("smac")
def test_a_simulator_policy_is_watched_in_the_game_after_a_crash(stand_in):
    game = stand_in(faults=[Fault("crash", "step", at=5, launches=(1,))])
    recording = recorded(TRAINED, env="smac")
    health, won = recording.field.health, recording.about.outcome == "won"
    assert len(injected(game)) == 1 and len(health) == recording.steps + 1
    assert (health[0] == 45).all() and health[-2, :3].any() and health[-2, 3:].any()
    assert (health[-1, :3].any(), health[-1, 3:].any()) == (won, not won)
    assert Looks(recording, 0.3).source.startswith("StarCraft II stand-in.75689 through smac")


@pytest.mark.parametrize(
    ("package", "map_name", "options"),
    [
        pytest.param("smac", "2s3z", {}, marks=needs("smac")),
        pytest.param("smacv2", "10gen_zerg", {"capability_config": FACING}, marks=needs("smacv2")),
    ],
)
def test_a_run_in_the_game_is_watched_there(stand_in, tmp_path, package, map_name, options):
    stand_in()
    spec = {"smac": open_smac, "smacv2": open_smacv2}[package](map_name, options, 0).spec
    file = fighter(tmp_path, map_name, spec, env=package, env_args=options)
    watched = watch(file, tmp_path, steps=[0])
    arrays, steps = arrays_of(watched.arrays), watched.recording.steps
    assert f"through {package}," in watched.summary
    assert (arrays["weights"].shape, arrays["health"].shape) == ((steps, 5, 5), (steps + 1, 10))
    # Only the dead take action 0, which ties each frame to its step.
    np.testing.assert_array_equal(arrays["actions"] == 0, arrays["health"][:-1, :5] == 0)
    assert (arrays["actions"] == 0).any()


@needs("smac")
@pytest.mark.parametrize("map_name", ["MMM2", "2c_vs_64zg", "2s_vs_1sc"])
def test_smacs_film_is_the_simulators(stand_in, map_name):
    stand_in()
    field, actions, _ = filmed(open_smac(map_name, {}, 5))
    assert_is_simulated(field, map_name, 5, actions)


@needs("smacv2")
def test_smacv2s_targets_come_after_its_turning_actions(stand_in):
    stand_in()
    options = {"conic_fov": True, "action_mask": False, "capability_config": FACING}
    field, actions, _ = filmed(open_smacv2("10gen_terran", options, 1), "random")
    assert set(field.unit_type) <= {"marine", "marauder", "medivac"}
    assert sorted(field.unit_type[:5]) == sorted(field.unit_type[5:])
    attacks = field.target[:, :5] >= 5
    assert attacks.any()
    np.testing.assert_array_equal(
        field.target[:, :5][attacks] - 5, actions[attacks] - FIRST_TARGET - 12
    )


def test_a_scenarios_own_healer_heals_in_simenv(tmp_path):
    allies = [{"unit": "marine", "count": 3}, {"unit": "nurse"}]
    units = {"nurse": {"like": "medivac", "healing": {"start_energy": 0}}}
    file = scenario_file(tmp_path / "own.yaml", units=units, allies=allies, enemies=allies)
    field, actions, _ = filmed(open_sim(str(file), {}, 0))
    assert (field.target[:, 3] >= 0).any()
    assert_is_simulated(field, file, 0, actions)


def case(opener, map_name, options, *unknown):
    marks = [] if opener is open_sim else [needs(opener.__name__.removeprefix("open_"))]
    return pytest.param(opener, map_name, options, unknown, marks=marks)


@pytest.mark.parametrize(
    ("opener", "map_name", "options", "unknown"),
    [
        *(
            case(opener, "2s3z", *rest)
            for opener in (open_sim, open_smac)
            for rest in [
                (GROUND_AND_TIME | {"obs_last_action": True, "obs_all_health": False},),
                (NO_HEALTH | {"obs_instead_of_state": True}, "health_at", "ally_state_dim"),
            ]
        ),
        case(
            open_smacv2,
            "10gen_protoss",
            GROUND_AND_TIME | {"capability_config": FACING | {"attack": UNIFORM}},
        ),
        case(open_smacv2, "10gen_terran", NO_HEALTH | {"capability_config": FACING}, "health_at"),
        case(
            open_smacv2,
            "10gen_zerg",
            {"capability_config": FACING | {"health": UNIFORM}},
            "health_at",
        ),
    ],
)
def test_the_spec_says_where_things_lie(stand_in, opener, map_name, options, unknown):
    stand_in()
    game = opener(map_name, options, 0)
    field, _, views = filmed(game)
    spec, obs = game.spec, np.array([view.obs for view in views])
    assert tuple(place for place in PLACES if getattr(spec, place) is None) == unknown
    alive, position = field.health[:, :5] > 0, field.position[:, :5]
    assert not alive.all()
    if spec.health_at is not None:
        np.testing.assert_allclose(
            obs[..., spec.health_at], (field.health / field.max_health)[:, :5], atol=1e-6
        )
    blocks = obs[..., spec.teammates_at :][..., : 4 * spec.teammate_dim].reshape(
        -1, 5, 4, spec.teammate_dim
    )
    others = np.nonzero(~np.eye(5, dtype=bool))[1].reshape(5, 4)
    offsets = position[:, others] - position[:, :, None]
    both, near = alive[:, others] & alive[..., None], np.linalg.norm(offsets, axis=-1) < 8
    np.testing.assert_array_equal(blocks[..., 0][near], both[near])
    np.testing.assert_array_equal(
        np.sign(blocks[..., 2:4][near & both]), np.sign(offsets[near & both])
    )
    if spec.ally_state_dim is not None:
        state = np.array([view.state for view in views])[:, : 5 * spec.ally_state_dim]
        places = state.reshape(len(views), 5, -1)[..., 2:4]
        np.testing.assert_allclose(places[alive], (position[alive] - 16) / 28, atol=1e-6)


@pytest.mark.parametrize("map_name", ["MMM2", "2c_vs_64zg"])
def test_simenv_has_the_simulators_places(map_name):
    ours, simulators = open_sim(map_name, {}, 0).spec, make_env(map_name).spec
    assert [getattr(ours, place) for place in PLACES] == [getattr(simulators, p) for p in PLACES]


def test_another_observation_has_no_known_places():
    class Padded(SimEnv):
        def get_obs_size(self):
            return super().get_obs_size() + 3

    spec = PymarlGame(Padded("3m"), "3m").spec
    assert [getattr(spec, place) for place in PLACES] == [None, None, None, 4]


def test_an_early_fork_of_smac_keeps_the_places_in_its_observation(monkeypatch):
    env = SimEnv("3m")
    info = env.get_env_info()
    monkeypatch.setattr(env, "get_env_info", lambda: info)
    monkeypatch.delattr(Accessors, "get_ally_num_attributes")
    spec = PymarlGame(env, "3m").spec
    assert [getattr(spec, place) for place in PLACES] == [29, 19, 5, None]


@needs("smacv2")
def test_smacv2_without_its_observations_has_none_either(stand_in):
    stand_in()
    spec = open_smacv2("10gen_zerg", {"obs_starcraft": False, "obs_timestep_number": True}, 0).spec
    assert (spec.health_at, spec.teammates_at, spec.teammate_dim) == (None, None, None)
