"""A run on the stand-in game under hundreds of faults: `python -m bench.soak --help`."""

import argparse
import os
import tempfile
import threading
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import psutil
import torch

from tests.stand_in import Fault, injected, install, running
from tests.stand_in.client import open_bare
from twgq_fast import Config, train
from twgq_fast.training import environments
from twgq_fast.training.episode import Episode
from twgq_fast.training.observer import Observer
from twgq_fast.training.replay import Replay

FAULTS = [
    Fault("crash", "launch", rate=0.1),
    Fault("hang", "launch", rate=0.02),
    Fault("crash", "reset", rate=0.01),
    Fault("hang", "reset", rate=0.005),
    Fault("crash", "step", rate=0.001),
    Fault("error", "step", rate=0.0005),
    Fault("hang", "step", rate=0.001),
]
CONFIG = Config(
    map="3m",
    env="smac",
    steps=10**9,
    num_envs=4,
    replay_episodes=200,
    launch_timeout=20,
    reset_timeout=3,
    step_timeout=3,
)


def is_whole(episode: Episode) -> bool:
    """Whether a 3m episode starts unharmed, is paid for the harm it shows, and has an ending."""
    health = 45 * episode.state.float()
    allies, enemies = health[:, 0:12:4].sum(1).round(), health[:, 12:21:3].round()
    worth = enemies.sum(1) + 10 * (enemies > 0).sum(1)
    paid = 365 / 20 * episode.reward
    ended = (
        abs(paid[-1] - worth[-1] - 200) < 0.01
        if episode.won
        else episode.steps == 60 or allies[-1] <= 6 * (enemies[-1] > 0).sum()
    )
    harm = -worth.diff()
    return bool(allies[0] == 135 and worth[0] == 165 and ended) and torch.allclose(
        paid[:-1], harm, atol=0.01
    )


class Watch(Observer):
    """Prints the trainer's resources after every tenth of `faults`, and then stops the run."""

    def __init__(self, faults: int) -> None:
        self.faults, self.seen, self.steps, self.stop = faults, 0, 0, threading.Event()

    def advanced(self, env_steps: int) -> None:
        self.steps = env_steps

    def warned(self, message: str) -> None:
        self.seen += 1
        if self.seen % max(self.faults // 10, 1) == 0:
            me = psutil.Process()
            figures = me.memory_info().rss // 10**6, me.num_fds(), len(me.children(recursive=True))
            print(self.seen, self.steps, *figures, sep=" | ", flush=True)
        if self.seen >= self.faults:
            self.stop.set()


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on 3m while the games crash and hang.")
    parser.add_argument("--faults", type=int, default=200)
    watch, verdicts, add = Watch(parser.parse_args().faults), Counter[bool](), Replay.add
    client = environments.open_smac if find_spec("smac") else open_bare

    def check_and_add(replay: Replay, episode: Episode) -> None:
        verdicts[is_whole(episode)] += 1
        add(replay, episode)

    print(f"through {client.__name__}\nfaults | steps | resident MB | open files | processes")
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(Replay, "add", check_and_add),
        patch.object(environments, "open_smac", client),
    ):
        os.environ["SC2PATH"] = str(game := install(Path(folder, "game"), faults=FAULTS))
        summary = train(CONFIG, Path(folder, "run"), observer=watch, stop=watch.stop)
        print("injected:", dict(Counter(f"{f['kind']} in {f['on']}" for f in injected(game))))
        left = running(game)
    print({key: summary[key] for key in ("env_restarts", "broken_episodes", "wall_seconds")})
    print(f"{verdicts[True]} whole and {verdicts[False]} broken in replay; {len(left)} games left")
    raise SystemExit(bool(verdicts[False] or left))


if __name__ == "__main__":
    main()
