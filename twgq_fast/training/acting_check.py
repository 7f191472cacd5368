"""The start-up check of acting as a graph on its own stream, which only a GPU can get wrong."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv, EnvSpec, Step
from twgq_fast.envs.device_simulator import DeviceSimulator
from twgq_fast.errors import TrainingError
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.models.networks import Networks
from twgq_fast.training import episode
from twgq_fast.training.actor import Actor
from twgq_fast.training.episode import TENSOR_FIELDS, Episode
from twgq_fast.training.exchange import Exchange
from twgq_fast.training.graphs import ADVICE, changed_alike
from twgq_fast.training.hardware import Machine
from twgq_fast.training.run_scenario import scenario_of

SUBJECT = "acting as a CUDA graph on its own stream"
MAX_SLOTS = 64
EPISODE_LIMIT = 4
STEPS = 23  # a reset and whole episodes, and then some steps for the memory to show
STEPS_PER_VERSION = 9
GAP = 100  # between the Q-values of two actions, so that no rounding can change a choice
DELAY_CYCLES = 4_000_000  # about 2 ms, in which a stream that fails to wait gets ahead


def check_acting(config: Config, env: BatchedEnv, machine: Machine) -> None:
    """Stop unless a short stretch of play comes out the same with graphs and without.

    It has environments, weights and seeds of its own, of the kind and sizes of the run's.
    """
    if not machine.graphs:
        return
    count = min(env.num_envs, MAX_SLOTS)

    def open_env() -> BatchedEnv:
        if not isinstance(env, DeviceSimulator):
            return Erratic(replace(env.spec, episode_limit=EPISODE_LIMIT), count)
        scenario = scenario_of(config).model_copy(update={"episode_limit": EPISODE_LIMIT})
        return DeviceSimulator(scenario, count, 0, machine.device)

    exact, memory = _play(open_env, config, machine, graphs=False)
    try:
        episodes, carried = _play(open_env, config, machine, graphs=True)
    except (TrainingError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # wrong flags can break the host's bookkeeping in any way
        raise TrainingError(f"{SUBJECT} failed: {error!r}; {ADVICE}") from error
    wrong = [name for name in exact if not torch.equal(episodes[name], exact[name])]
    for name, expected in memory.items():
        if not changed_alike(torch.zeros_like(expected), carried[name], expected):
            wrong.append(name)
    if wrong:
        raise TrainingError(f"{SUBJECT} gives wrong {', '.join(wrong)}; {ADVICE}")


def _play(
    open_env: Callable[[], BatchedEnv], config: Config, machine: Machine, *, graphs: bool
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The episodes as the learner's stream reads them, and the agents' memory at the end."""
    settings = {"epsilon_start": 0.3, "epsilon_end": 0.3, "bootstrap_timeouts": True}
    # No episode earns an update, so the actor never waits for one.
    config = config.model_copy(update=settings | {"updates_per_episode": 0})
    rng, read = np.random.default_rng(0), []
    with closing(open_env()) as env:
        agent = Networks(env.spec, config).agent.to(machine.device).requires_grad_(False)
        weights = flatten_parameters(agent)
        actor = Actor(env, agent, config, machine.storage(env.spec), 0, graphs=graphs)
        exchange = Exchange(actor, weights.clone(), 0, None)
        for step in range(STEPS):
            if step % STEPS_PER_VERSION == 0:
                agent.head.bias.copy_(torch.from_numpy(GAP * rng.permutation(env.spec.n_actions)))
                published = torch.zeros_like(weights)
                _keep_busy(machine.device)
                exchange.publish(step + 1, published.copy_(weights))
            read += _read_late(exchange, machine.device)
        return episode.join(read), actor.player.memory()


def _read_late(exchange: Exchange, device: torch.device) -> list[Episode]:
    """Copies of one step's episodes, which are freed while the copies may still be queued."""
    if (first := exchange.take()) is None:
        return []
    ended = [first, *exchange.pending]
    exchange.pending.clear()
    _keep_busy(device)
    return [replace(e, **{name: getattr(e, name).clone() for name in TENSOR_FIELDS}) for e in ended]


def _keep_busy(device: torch.device) -> None:
    """Hold up the current stream, as the learner's updates do."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda._sleep(DELAY_CYCLES)


class Erratic:
    """Host environments that show noise, are ready at random, and pay the sum of their actions."""

    def __init__(self, spec: EnvSpec, num_envs: int) -> None:
        self.spec, self.num_envs, self.idle_seconds = spec, num_envs, 0.0
        self._rng = np.random.default_rng(0)
        self._steps, self._reward = np.zeros(num_envs, np.int64), np.zeros(num_envs, np.float32)
        self._slots = np.arange(num_envs)

    def reset(self) -> Step:
        self._steps[:] = 0
        return self._report(np.arange(self.num_envs))

    def step(self, actions: Tensor) -> Step:
        self._steps[self._slots] += 1
        self._reward[self._slots] = actions.numpy().sum(1)
        return self._report(np.flatnonzero(self._rng.random(self.num_envs) < 0.6))

    def close(self) -> None:
        pass

    def _report(self, slots: NDArray) -> Step:
        self._slots, steps = slots, self._steps[slots]
        truncated = steps == self.spec.episode_limit
        won = (steps > 0) & ~truncated & (self._rng.random(len(slots)) < 0.2)
        self._steps[slots[truncated | won]] = 0
        arrays = {"slots": slots, "restarted": steps == 0, "reward": self._reward[slots]}
        arrays |= {"terminated": won, "truncated": truncated, "won": won} | self._view(len(slots))
        arrays |= {f"final_{name}": array for name, array in self._view(len(slots)).items()}
        return Step(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def _view(self, count: int) -> dict[str, NDArray]:
        spec, random = self.spec, self._rng.random
        chances = random((count, spec.n_agents, spec.n_actions))
        return {
            "obs": random((count, spec.n_agents, spec.obs_dim), np.float32),
            "state": random((count, spec.state_dim), np.float32),
            "avail_actions": chances >= chances.max(-1, keepdims=True) / 2,
        }
