"""PyMARL's agent, which is our QMIX agent under other names, and its feed-forward variant."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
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
from twgq_fast.models.agent import Agent
from twgq_fast.models.layers import Dense
from twgq_fast.models.memory import Memory, State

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
_FEED_FORWARD_NAMES = {
    **{key: ours for key, ours in OUR_NAMES.items() if key.startswith("fc")},
    "rnn.weight": "middle.weight",
    "rnn.bias": "middle.bias",
}
# PyMARL's switches for what follows the observation in an agent's input, in that order.
INPUT_SETTINGS = ("obs_last_action", "obs_agent_id")

# What else PyMARL and its forks save, by an entry that gives it away.
_OTHER_FILES = {
    "hyper_b_1.weight": "a mixer (mixer.th); give the agent.th beside it",
    "param_groups": "an optimiser's state (opt.th); give the agent.th beside it",
    "layer_norm.weight": "PyMARL2's agent with use_layer_norm; only one without it can run",
    "agents.0.fc1.weight": "EPyMARL's rnn_ns, a network for each agent; only a shared one can run",
}


class FeedForwardAgent(Agent):
    """EPyMARL's agent under `use_rnn: False`, its default for QMIX. It can act but not learn."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        del self.gru
        self.middle = Dense(config.hidden_width, config.hidden_width, relu=True)

    @torch.no_grad()
    def step(self, inputs: Tensor, slots: Tensor, memory: Memory) -> Tensor:
        return self.head(self.middle(self.encoder(inputs)))

    def new_memory(self, slots: int, *, explores: bool = False) -> Memory:
        hidden = self.head.weight.new_zeros(slots, self.spec.n_agents, 1)
        return Memory(hidden, State(), torch.float32)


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
        weights = {key: _checked_tensor(f"{name}: {key}", saved[key]) for key in saved}
        _check_shapes(name, weights)
        return cls(name, weights, given)

    def build(self, spec: EnvSpec, config: Config) -> Agent:
        """Our agent with these weights, for `config.map`, whose sizes are `spec`."""
        read = self.weights["fc1.weight"]
        # Our agent always has both parts. Zero weights make it deaf to one that PyMARL's lacked.
        present = torch.tensor([True, *self._layout(spec, config.map)])
        sizes = torch.tensor([spec.obs_dim, spec.n_actions, spec.n_agents])
        encoder = read.new_zeros(len(read), spec.input_dim)
        encoder[:, present.repeat_interleave(sizes)] = read
        weights, names = self.weights | {"fc1.weight": encoder}, _names(self.weights)
        kind = Agent if names is OUR_NAMES else FeedForwardAgent
        # Unvalidated, since only the learner's kernels limit the width.
        agent = kind(spec, config.model_copy(update={"hidden_width": len(read)}))
        agent.load_state_dict({names[key]: weight for key, weight in weights.items()})
        return agent

    def _layout(self, spec: EnvSpec, map_name: str) -> tuple[bool, bool]:
        """The one choice of INPUT_SETTINGS that the sizes leave."""
        layouts = self._layouts(spec)
        if not layouts:
            inputs, actions = self._sizes
            given = "".join(f" with {key}={value}" for key, value in self.settings.items())
            raise UserError(
                f"{self.name} does not fit {map_name}{given}: it has {inputs} inputs and "
                f"{actions} actions, and the map has observations of {spec.obs_dim}, "
                f"{spec.n_actions} actions and {spec.n_agents} agents. {self.fitting_maps()}"
            )
        if len(layouts) > 1:
            raise UserError(
                f"{self.name} takes either its last action or its id, and {map_name} has as many "
                "actions as agents, so the sizes do not say which; add --set obs_last_action=true "
                "or --set obs_agent_id=true"
            )
        has_id = layouts[0][1]
        if not has_id and "obs_agent_id" not in self.settings:
            # Few agents lack their id, so a map that fits with it is the likelier one.
            with_id = replace(self, settings=self.settings | {"obs_agent_id": True})
            if others := with_id._map_names():
                raise UserError(
                    f"{self.name} has the sizes of an agent for {' or '.join(others)}. If it was "
                    f"trained on {map_name} without its id, add --set obs_agent_id=false"
                )
        return layouts[0]

    def fitting_maps(self) -> str:
        """A sentence that names the built-in maps of this agent's sizes."""
        if fitting := self._map_names():
            return f"Built-in maps that fit it: {', '.join(fitting)}"
        given = " and these settings" if self.settings else ""
        return f"No built-in map fits it under SMAC's default observations{given}"

    def _map_names(self) -> list[str]:
        fitting = []
        for name in map_names():
            with closing(make_env(name)) as env:
                if self._layouts(env.spec):
                    fitting.append(name)
        return fitting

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


def _names(saved: Mapping[Any, Any]) -> dict[str, str]:
    """Our name for each weight that an agent of this kind has."""
    return _FEED_FORWARD_NAMES if "rnn.weight" in saved else OUR_NAMES


def _check_names(name: str, saved: Mapping[Any, Any]) -> None:
    if not saved:
        raise UserError(f"{name} holds no weights, like VDN's mixer.th; give an agent.th")
    for key, other in _OTHER_FILES.items():
        if key in saved:
            raise UserError(f"{name} holds {other}")
    names = _names(saved)
    differences = {
        "lacks": [key for key in names if key not in saved],
        "also has": [str(key) for key in saved if key not in names],
    }
    faults = [
        f"{verb} {', '.join(keys[:4])}{' and more' * (len(keys) > 4)}"
        for verb, keys in differences.items()
        if keys
    ]
    if faults:
        raise UserError(f"{name} is not PyMARL's agent (fc1, rnn, fc2): it {'; it '.join(faults)}")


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
        "rnn.weight": [width, width],
        "rnn.bias": [width],
        "fc2.weight": [actions, width],
        "fc2.bias": [actions],
    }
    for key, shape in shapes.items():
        if key in weights and (found := list(weights[key].shape)) != shape:
            raise UserError(
                f"{name}: {key} has shape {found}, where PyMARL's agent of width {width} "
                f"has {shape}"
            )
