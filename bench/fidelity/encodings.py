"""The simulator's observations, state and masks beside those of the smac package."""

import gzip
import json
from functools import cache
from typing import Any

import numpy as np
import torch

from bench.fidelity.real_game import ENCODINGS
from twgq_fast.envs.scenario import load_scenario, map_names
from twgq_fast.envs.simulator import SimulatorEnv

_COLUMNS = ("x", "y", "hp", "shield", "cooldown_loops", "energy")


def smac_maps() -> list[str]:
    return [name for name in map_names() if not load_scenario(name).reconstruction]


@cache
def encoded_positions() -> dict[str, list[dict[str, Any]]]:
    return json.loads(gzip.decompress(ENCODINGS.read_bytes()))


def encoding_errors(map_name: str) -> list[float]:
    """The largest difference in any entry, for each position that smac has encoded."""
    # Every position is on the lane's ground, whatever the map. The armies only need room on it.
    scenario = load_scenario(map_name)
    changes: dict[str, Any] = {"terrain": "lane"}
    for side, x in ("allies", 9), ("enemies", 23):
        changes[side] = [g.model_copy(update={"at": (x, 16)}) for g in getattr(scenario, side)]
    env = SimulatorEnv(scenario.model_copy(update=changes))
    env.reset()
    errors = []
    for case in encoded_positions()[map_name]:
        units = case["allies"] + case["enemies"]
        last = (case["last_actions"] or []) + [-1] * len(units)
        rows = []
        for i, unit in enumerate(units):  # both sides may have the type: the enemy's comes last
            numbers = [k for k, name in enumerate(env.unit_types) if name == unit["type"]]
            number = numbers[0 if i < len(case["allies"]) else -1]
            rows.append([*(unit.get(key, 0) for key in _COLUMNS), last[i], number])
        step = env.set_units(torch.tensor([rows]))
        ours, theirs = [], []
        for field in "obs", "state", "avail_actions":
            ours.append(getattr(step, field).numpy().ravel())
            theirs.append(np.ravel(case[field]))
        errors.append(float(np.abs(np.concatenate(ours) - np.concatenate(theirs)).max()))
    return errors
