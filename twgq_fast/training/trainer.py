"""Actor, replay and learner together: all that learns, and all that a resumed run restores."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.models.networks import Networks
from twgq_fast.training import episode
from twgq_fast.training.actor import Actor
from twgq_fast.training.episode import Episode
from twgq_fast.training.exchange import Exchange
from twgq_fast.training.hardware import Machine
from twgq_fast.training.learner import Learner
from twgq_fast.training.metrics import Counters, Window, edge_metrics
from twgq_fast.training.replay import Replay
from twgq_fast.training.schedule import Pace
from twgq_fast.training.tracing import stage
from twgq_fast.training.updater import updater


class Seeds(NamedTuple):
    env: int
    test: int
    weights: int
    actor: int
    replay: int

    @classmethod
    def of(cls, config: Config) -> "Seeds":
        return cls(*np.random.SeedSequence(config.seed).generate_state(5, np.uint64).tolist())


class Trainer:
    """Trains `networks` in place on the episodes of `env`."""

    def __init__(
        self, env: BatchedEnv, networks: Networks, config: Config, machine: Machine
    ) -> None:
        self._config, seeds = config, Seeds.of(config)
        self.actor = Actor(
            env,
            networks.agent,
            config,
            machine.storage(env.spec),
            seeds.actor,
            graphs=machine.graphs,
        )
        self.learner = Learner(networks, config, machine.dtype)
        self.replay = Replay(config.replay_episodes, machine.device, seeds.replay)
        self.exchange = Exchange(
            self.actor,
            self.learner.agent_weights(),
            config.max_policy_lag,
            None if machine.in_turn else machine.actor_threads,
        )
        self.counters, self.window = Counters(), Window()
        self._update = updater(self.learner, env.spec, machine, self.exchange.pause)
        self._replayed = 0  # steps in the latest batch
        self._saved_edges: dict[str, float] = {}

    def advance(self) -> bool:
        """Take an episode and make the updates it earns. False if none has ended yet."""
        if (taken := self.exchange.take()) is None:
            return False
        config, counters = self._config, self.counters
        with stage("store"):
            self.replay.add(taken)
        self.window.add_episode(taken)
        counters.episodes += 1
        counters.env_steps += taken.steps
        while counters.updates < self.actor.pace.updates_due(counters.episodes):
            with stage("sample"):
                episodes = self.replay.sample(config.batch_size)
            self._replayed = sum(episode.steps for episode in episodes)
            with stage("update"):
                self.window.add_update(self._update(episodes), self._replayed)
            counters.updates += 1
            counters.replayed_steps += self._replayed
            self._publish()
        if counters.episodes % config.target_update_episodes == 0:
            self.learner.update_target()
        return True

    def edge_metrics(self) -> dict[str, float]:
        """Of the latest batch, which may be from before the run was resumed."""
        logits, graph = self.learner.edge_logits, self.learner.networks.agent.graph
        if logits is None or graph is None:
            return self._saved_edges
        # Idle rows come last, so the first rows are all real.
        return edge_metrics(graph.strengths(logits[: self._replayed].float()))

    def state_dict(self) -> dict[str, Any]:
        """Everything but the weights and replay's episodes. It holds until the next `advance`."""
        self.exchange.pause()
        pending, pace = self.exchange.pending, self.actor.pace
        return {
            "counters": asdict(self.counters),
            "pace": {"episodes": pace.episodes, "updates": pace.updates},
            "window": self.window.state_dict(),
            "edges": self.edge_metrics(),
            "learner": self.learner.tensors(),
            "replay_rng": self.replay.rng.bit_generator.state,
            "actor": self.actor.state_dict(),
            "pending": episode.join(pending) if pending else None,
        }

    def load_state_dict(self, state: dict[str, Any], replay: Iterable[Episode]) -> None:
        """Without `replay`, learning waits for a batch of new episodes."""
        self.counters = counters = Counters(**state["counters"])
        for name, tensor in self.learner.tensors().items():
            tensor.copy_(state["learner"][name])
        for saved in replay:
            self.replay.add(saved)
        self.replay.rng.bit_generator.state = state["replay_rng"]
        self.actor.load_state_dict(state["actor"])
        self.actor.pace = (
            Pace(self._config, **state["pace"])
            if self.replay.episodes
            else Pace(self._config, counters.episodes, counters.updates)
        )
        if state["pending"]:
            self.exchange.pending.extend(episode.split(state["pending"]))
        self.window.load_state_dict(state["window"])
        self._saved_edges = state["edges"]
        self._publish()

    def _publish(self) -> None:
        with stage("publish"):
            self.exchange.publish(self.counters.updates, self.learner.agent_weights())
