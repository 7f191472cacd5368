"""Errors that the command line reports as a message, without a traceback."""

import difflib
import signal
from collections.abc import Collection, Iterable


class UserError(ValueError):
    """A mistake in what the user gave: a name, a value or a file."""


class TrainingError(RuntimeError):
    """A run cannot go on without giving a wrong result."""


class Halted(TrainingError):
    """The environments or the memory have given out. What has been learned is sound."""


def ending(code: int) -> str:
    """How a process ended, from its return code, which is negative for a signal."""
    return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """A message that names a wrong `kind` of thing and the nearest valid choice."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0)[0]
    message = f"unknown {kind} {name!r}; did you mean {by_lower[nearest]!r}?"
    return f"{message} Choices: {', '.join(by_lower.values())}" if len(by_lower) <= 25 else message


def find_name(kind: str, name: str, choices: Collection[str]) -> str:
    """The choice that `name` spells in any letter case, or a UserError with the nearest."""
    for choice in choices:
        if choice.lower() == name.lower():
            return choice
    raise UserError(unknown_name(kind, name, choices))
