"""`twgq train` and `twgq resume`."""

import shlex
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from twgq_fast import interrupts
from twgq_fast.commands.shared import (
    Device,
    Env,
    NumEnvs,
    Plugins,
    assignments_option,
    load,
    setting,
)
from twgq_fast.plugins import load_plugins

ALGO_HELP = "twgq (default), qmix, vdn, iql, qplex, commnet, dgn, dicg or g2anet."
ENDINGS = {
    "finished": "Finished",
    "reached_win_rate": "Reached stop_at_win_rate",
    "interrupted": "Interrupted",
}


def train(
    map_name: Annotated[
        str | None,
        setting("--map", "MAP", "A map such as MMM2, a scenario file or a PettingZoo module."),
    ] = None,
    algo: Annotated[str | None, setting("--algo", "ALGO", ALGO_HELP)] = None,
    env: Env = None,
    preset: Annotated[
        str | None, setting("--preset", "PRESET", "fast (default), paper or pymarl2.")
    ] = None,
    steps: Annotated[str | None, setting("--steps", "N", "Environment steps to train for.")] = None,
    seed: Annotated[str | None, setting("--seed", "S", "The run's seed (default 0).")] = None,
    num_envs: NumEnvs = None,
    device: Device = None,
    sync: Annotated[
        bool, Option("--sync", help="Act and learn in turn, so that a seed repeats bit for bit.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new run folder (default: one under runs/).")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Settings in YAML, such as a run's config.yaml.")
    ] = None,
    assignments: Annotated[list[str] | None, assignments_option("Any setting.")] = None,
    init_from: Annotated[
        str | None, setting("--init-from", "PATH", "Start from a run's or a checkpoint's weights.")
    ] = None,
    plugins: Plugins = None,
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
    load_plugins(plugins)
    settings = gather_config(config, options, assignments or [])
    _follow(partial(load("train"), settings, out))


def resume(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run folder.")],
    steps: Annotated[
        str | None, setting("--steps", "N", "A new total, which extends a finished run.")
    ] = None,
    num_envs: NumEnvs = None,
    device: Device = None,
    assignments: Annotated[
        list[str] | None, assignments_option("A setting that the saved state does not depend on.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Go on with a run from its latest saved state."""
    from twgq_fast.settings import typed_settings

    options = {"steps": steps, "num_envs": num_envs, "device": device}
    load_plugins(plugins)
    settings = typed_settings(options, assignments or [])
    _follow(partial(load("resume"), folder, settings=settings))


def _follow(run: Callable[..., dict[str, Any]]) -> None:
    from twgq_fast.progress import ProgressDisplay, describe_score

    with interrupts.caught() as (stop, signals), closing(ProgressDisplay()) as display:
        summary = run(observer=display, stop=stop)
    folder, status = summary["run_folder"], summary["status"]
    episodes = summary["test_episodes"]
    score = f": {describe_score(summary, episodes)}" if episodes else ""
    print(
        f"{ENDINGS[status]} after {summary['env_steps']:,} steps "
        f"and {summary['wall_seconds']:.1f} s{score}\nSaved in {folder}"
    )
    if status == "interrupted":
        print(f"To go on: twgq resume {shlex.quote(folder)}")
    if signals:
        raise typer.Exit(128 + signals[0])
