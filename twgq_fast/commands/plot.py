"""`twgq plot`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twgq_fast.commands.shared import repeatable

DEFAULT_FIGURE = Path("plot.png")


def plot(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Folders to search for runs, or files from --curves."),
    ] = None,
    out: Annotated[
        list[Path] | None,
        repeatable("--out", "FILE", f"The figure: .png, .pdf or .svg (default {DEFAULT_FIGURE})."),
    ] = None,
    table: Annotated[
        list[Path] | None, repeatable("--table", "FILE", "Also write the table: .md or .csv.")
    ] = None,
    curves: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the curves as a .csv, to plot again.")
    ] = None,
    x: Annotated[str, Option("--x", metavar="AXIS", help="steps or time.")] = "steps",
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="Any metric (default: test_win_rate, or else test_return)."),
    ] = None,
    smooth: Annotated[int, Option(metavar="N", help="Average each run's last N tests.")] = 1,
    until: Annotated[
        float | None, Option(metavar="N", help="End at this step, or with --x time this second.")
    ] = None,
    maps: Annotated[list[str] | None, repeatable("--map", "MAP", "Only this map.")] = None,
    methods: Annotated[
        list[str] | None,
        repeatable("--method", "NAME", "Only this algo or label; * stands for any text."),
    ] = None,
    envs: Annotated[list[str] | None, repeatable("--env", "ENV", "Only this environment.")] = None,
    pool: Annotated[
        list[str] | None, repeatable("--pool", "KEY", "Pool runs that differ in this setting.")
    ] = None,
    split: Annotated[
        list[str] | None, repeatable("--split", "KEY", "Keep runs apart by this, such as device.")
    ] = None,
    simulated: Annotated[
        list[Path] | None, repeatable("--simulated", "PATH", "Sacred runs that played on SimEnv.")
    ] = None,
) -> None:
    """Draw learning curves over seeds, and tabulate where they end."""
    from twgq_fast.analysis import curves as learning_curves

    figures = out or [DEFAULT_FIGURE]
    report = learning_curves.plot(
        paths or (),
        out=figures,
        table=table or (),
        curves=curves or (),
        x=x,
        metric=metric,
        smooth=smooth,
        until=until,
        maps=maps or (),
        methods=methods or (),
        envs=envs or (),
        pool=pool or (),
        split=split or (),
        simulated=simulated or (),
    )
    encoding = sys.stdout.encoding or "utf-8"  # what it lacks stays valid Markdown
    print(report.markdown.encode(encoding, "xmlcharrefreplace").decode(encoding), end="")
    # The rest goes to the error output, so that the table can be piped.
    for note in report.notes:
        print(f"Note: {note}", file=sys.stderr)
    saved = filter(None, (*figures, *(table or ()), curves))
    print(f"Saved {', '.join(map(str, saved))}", file=sys.stderr)
