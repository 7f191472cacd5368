"""The network that all agents share: a whole-sequence call to learn and a one-step call to act."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models import catalog, noise
from twgq_fast.models.graph import WeightedGraph
from twgq_fast.models.layers import Dense, Recurrence
from twgq_fast.models.memory import Memory, State
from twgq_fast.models.parts import Communication, Temporal
from twgq_fast.models.team import Team
from twgq_kernels import Packing
from twgq_kernels.cpu import PRODUCT_KERNELS


def input_parts(inputs: Tensor, n_actions: int) -> tuple[Tensor, Tensor, Tensor]:
    """Views of the observation, the last action and the id in `inputs` [B, N, I]."""
    ids = inputs.shape[2] - inputs.shape[1]
    return inputs[..., : ids - n_actions], inputs[..., ids - n_actions : ids], inputs[..., ids:]


class Agent(nn.Module):
    """Encoder, GRU and action values, with TWG-Q's graph or another communication module."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        width = config.hidden_width
        self.spec, self._seed, self._wants_bf16 = spec, config.seed, config.precision == "bf16"
        self.encoder = Dense(spec.input_dim, width, relu=True)
        temporal = catalog.build(Temporal, spec, config)
        self.graph = WeightedGraph(spec, config, temporal) if config.has_graph else None
        self.gru = Recurrence(2 * width if config.has_graph else width, width, config.backend)
        self.head = Dense(width, spec.n_actions)
        self.communication = catalog.build(Communication, spec, config)
        self.is_noisy = self.communication is not None and self.communication.noisy

    def forward(
        self,
        inputs: Tensor,
        position: Tensor,
        lengths: Sequence[int] | Tensor,
        noise_keys: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Unroll packed episodes `inputs` [S, N, I], whose dtype is that of the matrix operands.

        Returns float32 Q-values [S, N, A] and, with a temporal module, the edges' logits [S, N, N].
        """
        team, packing = Team(inputs, self.spec, noise_keys), self._packing(position, lengths)
        logits = self._logits(inputs, lambda temporal, x: temporal(x, packing))
        return self._values(team, logits, lambda x: self.gru.unroll(x, lengths)), logits

    @torch.no_grad()
    def step(self, inputs: Tensor, slots: Tensor, memory: Memory) -> Tensor:
        """Advance distinct `slots` [B] by float32 `inputs` [B, N, I] -> Q-values [B, N, A]."""
        inputs, keys = inputs.to(memory.operands), None
        if memory.noise_keys is not None:
            keys = memory.noise_keys.index_select(0, slots) + 1
            memory.noise_keys.index_copy_(0, slots, keys)
        logits = self._logits(inputs, lambda temporal, x: temporal.step(x, slots, memory.state))
        team = Team(inputs, self.spec, keys)
        return self._values(team, logits, lambda x: self.gru.step(x, slots, memory.hidden))

    @torch.no_grad()
    def cooperation(self, inputs: Tensor) -> Tensor | None:
        """The weights [T, N, N] with which i takes from j in one episode's `inputs` [T, N, I]."""
        team, lengths = Team(inputs, self.spec), [len(inputs)]
        if self.graph is not None:
            position = torch.arange(len(inputs), device=inputs.device)
            return self.graph.adjacency(self(inputs, position, lengths)[1], team)
        if self.communication is None:
            return None
        features = self.encoder(inputs)
        if self.communication.after_gru:
            features = self.gru.unroll(features, lengths)
        return self.communication.edges(features, team)

    def new_memory(self, slots: int, *, explores: bool = False) -> Memory:
        """A module's noise is drawn only in slots whose agent `explores`."""
        hidden = self.head.weight.new_zeros(slots, self.spec.n_agents, self.gru.hidden_size)
        # Only on a CPU is a step bound by its arithmetic.
        bf16 = self._wants_bf16 and hidden.is_cpu and torch.bfloat16 in PRODUCT_KERNELS
        dtype, device = torch.bfloat16 if bf16 else torch.float32, hidden.device
        state = State()
        if self.graph is not None and (temporal := self.graph.temporal) is not None:
            own = dtype if temporal.mixed_precision else torch.float32
            state = temporal.new_state(slots, own, device)
        if not (explores and self.is_noisy):
            return Memory(hidden, state, dtype)
        # The first stream is the learner's.
        return Memory(hidden, state, dtype, noise.stream_keys(self._seed, 1 + slots, device)[1:])

    def _packing(self, position: Tensor, lengths: Sequence[int] | Tensor) -> Packing:
        if isinstance(lengths, Tensor):  # which a CUDA graph cannot read
            return Packing(position, lengths, min(len(position), self.spec.episode_limit + 1))
        return Packing(position, lengths, max(lengths))

    def _logits(self, inputs: Tensor, run: Callable[[Temporal, Tensor], Tensor]) -> Tensor | None:
        if self.graph is None or (temporal := self.graph.temporal) is None:
            return None
        return self.graph.edge_head(run(temporal, temporal.operand(inputs)).to(inputs.dtype))

    def _values(self, team: Team, logits: Tensor | None, gru: Callable[[Tensor], Tensor]) -> Tensor:
        x, talk = self.encoder(team.inputs), self.communication
        if self.graph is not None:
            x = self.graph(x, logits, team)
        if talk is None:
            return self.head(gru(x))
        if not talk.after_gru:
            return self.head(gru(talk(talk.operand(x), team).to(x.dtype)))
        hidden = gru(x)
        return self.head(talk(hidden.to(x.dtype) if talk.mixed_precision else hidden, team).float())
