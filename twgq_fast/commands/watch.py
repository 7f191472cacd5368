"""`twgq watch`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from twgq_fast.commands.shared import (
    Env,
    EnvSettings,
    OtherMap,
    Plugins,
    Weights,
    setting,
)
from twgq_fast.errors import UserError
from twgq_fast.plugins import load_plugins


def watch(
    path: Weights,
    map_name: OtherMap = None,
    env: Env = None,
    seed: Annotated[int, Option(metavar="S", help="The battle's seed.")] = 0,
    out: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="A folder, or a name such as fight.html (default: watch in the run folder).",
        ),
    ] = None,
    steps: Annotated[
        str | None,
        setting("--steps", "T,T,...", "The figure's steps (default: four across the fight)."),
    ] = None,
    threshold: Annotated[float, Option(metavar="W", help="Hide weaker edges.")] = 0.3,
    figure_format: Annotated[
        str | None, setting("--format", "FORMAT", "The figure's: png (default), pdf or svg.")
    ] = None,
    assignments: EnvSettings = None,
    plugins: Plugins = None,
) -> None:
    """Play one battle, and draw it with its cooperation graph."""
    chosen = None if steps is None else _read_steps(steps)

    from twgq_fast.analysis import battle
    from twgq_fast.settings import typed_settings

    load_plugins(plugins)
    watched = battle.watch(
        path,
        out,
        map_name=map_name,
        env=env,
        seed=seed,
        steps=chosen,
        threshold=threshold,
        figure_format=figure_format,
        settings=typed_settings({}, assignments or []),
    )
    print(
        f"{watched.summary}\n"
        f"Page:   {watched.page}\n"
        f"Figure: {watched.figure} (steps {', '.join(map(str, watched.steps))})\n"
        f"Arrays: {watched.arrays}"
    )
    for note in watched.notes:
        print(note, file=sys.stderr)


def _read_steps(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise UserError(f"--steps {text}: expected whole numbers, such as 5,20,40") from None
