"""The battle simulator with its battles and its reports on a CUDA device."""

import dataclasses
import importlib

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast import _sim
from twgq_fast.envs.base import Step
from twgq_fast.envs.scenario_schema import Scenario
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.errors import TrainingError, UserError

ADVICE = "`--set cuda_simulator=false` runs the simulator on the CPU"

# The fields of a Step that the kernel writes, in the order of its `Launch`.
_REPORTED = (
    *("restarted", "obs", "state", "avail_actions"),
    *("final_obs", "final_state", "final_avail_actions"),
    *("reward", "terminated", "truncated", "won"),
)


def is_built() -> bool:
    """Whether the CUDA part was compiled, which needs nvcc when the package is installed."""
    try:
        importlib.import_module("twgq_fast._sim_cuda")
    except ImportError:
        return False
    return True


def _obstacle(device: torch.device) -> str | None:
    """Why the CUDA part cannot run on `device`, if it cannot."""
    if not is_built():
        return "it was not compiled when the package was installed, which needs nvcc"
    if device.type != "cuda" or not torch.cuda.is_available():
        return "that is not an available CUDA device"
    from twgq_fast import _sim_cuda

    try:
        with torch.cuda.device(device):
            _sim_cuda.prepare(torch.cuda.current_device())
    except RuntimeError as error:
        return str(error)
    return None


def usable(device: torch.device | str) -> bool:
    """Whether the CUDA part was compiled, and suits `device` and its driver."""
    return _obstacle(torch.device(device)) is None


def _advance(scenario: Tensor, actions: Tensor | None, written: list[Tensor]) -> None:
    """Step the battles in `written[0]` [E, bytes], or without `actions` [E, N] reset them."""
    given = (0, 0, 0) if actions is None else (actions.data_ptr(), *actions.stride())
    launch = [scenario.data_ptr(), *given, *(tensor.data_ptr() for tensor in written)]
    count, size = written[0].shape
    device = scenario.device
    if device.type == "cpu":
        _sim.advance(launch, count)
        return
    from twgq_fast import _sim_cuda

    with torch.cuda.device(device):
        stream = torch.cuda.current_stream().cuda_stream
        _sim_cuda.advance(launch, count, size, device.index, stream)


torch.library.define(
    "twgq::advance_battles", "(Tensor scenario, Tensor? actions, Tensor(a!)[] written) -> ()"
)
torch.library.impl("twgq::advance_battles", ("cpu", "cuda"), _advance)
torch.library.register_fake("twgq::advance_battles", lambda scenario, actions, written: None)


class DeviceSimulator:
    """SimulatorEnv's battles, stepped by one kernel on the current stream.

    `reset` and `step` neither wait nor allocate, so a CUDA graph can hold them. They always return
    the same Step, overwritten. An agent whose action is not available stops instead, and `refused`
    [] bool is then true until the caller clears it. On "cpu", the kernel's body runs in a loop.
    """

    def __init__(
        self, scenario: Scenario, num_envs: int, seed: int, device: torch.device | str
    ) -> None:
        device = torch.device(device)
        if device.type != "cpu" and (obstacle := _obstacle(device)):
            raise UserError(f"the CUDA simulator cannot run on {device}: {obstacle}; {ADVICE}")
        self._host = SimulatorEnv(scenario, num_envs, seed, threads=1)
        self.spec, self.num_envs = self._host.spec, self._host.num_envs
        self.idle_seconds = 0.0  # the host cannot tell without waiting for the device
        self._scenario, self._battles = (stored.to(device) for stored in self._host.stored())
        self.device = self._battles.device
        self.refused = torch.zeros((), dtype=torch.bool, device=device)
        shapes = self._host.reset()
        self._step = Step(
            slots=shapes.slots.to(device),
            **{name: torch.zeros_like(getattr(shapes, name), device=device) for name in _REPORTED},
        )
        self._written = list(self.tensors().values())
        self._started = False

    def tensors(self) -> dict[str, Tensor]:
        """All that a step writes. Copying these out and back in restores the battles."""
        reported = {name: getattr(self._step, name) for name in _REPORTED}
        return {"battles": self._battles, "refused": self.refused, **reported}

    def reset(self) -> Step:
        """Start a new episode in every battle. The random streams carry on."""
        torch.ops.twgq.advance_battles(self._scenario, None, self._written)
        self._started = True
        return self._step

    def step(self, actions: Tensor) -> Step:
        """Apply int64 `actions` [E, N], which are on the device."""
        self._check_started()
        shape = (self.num_envs, self.spec.n_agents)
        if (actions.dtype, actions.shape, actions.device) != (torch.int64, shape, self.device):
            raise UserError(
                f"actions must be torch.int64 {list(shape)} on {self.device}, "
                f"not {actions.dtype} {list(actions.shape)} on {actions.device}"
            )
        torch.ops.twgq.advance_battles(self._scenario, actions, self._written)
        return self._step

    def openings(self) -> NDArray[np.uint64]:
        """The state [E] of each battle's random stream when its episode began. This waits."""
        self._check_started()
        return self._battles.cpu().numpy().view(np.uint64)[:, 0].copy()

    def repeat(self, openings: NDArray, actions: NDArray, steps: NDArray) -> Step | None:
        """Play the first `steps` [E] of `actions` [E, T, N] from `openings`, on the host."""
        step = self._host.repeat(openings, actions, steps)
        self._battles.copy_(self._host.stored()[1])
        self._started = step is not None
        if step is None:
            return None
        for name in _REPORTED:
            getattr(self._step, name).copy_(getattr(step, name))
        return self._step

    def close(self) -> None:
        """There is no thread to end."""

    def _check_started(self) -> None:
        if not self._started:
            raise RuntimeError("call reset() first")


def check_against_cpu(scenario: Scenario, device: torch.device | str) -> None:
    """Raise a TrainingError unless random battles on `device` are the CPU's, bit for bit."""
    num_envs, steps = 8, 80
    # So that every battle ends within the steps played.
    limit = min(scenario.episode_limit, steps * 3 // 4)
    scenario = scenario.model_copy(update={"episode_limit": limit})
    plain = SimulatorEnv(scenario, num_envs, threads=1)
    checked = DeviceSimulator(scenario, num_envs, 0, device)
    expected, actual = plain.reset(), checked.reset()
    for played in range(steps):
        for field in dataclasses.fields(Step):
            if not torch.equal(getattr(actual, field.name).cpu(), getattr(expected, field.name)):
                raise TrainingError(
                    f"the simulator on {device} gives a wrong {field.name} after {played} steps; "
                    f"{ADVICE}"
                )
        actions = plain.random_actions()
        expected, actual = plain.step(actions), checked.step(actions.to(device))
