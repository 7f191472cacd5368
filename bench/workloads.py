"""The maps and batches that the benchmarks share."""

from contextlib import closing

import numpy as np

from twgq_fast import make_env
from twgq_fast.envs import EnvSpec

# One map each for 3, 10 and 27 agents, with the steps in a typical batch's longest episode.
LONGEST = {"3m": 42, "MMM2": 100, "27m_vs_30m": 77}


def spec_of(map_name: str) -> EnvSpec:
    with closing(make_env(map_name)) as env:
        return env.spec


def episode_lengths(map_name: str, episodes: int = 32) -> list[int]:
    """Lengths that fill 60% of a padded batch, as PyMARL's batches do."""
    longest = LONGEST[map_name]
    return np.linspace(0.2 * longest, longest, episodes).round().astype(int).tolist()
