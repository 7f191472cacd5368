"""The network that all agents share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.reference.communication import COMMUNICATION, CommNet, Dgn, Dicg, G2anet
from twgq_fast.models.reference.graph import ReferenceGraph
from twgq_fast.models.reference.presence import living, seeing
from twgq_fast.models.reference.temporal import recur


class ReferenceAgent(nn.Module):
    """PyMARL's agent: alone, with TWG-Q's graph, or with a communication module."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        self.spec = spec
        inputs, width = spec.obs_dim + spec.n_actions + spec.n_agents, config.hidden_width
        self.phi_obs = nn.Linear(inputs, width)
        self.graph = ReferenceGraph(inputs, spec, config) if config.has_graph else None
        name = config.module("communication")
        self.communication = None if name is None else COMMUNICATION[name](width)
        self.psi_gru = nn.GRU(2 * width if config.has_graph else width, width)
        self.phi_q = nn.Linear(width, spec.n_actions)

    def forward(self, x: Tensor, noise: Tensor | None = None) -> Tensor:
        """Inputs [B, T, N, I], and any `noise` [B, T, N, N] for G2ANet -> Q-values [B, T, N, A]"""
        w = None if self.graph is None else self.graph.edge_weights(x)
        return self.after_gru(recur(self.psi_gru, self.before_gru(x, w)), x, noise)

    def before_gru(self, x: Tensor, w: Tensor | None) -> Tensor:
        """Inputs [..., N, I] and the graph's edge weights [..., N, N] -> the GRU's input"""
        f = F.relu(self.phi_obs(x))
        if self.graph is not None:
            f = torch.cat([f, self.graph(f, w, x)], dim=-1)
        if isinstance(self.communication, Dgn):
            f = self.communication(f, seeing(self.spec, x))
        if isinstance(self.communication, Dicg):
            f = self.communication(f)
        return f

    def after_gru(self, h: Tensor, x: Tensor, noise: Tensor | None) -> Tensor:
        """The GRU's states [..., N, H] -> Q-values [..., N, A]"""
        if isinstance(self.communication, CommNet):
            h = self.communication(h, living(self.spec, x))
        if isinstance(self.communication, G2anet):
            h = self.communication(h, noise)
        return self.phi_q(h)
