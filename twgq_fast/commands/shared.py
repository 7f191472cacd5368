"""Options and steps that several commands have."""

import atexit
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import twgq_fast


def setting(name: str, metavar: str, help: str) -> Any:
    """An option that is passed on as text, so that Config validates it like any other source."""
    return Option(name, metavar=metavar, help=help)


def assignments_option(help: str) -> Any:
    return Option("--set", metavar="KEY=VALUE", help=f"{help} May be repeated.")


Env = Annotated[str | None, setting("--env", "ENV", "sim, smac, smacv2 or pettingzoo.")]
NumEnvs = Annotated[str | None, setting("--num-envs", "N", "Environments played at once.")]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file of your own modules. May be repeated."),
]
DEVICE_HELP = "auto (default), cpu, cuda or cuda:N."


def load(name: str) -> Callable[..., Any]:
    """A function of the package. Its imports' objects are spared every later garbage collection."""
    function = getattr(twgq_fast, name)
    gc.freeze()
    # Triton reports as leaks whatever of its own is left at the exit.
    atexit.register(lambda: gc.unfreeze() if "triton" in sys.modules else None)
    return function


def describe_score(result: dict[str, Any], episodes: int) -> str:
    env = result["env"]
    wins = "" if env == "pettingzoo" else f"win rate {result['test_win_rate']:.1%}, "
    return (
        f"{wins}return {result['test_return']:.2f}, length {result['test_length']:.1f} "
        f"over {episodes:,} {'simulator' if env == 'sim' else env} episodes"
    )
