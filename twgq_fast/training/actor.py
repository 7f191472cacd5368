"""The actor: plays ε-greedy episodes in whichever environments are ready, and records them."""

import copy
import time
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv, Repeatable, Step
from twgq_fast.models.agent import Agent
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.training import schedule
from twgq_fast.training.bottleneck import Seconds
from twgq_fast.training.episode import Episode
from twgq_fast.training.policy import Policy
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.tracing import stage
from twgq_fast.training.trial import Trial


class Actor:
    """Acts with its own copy of `agent`, and stores observations and states as `storage`.

    Attributes:
        trial: test episodes to play between the training ones. Another thread may set it.
        view: the environments that await actions, once they have been reset.
    """

    def __init__(
        self, env: BatchedEnv, agent: Agent, config: Config, storage: torch.dtype, seed: int
    ) -> None:
        spec, slots = env.spec, env.num_envs
        self._env, self._config = env, config
        self._bootstraps = config.bootstrap_timeouts or not spec.timeout_is_terminal
        agent = copy.deepcopy(agent).requires_grad_(False)
        self._weights = flatten_parameters(agent)
        self._policy = Policy(agent, spec, slots)
        self._recorder = Recorder(spec, slots, storage)
        self._epsilon = np.zeros((slots, 1, 1))
        self._rng = np.random.default_rng(seed)
        self.pace = schedule.Pace(config)
        self.version = 0  # the updates behind the weights in use
        self.episodes = 0
        self.env_steps = 0  # in finished episodes
        self.trial: Trial | None = None
        self.view: Step | None = None
        self.seconds = Seconds()
        self._left_at: float | None = None

    @property
    def updates_due(self) -> int:
        return self.pace.updates_due(self.episodes)

    def load(self, version: int, weights: Tensor) -> None:
        """Act with `weights` from the next step on. The agents' memory carries over."""
        if version != self.version:
            self.version = version
            self._weights.copy_(weights)

    def step(self) -> list[Episode]:
        """Act in the environments that are ready, and return the training episodes that ended."""
        entered, trial = time.perf_counter(), self.trial
        if trial is not None and trial.score is not None:
            trial = None
        with stage("act"):
            actions = None if self.view is None else self._act(self.view, trial)
        acted = time.perf_counter()
        with stage("environment"):
            view = self._env.reset() if actions is None else self._env.step(actions)
        stepped = time.perf_counter()
        with stage("collect"):
            self.view, episodes = view, self._observe(view, trial)
        left, spent = time.perf_counter(), self.seconds
        away, self._left_at = entered - (self._left_at or entered), left
        self.seconds = Seconds(
            total=spent.total + away + left - entered,
            idle=self._env.idle_seconds,
            inference=spent.inference + acted - entered + left - stepped,
            learner=spent.learner + away,
        )
        return episodes

    def _act(self, view: Step, trial: Trial | None) -> Tensor:
        actions = np.empty(view.avail_actions.shape[:2], np.int64)
        rows, policy = _training_rows(view, trial), self._policy
        if len(slots := view.slots.numpy()[rows]):
            obs, avail = view.obs.numpy()[rows], view.avail_actions.numpy()[rows]
            q = policy.values(slots, obs)
            explores = self._rng.random((*q.shape[:2], 1)) < self._epsilon[slots]
            scores = np.where(explores, self._rng.random(q.shape, np.float32), q)
            actions[rows] = chosen = policy.choose(slots, scores, avail)
            self._recorder.write(
                slots,
                obs=obs,
                state=view.state.numpy()[rows],
                avail_actions=avail,
                actions=chosen,
                lag=self.updates_due - self.version,
            )
        if trial is not None:
            trial.act(view, actions)
        return torch.from_numpy(actions)

    def _observe(self, view: Step, trial: Trial | None) -> list[Episode]:
        slots, rows = view.slots.numpy(), _training_rows(view, trial)
        self._recorder.advance(slots[rows], view.reward.numpy()[rows])
        ended = view.terminated.numpy() | view.truncated.numpy()
        episodes = []
        if len(starting := slots[ended | view.restarted.numpy()]):
            finished = np.arange(len(slots))[rows][ended[rows]]
            episodes = [self._finish(view, row) for row in finished.tolist()]
            self.episodes += len(episodes)
            self.env_steps += sum(episode.steps for episode in episodes)
            self._recorder.steps[starting] = 0
            self._epsilon[starting] = schedule.epsilon(self._config, self.env_steps)
            self._policy.reset(starting)
        if trial is not None:
            trial.observe(view)
        return episodes

    def _finish(self, view: Step, row: int) -> Episode:
        slot = int(view.slots[row])
        bootstraps = self._bootstraps and bool(view.truncated[row])
        if bootstraps:
            self._recorder.write(
                slot,
                obs=view.final_obs[row].numpy(),
                state=view.final_state[row].numpy(),
                avail_actions=view.final_avail_actions[row].numpy(),
                actions=0,
                reward=0,
            )
        return self._recorder.episode(slot, bootstraps=bootstraps, won=bool(view.won[row]))

    def state_dict(self) -> dict[str, Any]:
        """Its counters and random state, and the battles under way where they can be repeated."""
        state: dict[str, Any] = {
            "episodes": self.episodes,
            "env_steps": self.env_steps,
            "rng": self._rng.bit_generator.state,
        }
        if isinstance(self._env, Repeatable) and self.view is not None:
            state["battles"] = {
                "openings": torch.from_numpy(self._env.openings().view(np.int64)),
                "state": self.view.state,
                "epsilon": torch.from_numpy(self._epsilon),
                "memory": self._policy.memory(),
                "steps": self._recorder.state_dict(),
            }
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episodes, self.env_steps = state["episodes"], state["env_steps"]
        self._rng.bit_generator.state = state["rng"]
        self.version = -1  # so that the next weights are taken
        if not (isinstance(self._env, Repeatable) and (battles := state.get("battles"))):
            return
        recorder = self._recorder
        recorder.load_state_dict(battles["steps"])
        self._epsilon[:] = battles["epsilon"].numpy()
        for name, tensor in self._policy.memory().items():
            tensor.copy_(battles["memory"][name])
        openings = battles["openings"].numpy().view(np.uint64)
        view = self._env.repeat(openings, recorder.actions, recorder.steps)
        # Under other rules the same actions lead elsewhere, and the battles start afresh.
        if view is not None and torch.equal(view.state, battles["state"]):
            self.view = view


def _training_rows(view: Step, trial: Trial | None) -> NDArray | slice:
    return slice(None) if trial is None else np.flatnonzero(~trial.playing[view.slots.numpy()])
