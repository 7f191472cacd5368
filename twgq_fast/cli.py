"""The `twgq` command."""

import io
import sys

import typer

from twgq_fast.commands import info, plot, sweep, training, watch, weights
from twgq_fast.errors import TrainingError, UserError


def new_app(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


app = new_app("Train, compare and inspect TWG-Q and its baselines.")
app.callback()(info.version_option)
app.command()(training.train)
app.command()(training.resume)
app.command("eval")(weights.evaluate)
app.command()(sweep.sweep)
app.command()(plot.plot)
app.command()(watch.watch)
app.command()(weights.export)
app.command()(info.maps)
app.command()(info.doctor)


def main(commands: typer.Typer = app, name: str = "twgq") -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a letter of a user's name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands(prog_name=name)
    except (UserError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
