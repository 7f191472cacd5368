"""A copy of the agent that acts in a batch of environments, wherever each of the two runs.

What a step computes is written once, in `Player._decide`. The subclasses only carry its inputs to
a device and its results back.
"""

import copy
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.envs.base import BatchedEnv, Repeatable, Step
from twgq_fast.envs.device_simulator import DeviceSimulator
from twgq_fast.errors import TrainingError
from twgq_fast.models.agent import Agent
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.training.arrays import Array
from twgq_fast.training.graphs import ADVICE, GraphPool, Work
from twgq_fast.training.policy import GREEDY, Policy, random_floor
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.streams import Lane, Layout, Mailbox, Published

FLAGS = ("restarted", "reward", "terminated", "truncated", "won")


def make_player(
    agent: Agent, env: BatchedEnv, recorder: Recorder | None = None, *, graphs: bool = False
) -> "Player":
    """A player on the device of `agent`. With `graphs`, no other thread may be using a GPU."""
    device = next(agent.parameters()).device
    lane = Lane(device, separate=graphs)
    if isinstance(env, DeviceSimulator):
        return ResidentPlayer(agent, env, recorder, lane, graphs)
    if graphs or device.type != "cpu":
        return DevicePlayer(agent, env, recorder, lane, graphs)
    return Player(agent, env, recorder, lane)


class Player:
    """Acts in `env` on the CPU, and writes what it sees and does into `recorder` if there is one.

    Any thread may use a player, but only one at a time.
    """

    def __init__(
        self, agent: Agent, env: BatchedEnv, recorder: Recorder | None, lane: Lane, spare: int = 0
    ) -> None:
        self.env, self.lane, self._recorder = env, lane, recorder
        agent = copy.deepcopy(agent).requires_grad_(False)
        self._weights = flatten_parameters(agent)
        self._policy = Policy(agent, env.spec, env.num_envs + spare, explores=recorder is not None)

    @property
    def idle_seconds(self) -> float:
        return self.env.idle_seconds

    def load(self, published: Published) -> None:
        """Act with these weights from the next step on. The agents' memory carries over."""
        self.lane.receive(published, self._weights)

    def forget(self, slots: NDArray) -> None:
        """Clear the memory of `slots`, whose episodes begin."""
        self._policy.reset(slots)

    def memory(self) -> dict[str, Tensor]:
        """As `Policy.memory`. After writing to it, let the lane catch up."""
        return {name: t[: self.env.num_envs] for name, t in self._policy.memory().items()}

    def reset(self) -> Step:
        return self.env.reset()

    def repeat(self, openings: NDArray, actions: NDArray, steps: NDArray) -> Step | None:
        assert isinstance(self.env, Repeatable)
        return self.env.repeat(openings, actions, steps)

    def act(
        self,
        view: Step,
        rows: NDArray | None = None,
        floor: NDArray = GREEDY,
        actions: NDArray | None = None,
    ) -> NDArray:
        """The actions [E, N] to `step` with, chosen in `rows` of the latest `view` or in all.

        `floor` is as for `best_available`. Other rows keep `actions`, or take any that is legal.
        """
        seen = {"slots": view.slots, "obs": view.obs, "avail": view.avail_actions}
        if self._recorder is not None:
            seen["state"] = view.state
        turn = {name: tensor.numpy() for name, tensor in seen.items()}
        if rows is None and len(turn["slots"]):
            return self._choose(self._completed(turn, floor))
        if actions is None:
            actions = turn["avail"].argmax(-1)
        if rows is not None and len(rows):
            turn = {name: array[rows] for name, array in turn.items()}
            actions[rows] = self._choose(self._completed(turn, floor))
        return actions

    def step(self, actions: NDArray) -> Step:
        return self.env.step(torch.from_numpy(actions))

    def _completed(self, turn: dict[str, NDArray], floor: NDArray) -> dict[str, NDArray]:
        turn["floor"] = floor
        if self._recorder is not None:
            turn["rows"] = self._recorder.rows(turn["slots"])
        return turn

    def _choose(self, turn: dict[str, NDArray]) -> NDArray:
        with torch.inference_mode():
            return self._decide(turn)[1]

    def _decide(self, turn: Mapping[str, Array]) -> tuple[Any, Any]:
        """Q-values [B, N, A] and actions [B, N], as the kind of array that `turn` holds."""
        slots, obs, avail = turn["slots"], turn["obs"], turn["avail"]
        q = self._policy.values(slots, obs)
        actions = self._policy.choose(slots, q, avail, turn["floor"])
        if self._recorder is not None:
            self._recorder.write(turn["rows"], obs, turn["state"], avail, actions)
        return q, actions


class _FixedPlayer(Player):
    """A step of fixed shapes on a device: one copy there, one launch and one copy back.

    Each slot has a spare twin, which stands in wherever a list of slots has to be padded.
    """

    def __init__(
        self,
        agent: Agent,
        env: BatchedEnv,
        recorder: Recorder | None,
        lane: Lane,
        inputs: Layout,
        outputs: Layout,
    ) -> None:
        count, spec = env.num_envs, env.spec
        super().__init__(agent, env, recorder, lane, spare=count)
        shape = count, spec.n_agents, spec.n_actions
        lists = dict.fromkeys(("slots", "rows", "starting"), ((count,), torch.int64))
        self._inbox = Mailbox({**lists, "floor": (shape, torch.float32), **inputs}, lane)
        self._outbox = Mailbox(outputs, lane)
        self._q = torch.zeros(shape, device=lane.device)  # kept for the graph's check
        self._slots = np.arange(count)
        self._spare = self._slots + count
        self._inbox.arrays["starting"][:] = self._spare
        self._launch: Work = self._work

    def forget(self, slots: NDArray) -> None:
        self._inbox.arrays["starting"][slots] = slots

    def memory(self) -> dict[str, Tensor]:
        with self.lane.use():
            self._policy.reset(self._inbox.host["starting"].to(self.lane.device))
        return super().memory()

    def _work(self) -> None:
        """All that the graph holds."""
        raise NotImplementedError

    def _decide_on_device(self, turn: Mapping[str, Tensor]) -> Tensor:
        self._policy.reset(turn["starting"])
        q, actions = self._decide(turn)
        self._q.copy_(q)
        return actions

    def _post(self, turn: dict[str, NDArray]) -> None:
        count, arrays = len(turn["slots"]), self._inbox.arrays
        for name, values in turn.items():
            arrays[name][:count] = values
        arrays["slots"][count:] = self._spare[count:]
        if self._recorder is not None:
            arrays["rows"][count:] = self._recorder.spare_row

    def _run(self) -> None:
        with self.lane.use():
            self._inbox.upload()
            self._launch()
            self._outbox.download()
        self._inbox.arrays["starting"][:] = self._spare

    def _capture(self, state: Mapping[str, Tensor]) -> None:
        """Capture `_work`, which writes `state` besides what all players write."""
        # Every agent explores, so that a near-tie of Q-values cannot fail the graph's check.
        explores = np.ones(self._q.shape[:2], np.bool_)
        floor = random_floor(explores, self.env.spec.n_actions, np.random.default_rng(0))
        self._post(self._completed({"slots": self._slots}, floor))
        self._inbox.upload()
        written = {**self._policy.memory(), **self._outbox.device, "Q-value": self._q}
        written |= {f"simulator {name}": tensor for name, tensor in state.items()}
        if self._recorder is not None:
            written |= {f"recorded {name}": t for name, t in self._recorder.first_rows().items()}
        self._launch = GraphPool(self.lane.device).capture("the acting step", self._work, written)


class DevicePlayer(_FixedPlayer):
    """Acts on a device in environments on the host, any part of which may be ready."""

    def __init__(
        self, agent: Agent, env: BatchedEnv, recorder: Recorder | None, lane: Lane, graphs: bool
    ) -> None:
        spec, team = env.spec, (env.num_envs, env.spec.n_agents)
        inputs: dict[str, tuple[tuple[int, ...], torch.dtype]] = {
            "obs": ((*team, spec.obs_dim), torch.float32),
            "avail": ((*team, spec.n_actions), torch.bool),
        }
        if recorder is not None:
            inputs["state"] = (env.num_envs, spec.state_dim), torch.float32
        super().__init__(agent, env, recorder, lane, inputs, {"actions": (team, torch.int64)})
        if graphs:
            for name in inputs:
                self._inbox.arrays[name][:] = 1
            self._capture({})
        lane.catch_up()

    def _work(self) -> None:
        self._outbox.device["actions"].copy_(self._decide_on_device(self._inbox.device))

    def _choose(self, turn: dict[str, NDArray]) -> NDArray:
        self._post(turn)
        self._run()
        return self._outbox.arrays["actions"][: len(turn["slots"])].copy()


class ResidentPlayer(_FixedPlayer):
    """Acts in environments on its own device, from which only the FLAGS come back.

    The actions are chosen by `step`, in every slot, and never reach the host. Its views hold the
    slots and the FLAGS on the host and the rest on the device, until the next step.
    """

    def __init__(
        self,
        agent: Agent,
        env: DeviceSimulator,
        recorder: Recorder | None,
        lane: Lane,
        graphs: bool,
    ) -> None:
        # A capture needs battles under way, and must not use up the seed's first ones.
        untouched = {name: tensor.clone() for name, tensor in env.tensors().items()}
        view = env.reset()
        self._seen = {"obs": view.obs, "state": view.state, "avail": view.avail_actions}
        self._flags = {name: getattr(view, name) for name in FLAGS} | {"refused": env.refused}
        outputs = {name: (tuple(flag.shape), flag.dtype) for name, flag in self._flags.items()}
        super().__init__(agent, env, recorder, lane, {}, outputs)
        flags = {name: self._outbox.host[name] for name in FLAGS}
        self._view = replace(view, slots=torch.from_numpy(self._slots), **flags)
        self._idle_seconds, self._idle_from = 0.0, math.inf
        if graphs:
            self._capture(env.tensors())
        for name, tensor in env.tensors().items():
            tensor.copy_(untouched[name])
        lane.catch_up()

    @property
    def idle_seconds(self) -> float:
        return self._idle_seconds

    def reset(self) -> Step:
        with self.lane.use():
            self.env.reset()
            self._gather_flags()
            self._outbox.download()
        return self._view

    def repeat(self, openings: NDArray, actions: NDArray, steps: NDArray) -> Step | None:
        with self.lane.use():
            view = super().repeat(openings, actions, steps)
            self._gather_flags()
            self._outbox.download()
        return None if view is None else self._view

    def act(
        self,
        view: Step,
        rows: NDArray | None = None,
        floor: NDArray = GREEDY,
        actions: NDArray | None = None,
    ) -> NDArray:
        self._post(self._completed({"slots": self._slots}, floor))
        return np.empty(0, np.int64)

    def step(self, actions: NDArray) -> Step:
        self._idle_seconds += max(time.perf_counter() - self._idle_from, 0)
        self._run()
        self._idle_from = time.perf_counter()
        if self._outbox.arrays["refused"]:
            raise TrainingError(f"the simulator was given an unavailable action; {ADVICE}")
        return self._view

    def _work(self) -> None:
        self.env.step(self._decide_on_device(self._inbox.device | self._seen))
        self._gather_flags()

    def _gather_flags(self) -> None:
        for name, flag in self._flags.items():
            self._outbox.device[name].copy_(flag)
