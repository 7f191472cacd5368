"""Temporal modules: each maps an agent's own history u [B, T, N, C] to [B, T, N, C], causally."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.config import Config


class TemporalLayer(nn.Module):
    """Eq. 2-4: a causal dilated convolution, a ReLU and a residual."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.conv = nn.Linear(3 * width, width)
        self.residual = nn.Linear(width, width)

    def forward(self, u: Tensor) -> Tensor:
        steps, d = u.shape[1], self.dilation
        past = F.pad(u, (0, 0, 0, 0, 2 * d, 0))  # steps before the first read as zero
        taps = [past.narrow(1, (2 - j) * d, steps) for j in range(3)]  # u(t - j d)
        return u + self.residual(F.relu(self.conv(torch.cat(taps, dim=-1))))


def recur(gru: nn.GRU, x: Tensor) -> Tensor:
    """A GRU over each agent's steps, from a zero state: [B, T, N, C] -> [B, T, N, H]"""
    h, _ = gru(x.transpose(0, 1).flatten(1, 2))
    return h.unflatten(1, (x.shape[0], x.shape[2])).transpose(0, 1)


class TemporalGru(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width)

    def forward(self, u: Tensor) -> Tensor:
        return recur(self.gru, u)


def sinusoids(steps: int, width: int) -> Tensor:
    """[T, C]: sin(t / 10000^(2i/C)) in channel 2i, and the cosine in channel 2i + 1."""
    t, channel = torch.arange(steps).double()[:, None], torch.arange(width).double()
    angle = t / 10_000 ** (2 * (channel // 2) / width)
    return torch.where(channel % 2 == 0, angle.sin(), angle.cos())


class TemporalAttention(nn.Module):
    """Positions, then one residual layer of causal self-attention with four heads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, 4, batch_first=True)

    def forward(self, u: Tensor) -> Tensor:
        episodes, steps, agents, width = u.shape
        u = u.transpose(1, 2).flatten(0, 1) + sinusoids(steps, width).to(u)  # [B N, T, C]
        future = torch.ones(steps, steps, dtype=torch.bool, device=u.device).triu(1)
        attended, _ = self.attention(u, u, u, attn_mask=future, need_weights=False)
        return (u + attended).unflatten(0, (episodes, agents)).transpose(1, 2)


def temporal_module(config: Config) -> nn.Module:
    width = config.temporal_width
    match config.temporal:
        case "tcn":
            return nn.Sequential(*(TemporalLayer(width, d) for d in config.dilations))
        case "gru":
            return TemporalGru(width)
        case "attention":
            return TemporalAttention(width)
        case "current":
            return nn.ReLU()
    raise ValueError(f"the temporal module {config.temporal!r} has no reference")
