"""Runs on a user's scenario file, and the setting reward_regeneration."""

import re
import shutil
from pathlib import Path

import pytest
import torch

from twgq_fast import Config, evaluate, resume, train
from twgq_fast.errors import UserError
from twgq_fast.settings import gather_config
from twgq_fast.training import environments, hardware
from twgq_fast.training.run_scenario import scenario_of, settle_map

SCENARIO = """\
episode_limit: 7
terrain: |
  ############
  ############
  ##........##
  ##........##
  ##...##...##
  ##........##
  ############
  ############
units:
  wall: {like: marine, hp: 5000, hp_regen: 1}
allies: [{unit: wall, count: 2}]
enemies: [{unit: wall}]
"""
SHORT = {"algo": "qmix", "steps": 70, "batch_size": 2, "num_envs": 2, "sync": True, "threads": 1}
SHORT |= {"test_episodes": 2, "hidden_width": 16, "device": "cpu"}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("my map.yaml")
    path.write_text(SCENARIO)
    return path


def length(*arguments, **options):
    """Nobody dies, so this is the scenario's episode_limit."""
    return evaluate(*arguments, episodes=2, **options)["test_length"]


def test_a_run_outlives_its_file(file):
    run = train(Config(map=file, **SHORT))["run_folder"]
    assert re.fullmatch(r"runs/my_map-qmix-seed0-[-0-9]+", run)
    config = Path(run, "config.yaml")
    assert "      ##111##111##\n" in config.read_text()

    file.write_text(SCENARIO.replace("limit: 7", "limit: 5"))
    assert (length(run), length(run, map_name=file.absolute())) == (7, 5)
    again = settle_map(gather_config(config, {"map": str(file.absolute())}, []))
    assert scenario_of(again).episode_limit == 5

    file.unlink()
    longer = resume(run, steps=140)
    unbroken = train(gather_config(config, {}, []), "again")
    assert (longer["env_steps"], longer["test_length"]) == (140, 7)
    assert longer["weights_sha256"] == unbroken["weights_sha256"]

    config.write_text(config.read_text().replace("episode_limit: 7", "episode_limit: 9"))
    with pytest.raises(UserError, match="stored_scenario was another"):
        resume(run, steps=210)
    config.write_text(re.sub(r"^map: .*", "map: 3m", config.read_text()))
    assert scenario_of(settle_map(gather_config(config, {}, []))).episode_limit == 60

    lone = shutil.copy(Path(run, "checkpoints", "best.safetensors"), "lone.safetensors")
    shutil.rmtree("runs")
    assert length(lone) == 7
    with pytest.raises(UserError, match="scenario for the simulator, which smac cannot play"):
        evaluate(lone, env="smac")


def test_a_config_files_scenario_is_beside_it_or_in_the_working_folder(file):
    config = Path("experiments", "config.yaml")
    config.parent.mkdir()
    config.write_text(f"map: {file}")

    def limit(**options):
        return scenario_of(settle_map(gather_config(config, options, []))).episode_limit

    assert limit() == 7
    (config.parent / file).write_text(SCENARIO.replace("limit: 7", "limit: 5"))
    assert (limit(), limit(map=str(file))) == (5, 7)


@pytest.mark.parametrize("env", ["smac", "smacv2", "pettingzoo"])
def test_other_environments_refuse_both(file, env):
    with pytest.raises(UserError, match=f"scenario for the simulator, which {env} cannot play"):
        train(Config(map=file, env=env))
    with pytest.raises(UserError, match="reward_regeneration is for the simulator"):
        Config(map="3m", env=env, reward_regeneration=False)
    assert not Path("runs").exists()


def test_the_setting_overrides_the_file(file):
    def pays(**settings):
        return scenario_of(settle_map(Config(map=file, **settings))).reward_regeneration

    assert (pays(), pays(reward_regeneration=False)) == (True, False)
    file.write_text(f"{SCENARIO}reward_regeneration: false")
    assert (pays(), pays(reward_regeneration=True)) == (False, True)


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize("pays", [False, True])
def test_regeneration_is_paid_only_if_the_setting_says(file, monkeypatch, on_device, pays):
    monkeypatch.setattr(environments, "simulates_on_device", lambda *_: on_device)
    file.write_text(SCENARIO.replace("limit: 7", "limit: 50"))
    config, machine = hardware.resolve(Config(map=file, reward_regeneration=pays, device="cpu"))
    env = environments.open_simulator(config, machine, 1, 0)
    env.reset()
    attack, stop = torch.tensor([[6, 6]]), torch.tensor([[1, 1]])
    assert sum(float(env.step(attack).reward) for _ in range(4)) > 0
    rewards = [float(env.step(stop).reward) for _ in range(3)]
    # Half a point of hp in a step, of the 5,210 that a win returns 20 for.
    assert rewards[-1] == pytest.approx(0.5 * 20 / 5210 if pays else 0)


def test_eval_keeps_the_runs_reward_unless_told(file, monkeypatch):
    train(Config(map="3m", reward_regeneration=False, **SHORT | {"steps": 1}), "run")
    seen, simulator = [], environments.SimulatorEnv

    def spy(scenario, *arguments, **options):
        seen.append(scenario.reward_regeneration)
        return simulator(scenario, *arguments, **options)

    monkeypatch.setattr(environments, "SimulatorEnv", spy)
    length("run")
    length("run", settings={"reward_regeneration": True})
    assert seen == [False, True]
