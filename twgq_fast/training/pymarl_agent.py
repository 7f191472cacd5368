"""PyMARL's recurrent agent, which is our QMIX agent under other names."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs import make_env
from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.scenario import map_names
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent, input_width

OUR_NAMES = {
    "fc1.weight": "encoder.weight",
    "fc1.bias": "encoder.bias",
    "rnn.weight_ih": "gru.weight_ih",
    "rnn.weight_hh": "gru.weight_hh",
    "rnn.bias_ih": "gru.bias_ih",
    "rnn.bias_hh": "gru.bias_hh",
    "fc2.weight": "head.weight",
    "fc2.bias": "head.bias",
}
# PyMARL's switches for what follows the observation in an agent's input, in that order.
INPUT_SETTINGS = ("obs_last_action", "obs_agent_id")

# What else PyMARL and EPyMARL save, by an entry that gives it away.
_OTHER_FILES = {
    "hyper_b_1.weight": "a mixer (mixer.th); give the agent.th beside it",
    "param_groups": "an optimiser's state (opt.th); give the agent.th beside it",
    "rnn.weight": "EPyMARL's feed-forward agent (use_rnn: False); only recurrent agents can run",
    "agents.0.fc1.weight": "EPyMARL's rnn_ns, a network for each agent; only a shared one can run",
}


@dataclass(frozen=True, slots=True)
class PymarlAgent:
    """Checked float32 `weights` under PyMARL's names, and those INPUT_SETTINGS that are known."""

    name: str
    weights: dict[str, Tensor]
    settings: dict[str, bool]

    @classmethod
    def of(cls, name: str, saved: object, settings: Mapping[str, Any]) -> "PymarlAgent":
        """The agent in the state_dict `saved`, which messages call `name`."""
        given = {key: settings[key] for key in INPUT_SETTINGS if key in settings}
        for key, value in given.items():
            if not isinstance(value, bool):
                raise UserError(f"{key} must be true or false, not {value!r}")
        if not isinstance(saved, Mapping):
            raise UserError(f"{name} holds a {type(saved).__name__}, not an agent's state_dict")
        _check_names(name, saved)
        weights = {key: _checked_tensor(f"{name}: {key}", saved[key]) for key in OUR_NAMES}
        _check_shapes(name, weights)
        return cls(name, weights, given)

    def build(self, spec: EnvSpec, config: Config) -> Agent:
        """Our agent with these weights, for `config.map`, whose sizes are `spec`."""
        layouts = self._layouts(spec)
        if not layouts:
            inputs, actions = self._sizes
            given = "".join(f" with {key}={value}" for key, value in self.settings.items())
            raise UserError(
                f"{self.name} does not fit {config.map}{given}: it has {inputs} inputs and "
                f"{actions} actions, and the map has observations of {spec.obs_dim}, "
                f"{spec.n_actions} actions and {spec.n_agents} agents. {self.fitting_maps()}"
            )
        if len(layouts) > 1:
            raise UserError(
                f"{self.name} takes either its last action or its id, and {config.map} has as many "
                "actions as agents, so the sizes do not say which; add --set obs_last_action=true "
                "or --set obs_agent_id=true"
            )
        read = self.weights["fc1.weight"]
        # Our agent always has both parts. Zero weights make it deaf to one that PyMARL's lacked.
        sizes = torch.tensor([spec.obs_dim, spec.n_actions, spec.n_agents])
        encoder = read.new_zeros(len(read), input_width(spec))
        encoder[:, torch.tensor([True, *layouts[0]]).repeat_interleave(sizes)] = read
        weights = self.weights | {"fc1.weight": encoder}
        # Unvalidated, since only the learner's kernels limit the width.
        agent = Agent(spec, config.model_copy(update={"hidden_width": len(read)}))
        agent.load_state_dict({OUR_NAMES[key]: weight for key, weight in weights.items()})
        return agent

    def fitting_maps(self) -> str:
        """A sentence that names the built-in maps of this agent's sizes."""
        fitting = []
        for name in map_names():
            with closing(make_env(name)) as env:
                if self._layouts(env.spec):
                    fitting.append(name)
        if not fitting:
            return "No built-in map fits it under SMAC's default observations"
        return f"Built-in maps that fit it: {', '.join(fitting)}"

    @property
    def _sizes(self) -> tuple[int, int]:
        """The numbers of inputs and of actions."""
        return self.weights["fc1.weight"].shape[1], len(self.weights["fc2.weight"])

    def _layouts(self, spec: EnvSpec) -> list[tuple[bool, bool]]:
        """The values of INPUT_SETTINGS under which the agent fits `spec`."""
        choices = [
            [self.settings[key]] if key in self.settings else [True, False]
            for key in INPUT_SETTINGS
        ]
        return [
            (action, identity)
            for action, identity in product(*choices)
            if self._sizes
            == (spec.obs_dim + action * spec.n_actions + identity * spec.n_agents, spec.n_actions)
        ]


def _check_names(name: str, saved: Mapping[Any, Any]) -> None:
    if not saved:
        raise UserError(f"{name} holds no weights, like VDN's mixer.th; give an agent.th")
    for key, other in _OTHER_FILES.items():
        if key in saved:
            raise UserError(f"{name} holds {other}")
    differences = {
        "lacks": [key for key in OUR_NAMES if key not in saved],
        "also has": [str(key) for key in saved if key not in OUR_NAMES],
    }
    faults = [
        f"{verb} {', '.join(keys[:4])}{' and more' * (len(keys) > 4)}"
        for verb, keys in differences.items()
        if keys
    ]
    if faults:
        raise UserError(
            f"{name} is not PyMARL's recurrent agent (fc1, rnn, fc2): it {'; it '.join(faults)}"
        )


def _checked_tensor(name: str, value: object) -> Tensor:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        value = torch.from_numpy(value.astype(np.float32))
    is_dense = isinstance(value, Tensor) and value.layout == torch.strided and not value.is_meta
    if not (isinstance(value, Tensor) and is_dense and value.is_floating_point()):
        raise UserError(f"{name} is not a dense tensor of floats")
    tensor = value.detach().to("cpu", torch.float32)
    if not tensor.isfinite().all():
        raise UserError(f"{name} has values that are not finite; its training diverged")
    return tensor


def _check_shapes(name: str, weights: Mapping[str, Tensor]) -> None:
    for key in ("fc1.weight", "fc2.weight"):
        if weights[key].dim() != 2 or not weights[key].numel():
            raise UserError(f"{name}: {key} has shape {list(weights[key].shape)}, not a matrix's")
    width, actions = len(weights["fc1.weight"]), len(weights["fc2.weight"])
    shapes = {
        "fc1.bias": [width],
        "rnn.weight_ih": [3 * width, width],
        "rnn.weight_hh": [3 * width, width],
        "rnn.bias_ih": [3 * width],
        "rnn.bias_hh": [3 * width],
        "fc2.weight": [actions, width],
        "fc2.bias": [actions],
    }
    for key, shape in shapes.items():
        if (found := list(weights[key].shape)) != shape:
            raise UserError(
                f"{name}: {key} has shape {found}, where PyMARL's GRU agent of width {width} "
                f"has {shape}"
            )
