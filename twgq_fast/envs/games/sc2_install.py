"""Finds StarCraft II and its Python packages. Each check raises a UserError that gives the fix."""

import os
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from twgq_fast.envs.data_file import expand_home
from twgq_fast.envs.games import sc2_protocol
from twgq_fast.errors import UserError

PUBLISHED_BUILD = 75689  # version 4.10
INSTALL_EXTRA = 'run `pip install ".[sc2]"` in the twgq-fast folder'
# With their declared dependencies, pysc2 and SMAC would bring pygame, which has no build for
# Python 3.14, and SMAC an old protobuf. The extra has all that they need here.
INSTALL_BARE = "pip install --no-deps"
INSTALL_PYSC2 = f"{INSTALL_EXTRA}, then `{INSTALL_BARE} pysc2==4.0.0`"
GET_GAME = "unpack StarCraft II 4.10 as docs/starcraft.md shows, and set SC2PATH to its folder"
_OLDEST_BUILD = 55958  # version 3.16.1, the first with an API
_MAP_DOWNLOADS = {
    "smac": "https://github.com/oxwhirl/smac/releases/download/v0.1-beta1/SMAC_Maps.zip",
    "smacv2": "https://github.com/oxwhirl/smacv2/releases/download/maps/SMAC_Maps.zip",
}


class NotInstalled(UserError):
    """Something is absent rather than broken, which matters only to those who need it."""


def package_version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:  # a clone on the path
        return "unknown"


def require_protobuf() -> None:
    """The game's message classes must load. Once this has passed, anyone may import them."""
    if find_spec("s2clientprotocol") is None:
        raise NotInstalled(f"the game's protocol package is not installed; {INSTALL_EXTRA}")
    sc2_protocol.allow_imports()
    try:
        import_module("s2clientprotocol.sc2api_pb2")
    except (ImportError, TypeError) as error:
        raise UserError(
            f"cannot import the game's protocol under protobuf {package_version('protobuf')} "
            f"({error}); {INSTALL_EXTRA}"
        ) from error


def require_pysc2() -> None:
    if find_spec("pysc2") is None:
        raise NotInstalled(f"pysc2 is not installed; {INSTALL_PYSC2}")
    require_protobuf()
    try:
        import_module("pysc2.run_configs")
    except ImportError as error:
        raise UserError(f"cannot import pysc2 ({error}); {INSTALL_PYSC2}") from error


def import_smac(package: str) -> ModuleType:
    """The `env` module of `package`, smac or smacv2, which must be oxwhirl's."""
    install = f"{INSTALL_BARE} git+https://github.com/oxwhirl/{package}.git"
    spec = find_spec(package)
    # A folder of that name, such as a clone in the working directory, has no origin.
    if spec is None or spec.origin is None:
        raise NotInstalled(f"{package} is not installed; run `{install}`")
    folder = Path(spec.origin).parent
    if not (folder / "env" / "starcraft2").is_dir():
        raise NotInstalled(
            f"the {package} at {spec.origin} is not the StarCraft one (PyPI's smac is SMAC3, an "
            f"unrelated optimiser); run `pip uninstall {package}`, then `{install}`"
        )
    require_pysc2()
    try:
        return import_module(f"{package}.env")
    except ImportError as error:
        raise UserError(f"cannot import {package} ({error}); run `{install}`") from error


def game_folder() -> Path:
    """Where pysc2 looks for the game."""
    if sys.platform != "linux":
        raise NotInstalled("StarCraft II is supported only on Linux; use the simulator here")
    given = os.environ.get("SC2PATH")
    folder = expand_home("~/StarCraftII" if given is None else given)
    if given is None and not folder.exists():
        raise NotInstalled(f"SC2PATH is not set and {folder} does not exist; {GET_GAME}")
    if not (folder / "Versions").is_dir():
        raise UserError(f"there is no Versions folder in SC2PATH ('{folder}'); {GET_GAME}")
    return folder


def find_build(build: int | None = None) -> int:
    """`build`, or else the newest, which pysc2 takes by default, provided that it can be run."""
    versions = game_folder() / "Versions"
    if build is None:
        numbers = [path.name.removeprefix("Base") for path in versions.glob("Base*")]
        if stray := [number for number in numbers if not number.isdecimal()]:
            raise UserError(f"pysc2 cannot number {versions / ('Base' + stray[0])}; move it away")
        build = max(map(int, numbers), default=PUBLISHED_BUILD)
    if build < _OLDEST_BUILD:
        raise UserError(f"build {build} of the game is too old to have an API; {GET_GAME}")
    executable = versions / f"Base{build}" / "SC2_x64"
    if not executable.is_file():
        raise UserError(f"the game's executable {executable} is missing; {GET_GAME}")
    if not os.access(executable, os.X_OK):
        raise UserError(f"the game is not executable; run `chmod +x {executable}`")
    return build


def find_map_file(package: str, stem: str) -> str:
    """The path, as the game takes it, of one of `package`'s own maps."""
    maps, path = game_folder() / "Maps", f"SMAC_Maps/{stem}.SC2Map"
    if not (maps / path).is_file():
        raise NotInstalled(
            f"the map file {maps / path} is missing; "
            f"unpack {_MAP_DOWNLOADS[package]} so that its maps lie in {maps / 'SMAC_Maps'}"
        )
    return path
