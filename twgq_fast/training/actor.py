"""The actor: plays ε-greedy episodes in a batch of environments and records them."""

import copy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.models.agent import Agent, input_width
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.training import schedule
from twgq_fast.training.episode import Episode
from twgq_fast.training.policy import Policy
from twgq_fast.training.tracing import stage


class Actor:
    """Acts with its own copy of `agent`, and stores inputs and states as `storage`."""

    def __init__(
        self, env: BatchedEnv, agent: Agent, config: Config, storage: torch.dtype, seed: int
    ) -> None:
        spec, slots = env.spec, env.num_envs
        self._env, self._config, self._storage = env, config, storage
        self._bootstraps = config.bootstrap_timeouts or not spec.timeout_is_terminal
        agent = copy.deepcopy(agent).requires_grad_(False)
        self._weights = flatten_parameters(agent)
        self._policy = Policy(agent, spec, slots)
        self._rng = np.random.default_rng(seed)
        self.version = 0  # the updates behind the weights in use
        self.episodes = 0
        self.env_steps = 0  # in finished episodes

        self._slots = np.arange(slots)
        self._time = np.zeros(slots, np.int64)
        self._epsilon = np.full((slots, 1, 1), schedule.epsilon(config, 0))
        rows = (slots, spec.episode_limit + 1)
        self._inputs = np.zeros((*rows, spec.n_agents, input_width(spec)), np.float32)
        self._state = np.zeros((*rows, spec.state_dim), np.float32)
        self._avail = np.zeros((*rows, spec.n_agents, spec.n_actions), np.bool_)
        self._actions = np.zeros((*rows, spec.n_agents), np.int64)
        self._reward = np.zeros(rows, np.float32)
        self._lag = np.zeros(rows, np.int64)
        self._view = env.reset()

    @property
    def updates_due(self) -> int:
        return schedule.updates_due(self._config, self.episodes)

    def load(self, version: int, weights: Tensor) -> None:
        """Act with `weights` from the next step on. The agents' memory carries over."""
        if version != self.version:
            self.version = version
            self._weights.copy_(weights)

    def step(self) -> list[Episode]:
        """Step every environment once, and return the episodes that ended."""
        slots, policy = self._slots, self._policy
        with stage("act"):
            inputs = policy.inputs(slots, self._view.obs.numpy())
            avail = self._view.avail_actions.numpy()
            q = policy.values(slots, inputs)
            explores = self._rng.random((*q.shape[:2], 1)) < self._epsilon
            scores = np.where(explores, self._rng.random(q.shape, np.float32), q)
            actions = policy.choose(slots, scores, avail)
            now = slots, self._time
            self._inputs[now], self._state[now] = inputs, self._view.state.numpy()
            self._avail[now], self._actions[now] = avail, actions
            self._lag[now] = self.updates_due - self.version
        with stage("environment"):
            self._view = view = self._env.step(torch.from_numpy(actions))
        self._reward[now] = view.reward.numpy()
        self._time += 1
        ended = np.flatnonzero(view.terminated.numpy() | view.truncated.numpy())
        if len(ended) == 0:
            return []
        with stage("collect"):
            episodes = [self._finish(slot) for slot in ended.tolist()]
            self.episodes += len(episodes)
            self.env_steps += sum(episode.steps for episode in episodes)
            self._time[ended] = 0
            self._epsilon[ended] = schedule.epsilon(self._config, self.env_steps)
            policy.reset(ended)
        return episodes

    def _finish(self, slot: int) -> Episode:
        view, steps = self._view, int(self._time[slot])
        bootstraps = self._bootstraps and bool(view.truncated[slot])
        if bootstraps:
            last = slot, steps
            obs = view.final_obs[slot, None].numpy()
            self._inputs[last] = self._policy.inputs(self._slots[slot, None], obs)[0]
            self._state[last] = view.final_state[slot].numpy()
            self._avail[last] = view.final_avail_actions[slot].numpy()
            self._actions[last] = self._reward[last] = 0

        def rows(array: NDArray, dtype: torch.dtype | None = None) -> Tensor:
            return torch.from_numpy(array[slot, : steps + bootstraps]).to(dtype=dtype, copy=True)

        return Episode(
            inputs=rows(self._inputs, self._storage),
            state=rows(self._state, self._storage),
            avail_actions=rows(self._avail),
            actions=rows(self._actions),
            reward=rows(self._reward),
            steps=steps,
            bootstraps=bootstraps,
            won=bool(view.won[slot]),
            total_reward=float(self._reward[slot, :steps].sum()),
            mean_lag=float(self._lag[slot, :steps].mean()),
            max_lag=int(self._lag[slot, :steps].max()),
        )
