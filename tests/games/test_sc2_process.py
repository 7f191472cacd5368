"""Launching and watching the game, with the real pysc2 against the stand-in."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from tests.games.playing import STOP, assert_matches_simulator, play
from tests.stand_in import EXIT_CODE, Fault, injected, launches, running
from twgq_fast.envs.games.base import GameError
from twgq_fast.envs.games.sc2_process import HOST, GameProcess, reserve_port
from twgq_fast.errors import UserError

pytest.importorskip("pysc2", reason="pysc2 is not installed; see docs/starcraft.md")

from tests.stand_in.client import open_bare


def test_importing_loads_no_heavy_package():
    program = "import sys, twgq_fast.envs.games.smac; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "smac", "smacv2", "pysc2"} & set(loaded)


@pytest.mark.parametrize("map_name", ["3m", "2s3z", "MMM2"])
def test_the_stand_in_plays_the_simulators_battles(stand_in, map_name):
    stand_in()
    with closing(open_bare(map_name, {}, 5)) as game:
        assert_matches_simulator(game, 5, ["fight", "flee", "any", "fight"])


def test_a_launch_from_start_to_close(stand_in, monkeypatch):
    sc2path = stand_in(step_seconds=0.01)
    with socket.socket() as dead_proxy, closing(open_bare("3m", {}, 7)) as game:
        dead_proxy.bind((HOST, 0))
        monkeypatch.setenv("http_proxy", f"http://{HOST}:{dead_proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "example.org")
        assert launches(sc2path) == []
        game.reset()
        (process,), about = running(sc2path), game.describe()
        assert about["game_build"] == 75689
        assert {connection.laddr for connection in process.net_connections("tcp")} == {
            (HOST, about["port"])
        }
        assert os.getpgid(process.pid) == os.getpgid(0)  # so that the pool's kill reaches it
        start = time.monotonic()
        steps = len(play(game, np.random.default_rng(0))[1])
        assert time.monotonic() - start > 0.01 * steps
        assert json.loads(game.replay())["steps"] == steps
        with pytest.raises(RuntimeError, match="launched already"):
            game.env.process.start()
    assert running(sc2path) == []
    assert len(launches(sc2path)) == 1


def test_a_refusal_to_start_gives_the_exit_code_and_the_games_words(stand_in, capfd):
    sc2path = stand_in(faults=[Fault("crash", "launch", at=1)])
    with closing(GameProcess()) as first, pytest.raises(GameError, match=f"code {EXIT_CODE} "):
        first.start()
    assert "injected crash at launch 1" in capfd.readouterr().err
    with closing(GameProcess()) as second:
        assert second.start().describe()["port"] == launches(sc2path)[1]["port"]
    assert injected(sc2path) == [{"kind": "crash", "on": "launch", "at": 1, "launch": 1}]


def test_a_game_that_is_gone_before_the_first_attempt_is_not_waited_for(stand_in, monkeypatch):
    from pysc2.lib.sc_process import StarcraftProcess

    def launch_and_wait(*arguments):
        process = launch(*arguments)
        process.wait()
        return process

    launch = StarcraftProcess._launch
    monkeypatch.setattr(StarcraftProcess, "_launch", launch_and_wait)
    next(stand_in().glob("Versions/*/SC2_x64")).write_text("#!/bin/sh\nexit 127\n")
    start = time.monotonic()
    with closing(GameProcess()) as process, pytest.raises(GameError, match="code 127"):
        process.start()
    assert time.monotonic() - start < 10  # pysc2 alone takes 90 s


def test_an_executable_for_another_machine(stand_in):
    next(stand_in().glob("Versions/*/SC2_x64")).write_bytes(b"\0not a program")
    with closing(GameProcess()) as process, pytest.raises(GameError, match="Exec format error"):
        process.start()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault("crash", "step", at=2), f"ended with exit code {EXIT_CODE}:"),
        (Fault("crash", "step", at=2, exit_code=-signal.SIGKILL), r"signal 9 \(Killed\)"),
        (Fault("error", "step", at=2), "(?s)without exiting.*injected error at step 2"),
    ],
)
def test_a_failure_in_play(stand_in, fault, message):
    stand_in(faults=[fault])
    with closing(open_bare("3m", {}, 0)) as game:
        game.reset()
        game.step(np.full(3, STOP))
        with pytest.raises(GameError, match=message):
            game.step(np.full(3, STOP))


def test_random_faults_follow_their_seed_and_rate(stand_in):
    from tests.stand_in.faults import Injector

    def struck(seed):
        sc2path = stand_in(faults=[Fault("ignore", "step", rate=0.2)], fault_seed=seed)
        for log in sc2path.glob("*.jsonl"):
            log.unlink()
        injector = Injector(sc2path, port=0)
        steps = [step for step in range(1, 501) if not injector.allows("step")]
        assert [entry["at"] for entry in injected(sc2path)] == steps
        return steps

    assert struck(1) == struck(1) != struck(2)
    assert 70 < len(struck(1)) < 130


def test_a_port_is_given_out_once():
    port, reservation = reserve_port()
    only = range(port, port + 1)
    program = f"from {reserve_port.__module__} import reserve_port; reserve_port({only})"
    with reservation:
        rival = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert f"no port from {port} to {port} is free" in rival.stderr
    with socket.socket() as stranger:
        stranger.bind((HOST, port))
        with pytest.raises(GameError):
            reserve_port(only)
    again, reservation = reserve_port(only)
    reservation.close()
    assert again == port


def test_the_version_picks_the_build(stand_in):
    stand_in(build=69232)
    stand_in()
    assert GameProcess().version.build_version == 75689
    assert GameProcess("4.6.2").version.build_version == 69232
    with pytest.raises(UserError, match=r"game_version 4\.9\.3.*4\.10\.0"):
        GameProcess("4.9.3")
