"""The communication baselines: each maps one step's features X [..., N, d] to Y [..., N, d]."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class CommNet(nn.Module):
    """hᵢ ← tanh(E xᵢ + H hᵢ + cᵢ), where cᵢ is the mean of C hⱼ over the active j ≠ i."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.e, self.h, self.c = (nn.Linear(width, width) for _ in range(3))

    def forward(self, x: Tensor, active: Tensor) -> Tensor:
        """`active` is [..., N] bool."""
        others = ~torch.eye(x.shape[-2], dtype=torch.bool, device=x.device)
        senders = (others & active[..., None, :]).to(x)
        mean = senders / senders.sum(-1, keepdim=True).clamp(min=1)  # an empty mean is zero
        encoded = self.e(x)
        h = torch.tanh(encoded + self.h.bias)  # from h = c = 0
        for _ in range(2):
            h = torch.tanh(encoded + self.h(h) + mean @ self.c(h))
        return h


class DgnLayer(nn.Module):
    """Attention over each agent's neighbourhood, with eight heads of width 16."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, 8 * 16) for _ in range(3))
        self.out = nn.Linear(8 * 16, width)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        q, k, v = (
            F.relu(layer(x)).unflatten(-1, (8, 16)).transpose(-2, -3)  # [..., 8, N, 16]
            for layer in (self.query, self.key, self.value)
        )
        scores = (q @ k.mT / math.sqrt(16)).masked_fill(~neighbours[..., None, :, :], -math.inf)
        return F.relu(self.out((scores.softmax(-1) @ v).transpose(-2, -3).flatten(-2)))


class Dgn(nn.Module):
    """Y = Linear([X, X', X''])"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = DgnLayer(width), DgnLayer(width)
        self.out = nn.Linear(3 * width, width)

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        """`neighbours` [..., N, N] bool is set where j is in i's neighbourhood."""
        once = self.first(x, neighbours)
        twice = self.second(once, neighbours)
        return self.out(torch.cat([x, once, twice], dim=-1))


class Dicg(nn.Module):
    """M = softmax(X Wₐ Xᵀ);  H ← tanh(M H W + b), twice from H = X;  Y = X + H"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.w_a = nn.Linear(width, width, bias=False)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        m, h = (self.w_a(x) @ x.mT).softmax(-1), x
        for layer in self.layers:
            h = torch.tanh(layer(m @ h))
        return x + h


class G2anet(nn.Module):
    """Y = Linear([xᵢ, cᵢ]), where cᵢ = Σ gᵢⱼ αᵢⱼ ReLU(W_v xⱼ) over j ≠ i."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pairs = nn.GRU(2 * width, width, bidirectional=True, batch_first=True)
        self.gate = nn.Linear(2 * width, 2)
        self.query, self.key = (nn.Linear(width, 32, bias=False) for _ in range(2))
        self.value = nn.Linear(width, 32)
        self.out = nn.Linear(width + 32, width)

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        """`noise` [..., N, N] is each pair's second Gumbel draw less its first."""
        lone = x.shape[-2] == 1
        c = x.new_zeros(*x.shape[:-1], 32) if lone else self.message(x, noise)
        return self.out(torch.cat([x, c], dim=-1))

    def message(self, x: Tensor, noise: Tensor | None) -> Tensor:
        """c [..., N, 32]"""
        agents = x.shape[-2]
        # Each is [N, N − 1]: row i lists the pairs (i, j) with j ≠ i, in index order.
        others = ~torch.eye(agents, dtype=torch.bool, device=x.device)
        i, j = others.nonzero().T.unflatten(1, (agents, agents - 1))
        pairs = torch.cat([x[..., i, :], x[..., j, :]], dim=-1)  # [..., N, N − 1, 2 d]
        z, _ = self.pairs(pairs.flatten(0, -3))
        logits = self.gate(z).unflatten(0, pairs.shape[:-2])
        if noise is not None:
            logits = logits + F.pad(noise[..., i, j, None], (1, 0))  # only the difference matters
        g = (logits / 0.01).softmax(-1)[..., 1]
        alpha = ((self.query(x) @ self.key(x).mT)[..., i, j] / math.sqrt(32)).softmax(-1)
        weights = g.new_zeros(*x.shape[:-1], agents)
        weights[..., i, j] = g * alpha
        return weights @ F.relu(self.value(x))


COMMUNICATION = {"commnet": CommNet, "dgn": Dgn, "dicg": Dicg, "g2anet": G2anet}
