"""`twgq sweep`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from twgq_fast import interrupts
from twgq_fast.commands.shared import Plugins, assignments_option
from twgq_fast.garbage import uncollected
from twgq_fast.sweeps.placement import RUNS_PER_GPU


def sweep(
    file: Annotated[
        Path, Argument(metavar="FILE", help="Maps, methods, seeds, settings and a grid, in YAML.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder for all runs (default: FILE's name, under runs/)."),
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="The most runs at once (default: one a core).")
    ] = None,
    runs_per_gpu: Annotated[
        int, Option(metavar="N", help="The most runs that share a GPU.")
    ] = RUNS_PER_GPU,
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Run on the Ray cluster with this head.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check and list the runs, and start none.")
    ] = False,
    assignments: Annotated[list[str] | None, assignments_option("A setting for every run.")] = None,
    plugins: Plugins = None,
) -> None:
    """Train on several maps, methods, settings and seeds. Run it again to go on."""
    from twgq_fast.settings import typed_settings

    settings = typed_settings({}, assignments or [])
    with uncollected():
        from twgq_fast.sweeps import display, driver

    out = out or driver.default_out(file)
    with interrupts.caught() as (stop, signals), closing(display.SweepDisplay()) as observer:
        results = driver.sweep(
            file,
            out,
            settings=settings,
            jobs=jobs,
            runs_per_gpu=runs_per_gpu,
            address=address,
            plugins=plugins or (),
            dry_run=dry_run,
            observer=observer,
            stop=stop,
        )
    if dry_run:
        print("\n".join(f"{result.status:<10}  {result.folder}" for result in results))
        return
    print(f"{display.tally(results)}. Saved in {out}")
    for result in results:
        if result.status == "failed":
            print(f"  {result.name}: {display.describe_failure(result)}")
    if any(result.status != "finished" for result in results):
        print("To go on, run the same command again")
        raise typer.Exit(128 + signals[0] if signals else 1)
