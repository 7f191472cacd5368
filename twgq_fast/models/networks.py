"""Everything that a run trains."""

import torch
from torch import nn

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models import catalog
from twgq_fast.models.agent import Agent
from twgq_fast.models.parts import Mixer


class Networks(nn.Module):
    """The agent and the mixer, initialised from `seed` on the CPU."""

    def __init__(self, spec: EnvSpec, config: Config, seed: int = 0) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.agent = Agent(spec, config)
            mixer = catalog.build(Mixer, spec, config)
        assert mixer is not None
        self.mixer = mixer
