"""Reads data files, the package's under scenarios/ and users', and names each mistake's field."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from twgq_fast.errors import UserError, unknown_name
from twgq_fast.yaml_file import read_yaml

DATA = Path(__file__).parent / "scenarios"
MAX_BYTES = 64 * 1024


_FAULTS_SHOWN = 5
# In the words of a YAML file, where pydantic's are Python's.
_REASONS = {
    "missing": "is missing",
    "tuple_type": "expected a list",
    "dict_type": "expected 'key: value' entries",
    "model_type": "expected 'key: value' entries",
}


def fault(reason: str, *place: str | int) -> ValidationError:
    """For a validator to raise: a mistake at `place` within the value that it checks."""
    return _within(place, [{"type": "value_error", "loc": (), "ctx": {"error": reason}}])


@contextmanager
def field(*place: str | int) -> Iterator[None]:
    """In a validator, lay what goes wrong in the block to `place` within the value it checks."""
    try:
        yield
    except ValidationError as error:
        raise _within(place, error.errors()) from None
    except ValueError as error:
        raise fault(str(error), *place) from None


def _within(place: tuple[str | int, ...], mistakes: list[Any]) -> ValidationError:
    moved = [mistake | {"loc": (*place, *mistake["loc"]), "input": None} for mistake in mistakes]
    return ValidationError.from_exception_data("data", moved)


class Record(BaseModel):
    """Data in which a misspelt field or a number that is not finite is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise fault(unknown_name("field", str(key), cls.model_fields), str(key))
            # pydantic would take YAML's `yes` and `off` for the numbers 1 and 0.
            values = value if isinstance(value, list) else [value]
            is_switch = cls.model_fields[key].annotation in (bool, bool | None)
            if not is_switch and any(isinstance(item, bool) for item in values):
                raise fault("cannot be true or false", key)
        return given


@contextmanager
def naming(source: str | Path) -> Iterator[None]:
    """Report what fails validation in the block as a UserError with `source` and each field."""
    try:
        yield
    except ValidationError as error:
        faults = list(map(_describe, error.errors()))
        if len(faults) > _FAULTS_SHOWN:
            faults[_FAULTS_SHOWN:] = [f"and {len(faults) - _FAULTS_SHOWN:,} more"]
        raise UserError(f"{source}: {'; '.join(faults)}") from error


def _describe(mistake: Mapping[str, Any]) -> str:
    place = ".".join(map(str, mistake["loc"]))
    reason = _REASONS.get(mistake["type"], mistake["msg"].removeprefix("Value error, "))
    return f"{place}: {reason}" if place else reason


def expand_home(path: str | Path) -> Path:
    """Unlike Path's expanduser, this leaves the name of an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_fields(path: Path) -> dict[Any, Any]:
    return read_yaml(path, MAX_BYTES)


def read_data[T](path: Path, schema: type[T]) -> T:
    """The YAML file at `path` as a `schema`, or a UserError that names each wrong field."""
    with naming(path):
        return TypeAdapter(schema).validate_python(read_fields(path))


def changed(data: Any, changes: Any) -> Any:
    """`data` with `changes`. Sections are merged; a list or a null replaces what was there."""
    if not (isinstance(data, Mapping) and isinstance(changes, Mapping)):
        return changes
    return dict(data) | {key: changed(data.get(key), value) for key, value in changes.items()}
