"""Batched environments. Importing this package does not import torch, which workers do without."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from twgq_fast.envs.base import BatchedEnv, EnvSpec, Step

if TYPE_CHECKING:
    from twgq_fast.envs.drop_in.env import SimEnv
    from twgq_fast.envs.simulator import SimulatorEnv

__all__ = ["BatchedEnv", "EnvSpec", "SimEnv", "Step", "make_env"]


def make_env(
    map_name: str | Path, num_envs: int = 1, seed: int = 0, *, threads: int | None = None
) -> "SimulatorEnv":
    """`num_envs` simulated battles on a map, or in the scenario of a YAML file.

    `threads` counts the caller's own; by default it suits the cores and the size of the batch.
    """
    from twgq_fast.envs.scenario import load_scenario
    from twgq_fast.envs.simulator import SimulatorEnv

    return SimulatorEnv(load_scenario(map_name), num_envs, seed, threads=threads)


def __getattr__(name: str) -> Any:
    if name != "SimEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from twgq_fast.envs.drop_in.env import SimEnv  # on first use: the pool's workers need none

    return SimEnv
