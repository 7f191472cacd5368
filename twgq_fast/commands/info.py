"""`twgq --version`, `twgq maps` and `twgq doctor`."""

from typing import Annotated

import typer
from typer import Argument, Option

from twgq_fast.commands.shared import setting
from twgq_fast.errors import UserError


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"twgq-fast {version('twgq-fast')}")
        raise typer.Exit


def version_option(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def maps(
    name: Annotated[
        str | None, Argument(metavar="MAP", help="A map or a scenario file to describe.")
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


def doctor(
    env: Annotated[
        str | None, setting("--env", "ENV", "smac or smacv2: fail unless that can run.")
    ] = None,
) -> None:
    """Check the GPU, the kernels and StarCraft II, and give fixes."""
    from twgq_fast.doctor import report

    raise typer.Exit(report(env))
