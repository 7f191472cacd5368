"""Users' own modules, by name.

Settings and checkpoints hold only the name. A file runs only when its user gives it, so opening
someone else's run cannot run their code.
"""

import runpy
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twgq_fast.errors import UserError, unknown_name

BUILT_IN = {
    "temporal": ("tcn", "gru", "attention", "current", "uniform"),
    "communication": ("commnet", "dgn", "dicg", "g2anet"),
    "mixer": ("qmix", "vdn", "iql", "qplex"),
}
REGISTERED: dict[tuple[str, str], Any] = {}  # classes, by their setting and name
_LIBRARY_FOLDERS = {"site-packages", "dist-packages", "twgq_fast", "twgq_kernels"}


def register[Class: type](name: str) -> Callable[[Class], Class]:
    """Decorate a Temporal, Communication or Mixer class, so that its setting takes `name`."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise UserError(f'register takes a plain name, as in @register("mine"), not {name!r}')

    def add(module: Class) -> Class:
        kind, key = getattr(module, "setting", ""), name.lower()
        if kind not in BUILT_IN:
            raise UserError(f"{module.__name__} must derive from Temporal, Communication or Mixer")
        if key in BUILT_IN[kind]:
            raise UserError(f"the {kind} name {key!r} is built in; choose another")
        # The same class may be defined again, as in a notebook.
        earlier = REGISTERED.get((kind, key), module)
        if (earlier.__module__, earlier.__name__) != (module.__module__, module.__name__):
            raise UserError(
                f"the {kind} name {key!r} is taken by {earlier.__name__} in {earlier.__module__}"
            )
        REGISTERED[kind, key] = module
        return module

    return add


def check_name(kind: str, name: str) -> None:
    names = [*BUILT_IN[kind], *(own for setting, own in REGISTERED if setting == kind)]
    if name not in names:
        raise UserError(
            f"{unknown_name(kind, name, names)}. A module of your own goes by the name that it "
            "registers, and needs its file: add --plugin FILE, or in Python import it"
        )


def load_plugins(files: Iterable[Path] | None) -> None:
    """Run each Python file, which can import those beside it."""
    for file in files or ():
        if not file.is_file():
            raise UserError(f"the plugin {file} is not a file")
        path = file.resolve()
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        with blamed(f"the plugin {file}"):
            runpy.run_path(str(path), run_name=str(path.with_suffix("")))


@contextmanager
def blamed(culprit: str) -> Iterator[None]:
    """Report a failure in the block as the `culprit`'s, with the last line of the user's code."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not _is_library(frame.filename)]
        where = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise UserError(f"{culprit} failed{where}: {type(error).__name__}: {error}") from error


def _is_library(file: str) -> bool:
    return (
        file.startswith("<frozen ")
        or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
        or not _LIBRARY_FOLDERS.isdisjoint(Path(file).parts)
    )
