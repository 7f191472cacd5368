"""Lays the stand-in out as the game's own folder is laid out."""

import functools
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.stand_in.faults import Behaviour, launches
from twgq_fast.envs.games.sc2_install import PUBLISHED_BUILD
from twgq_fast.envs.scenario import load_scenario, map_names

_CHECKOUT = Path(__file__).parents[2]


@functools.cache
def smac_maps():
    """The simulator's scenarios by name, without those that SMAC lacks."""
    scenarios = {name: load_scenario(name) for name in map_names()}
    return {name: scenario for name, scenario in scenarios.items() if not scenario.reconstruction}


def install(folder, *, build=PUBLISHED_BUILD, **behaviour):
    """Make `folder` an SC2PATH with SMAC's maps and smacv2's, and return it.

    `behaviour` holds the fields of a Behaviour. Installing again changes it for later launches.
    """
    folder = Path(folder).absolute()
    maps, version = folder / "Maps" / "SMAC_Maps", folder / "Versions" / f"Base{build}"
    maps.mkdir(parents=True, exist_ok=True)
    version.mkdir(parents=True, exist_ok=True)
    (folder / "behaviour.json").write_text(Behaviour(**behaviour).model_dump_json())
    for name, scenario in smac_maps().items():
        write_map(maps / f"{name}.SC2Map", scenario)
    write_map(maps / "32x32_flat.SC2Map", None)
    executable = version / "SC2_x64"
    executable.write_text(
        "#!/bin/sh\nexport OPENBLAS_NUM_THREADS=1\n"
        f'export PYTHONPATH={shlex.quote(str(_CHECKOUT))}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        f'exec {shlex.quote(sys.executable)} -P -m tests.stand_in.server -build {build} "$@"\n'
    )
    executable.chmod(0o755)
    return folder


def write_map(path, scenario):
    """A map file for the stand-in. Without a scenario, the client has to create the units."""
    path.write_text(scenario.model_dump_json() if scenario else "null")


def running(sc2path):
    """The psutil processes of the games launched from `sc2path` that are still alive."""
    alive = []
    for launch in launches(sc2path):
        with suppress(psutil.Error):
            process = psutil.Process(launch["pid"])
            if f"{sc2path}/" in process.cmdline():  # the id may have passed to another process
                alive.append(process)
    return alive
