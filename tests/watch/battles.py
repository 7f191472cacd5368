"""Weights to watch, and what to expect of them."""

from pathlib import Path

import numpy as np
import torch
import yaml

from twgq_fast import Config, make_env
from twgq_fast.analysis.battle.playing import record
from twgq_fast.models.networks import Networks
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.matchup import Matchup

TRAINED = Path(__file__).parents[1] / "training" / "format_1"  # wins about half of 3m's battles
FIRST_TARGET, EAST = 6, 4


def fighter(folder, map_name, spec=None, **settings):
    """An untrained checkpoint that goes east, attacks what it can, and has varied edge weights."""
    config = Config(map=map_name, hidden_width=16, temporal_width=16, precision="fp32", **settings)
    networks = Networks(spec or make_env(map_name).spec, config)
    with torch.no_grad():
        networks.agent.head.weight *= 0.01
        networks.agent.head.bias[EAST : EAST + 1] += 10  # where there is such an action
        networks.agent.head.bias[FIRST_TARGET:] += 20
        if config.has_graph:
            networks.agent.graph.edge_head.weight *= 6
    file = folder / f"{config.algo}.safetensors"
    file.write_bytes(Checkpoint.of(networks, config, 0).to_bytes())
    return file


def scenario_file(path, **fields):
    path.write_text(yaml.safe_dump(fields))
    return path


def recorded(path, **options):
    defaults = {"map_name": None, "env": None, "seed": 0, "settings": None, "env_factory": None}
    return record(Matchup("watch", path, episodes=1, device="cpu", **defaults | options))


def arrays_of(file):
    with np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def strong_edges(arrays, step, threshold):
    """The pairs (i, j) of different living agents whose weight reaches `threshold`."""
    weights = arrays["weights"][step]
    living = np.flatnonzero(arrays["health"][step, : len(weights)])
    return [(i, j) for i in living for j in living if i != j and weights[i, j] >= threshold]
