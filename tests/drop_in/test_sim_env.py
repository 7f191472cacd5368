"""SimEnv against the batched simulator, smac's stored output, and rules worked by hand."""

import copy
import dataclasses
import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from bench.fidelity.encodings import encoded_positions
from bench.fidelity.real_game import ENCODINGS
from tests.drop_in.playing import steps, trace
from tests.envs.staging import EAST, STOP, WEST
from tests.games.playing import choose
from tests.stand_in import smac_maps
from twgq_fast import SimEnv, make_env
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import load_scenario, map_names
from twgq_fast.errors import UserError

ALL_ON = dict.fromkeys(
    ("obs_last_action", "obs_pathing_grid", "obs_terrain_height", "obs_timestep_number"), True
) | {"state_timestep_number": True}


def seen_by(env, agent):
    return dict(zip(env.get_obs_feature_names(), env.get_obs_agent(agent).tolist(), strict=True))


@pytest.mark.parametrize("map_name", map_names())
def test_plays_the_batched_simulators_battles(map_name):
    env, batch = SimEnv(map_name, seed=7, continuing_episode=True), make_env(map_name, 1, 7)
    assert (env.get_obs_size(), env.get_state_size()) == (batch.spec.obs_dim, batch.spec.state_dim)
    assert tuple(env.get_obs_feature_names()) == batch.obs_names
    assert tuple(env.get_state_feature_names()) == batch.state_names
    batch.reset()
    for actions, reward, over, info in steps(env, ["fight", "any"]):
        step = batch.step(actions[None])
        assert reward == pytest.approx(step.reward.item(), abs=1e-5)
        assert over == (step.terminated | step.truncated).item()
        assert info["battle_won"] == step.won.item()
        assert info.get("episode_limit", False) == step.truncated.item()
        views = env.get_obs(), env.get_state(), env.get_avail_actions()
        for view, field in zip(views, ("obs", "state", "avail_actions"), strict=True):
            assert np.array_equal(view, getattr(step, "final_" * over + field)[0].numpy())


@pytest.mark.skipif(not ENCODINGS.exists(), reason=f"smac's output is not at {ENCODINGS}")
@pytest.mark.parametrize("map_name", smac_maps())
def test_names_and_options_fit_smacs_stored_output(monkeypatch, map_name):
    # Every vector was computed on the lane's ground, whatever the map.
    def on_the_lane(scenario):
        return dataclasses.replace(lay_out(scenario), terrain=load_scenario("3m").ground())

    monkeypatch.setattr("twgq_fast.envs.drop_in.env.lay_out", on_the_lane)
    env, batch = SimEnv(map_name, obs_last_action=True, obs_pathing_grid=True), make_env(map_name)
    env.reset()
    places = [env.get_obs_feature_names().index(name) for name in batch.obs_names]
    kinds = [(kind.is_enemy, kind.name) for kind in env._layout.kinds]
    for case in encoded_positions()[map_name]:
        last = iter(case["last_actions"] or ())
        rows = [
            [unit.get(key, 0) for key in ("x", "y", "hp", "shield", "cooldown_loops", "energy")]
            + [next(last, -1), kinds.index((side == "enemies", unit["type"]))]
            for side in ("allies", "enemies")
            for unit in case[side]
        ]
        battle = env._battle
        battle._see(battle.simulator.set_units(np.array([rows], np.float32)))
        env._look(battle)
        np.testing.assert_allclose(np.array(env.get_obs())[:, places], case["obs"], atol=1e-5)
        np.testing.assert_allclose(env.get_state(), case["state"], atol=1e-5)
        assert env.get_avail_actions() == case["avail_actions"]


def sighting(env, agent, unit):
    """What the entries for `unit` mean, worked out from the units themselves."""
    dx, dy = unit.pos.x - agent.pos.x, unit.pos.y - agent.pos.y
    if not (agent.health and unit.health and np.hypot(dx, dy) < 9):
        return {}
    entries = {"distance": np.hypot(dx, dy) / 9, "dx": dx / 9, "dy": dy / 9} | traits(unit)
    if unit.owner == 2:
        return entries | {"targetable": np.hypot(dx, dy) <= 6}
    return entries | {"visible": 1, f"last_action_{env.last_action[unit.tag - 1].argmax()}": 1}


def traits(unit):
    fractions = {"health": unit.health / unit.health_max, "shield": unit.shield / unit.shield_max}
    return fractions | {f"is_{unit.name}": 1}


def test_every_observed_entry_is_what_its_name_says():
    env = SimEnv("2s3z", seed=0, **ALL_ON)
    offsets = {"north": (0, 4), "south": (0, -4), "east": (4, 0), "west": (-4, 0), "here": (0, 0)}
    offsets |= {"north_east": (2, 2), "north_west": (-2, 2)}
    offsets |= {"south_east": (2, -2), "south_west": (-2, -2)}
    off_the_map = 0
    for t, (actions, *_) in enumerate(steps(env, ["fight", "flee"])):
        assert env.last_action.argmax(1).tolist() == actions.tolist()
        slot = t % 5
        agent = env.get_unit_by_id(slot)
        teammates = [unit for unit in env.agents.values() if unit is not agent]
        groups = {f"enemy_{i}": sighting(env, agent, unit) for i, unit in env.enemies.items()}
        groups |= {f"teammate_{i}": sighting(env, agent, unit) for i, unit in enumerate(teammates)}
        groups["episode"] = {"timestep": env._episode_steps / 120}
        if agent.health:
            moves = env.get_avail_agent_actions(slot)[2:6]
            groups["move"] = dict(zip(("north", "south", "east", "west"), moves, strict=True))
            groups |= {"own": traits(agent), "pathing": {}, "height": {}}
            for name, (dx, dy) in offsets.items():
                x, y = int(agent.pos.x) + dx, int(agent.pos.y) + dy
                off_the_map += x < 0
                groups["pathing"][name] = x < 0 or (2 <= x < 30 and 7 <= y < 25)
                groups["height"][name] = 1 if x < 0 else env.terrain_height[x, y]
        seen = seen_by(env, slot)
        wanted = {n: float(groups.get(n.split(".")[0], {}).get(n.split(".")[1], 0)) for n in seen}
        assert seen == pytest.approx(wanted, abs=1e-6)
        everyone = [*env.agents.values(), *env.enemies.values()]
        visible = [unit is not agent and bool(sighting(env, agent, unit)) for unit in everyone]
        assert env.get_visibility_matrix()[slot].tolist() == visible
    assert off_the_map


def test_the_states_entries_are_what_their_names_say():
    env = SimEnv("2s3z", seed=0, state_timestep_number=True)
    for t, (actions, *_) in enumerate(steps(env, ["fight"]), 1):
        wanted = dict.fromkeys(env.get_state_feature_names(), 0) | {"episode.timestep": t / 120}
        wanted |= {f"last_action_of_ally_{i}.{action}": 1 for i, action in enumerate(actions)}
        for side, units in ("ally", env.agents), ("enemy", env.enemies):
            for i, unit in units.items():
                entries = traits(unit) | {"x": (unit.pos.x - 16) / 28, "y": (unit.pos.y - 16) / 28}
                if side == "ally":
                    scale = {"stalker": 35, "zealot": 22}[unit.name]
                    entries["cooldown_or_energy"] = unit.weapon_cooldown / scale
                wanted |= {f"{side}_{i}.{n}": v * bool(unit.health) for n, v in entries.items()}
        assert env.get_state().tolist() == pytest.approx(list(wanted.values()), abs=1e-6)
        parts = [np.ravel(part) for part in env.get_state_dict().values()]
        np.testing.assert_allclose(np.concatenate(parts), env.get_state(), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "obs_size", "state_size"),  # from smac, on 2s3z
    [
        ({"obs_all_health": False}, 62, 120),
        ({"obs_all_health": False, "obs_own_health": False}, 60, 120),
        ({"obs_own_health": False, "state_last_action": False}, 80, 65),
        ({"obs_pathing_grid": True}, 88, 120),
        ({"obs_terrain_height": True, "state_timestep_number": True}, 89, 121),
        ({"obs_last_action": True, "obs_instead_of_state": True}, 124, 620),
        ({"obs_timestep_number": True}, 82, 120),
    ],
)
def test_options_select_entries(options, obs_size, state_size):
    env, full = SimEnv("2s3z", seed=0, **options), SimEnv("2s3z", seed=0, **ALL_ON)
    info = env.get_env_info()
    assert (info["obs_shape"], info["state_shape"]) == (obs_size, state_size)
    blocks = env.get_obs_enemy_feats_size(), env.get_obs_ally_feats_size()
    rest = env.get_obs_move_feats_size() + env.get_obs_own_feats_size()
    assert sum(map(np.prod, blocks)) + rest == obs_size
    for _ in zip(steps(env, ["fight"]), steps(full, ["fight"]), strict=True):
        assert seen_by(env, 1).items() <= seen_by(full, 1).items()
        assert (env.get_state().shape, env.get_state().dtype) == ((state_size,), np.float32)


def losses(env):
    """The latest step's fall in hp and shield, and its deaths, for the allies and the enemies."""
    for before, after in (
        (env.previous_ally_units, env.agents),
        (env.previous_enemy_units, env.enemies),
    ):
        pairs = list(zip(before.values(), after.values(), strict=True))
        fall = sum(a.health + a.shield - b.health - b.shield for a, b in pairs)
        yield fall, sum(a.health > 0 == b.health for a, b in pairs)


@pytest.mark.parametrize("only_positive", [True, False])
@pytest.mark.parametrize("regeneration", [True, False])
def test_rewards(only_positive, regeneration):
    values = {"reward_death_value": 3, "reward_win": 50, "reward_defeat": -70}
    values |= {"reward_negative_scale": 2, "reward_scale": False, "continuing_episode": True}
    env = SimEnv(
        "MMM2",
        seed=0,
        reward_only_positive=only_positive,
        reward_regeneration=regeneration,
        **values,
    )
    healed = 0
    for _, reward, over, info in steps(env, ["fight", "any", "any"]):
        (lost, deaths), (harm, kills) = losses(env)
        healed += harm < 0
        gain = (harm if regeneration else max(harm, 0)) + 3 * kills
        wanted = abs(gain) if only_positive else gain - 2 * (lost + 3 * deaths)
        if over and "episode_limit" not in info:
            wanted += 50 if info["battle_won"] else -70
        assert reward == pytest.approx(wanted)
        dead = env.death_tracker_ally.sum(), env.death_tracker_enemy.sum()
        assert (info["dead_allies"], info["dead_enemies"]) == dead
    assert healed


def test_sparse_rewards_their_scale_and_the_statistics():
    env = SimEnv("3m", seed=0, reward_sparse=True, reward_scale_rate=5, reward_win=100)
    assert env.get_stats()["win_rate"] == 0
    paid = [
        (reward, info["battle_won"]) for _, reward, _, info in steps(env, ["fight"] * 99) if reward
    ]
    wins = sum(won for _, won in paid)
    assert 0 < wins < len(paid)
    assert all(reward == pytest.approx((2 * won - 1) * 5 / 265) for reward, won in paid)
    env.episode_limit = 2
    assert [(r, over, set(info)) for _, r, over, info in steps(env, ["flee"])] == [
        (0, over, {"battle_won", "dead_allies", "dead_enemies"}) for over in (False, True)
    ]
    assert list(env.get_stats().values()) == [wins, 100, 1, wins / 100, 1, 0]


def test_a_scenario_may_switch_regeneration_off(tmp_path):
    wanted = trace(SimEnv("MMM2", seed=0, reward_regeneration=False))
    assert wanted != trace(SimEnv("MMM2", seed=0))
    fields = load_scenario("MMM2").fields() | {"reward_regeneration": False}
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(fields))
    assert trace(SimEnv(str(path), seed=0)) == wanted


def test_one_agent_of_ones_own_on_oblong_ground(tmp_path):
    fields = {
        "terrain": "\n".join(["1" * 40] * 12),
        "units": {"giant": {"like": "zealot", "hp": 900}},
        "allies": [{"unit": "giant", "at": [30.5, 3.5]}],
        "enemies": [{"unit": "marine", "at": [10, 6]}, {"unit": "giant", "at": [8, 6]}],
    }
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(fields))
    env = SimEnv(path, seed=0, **ALL_ON)
    env.reset()
    path.unlink()
    seen = seen_by(env, 0)
    assert [seen[f"pathing.{way}"] for way in ("north", "south", "south_east")] == [1, 1, 0]
    assert (seen["height.south"], seen["own.is_giant"], seen["own.type_1"]) == (1, 1, 0)
    assert (env.map_x, env.map_y, env.pathing_grid.shape) == (40, 12, (40, 12))
    assert (env.map_type, env.agents[0].health_max, env.max_reward) == ("custom", 900, 1215)
    assert env.get_visibility_matrix().shape == (1, 3)
    assert env.render("rgb_array").shape == (228, 760, 3)
    assert trace(copy.deepcopy(env)) == trace(env)


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        torch.tensor,
        lambda a: np.array(a, np.uint8),
        lambda a: np.array(a, np.float32)[:, None],
        lambda a: list(torch.tensor(a)),
        lambda a: list(np.array(a)[:, None]),
    ],
)
def test_actions_in_any_form(form):
    env = SimEnv("3m")
    env.reset()
    env.step(form([STOP, EAST, WEST]))
    assert env.last_action.argmax(1).tolist() == [STOP, EAST, WEST]


@pytest.mark.parametrize(
    ("actions", "error", "message"),
    [
        ([1, 1, 6], AssertionError, r"agent 2 cannot take action 6; it has \[1, 2, 3, 4, 5\]"),
        ([1, -1, 1], UserError, "agent 1 cannot take action -1"),
        ([1, 1], UserError, r"3 agents, but the actions have shape \(2,\)"),
        ([1, 1.5, 1], UserError, "whole numbers"),
        ([1, float("nan"), 1], UserError, "whole numbers"),
        ("111", UserError, "whole numbers"),
        (np.eye(3)[:1].astype(bool), UserError, "whole numbers"),
        (list(np.eye(3)), UserError, "one number per agent"),
        (None, UserError, "one number per agent"),
    ],
)
def test_refused_actions_change_nothing(actions, error, message):
    env = SimEnv("3m", seed=0)
    env.reset()
    untouched = copy.deepcopy(env)
    with pytest.raises(error, match=message):
        env.step(actions)
    assert trace(env) == trace(untouched)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step_mul": 4}, "step_mul cannot be 4"),
        ({"move_amount": 1}, "move_amount cannot be 1"),
        ({"heuristic_ai": True}, "heuristic_ai"),
        ({"obs_last_action": "False"}, "obs_last_action must be True or False"),
        ({"reward_win": "1e3"}, "reward_win must be a finite number"),
        ({"reward_scale_rate": 0}, "reward_scale_rate"),
        ({"seed": -1}, "seed must be"),
        ({"map_name": "3s5z_vs_3s6"}, "did you mean '3s5z_vs_3s6z'"),
        ({"map_name": None}, "map_name must be"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises(UserError, match=message):
        SimEnv(**options)


def test_what_has_no_effect_is_not_silent():
    with pytest.warns(UserWarning, match="difficulty 'A' has no effect") as caught:
        SimEnv(difficulty="A")
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="overrides unit_sight_range"):
        type("FarSighted", (SimEnv,), {"unit_sight_range": lambda self, agent_id: 12})


def test_calls_out_of_turn():
    env = SimEnv("3m")
    assert (env.agents, env.get_unit_types()) == ({}, None)
    for call in env.get_obs, env.get_state, env.get_avail_actions, env.save_replay:
        with pytest.raises(RuntimeError, match="call reset"):
            call()
    trace(env)
    with pytest.raises(RuntimeError, match="episode is over"):
        env.step([0, 0, 0])


def test_results_are_the_callers_own():
    env = SimEnv("3m")
    obs, state = env.reset()
    obs[0][:] = state[:] = 7
    assert max(env.get_obs()[0].max(), env.get_state().max()) == 1


def test_seeds():
    env, wanted = SimEnv("3m", seed=1), trace(SimEnv("3m", seed=2))
    assert trace(env) != wanted
    assert (env.seed(), env.seed(2), env.seed()) == (1, 2, 2)
    assert trace(env) == wanted != trace(env)
    unseeded = SimEnv("3m")
    assert trace(copy.deepcopy(unseeded)) != trace(unseeded)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike(duplicate):
    env, random = SimEnv("2s3z", seed=0, **ALL_ON), np.random.default_rng(0)
    trace(env)
    env.reset()
    twin, over = duplicate(env), False
    while not over:
        actions = choose(env.get_avail_actions(), random, "fight")
        _, over, _ = result = env.step(actions)
        assert twin.step(actions) == result
        twin = duplicate(twin)
        assert (twin.agents, twin.get_stats()) == (env.agents, env.get_stats())
    assert trace(twin) == trace(env)


def _send_trace(env, pipe):
    pipe.send(trace(env))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_in_a_forked_worker():
    env, (ours, theirs) = SimEnv("3m", seed=0), multiprocessing.Pipe()
    env.reset()
    worker = multiprocessing.get_context("fork").Process(target=_send_trace, args=(env, theirs))
    worker.start()
    theirs.close()
    assert ours.recv() == trace(env)
    worker.join()


def test_in_a_fresh_interpreter_without_torch():
    env = SimEnv("3m", seed=0)
    env.reset()
    code = (
        "import pickle, sys; from twgq_fast.envs import SimEnv;"
        "env = pickle.load(sys.stdin.buffer); env.step([4] * 3);"
        "print(env.get_state().tolist(), {'torch', 'pettingzoo'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(env))
    env.step([4] * 3)
    assert printed.decode().strip() == f"{env.get_state().tolist()} set()"


def test_pictures_and_replays(tmp_path):
    env = SimEnv("3m", seed=0, replay_dir=tmp_path / "new", replay_prefix="mine")
    env.reset()
    for _ in range(3):
        env.step([2, 2, 2])
    picture = env.render("rgb_array")
    rows, columns = np.nonzero((picture == (60, 130, 240)).all(-1))
    centre = np.mean([unit.pos for unit in env.agents.values()], 0)
    assert (columns.mean() / 24, 32 - rows.mean() / 24) == pytest.approx(centre, abs=0.3)

    twin = copy.deepcopy(env)
    first, second = env.save_replay(), env.save_replay()
    assert {first, second} == set((tmp_path / "new").glob("mine_*.gif")) != {first}
    with Image.open(first) as replay:
        assert replay.n_frames == 4
        replay.seek(3)
        assert np.abs(np.array(replay.convert("RGB"), int) - picture).mean() < 0.1
    assert trace(env) == trace(twin)
    env.replay_dir = first
    with pytest.raises(UserError, match="replay_dir"):
        env.save_replay()


def test_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame = pytest.importorskip("pygame", reason="pygame is not installed")
    env = SimEnv("3m")
    env.reset()
    env.render()
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(shown, env.render("rgb_array"))
    env.close()
    assert pygame.display.get_surface() is None
