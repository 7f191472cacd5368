"""TWG-Q in plain PyTorch, on padded batches, to be read beside the paper's equations.

It shares no code with the fast path, which is tested against it. Shapes: B episodes, T steps,
N agents.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec


class TemporalLayer(nn.Module):
    """Eq. 2-4: a causal dilated convolution, a ReLU and a residual."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.conv = nn.Linear(3 * width, width)
        self.residual = nn.Linear(width, width)

    def forward(self, u: Tensor) -> Tensor:
        """[B, T, N, C] -> [B, T, N, C]"""
        steps, d = u.shape[1], self.dilation
        past = F.pad(u, (0, 0, 0, 0, 2 * d, 0))  # steps before the first read as zero
        taps = [past.narrow(1, (2 - j) * d, steps) for j in range(3)]  # u(t - j d)
        return u + self.residual(F.relu(self.conv(torch.cat(taps, dim=-1))))


class ReferenceGraph(nn.Module):
    """The temporal weights and the weighted graph convolution."""

    def __init__(self, inputs: int, agents: int, config: Config) -> None:
        super().__init__()
        width, n_f = config.hidden_width, config.temporal_width
        self.project = nn.Linear(inputs, n_f)
        self.temporal = nn.Sequential(*(TemporalLayer(n_f, d) for d in config.dilations))
        self.phi_w = nn.Linear(n_f, agents)
        nn.init.constant_(self.phi_w.bias, -math.log(agents - 1) if agents > 2 else 0.0)
        self.layers = nn.ModuleList(
            nn.Linear(width, width, bias=False) for _ in range(config.graph_layers)
        )

    def edge_weights(self, x: Tensor) -> Tensor:
        """[B, T, N, I] -> [B, T, N, N]. Row i depends on agent i's history alone."""
        return torch.sigmoid(self.phi_w(self.temporal(self.project(x))))

    def forward(self, f: Tensor, w: Tensor) -> Tensor:
        """Eq. 6-8 with A all ones: features [B, T, N, H] and weights [B, T, N, N] -> g."""
        adjacency = torch.clamp(w + torch.eye(w.shape[-1], device=w.device), 0, 1)
        for layer in self.layers:
            f = F.relu(layer(adjacency @ f))
        return f


class ReferenceAgent(nn.Module):
    """TWG-Q's agent, or QMIX's, which is the same without the graph."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        inputs, width = spec.obs_dim + spec.n_actions + spec.n_agents, config.hidden_width
        has_graph = config.algo == "twgq"
        self.phi_obs = nn.Linear(inputs, width)
        self.graph = ReferenceGraph(inputs, spec.n_agents, config) if has_graph else None
        self.psi_gru = nn.GRU(2 * width if has_graph else width, width)
        self.phi_q = nn.Linear(width, spec.n_actions)

    def forward(self, x: Tensor) -> Tensor:
        """Inputs [B, T, N, I] -> Q-values [B, T, N, A]"""
        episodes, _, agents, _ = x.shape
        f = F.relu(self.phi_obs(x))
        if self.graph is not None:
            f = torch.cat([f, self.graph(f, self.graph.edge_weights(x))], dim=-1)
        h, _ = self.psi_gru(f.transpose(0, 1).flatten(1, 2))
        return self.phi_q(h).unflatten(1, (episodes, agents)).transpose(0, 1)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class ReferenceMixer(nn.Module):
    """Q_tot = ELU(q |W1(s)| + b1(s)) |w2(s)| + V(s)"""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        hyper, width = config.hypernet_width, config.mixer_width
        self.w1 = _mlp(spec.state_dim, hyper, spec.n_agents * width)
        self.w2 = _mlp(spec.state_dim, hyper, width)
        self.value = _mlp(spec.state_dim, width, 1)
        self.b1 = nn.Linear(spec.state_dim, width)

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """Chosen values [B, T, N] and states [B, T, D] -> [B, T]"""
        w1 = self.w1(state).abs().unflatten(-1, (q.shape[-1], -1))
        hidden = F.elu((q[..., None, :] @ w1).squeeze(-2) + self.b1(state))
        return (hidden * self.w2(state).abs()).sum(-1) + self.value(state).squeeze(-1)
