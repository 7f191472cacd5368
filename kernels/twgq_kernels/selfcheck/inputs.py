"""Random inputs for the ops, scaled so that every term of a result matters."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


class RandomInputs:
    """Draws on the CPU from a private generator, so that every device gets the same numbers."""

    def __init__(self, device: torch.device | str, seed: int = 0) -> None:
        self.device = torch.device(device)
        self.generator = torch.Generator().manual_seed(seed)

    def normal(self, *shape: int, dtype: torch.dtype = torch.float32, std: float = 1.0) -> Tensor:
        values = torch.empty(shape, dtype=torch.float32).normal_(0, std, generator=self.generator)
        return values.to(self.device, dtype)

    def mask(self, *shape: int, share: float = 0.7) -> Tensor:
        """Booleans, of which about `share` are True."""
        return (torch.rand(shape, generator=self.generator) < share).to(self.device)

    def subset(self, total: int, size: int) -> Tensor:
        """`size` distinct indices below `total`, in no order."""
        return torch.randperm(total, generator=self.generator)[:size].to(self.device)

    def episodes(
        self, lengths: Sequence[int], agents: int, width: int, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        """The x [S, N, C] and position [S] of packed episodes."""
        position = torch.cat([torch.arange(length) for length in lengths]).to(self.device)
        return self.normal(len(position), agents, width, dtype=dtype), position

    def temporal_weights(self, layers: int, width: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """conv_weight, conv_bias, res_weight and res_bias."""
        return (
            self.normal(layers, 3, width, width, std=(3 * width) ** -0.5),
            self.normal(layers, width, std=0.5),
            self.normal(layers, width, width, std=width**-0.5),
            self.normal(layers, width, std=0.5),
        )

    def graph(
        self, teams: int, agents: int, width: int, layers: int, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor, Tensor]:
        """features, edges and weight. The edges are logits whose sigmoids sum to 1 or so a row."""
        return (
            self.normal(teams, agents, width, dtype=dtype),
            (self.normal(teams, agents, agents, std=0.5) - math.log(agents)).to(dtype),
            self.normal(layers, width, width, std=width**-0.5),
        )

    def edges_around(
        self, teams: int, agents: int, dtype: torch.dtype, low: float, high: float
    ) -> Tensor:
        """Edges [S, N, N] that put the adjacency below, on, between and above the clip's bounds."""
        eighths = torch.randint(-4, 11, (teams, agents, agents), generator=self.generator)
        return (low + (high - low) * eighths / 8 - torch.eye(agents)).to(self.device, dtype)

    def gru_weights(self, inputs: int, width: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """weight_ih, weight_hh, bias_ih and bias_hh."""
        return (
            self.normal(3 * width, inputs, std=inputs**-0.5),
            self.normal(3 * width, width, std=width**-0.5),
            self.normal(3 * width, std=0.5),
            self.normal(3 * width, std=0.5),
        )

    def mix(
        self, rows: int, agents: int, width: int, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """q, w1, b1 and w2, with both sides of the ELU in use. b1 is a column slice."""
        return (
            self.normal(rows, agents),
            self.normal(rows, agents, width, dtype=dtype, std=agents**-0.5),
            self.normal(rows, 2 * width, dtype=dtype)[:, width:],
            self.normal(rows, width, dtype=dtype),
        )

    def choices(self, steps: int, agents: int, choices: int) -> tuple[Tensor, Tensor, Tensor]:
        """scores, mask and values, with ties and with rows that allow nothing."""
        shape = steps, agents, choices
        mask = self.mask(*shape) & self.mask(steps, agents, 1, share=0.9)
        return self.normal(*shape, std=2.0).round(), mask, self.normal(*shape)

    def transitions(self, lengths: Sequence[int]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """reward, value, acted and has_next. Every other episode ends on a row that bootstraps."""
        left = torch.cat([torch.arange(length).flip(0) for length in lengths])
        bootstraps = (torch.arange(len(lengths)) % 2).repeat_interleave(torch.tensor(lengths))
        acted, has_next = (left >= bootstraps).to(self.device), (left > 0).to(self.device)
        return self.normal(len(left)), self.normal(len(left)), acted, has_next
