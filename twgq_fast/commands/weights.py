"""`twgq eval` and `twgq export`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from twgq_fast.commands.shared import (
    Device,
    Env,
    EnvSettings,
    NumEnvs,
    OtherMap,
    Plugins,
    Weights,
    load,
)
from twgq_fast.plugins import load_plugins


def evaluate(
    path: Weights,
    map_name: OtherMap = None,
    env: Env = None,
    episodes: Annotated[int, Option(metavar="N", min=1, help="Episodes to play.")] = 200,
    seed: Annotated[int, Option(metavar="S", help="The battles' seed.")] = 0,
    device: Device = None,
    num_envs: NumEnvs = None,
    assignments: EnvSettings = None,
    save_replay: Annotated[
        Path | None, Option(metavar="FILE", help="A new file for StarCraft II's replay.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    plugins: Plugins = None,
) -> None:
    """Play greedy episodes with trained weights."""
    from twgq_fast.progress import describe_score
    from twgq_fast.settings import typed_settings

    load_plugins(plugins)
    result = load("evaluate")(
        path,
        episodes=episodes,
        map_name=map_name,
        env=env,
        seed=seed,
        device="auto" if device is None else device,
        settings=typed_settings({"num_envs": num_envs}, assignments or []),
        save_replay=save_replay,
    )
    line = f"{result['algo']} on {result['map']}: {describe_score(result, episodes)}"
    if save_replay is not None:
        line += f"\nReplay saved in {save_replay}"
    print(json.dumps(result) if as_json else line)


def export(
    path: Annotated[Path, Argument(metavar="PATH", help="A run folder or one of its checkpoints.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="PyMARL's checkpoint_path (default: pymarl in the run folder)."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Write weights for PyMARL, if the agents do not communicate."""
    load_plugins(plugins)
    written = load("export")(path, out)
    print(
        f"Saved {written.agent}, with mixer.th and opt.th\n"
        f"To evaluate in PyMARL:\n  {written.pymarl_command}\n"
        f"In EPyMARL:\n  {written.epymarl_command}"
    )
