"""The `twgq` command. Each command imports what it needs, so that help does not wait for torch."""

import json
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from twgq_fast.errors import TrainingError, UserError

app = typer.Typer(
    help="Train and evaluate TWG-Q and QMIX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _setting(name: str, metavar: str, help: str) -> Any:
    """An option that is passed on as text, so that Config validates it like any other source."""
    return Option(name, metavar=metavar, help=help)


Env = Annotated[str | None, _setting("--env", "ENV", "sim, the built-in simulator.")]
DEVICE_HELP = "auto (default), cpu, cuda or cuda:N."


@app.command()
def train(
    map_name: Annotated[str | None, _setting("--map", "MAP", "A map, such as 3m or MMM2.")] = None,
    algo: Annotated[str | None, _setting("--algo", "ALGO", "twgq (default) or qmix.")] = None,
    env: Env = None,
    preset: Annotated[
        str | None, _setting("--preset", "PRESET", "fast (default), paper or pymarl2.")
    ] = None,
    steps: Annotated[
        str | None, _setting("--steps", "N", "Environment steps to train for.")
    ] = None,
    seed: Annotated[str | None, _setting("--seed", "S", "The run's seed (default 0).")] = None,
    num_envs: Annotated[str | None, _setting("--num-envs", "N", "Battles played at once.")] = None,
    device: Annotated[str | None, _setting("--device", "DEVICE", DEVICE_HELP)] = None,
    sync: Annotated[
        bool, Option("--sync", help="Act and learn in turn, so that a seed repeats bit for bit.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new run folder (default: one under runs/).")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Settings in YAML, such as a run's config.yaml.")
    ] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting; may be repeated.")
    ] = None,
) -> None:
    """Train a team and write a run folder."""
    from twgq_fast.settings import gather_config

    options = {
        "map": map_name,
        "algo": algo,
        "env": env,
        "preset": preset,
        "steps": steps,
        "seed": seed,
        "num_envs": num_envs,
        "device": device,
        "sync": sync or None,
    }
    settings = gather_config(config, options, assignments or [])

    from twgq_fast.progress import ProgressDisplay
    from twgq_fast.training import loop

    stop, signals = _stop_on_signal()
    with closing(ProgressDisplay()) as display:
        summary = loop.train(settings, out, observer=display, stop=stop)
    print(
        f"{'Interrupted' if summary['status'] == 'interrupted' else 'Finished'} after "
        f"{summary['env_steps']:,} steps and {summary['wall_seconds']:.1f} s: "
        f"{_score(summary, summary['test_episodes'])}\nSaved in {summary['run_folder']}"
    )
    if signals:
        raise typer.Exit(128 + signals[0])


@app.command("eval")
def evaluate(
    path: Annotated[Path, Argument(metavar="DIR", help="A run folder or one of its checkpoints.")],
    map_name: Annotated[
        str | None, _setting("--map", "MAP", "A map of the same sizes (default: the run's).")
    ] = None,
    env: Env = None,
    episodes: Annotated[int, Option(metavar="N", min=1, help="Episodes to play.")] = 200,
    seed: Annotated[int, Option(metavar="S", help="The battles' seed.")] = 0,
    device: Annotated[str, _setting("--device", "DEVICE", DEVICE_HELP)] = "auto",
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Play greedy episodes with trained weights."""
    from twgq_fast.training import evaluation

    result = evaluation.evaluate(
        path, episodes=episodes, map_name=map_name, env=env, seed=seed, device=device
    )
    line = f"{result['algo']} on {result['map']}: {_score(result, episodes)}"
    print(json.dumps(result) if as_json else line)


def _score(result: dict[str, Any], episodes: int) -> str:
    return (
        f"win rate {result['test_win_rate']:.1%}, return {result['test_return']:.2f}, "
        f"length {result['test_length']:.1f} over {episodes:,} simulator episodes"
    )


def _stop_on_signal() -> tuple[threading.Event, list[int]]:
    """Let Ctrl-C or SIGTERM end the run cleanly, and a second one end it at once."""
    stop = threading.Event()
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.default_int_handler)
        received.append(number)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop, received


def main() -> None:
    try:
        app(prog_name="twgq")
    except (UserError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
