"""The arrays, against the simulator and the acting agent."""

import json

import numpy as np
import pytest
import torch

from tests.watch.battles import FIRST_TARGET, TRAINED, arrays_of, fighter, recorded, scenario_file
from twgq_fast import evaluate, make_env
from twgq_fast.analysis.battle.looks import Looks
from twgq_fast.models.agent import Agent


def test_the_arrays_are_the_simulators_battle(mmm):
    arrays, env = arrays_of(mmm.arrays), make_env("MMM2", 1, 3)
    env.reset()
    assert arrays["unit_type"].tolist() == [env.unit_types[int(i)] for i in env.units()[0, :, 7]]
    for t, actions in enumerate(arrays["actions"]):
        table = env.units()[0].numpy()
        np.testing.assert_array_equal(arrays["position"][t], table[:, :2])
        np.testing.assert_array_equal(arrays["health"][t], table[:, 2].clip(0))
        step = env.step(torch.from_numpy(actions)[None])
        assert step.reward.item() == arrays["reward"][t]
    assert step.terminated.item() and not step.won.item()
    assert json.loads(arrays["about"].item()) == {
        **{"map": "MMM2", "env": "sim", "algo": "twgq", "env_steps": 0, "seed": 3},
        **{"method": "TWG-Q", "game_version": None, "outcome": "lost"},
    }
    # The last row is the battle's end, not the start of the next.
    assert len(arrays["health"]) == t + 2
    assert arrays["health"][-2, :9].any() and not arrays["health"][-1, :9].any()


def test_targets_are_those_who_are_hit_and_healed(mmm):
    arrays = arrays_of(mmm.arrays)
    target, named = arrays["target"], arrays["actions"] - FIRST_TARGET
    np.testing.assert_array_equal(target[:, :9], np.where(named >= 0, 10 + named, -1)[:, :9])
    np.testing.assert_array_equal(target[:, 9], named[:, 9].clip(-1))  # the medivac
    assert (target[:, 9] >= 0).any()
    heals = arrays["unit_type"][10:] == "medivac"
    assert (target[:, 10:][:, ~heals] < 10).all()
    assert set(target[:, 10:][:, heals].ravel()) - {-1} <= set(range(10, 22))
    steps, harmed = np.nonzero(np.diff(arrays["health"][:, :10], axis=0) < 0)
    # A missile may land in the step after it was fired, and a target may be taken mid-step.
    aimed_at = [u in target[max(t - 1, 0) : t + 2, 10:] for t, u in zip(steps, harmed, strict=True)]
    assert len(aimed_at) > 20 and all(aimed_at)


def test_the_weights_are_those_that_the_agent_acted_on(monkeypatch, tmp_path):
    acted_on, step = [], Agent.step

    def spy(agent, *arguments):
        hook = agent.graph.edge_head.register_forward_hook(lambda _, x, y: acted_on.append(y))
        with hook:
            return step(agent, *arguments)

    monkeypatch.setattr(Agent, "step", spy)
    weights = recorded(fighter(tmp_path, "2s3z")).weights
    expected = (torch.cat(acted_on).sigmoid() + torch.eye(5)).clamp(max=1)
    np.testing.assert_allclose(weights, expected, atol=1e-5)
    assert np.abs(weights - weights.swapaxes(1, 2)).max() > 0.1


def test_it_is_the_battle_that_eval_plays():
    outcomes = set()
    for seed in range(6):
        recording, score = recorded(TRAINED, seed=seed), evaluate(TRAINED, episodes=1, seed=seed)
        assert recording.steps == score["test_length"]
        assert recording.reward.sum() == pytest.approx(score["test_return"])
        assert (recording.about.outcome == "won") == score["test_win_rate"]
        assert recording.field.health[-1, 3:].any() != score["test_win_rate"]
        outcomes.add(recording.about.outcome)
    assert outcomes == {"won", "lost"}


def test_a_time_out(tmp_path):
    side = [{"unit": "marine", "count": 3}]
    short = scenario_file(tmp_path / "short.yaml", allies=side, enemies=side, episode_limit=2)
    recording = recorded(TRAINED, map_name=short)
    assert (recording.steps, recording.about.outcome) == (2, "timed out")


@pytest.mark.parametrize("algo", ["commnet", "dgn", "dicg", "g2anet"])
def test_other_methods_show_their_weights_and_play_without_noise(tmp_path, algo):
    file = fighter(tmp_path, "3m", algo=algo)
    recording = recorded(file)
    assert recording.weights.shape == (recording.steps, 3, 3)
    assert recording.reward.sum() == pytest.approx(evaluate(file, episodes=1)["test_return"])


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"temporal": "gru", "gamma": 0.9}, "TWG-Q, temporal=gru"),
        ({"receptive_field": 8}, "TWG-Q, receptive_field=8"),
        ({"algo": "vdn", "communication": "dgn"}, "VDN, communication=dgn"),
    ],
)
def test_an_ablation_does_not_pass_for_its_method(tmp_path, settings, name):
    assert Looks(recorded(fighter(tmp_path, "3m", **settings)), 0.3).title == f"{name} on 3m"


def test_every_view_holds_the_living_team(mmm):
    field, scene = mmm.recording.field, Looks(mmm.recording, 0.3).scene
    for view in scene.stills, *scene.views.values():
        offsets = np.abs(field.position[:, :10] - view[:, None, :2])
        assert (offsets < view[:, None, 2:] / 2)[field.health[:, :10] > 0].all()
    assert np.median(scene.views["action"][:, 2]) < scene.views["map"][0, 2] / 2
