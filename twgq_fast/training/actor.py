"""The actor: plays ε-greedy episodes in whichever environments are ready, and records them."""

import time
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv, Repeatable, Step
from twgq_fast.models.agent import Agent
from twgq_fast.training import schedule
from twgq_fast.training.bottleneck import Seconds
from twgq_fast.training.episode import TENSOR_FIELDS, Episode
from twgq_fast.training.player import make_player
from twgq_fast.training.policy import random_floor
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.streams import Published
from twgq_fast.training.tracing import stage
from twgq_fast.training.trial import Trial


class Actor:
    """Acts with its own copy of `agent`, and stores observations and states as `storage`.

    Its episodes lie on the agent's device. With `graphs`, a step is one CUDA graph on a stream of
    its own, which is captured here.

    Attributes:
        trial: test episodes to play between the training ones. Another thread may set it.
        view: the environments that await actions, once they have been reset.
    """

    def __init__(
        self,
        env: BatchedEnv,
        agent: Agent,
        config: Config,
        storage: torch.dtype,
        seed: int,
        *,
        graphs: bool = False,
    ) -> None:
        spec, slots = env.spec, env.num_envs
        self._env, self._config = env, config
        self._bootstraps = config.bootstrap_timeouts or not spec.timeout_is_terminal
        self._recorder = Recorder(spec, slots, storage, next(agent.parameters()).device)
        self.player = make_player(agent, env, self._recorder, graphs=graphs)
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

    def load(self, published: Published) -> None:
        """Act with these weights from the next step on. The agents' memory carries over."""
        if published.version != self.version:
            self.version = published.version
            self.player.load(published)

    def step(self) -> list[Episode]:
        """Act in the environments that are ready, and return the training episodes that ended."""
        entered, trial = time.perf_counter(), self.trial
        if trial is not None and trial.score is not None:
            trial = None
        with stage("act"):
            actions = None if self.view is None else self._act(self.view, trial)
        acted = time.perf_counter()
        with stage("environment"):
            view = self.player.reset() if actions is None else self.player.step(actions)
        stepped = time.perf_counter()
        with stage("collect"):
            self.view, episodes = view, self._observe(view, trial)
        left, spent = time.perf_counter(), self.seconds
        away, self._left_at = entered - (self._left_at or entered), left
        self.seconds = Seconds(
            total=spent.total + away + left - entered,
            idle=self.player.idle_seconds,
            inference=spent.inference + acted - entered + left - stepped,
            learner=spent.learner + away,
        )
        return episodes

    def _act(self, view: Step, trial: Trial | None) -> NDArray:
        slots, rows, spec = view.slots.numpy(), None, self._env.spec
        if trial is not None:
            slots = slots[rows := np.flatnonzero(~trial.playing[slots])]
        explores = self._rng.random((len(slots), spec.n_agents)) < self._epsilon[slots, 0]
        self._recorder.note_lag(slots, self.updates_due - self.version)
        actions = self.player.act(view, rows, random_floor(explores, spec.n_actions, self._rng))
        return actions if trial is None else trial.act(view, actions)

    def _observe(self, view: Step, trial: Trial | None) -> list[Episode]:
        slots, reward = view.slots.numpy(), view.reward.numpy()
        ended = view.terminated.numpy() | view.truncated.numpy()
        starting = slots[ended | view.restarted.numpy()]
        if trial is not None:
            training = ~trial.playing[slots]
            slots, reward, ended = slots[training], reward[training], ended & training
        self._recorder.advance(slots, reward)
        episodes = []
        if len(starting):
            if finished := ended.nonzero()[0].tolist():
                episodes = self._finish(view, finished)
            self._recorder.steps[starting] = 0
            self._epsilon[starting] = schedule.epsilon(self._config, self.env_steps)
            self.player.forget(starting)
        if trial is not None:
            trial.observe(view)
        return episodes

    def _finish(self, view: Step, rows: list[int]) -> list[Episode]:
        recorder, lane, episodes = self._recorder, self.player.lane, []
        slots, truncated, won = view.slots.tolist(), view.truncated.tolist(), view.won.tolist()
        with lane.use():
            for row in rows:
                if bootstraps := self._bootstraps and truncated[row]:
                    last = view.final_obs[row], view.final_state[row], view.final_avail_actions[row]
                    recorder.write_last_view(slots[row], *last)
                episodes.append(recorder.episode(slots[row], bootstraps=bootstraps, won=won[row]))
                self.env_steps += episodes[-1].steps
        lane.hand_over(getattr(episode, name) for episode in episodes for name in TENSOR_FIELDS)
        self.episodes += len(episodes)
        return episodes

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
                "memory": self.player.memory(),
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
        for name, tensor in self.player.memory().items():
            tensor.copy_(battles["memory"][name])
        self.player.lane.catch_up()
        openings = battles["openings"].numpy().view(np.uint64)
        view = self.player.repeat(openings, recorder.actions(), recorder.steps)
        # Under other rules the same actions lead elsewhere, and the battles start afresh.
        if view is not None and torch.equal(view.state.cpu(), battles["state"].cpu()):
            self.view = view
