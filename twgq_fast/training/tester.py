"""Where and how a run plays its test episodes."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from twgq_fast.envs.base import BatchedEnv
from twgq_fast.training.environments import open_simulator
from twgq_fast.training.player import Player, make_player
from twgq_fast.training.startup import Parts
from twgq_fast.training.streams import Published
from twgq_fast.training.tracing import stage
from twgq_fast.training.trainer import Seeds
from twgq_fast.training.trial import MAX_TEST_ENVS, Score, Trial, play

STREAMS = 3


class Tester:
    """Tests the learner's weights. `seconds` is how long learning has stood still for that."""

    def __init__(self, parts: Parts, stop: threading.Event) -> None:
        self._parts, self._trainer, self._stop = parts, parts.trainer, stop
        self._players: dict[int, Player] = {}  # by their number of environments
        self.seconds = 0.0

    def play(
        self, episodes: int, stream: int, meanwhile: Callable[[], bool] | None = None
    ) -> Score | None:
        """The score of the weights as they are now, or None if stopped while workers play.

        Simulated tests have battles of their own, which follow from the run's steps and `stream`.
        Workers take turns at test episodes, while `meanwhile` learns until it returns False.
        """
        pool, trial = self._parts.pool, None
        if pool is not None:
            trial = self._trainer.actor.trial = Trial(self._player(pool.num_envs), episodes)
            while trial.score is None and meanwhile and meanwhile():
                pass
        start = time.perf_counter()
        with stage("test"):
            score = self._simulate(episodes, stream) if trial is None else self._play_out(trial)
        self.seconds += time.perf_counter() - start
        return score

    def _simulate(self, episodes: int, stream: int) -> Score:
        config, trainer = self._parts.config, self._trainer
        seed = (Seeds.of(config).test + STREAMS * trainer.counters.env_steps + stream) % 2**64
        return play(self._player(min(episodes, MAX_TEST_ENVS)), episodes, seed)

    def _player(self, count: int) -> Player:
        """A player of `count` environments with the learner's weights. Its graph is kept."""
        parts, learner = self._parts, self._trainer.learner
        if count not in self._players:
            env: BatchedEnv | None = parts.pool
            if env is None:
                threads = parts.machine.actor_threads
                env = open_simulator(parts.config, parts.machine, count, 0, threads=threads)
                parts.resources.enter_context(closing(env))
            if graphs := parts.machine.graphs:
                self._trainer.exchange.pause()
            self._players[count] = make_player(learner.networks.agent, env, graphs=graphs)
        player = self._players[count]
        player.load(Published.now(self._trainer.counters.updates, learner.agent_weights()))
        return player

    def _play_out(self, trial: Trial) -> Score | None:
        """Take the workers from the actor, whose episodes under way are given up."""
        if trial.score is not None or self._stop.is_set():
            return trial.score
        actor, exchange = self._trainer.actor, self._trainer.exchange
        exchange.pause()
        exchange.raise_error()
        view, actor.view = actor.view, None
        # Cutting off test episodes that have begun would favour short ones.
        return trial.play_out(view if trial.playing.any() else None, self._stop)
