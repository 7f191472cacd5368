"""`python -m study`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from twgq_fast import cli

SWEEPS = Path(__file__).parent / "sweeps"

app = cli.new_app("Redo the TWG-Q paper's study, or redraw our results.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="For all output.")] = Path("runs/study"),
    env: Annotated[Literal["sim", "smac"], Option(help="smac is StarCraft II.")] = "sim",
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the runs.")] = False,
) -> None:
    """Train every run and draw Figures 2 to 4. Other options go to `twgq sweep`."""
    files = [SWEEPS / "slow_weapons.yaml", SWEEPS / "super_hard.yaml"]
    if env != "sim":
        print(f"Leaving out {files.pop(0).name} and Figure 3: those maps were never published")
    folders = [out / file.stem for file in files]
    options = ["--set", f"env={env}", *["--dry-run"] * dry_run, *context.args]
    for file, folder in zip(files, folders, strict=True):
        if code := cli.app(
            ["sweep", str(file), "--out", str(folder), *options], standalone_mode=False
        ):
            raise typer.Exit(code)
    if not dry_run:
        from study import data, figures

        curves = [data.keep_curves(folder, out) for folder in folders]
        figures.draw_paper(curves, data.keep_battle(folders[-1:], out), out, ablations=env == "sim")
        print(f"Saved the curves, figures and tables in {out}")


@app.command()
def keep(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Folders of sweeps.")],
    battle: Annotated[bool, Option("--battle", help="Also record Figure 4's battle.")] = False,
) -> None:
    """Store each sweep's curves in study/data, under its folder's name."""
    from study import data

    for folder in folders:
        print(f"Saved {data.keep_curves(folder, data.OURS)}")
    if battle:
        print(f"Saved {data.keep_battle(folders, data.OURS)}")


@app.command()
def draw() -> None:
    """Redraw the figures and tables of docs/results.md from study/data."""
    from study import results_page

    results_page.redraw(results_page.DOCS)
    print(f"Redrew {results_page.DOCS / results_page.PAGE}")


if __name__ == "__main__":
    cli.main(app, "python -m study")
