"""Whole runs against the stand-in game, on real pysc2 and, where they are installed, real SMAC."""

import json

import pytest

from tests.games.playing import needs
from tests.pool.running import SMALL, saved_replay, wait_until
from tests.pool.toys import logged
from tests.stand_in import EXIT_CODE, Fault, injected, launches, running
from twgq_fast import Config, evaluate, train
from twgq_fast.errors import TrainingError, UserError
from twgq_fast.training import environments


@pytest.fixture(params=["pysc2", pytest.param("smac", marks=needs("smac"))])
def client(request, monkeypatch, stand_in):
    if request.param == "pysc2":
        from tests.stand_in.client import open_bare

        monkeypatch.setattr(environments, "open_smac", open_bare)


def short(**settings):
    return Config(**{"map": "3M", "env": "smac", "steps": 400, "num_envs": 2} | SMALL | settings)


def test_a_run_outlives_its_games(tmp_path, stand_in, client):
    game = stand_in(
        faults=[
            Fault("crash", "launch", at=1),
            Fault("crash", "step", at=5, launches=(2,)),
            Fault("hang", "step", at=40, launches=(3,)),
            Fault("error", "reset", at=1, launches=(4,)),
        ]
    )
    summary = train(short(step_timeout=2, num_envs=1), tmp_path / "run")
    assert len(injected(game)) == summary["env_restarts"] == 4
    assert (summary["map"], summary["broken_episodes"]) == ("3m", 2)
    assert summary["game"]["game_build"] == 75689
    assert len({launch["port"] for launch in launches(game)}) == 5
    events = logged(tmp_path / "run" / "workers.jsonl")
    assert len({event["seed"] for event in events}) == 5
    for episode in saved_replay(tmp_path / "run"):
        assert episode.steps > 10
        assert episode.total_reward <= 20.001
    wait_until(lambda: not running(game))


def test_a_game_that_refuses_to_start_is_quoted(tmp_path, stand_in, client):
    stand_in(faults=[Fault("crash", "launch")])
    with pytest.raises(TrainingError, match=f"(?s)code {EXIT_CODE}.*injected crash at launch"):
        train(short(launch_attempts=2, num_envs=1), tmp_path / "run")


def test_a_simulator_policy_plays_and_is_fine_tuned_in_the_game(tmp_path, stand_in, client):
    stand_in()
    trained, replay = "tests/training/format_1", tmp_path / "battles.SC2Replay"
    result = evaluate(trained, env="smac", episodes=12, save_replay=replay)
    assert result["test_win_rate"] > 0.4
    assert replay.stat().st_size > 0
    with pytest.raises(UserError, match="never overwritten"):
        evaluate(trained, env="smac", save_replay=replay)
    widths = {"mixer_width": 16, "hypernet_width": 16}
    train(short(init_from=trained, test_episodes=12, **widths), tmp_path / "run")
    assert logged(tmp_path / "run" / "metrics.jsonl")[0]["test_win_rate"] > 0.4


@needs("smacv2")
def test_smacv2_trains_with_its_options(tmp_path, stand_in):
    stand_in()
    options = {"capability_config": {"n_units": 3, "n_enemies": 4}}
    train(short(env="smacv2", map="10gen_terran", env_args=options), tmp_path / "run")
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["env_restarts"] == 0
    assert saved_replay(tmp_path / "run")[0].avail_actions.shape[1:] == (3, 10)
