"""The network that all agents share: a whole-sequence call to learn and a one-step call to act."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.graph import WeightedGraph
from twgq_fast.models.layers import Dense
from twgq_fast.models.memory import Memory
from twgq_kernels import gru_sequence, gru_step
from twgq_kernels.cpu import PRODUCT_KERNELS


def input_width(spec: EnvSpec) -> int:
    """An agent's input is its observation, its last action as a one-hot and its id as a one-hot."""
    return spec.obs_dim + spec.n_actions + spec.n_agents


def input_parts(inputs: Tensor, n_actions: int) -> tuple[Tensor, Tensor, Tensor]:
    """Views of the observation, the last action and the id in `inputs` [B, N, I]."""
    ids = inputs.shape[2] - inputs.shape[1]
    return inputs[..., : ids - n_actions], inputs[..., ids - n_actions : ids], inputs[..., ids:]


class Agent(nn.Module):
    """Encoder, cooperation graph (absent in QMIX), GRU and action values."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        inputs, width = input_width(spec), config.hidden_width
        self.agents, self.backend = spec.n_agents, config.backend
        self._wants_bf16 = config.precision == "bf16"
        self.encoder = Dense(inputs, width, relu=True)
        self.graph = WeightedGraph(inputs, spec.n_agents, config) if config.algo == "twgq" else None
        self.gru = nn.GRUCell(width if self.graph is None else 2 * width, width)
        self.head = Dense(width, spec.n_actions)

    def forward(
        self, inputs: Tensor, position: Tensor, lengths: Sequence[int] | Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Unroll packed episodes `inputs` [S, N, I], whose dtype is that of the matrix operands.

        Returns float32 Q-values [S, N, A] and, with a graph, its edges' logits [S, N, N].
        """
        features, logits = self.encoder(inputs), None
        if self.graph is not None:
            features, logits = self.graph(features, self.graph.temporal(inputs, position))
        hidden = gru_sequence(features, lengths, *self._gru_weights(), backend=self.backend)
        return self.head(hidden), logits

    @torch.no_grad()
    def step(self, inputs: Tensor, slots: Tensor, memory: Memory) -> Tensor:
        """Advance distinct `slots` [B] by float32 `inputs` [B, N, I] -> Q-values [B, N, A]."""
        inputs = inputs.to(memory.operands)
        features = self.encoder(inputs)
        if self.graph is not None:
            assert memory.cache is not None
            features, _ = self.graph(
                features, self.graph.temporal.step(inputs, slots, memory.cache)
            )
        hidden = gru_step(features, memory.hidden.index_select(0, slots), *self._gru_weights())
        memory.hidden.index_copy_(0, slots, hidden)
        return self.head(hidden)

    def new_memory(self, slots: int) -> Memory:
        hidden = self.head.weight.new_zeros(slots, self.agents, self.gru.hidden_size)
        # Only on a CPU is a step bound by its arithmetic.
        bf16 = self._wants_bf16 and hidden.is_cpu and torch.bfloat16 in PRODUCT_KERNELS
        dtype = torch.bfloat16 if bf16 else torch.float32
        if self.graph is None:
            return Memory(hidden, None, dtype)
        return Memory(hidden, self.graph.temporal.new_cache(slots, self.agents, dtype), dtype)

    def _gru_weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        gru = self.gru
        return gru.weight_ih, gru.weight_hh, gru.bias_ih, gru.bias_hh
