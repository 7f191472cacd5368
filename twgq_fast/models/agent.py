"""The network that all agents share: a whole-sequence call to learn and a one-step call to act."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.graph import WeightedGraph
from twgq_fast.models.layers import Dense
from twgq_fast.models.memory import Memory
from twgq_kernels import gru_sequence

Array = TypeVar("Array", Tensor, np.ndarray)


def input_width(spec: EnvSpec) -> int:
    """An agent's input is its observation, its last action as a one-hot and its id as a one-hot."""
    return spec.obs_dim + spec.n_actions + spec.n_agents


def input_parts(inputs: Array, n_actions: int) -> tuple[Array, Array, Array]:
    """Views of the observation, the last action and the id in `inputs` [B, N, I]."""
    ids = inputs.shape[2] - inputs.shape[1]
    return inputs[..., : ids - n_actions], inputs[..., ids - n_actions : ids], inputs[..., ids:]


class Agent(nn.Module):
    """Encoder, cooperation graph (absent in QMIX), GRU and action values."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        inputs, width = input_width(spec), config.hidden_width
        self.agents = spec.n_agents
        self.encoder = Dense(inputs, width, relu=True)
        self.graph = WeightedGraph(inputs, spec.n_agents, config) if config.algo == "twgq" else None
        self.gru = nn.GRUCell(width if self.graph is None else 2 * width, width)
        self.head = Dense(width, spec.n_actions)

    def forward(
        self, inputs: Tensor, position: Tensor, lengths: Sequence[int]
    ) -> tuple[Tensor, Tensor | None]:
        """Unroll packed episodes `inputs` [S, N, I], whose dtype is that of the matrix operands.

        Returns float32 Q-values [S, N, A] and, with a graph, its edges' logits [S, N, N].
        """
        features, logits = self.encoder(inputs), None
        if self.graph is not None:
            shared, logits = self.graph(features, self.graph.temporal(inputs, position))
            features = torch.cat([features, shared], dim=-1)
        return self.head(gru_sequence(features, lengths, *self.gru.parameters())), logits

    @torch.no_grad()
    def step(self, inputs: Tensor, slots: Tensor, memory: Memory) -> Tensor:
        """Advance distinct `slots` [B] by float32 `inputs` [B, N, I] -> Q-values [B, N, A]."""
        features = self.encoder(inputs)
        if self.graph is not None:
            assert memory.cache is not None
            shared, _ = self.graph(features, self.graph.temporal.step(inputs, slots, memory.cache))
            features = torch.cat([features, shared], dim=-1)
        hidden = memory.hidden.index_select(0, slots)
        hidden = self.gru(features.flatten(0, 1), hidden.flatten(0, 1)).view_as(hidden)
        memory.hidden.index_copy_(0, slots, hidden)
        return self.head(hidden)

    def new_memory(self, slots: int) -> Memory:
        hidden = self.head.weight.new_zeros(slots, self.agents, self.gru.hidden_size)
        cache = None if self.graph is None else self.graph.temporal.new_cache(slots, self.agents)
        return Memory(hidden, cache)
