"""TWG-Q's temporal weights and weighted graph convolution."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.reference.presence import both_living, seeing
from twgq_fast.models.reference.temporal import temporal_module


class ReferenceGraph(nn.Module):
    def __init__(self, inputs: int, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        self.spec, self.config = spec, config
        agents, width, n_f = spec.n_agents, config.hidden_width, config.temporal_width
        if config.temporal != "uniform":
            self.project = nn.Linear(inputs, n_f)
            self.temporal = temporal_module(config)
            self.phi_w = nn.Linear(n_f, agents)
            nn.init.constant_(self.phi_w.bias, -math.log(agents - 1) if agents > 2 else 0.0)
        self.layers = nn.ModuleList(
            nn.Linear(width, width, bias=False) for _ in range(config.graph_layers)
        )

    def edge_weights(self, x: Tensor) -> Tensor:
        """[B, T, N, I] -> [B, T, N, N]. Row i depends on agent i's history alone."""
        if self.config.temporal == "uniform":
            agents = self.spec.n_agents
            return x.new_full((*x.shape[:-1], agents), 1 / agents)
        return torch.sigmoid(self.phi_w(self.temporal(self.project(x))))

    def adjacency(self, w: Tensor, x: Tensor) -> Tensor:
        """Eq. 6-7, clip(w ∘ A + I, 0, 1): weights [..., N, N], inputs [..., N, I] -> [..., N, N]"""
        if self.config.symmetric:
            w = (w + w.mT) / 2
        if self.config.graph_agents == "living":
            w = w * both_living(self.spec, x)
        if self.config.graph_agents == "visible":
            w = w * seeing(self.spec, x)
        return torch.clamp(w + torch.eye(w.shape[-1], device=w.device), 0, 1)

    def forward(self, f: Tensor, w: Tensor, x: Tensor) -> Tensor:
        """Eq. 7-8: features [..., N, H], with the weights and inputs -> g [..., N, H]"""
        adjacency = self.adjacency(w, x)
        for layer in self.layers:
            f = F.relu(layer(adjacency @ f))
        return f
