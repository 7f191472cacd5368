"""The agents' recurrent state while they act."""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch import Tensor


class State(SimpleNamespace):
    """A temporal module's tensors [slots, ...], as attributes. An episode begins with zeros."""

    def reset(self, slots: Tensor) -> None:
        for tensor in vars(self).values():
            tensor.index_fill_(0, slots, 0)

    def tensors(self) -> dict[str, Tensor]:
        """By their names in a saved run."""
        return {f"temporal.{name}": tensor for name, tensor in vars(self).items()}


class CountedState(State):
    """A state whose `count` of steps hides what earlier episodes left in the rest."""

    def reset(self, slots: Tensor) -> None:
        self.count.index_fill_(0, slots, 0)


@dataclass(frozen=True, slots=True)
class Memory:
    """What the agents of each environment slot carry from step to step."""

    hidden: Tensor  # [slots, N, H]
    state: State
    operands: torch.dtype  # of a step's products
    noise_keys: Tensor | None = None  # [slots] int64

    def reset(self, slots: Tensor) -> None:
        self.hidden.index_fill_(0, slots, 0)
        self.state.reset(slots)

    def tensors(self) -> dict[str, Tensor]:
        keys = {} if self.noise_keys is None else {"noise_keys": self.noise_keys}
        return {"hidden": self.hidden} | self.state.tensors() | keys
