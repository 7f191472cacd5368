"""A fast trainer for TWG-Q and QMIX."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from twgq_fast.garbage import uncollected

if TYPE_CHECKING:
    from twgq_fast.analysis.battle import watch
    from twgq_fast.analysis.curves import plot
    from twgq_fast.config import Config
    from twgq_fast.envs import SimEnv, make_env
    from twgq_fast.sweeps.driver import sweep
    from twgq_fast.training.evaluation import evaluate
    from twgq_fast.training.loop import resume, train
    from twgq_fast.training.pymarl_export import export

__all__ = [
    "Config",
    "SimEnv",
    "evaluate",
    "export",
    "make_env",
    "plot",
    "resume",
    "sweep",
    "train",
    "watch",
]

# OpenMP's idle threads spin for milliseconds, so runs that share cores starve each other. This is
# just long enough to span the gaps within an update. It is read when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

# Imported on first use, so that `twgq --help` does not wait for torch.
_HOMES = {
    "Config": "config",
    "SimEnv": "envs",
    "evaluate": "training.evaluation",
    "export": "training.pymarl_export",
    "make_env": "envs",
    "plot": "analysis.curves",
    "resume": "training.loop",
    "sweep": "sweeps.driver",
    "train": "training.loop",
    "watch": "analysis.battle",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Nearly all that an import makes lives on, so looking for garbage only slows it.
    with uncollected():
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
