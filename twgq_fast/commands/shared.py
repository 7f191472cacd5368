"""Options and steps that several commands have."""

import atexit
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import twgq_fast


def setting(name: str, metavar: str, help: str) -> Any:
    """An option that is passed on as text, so that Config validates it like any other source."""
    return Option(name, metavar=metavar, help=help)


def repeatable(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help} May be repeated.")


def assignments_option(help: str) -> Any:
    return repeatable("--set", "KEY=VALUE", help)


Env = Annotated[str | None, setting("--env", "ENV", "sim, smac, smacv2 or pettingzoo.")]
NumEnvs = Annotated[str | None, setting("--num-envs", "N", "Environments played at once.")]
Device = Annotated[
    str | None, setting("--device", "DEVICE", "auto (default), cpu, cuda or cuda:N.")
]
Plugins = Annotated[
    list[Path] | None, repeatable("--plugin", "FILE", "A Python file of your own modules.")
]
# Of the commands that play trained weights.
Weights = Annotated[
    Path, Argument(metavar="PATH", help="A run folder, a checkpoint, or PyMARL's agent.th.")
]
OtherMap = Annotated[
    str | None, setting("--map", "MAP", "A map or file of the same sizes (default: the run's).")
]
EnvSettings = Annotated[
    list[str] | None, assignments_option("An environment's setting, such as env_args.difficulty=9.")
]


def load(name: str) -> Callable[..., Any]:
    """A function of the package. Its imports' objects are spared every later garbage collection."""
    function = getattr(twgq_fast, name)
    gc.freeze()
    # Triton reports as leaks whatever of its own is left at the exit.
    atexit.register(lambda: gc.unfreeze() if "triton" in sys.modules else None)
    return function
