"""The training loop: learn from episodes, and test and save when each is due."""

import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from twgq_fast import interrupts
from twgq_fast.config import Config
from twgq_fast.errors import Halted
from twgq_fast.training import logs, origins, provenance, run_folder, schedule, wandb_log
from twgq_fast.training.checkpoint import FORMAT_VERSION, Checkpoint
from twgq_fast.training.crowding import ThreadCount
from twgq_fast.training.environments import Factory
from twgq_fast.training.memory import ReplayGuard
from twgq_fast.training.metrics import Window
from twgq_fast.training.observer import Observer
from twgq_fast.training.run_files import WORKERS
from twgq_fast.training.run_folder import RunFolder
from twgq_fast.training.startup import Parts, assemble
from twgq_fast.training.tester import Tester
from twgq_fast.training.tracing import stage
from twgq_fast.training.trial import CONFIRMING_EPISODES, Score

FIRST_SAVE_SECONDS = 5.0


def train(
    config: Config,
    out: str | Path | None = None,
    *,
    env_factory: Factory | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
) -> dict[str, Any]:
    """Train into the new run folder `out` (by default under runs/), and return its summary.

    `env_factory` makes a PyMARL-style environment, for a config whose env is "factory". Setting
    `stop` ends the run early, with its state saved and its summary written. Without it, Ctrl-C
    and SIGTERM do so, and then take their usual effect.
    """
    wandb_log.check(config)
    created = time.perf_counter()
    with interrupts.deferred(stop) as stop, ExitStack() as resources:
        parts = assemble(config, env_factory, stop, resources)
        path = run_folder.create(None if out is None else Path(out), parts.config)
        folder = resources.enter_context(closing(RunFolder(path)))
        return _Run(parts, folder, observer or Observer(), stop, created).run(None)


def resume(
    folder: str | Path,
    *,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    env_factory: Factory | None = None,
    observer: Observer | None = None,
    stop: threading.Event | None = None,
    init_copy: Path | None = None,
) -> dict[str, Any]:
    """Go on from a run's latest saved state, up to `steps` in all if given. Otherwise as `train`.

    A run that has finished is left as it is, unless `steps` or `settings` give it more to do.
    `init_copy` stands in for the weights of `init_from`, where those are on another machine.
    """
    created = time.perf_counter()
    path, observer = Path(folder), observer or Observer()
    origins.check_resumable(path)
    with interrupts.deferred(stop) as stop, ExitStack() as resources:
        opened = resources.enter_context(closing(RunFolder(path)))
        changes = dict(settings or {}) | ({} if steps is None else {"steps": steps})
        config, state = origins.resumed(opened, changes, observer.warned)
        if summary := origins.final_summary(opened, config, state):
            return summary | {"run_folder": str(path)}
        wandb_log.check(config)
        worker_events = len(logs.whole_lines(path / WORKERS))
        parts = assemble(config, env_factory, stop, resources, state, worker_events, init_copy)
        saved = None if state is None else state.tree["loop"]
        return _Run(parts, opened, observer, stop, created).run(saved)


class _Run:
    _logs: logs.Logs

    def __init__(
        self,
        parts: Parts,
        folder: RunFolder,
        observer: Observer,
        stop: threading.Event,
        created: float,
    ) -> None:
        self._config, self._machine = parts.config, parts.machine
        self._trainer, self._pool = parts.trainer, parts.pool
        self._folder, self._observer, self._stop = folder, observer, stop
        self._tester = Tester(parts, stop)
        self._wandb = wandb_log.WandbLog(parts.config, folder.path, observer.warned)
        self._guard = ReplayGuard(parts.machine.device)
        machine = parts.machine
        self._threads = ThreadCount(machine.learner_threads) if machine.yields_threads else None
        self._created, self._started = created, time.perf_counter()
        self._next_test, self._next_save = 0, 0.0
        self._actor_seconds = parts.trainer.actor.seconds

    def run(self, saved: dict[str, Any] | None) -> dict[str, Any]:
        self._folder.begin(self._config)
        if saved is not None:
            self._created -= saved["wall_seconds"]
            self._started -= saved["train_seconds"]
            self._next_test = saved["next_test"]
        self._logs = logs.Logs(self._folder.path, 0 if saved is None else saved["rows"])
        with closing(self._logs), self._wandb:
            if saved is None:
                self._save()
            connecting = time.perf_counter()
            self._wandb.start(self._logs.earlier)
            self._started += time.perf_counter() - connecting  # start-up is not training
            self._observer.started(self._config, self._folder.path, str(self._machine.device))
            if saved is not None:
                self._plan_save()
                self._observer.resumed(self._trainer.counters.env_steps)
            try:
                return self._finish(self._learn())
            except Halted:
                self._save()
                raise

    def _learn(self) -> str:
        """Run until there is a reason to end, and return it."""
        while not (status := self._ending()):
            if self._trainer.counters.env_steps < self._next_test:
                self._advance()
            elif self._reached_goal(self._test()):
                return "reached_win_rate"
        return status

    def _ending(self) -> str | None:
        if self._trainer.counters.env_steps >= self._config.steps:
            return "finished"
        return "interrupted" if self._stop.is_set() else None

    def _advance(self) -> bool:
        """Learn from an episode if there is one, and save if due. False once the run should end."""
        trainer = self._trainer
        if trainer.advance():
            self._observer.advanced(trainer.counters.env_steps)
            self._guard.check(trainer.replay.nbytes, len(trainer.replay.episodes))
        if self._threads is not None:
            self._threads.adjust()
        self._record_worker_events()
        if not self._folder.states.is_busy() and time.perf_counter() >= self._next_save:
            self._save(wait=False)
        return not self._ending()

    def _record_worker_events(self) -> None:
        counters = self._trainer.counters
        while self._pool and self._pool.supervisor.events:
            self._logs.add_worker_event(event := self._pool.supervisor.events.popleft())
            if event["event"] == "fault":
                counters.env_restarts += 1
                counters.broken_episodes += event["phase"] == "step"
                self._observer.warned(
                    f"environment {event['slot']} failed in a {event['phase']}: {event['cause']}"
                )

    def _test(self, *, final: bool = False) -> Score | None:
        """Play the test episodes, log a row and save the weights. None if stopped before that."""
        config, trainer = self._config, self._trainer
        weights, counters = self._weights(), replace(trainer.counters)
        has_row = counters.env_steps == self._logs.last_steps
        meanwhile = None if final else self._advance
        score = self._tester.play(config.test_episodes, 2 * has_row, meanwhile)
        self._record_worker_events()
        if score is None or has_row:
            return score
        with stage("save"):
            trainer.window.check_finite()
            row = asdict(counters) | self._clocks() | score.as_metrics() | trainer.window.metrics()
            row["epsilon"] = schedule.epsilon(config, counters.env_steps)
            row |= trainer.edge_metrics()
            before, self._actor_seconds = self._actor_seconds, trainer.actor.seconds
            shares = self._actor_seconds.since(before).shares()
            row |= {f"bottleneck_{name}": share for name, share in shares.items()}
            self._logs.add_row(row)
            self._folder.save_weights(replace(weights, score=(score.win_rate, score.mean_return)))
        self._wandb.add_row(row)
        self._observer.tested(row)
        trainer.window = Window()
        self._next_test = (counters.env_steps // config.test_interval + 1) * config.test_interval
        return score

    def _reached_goal(self, score: Score | None) -> bool:
        """The first short test to pass is usually a lucky one, so a long one has to agree."""
        goal = self._config.stop_at_win_rate
        if goal is None or score is None or score.win_rate < goal:
            return False
        # The weights that are confirmed must be the final ones, so learning waits.
        score = self._tester.play(CONFIRMING_EPISODES, 1)
        return score is not None and score.win_rate >= goal

    def _weights(self) -> Checkpoint:
        trainer = self._trainer
        return Checkpoint.of(trainer.learner.networks, self._config, trainer.counters.env_steps)

    def _save(self, *, wait: bool = True) -> None:
        trainer = self._trainer
        with stage("save"):
            trainer.exchange.pause()
            self._record_worker_events()
            trainer.window.check_finite()
            self._logs.sync()
            loop = self._clocks() | {"next_test": self._next_test, "rows": self._logs.rows}
            tree = {"trainer": trainer.state_dict(), "loop": loop}
            replay = trainer.replay.episodes if self._config.checkpoint_replay else ()
            self._folder.states.save(self._weights(), tree, replay)
            if wait:
                self._folder.states.wait()
        self._plan_save()

    def _plan_save(self) -> None:
        """A young run saves more often, so that a crash takes no more than a third of it."""
        wait = max(self._clocks()["wall_seconds"] / 2, FIRST_SAVE_SECONDS)
        self._next_save = time.perf_counter() + min(wait, self._config.checkpoint_seconds)

    def _clocks(self) -> dict[str, float]:
        now = time.perf_counter()
        training = now - self._started - self._tester.seconds
        return {"wall_seconds": now - self._created, "train_seconds": training}

    def _finish(self, status: str) -> dict[str, Any]:
        """Test the final weights on fresh episodes, write the summary, and save the state."""
        config, machine, trainer = self._config, self._machine, self._trainer
        trainer.exchange.pause()
        if is_saved := status == "interrupted":
            self._save()  # first, since a scheduler's SIGKILL may follow soon
        score, weights = self._test(final=True), self._weights()
        if score is None:
            status = "interrupted"
            trainer.window.check_finite()
            self._folder.save_weights(weights)
        untested = dict.fromkeys(("test_win_rate", "test_return", "test_length"))
        summary = {
            "format_version": FORMAT_VERSION,
            "status": status,
            "run_folder": str(self._folder.path),
            **config.model_dump(include={"map", "algo", "env", "preset", "seed", "precision"}),
            **asdict(trainer.counters),
            **self._clocks(),
            "test_episodes": score.episodes if score else 0,
            **(score.as_metrics() if score else untested),
            "bottleneck": trainer.actor.seconds.bottleneck(),
            "weights_sha256": weights.weights_sha256(),
            "device": str(machine.device),
            "kernels": machine.backend,
            "learner_threads": machine.learner_threads,
            "game": self._pool and self._pool.game,
            "versions": provenance.versions(),
            "hardware": provenance.describe_hardware(machine.device),
        }
        self._folder.write_summary(summary)
        if not is_saved:
            self._save()
        self._wandb.add_summary(summary)
        return summary
