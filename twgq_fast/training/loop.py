"""The training loop: take an episode, make the updates it earns, and test when a test is due."""

import threading
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from twgq_fast.config import Config
from twgq_fast.envs import make_env
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware, provenance, schedule
from twgq_fast.training.actor import Actor
from twgq_fast.training.checkpoint import FORMAT_VERSION, Checkpoint
from twgq_fast.training.episode import Episode
from twgq_fast.training.evaluation import MAX_TEST_ENVS, Score, play
from twgq_fast.training.exchange import Exchange
from twgq_fast.training.learner import Learner
from twgq_fast.training.metrics import Counters, Window, edge_metrics
from twgq_fast.training.replay import Replay
from twgq_fast.training.run_folder import RunFolder
from twgq_fast.training.tracing import stage

CONFIRMING_EPISODES = 256


class Observer:
    """Follows a run. Subclasses override what they need; all calls come from the calling thread."""

    def started(self, config: Config, folder: Path, device: str) -> None:
        """Start-up is over. `config` has its open choices settled."""

    def advanced(self, env_steps: int) -> None:
        """An episode has been learned from."""

    def tested(self, row: dict[str, float]) -> None:
        """A row has been added to metrics.jsonl."""


def train(
    config: Config,
    out: str | Path | None = None,
    *,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Train into the new run folder `out` (by default under runs/), and return its summary.

    Setting `stop` ends the run early, with its weights saved and its summary written.
    """
    with ExitStack() as resources:
        run = _Run(config, None if out is None else Path(out), observer or Observer(), resources)
        return run.finish(run.learn(stop or threading.Event()))


class _Run:
    def __init__(
        self, config: Config, out: Path | None, observer: Observer, resources: ExitStack
    ) -> None:
        self._created = time.perf_counter()
        config, machine = hardware.resolve(config)
        self._config, self._machine, self._observer = config, machine, observer
        hardware.keep_freed_memory()
        resources.enter_context(hardware.torch_threads(machine.learner_threads))
        seeds = np.random.SeedSequence(config.seed).generate_state(5, np.uint64).tolist()
        env_seed, test_seed, weight_seed, actor_seed, replay_seed = seeds

        env = make_env(config.map, machine.num_envs, env_seed, threads=machine.actor_threads)
        resources.callback(env.close)
        test_envs = min(config.test_episodes, MAX_TEST_ENVS)
        self._test_env = make_env(config.map, test_envs, test_seed, threads=machine.actor_threads)
        resources.callback(self._test_env.close)
        hardware.check_kernels(config, env.spec, machine)

        networks = Networks(env.spec, config, weight_seed).to(machine.device)
        actor = Actor(env, networks.agent, config, machine.storage(env.spec), actor_seed)
        self._learner = Learner(networks, config, machine.dtype)
        self._replay = Replay(config.replay_episodes, machine.device, replay_seed)
        self._exchange = Exchange(actor, self._learner.agent_weights(), config.max_policy_lag)
        self._folder = resources.enter_context(closing(RunFolder(out, config)))

        self._counters, self._window = Counters(), Window()
        self._test_seconds = 0.0
        self._started = time.perf_counter()
        observer.started(config, self._folder.path, str(machine.device))

    def learn(self, stop: threading.Event) -> str:
        """Run until there is a reason to end, and return it."""
        config, counters = self._config, self._counters
        self._test()
        episodes = (
            self._exchange.episodes()
            if config.sync
            else self._exchange.episodes_in_background(self._machine.actor_threads)
        )
        next_test = interval = config.test_interval
        with closing(episodes):
            while True:
                self._learn_from(next(episodes))
                if counters.env_steps >= config.steps:
                    return "finished"
                if stop.is_set():
                    return "interrupted"
                if counters.env_steps >= next_test:
                    next_test = (counters.env_steps // interval + 1) * interval
                    if self._reached_goal(self._test()[0]):
                        return "reached_win_rate"

    def _learn_from(self, episode: Episode) -> None:
        config, counters = self._config, self._counters
        with stage("store"):
            self._replay.add(episode)
        self._window.add_episode(episode)
        counters.episodes += 1
        counters.env_steps += episode.steps
        while counters.updates < schedule.updates_due(config, counters.episodes):
            with stage("sample"):
                batch = self._replay.sample(config.batch_size)
            with stage("update"):
                self._window.add_update(self._learner.update(batch), batch.steps)
            counters.updates += 1
            counters.replayed_steps += batch.steps
            with stage("publish"):
                self._exchange.publish(counters.updates, self._learner.agent_weights())
        if counters.episodes % config.target_update_episodes == 0:
            self._learner.update_target()
        self._observer.advanced(counters.env_steps)

    def _test(self) -> tuple[Score, Checkpoint]:
        """Play the test episodes, log a row of metrics and save the weights."""
        config, counters, networks = self._config, self._counters, self._learner.networks
        learned = self._window.metrics()
        score = self._play(config.test_episodes)
        with stage("save"):
            row = asdict(counters) | self._clocks() | score.as_metrics() | learned
            row["epsilon"] = schedule.epsilon(config, counters.env_steps)
            row |= edge_metrics(self._learner.edge_logits)
            checkpoint = Checkpoint.of(networks, config, counters.env_steps)
            self._folder.record(row, checkpoint)
        self._observer.tested(row)
        self._window = Window()
        return score, checkpoint

    def _reached_goal(self, score: Score) -> bool:
        """The first short test to pass is usually a lucky one, so a long one has to agree."""
        goal = self._config.stop_at_win_rate
        if goal is None or score.win_rate < goal:
            return False
        return self._play(CONFIRMING_EPISODES).win_rate >= goal

    def _play(self, episodes: int) -> Score:
        start = time.perf_counter()
        with stage("test"):
            score = play(self._learner.networks.agent, self._test_env, episodes)
        self._test_seconds += time.perf_counter() - start
        return score

    def _clocks(self) -> dict[str, float]:
        now = time.perf_counter()
        return {
            "wall_seconds": now - self._created,
            "train_seconds": now - self._started - self._test_seconds,
        }

    def finish(self, status: str) -> dict[str, Any]:
        """Test the final weights on fresh episodes, and write the summary."""
        config, machine = self._config, self._machine
        score, checkpoint = self._test()
        summary = {
            "format_version": FORMAT_VERSION,
            "status": status,
            "run_folder": str(self._folder.path),
            **config.model_dump(include={"map", "algo", "env", "preset", "seed", "precision"}),
            **asdict(self._counters),
            **self._clocks(),
            "test_episodes": score.episodes,
            **score.as_metrics(),
            "env_restarts": 0,  # the simulator runs in this process, so it is never restarted
            "weights_sha256": checkpoint.weights_sha256(),
            "device": str(machine.device),
            "kernels": machine.backend,
            "learner_threads": machine.learner_threads,
            "versions": provenance.versions(),
            "hardware": provenance.describe_hardware(machine.device),
        }
        self._folder.write_summary(summary)
        return summary
