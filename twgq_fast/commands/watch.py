"""`twgq watch`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twgq_fast.commands.shared import Env, Plugins, assignments_option, setting
from twgq_fast.errors import UserError


def watch(
    path: Annotated[
        Path, Argument(metavar="PATH", help="A run folder, a checkpoint, or PyMARL's agent.th.")
    ],
    map_name: Annotated[
        str | None, setting("--map", "MAP", "A map or file of the same sizes (default: the run's).")
    ] = None,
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
    assignments: Annotated[
        list[str] | None,
        assignments_option("An environment's setting, such as env_args.difficulty=9."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Play one battle, and draw it with its cooperation graph."""
    chosen = None if steps is None else _read_steps(steps)

    from twgq_fast.analysis import battle
    from twgq_fast.plugins import load_plugins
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
