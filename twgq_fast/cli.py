"""The `twgq` command. Each command imports what it needs, so that help does not wait for torch."""

import atexit
import gc
import json
import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import twgq_fast
from twgq_fast import interrupts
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


def _assignments(help: str) -> Any:
    return Option("--set", metavar="KEY=VALUE", help=f"{help} May be repeated.")


Env = Annotated[str | None, _setting("--env", "ENV", "sim, smac, smacv2 or pettingzoo.")]
NumEnvs = Annotated[str | None, _setting("--num-envs", "N", "Environments played at once.")]
DEVICE_HELP = "auto (default), cpu, cuda or cuda:N."


@app.command()
def train(
    map_name: Annotated[
        str | None,
        _setting("--map", "MAP", "A map such as MMM2, a scenario file or a PettingZoo module."),
    ] = None,
    algo: Annotated[str | None, _setting("--algo", "ALGO", "twgq (default) or qmix.")] = None,
    env: Env = None,
    preset: Annotated[
        str | None, _setting("--preset", "PRESET", "fast (default), paper or pymarl2.")
    ] = None,
    steps: Annotated[
        str | None, _setting("--steps", "N", "Environment steps to train for.")
    ] = None,
    seed: Annotated[str | None, _setting("--seed", "S", "The run's seed (default 0).")] = None,
    num_envs: NumEnvs = None,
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
    assignments: Annotated[list[str] | None, _assignments("Any setting.")] = None,
    init_from: Annotated[
        str | None, _setting("--init-from", "DIR", "Start from a run's or a checkpoint's weights.")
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
        "init_from": init_from,
    }
    settings = gather_config(config, options, assignments or [])
    _follow(partial(_load("train"), settings, out))


@app.command()
def resume(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder.")],
    steps: Annotated[
        str | None, _setting("--steps", "N", "A new total, which extends a finished run.")
    ] = None,
    num_envs: NumEnvs = None,
    device: Annotated[str | None, _setting("--device", "DEVICE", DEVICE_HELP)] = None,
    assignments: Annotated[
        list[str] | None, _assignments("A setting that the saved state does not depend on.")
    ] = None,
) -> None:
    """Go on with a run from its latest saved state."""
    from twgq_fast.settings import typed_settings

    options = {"steps": steps, "num_envs": num_envs, "device": device}
    settings = typed_settings(options, assignments or [])
    _follow(partial(_load("resume"), folder, settings=settings))


def _load(name: str) -> Callable[..., Any]:
    """A function of the package. Its imports' objects are spared every later garbage collection."""
    function = getattr(twgq_fast, name)
    gc.freeze()
    # Triton reports as leaks whatever of its own is left at the exit.
    atexit.register(lambda: gc.unfreeze() if "triton" in sys.modules else None)
    return function


def _follow(run: Callable[..., dict[str, Any]]) -> None:
    from twgq_fast.progress import ProgressDisplay

    with interrupts.caught() as (stop, signals), closing(ProgressDisplay()) as display:
        summary = run(observer=display, stop=stop)
    folder, is_unfinished = summary["run_folder"], summary["status"] == "interrupted"
    score = f": {_score(summary, summary['test_episodes'])}" if summary["test_episodes"] else ""
    print(
        f"{'Interrupted' if is_unfinished else 'Finished'} after {summary['env_steps']:,} steps "
        f"and {summary['wall_seconds']:.1f} s{score}\nSaved in {folder}"
    )
    if is_unfinished:
        print(f"To go on: twgq resume {shlex.quote(folder)}")
    if signals:
        raise typer.Exit(128 + signals[0])


@app.command("eval")
def evaluate(
    path: Annotated[
        Path,
        Argument(metavar="PATH", help="A run folder, a checkpoint, or PyMARL's agent.th."),
    ],
    map_name: Annotated[
        str | None,
        _setting("--map", "MAP", "A map or file of the same sizes (default: the run's)."),
    ] = None,
    env: Env = None,
    episodes: Annotated[int, Option(metavar="N", min=1, help="Episodes to play.")] = 200,
    seed: Annotated[int, Option(metavar="S", help="The battles' seed.")] = 0,
    device: Annotated[str, _setting("--device", "DEVICE", DEVICE_HELP)] = "auto",
    num_envs: NumEnvs = None,
    assignments: Annotated[
        list[str] | None, _assignments("An environment's setting, such as env_args.difficulty=9.")
    ] = None,
    save_replay: Annotated[
        Path | None, Option(metavar="FILE", help="A new file for StarCraft II's replay.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Play greedy episodes with trained weights."""
    from twgq_fast.settings import typed_settings

    result = _load("evaluate")(
        path,
        episodes=episodes,
        map_name=map_name,
        env=env,
        seed=seed,
        device=device,
        settings=typed_settings({"num_envs": num_envs}, assignments or []),
        save_replay=save_replay,
    )
    line = f"{result['algo']} on {result['map']}: {_score(result, episodes)}"
    if save_replay is not None:
        line += f"\nReplay saved in {save_replay}"
    print(json.dumps(result) if as_json else line)


@app.command()
def export(
    path: Annotated[Path, Argument(metavar="PATH", help="A run folder or one of its checkpoints.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="PyMARL's checkpoint_path (default: pymarl in the run folder)."),
    ] = None,
) -> None:
    """Write a QMIX run's weights for PyMARL."""
    written = _load("export")(path, out)
    print(
        f"Saved {written.agent}, with mixer.th and opt.th\n"
        f"To evaluate in PyMARL:\n  {written.pymarl_command}\n"
        f"In EPyMARL:\n  {written.epymarl_command}"
    )


@app.command()
def maps(
    name: Annotated[
        str | None, Argument(metavar="[MAP]", help="A map or a scenario file to describe.")
    ] = None,
    as_yaml: Annotated[bool, Option("--yaml", help="Print MAP as a scenario file.")] = False,
    full: Annotated[
        bool, Option("--full", help="Print that with the terrain drawn and the units defined.")
    ] = False,
    units: Annotated[bool, Option("--units", help="List the stock units' figures.")] = False,
) -> None:
    """List the simulator's maps, or check and describe one."""
    from twgq_fast.maps import describe_map, list_maps, list_units, map_yaml

    if name is None:
        if as_yaml or full:
            raise UserError("name the map to print, as in `twgq maps 3m --yaml`")
        print(list_units() if units else list_maps())
    elif units:
        raise UserError("--units lists the stock units, and takes no map; drop one")
    else:
        print(map_yaml(name, full=full) if as_yaml or full else describe_map(name))


@app.command()
def doctor(
    env: Annotated[
        str | None, _setting("--env", "ENV", "smac or smacv2: fail unless that can run.")
    ] = None,
) -> None:
    """Check the GPU, the kernels and StarCraft II, and say how to fix what fails."""
    from twgq_fast.doctor import report

    raise typer.Exit(report(env))


def _score(result: dict[str, Any], episodes: int) -> str:
    env = result["env"]
    wins = "" if env == "pettingzoo" else f"win rate {result['test_win_rate']:.1%}, "
    return (
        f"{wins}return {result['test_return']:.2f}, length {result['test_length']:.1f} "
        f"over {episodes:,} {'simulator' if env == 'sim' else env} episodes"
    )


def main() -> None:
    try:
        app(prog_name="twgq")
    except (UserError, TrainingError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
