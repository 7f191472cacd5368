"""The shape of a sweep file."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, field_validator

from twgq_fast.config import Algo, Config, Integer
from twgq_fast.envs.data_file import Record, fault, field, read_data
from twgq_fast.errors import UserError, unknown_name

MAX_RUNS = 10_000
ALGOS = get_args(Algo)
# The settings that a sweep gives a place of their own.
_PLACES = {"map": "maps", "stored_scenario": "maps", "algo": "methods", "seed": "seeds"}

Settings = dict[str, Any]


def check_key(key: str) -> None:
    if key in _PLACES:
        raise UserError(f"a sweep takes this from its `{_PLACES[key]}`")
    if (outer := key.partition(".")[0]) not in Config.model_fields:
        raise UserError(unknown_name("config key", outer, Config.model_fields))


def _settings(given: Any, allowed: str | None = None) -> Settings:
    if not isinstance(given, dict | None):
        raise fault("expected 'key: value' entries")
    settings = {str(key): value for key, value in (given or {}).items()}
    for key in settings:
        if key != allowed:
            with field(key):
                check_key(key)
    return settings


def _named(given: Any, allowed: str | None = None) -> list[tuple[str, Settings]]:
    """Names with their own settings, from a mapping, one name, or a list of either."""
    entries = []
    for index, item in enumerate(given if isinstance(given, list) else [given]):
        place = [index] if isinstance(given, list) else []
        if isinstance(item, list):
            raise fault("expected a name, or `name: {key: value}`", *place)
        for name, settings in item.items() if isinstance(item, dict) else [(item, None)]:
            if name is None or isinstance(name, bool) or not str(name).strip():
                raise fault("expected a name; put one like `off` or `null` in quotes", *place)
            if not str(name).isprintable():
                raise fault(f"{name!r} is not one line of text", *place)
            if not isinstance(settings, dict | None):
                raise fault("expected a name with its settings, `name: {key: value}`", str(name))
            with field(str(name)):
                entries.append((str(name), _settings(settings, allowed)))
    if not entries:
        raise fault("is empty")
    return entries


class SweepFile(Record):
    maps: Annotated[list[tuple[str, Settings]], BeforeValidator(lambda given: _named(given))]
    methods: list[tuple[str, Settings]] = Field([("twgq", {"algo": "twgq"})])
    seeds: tuple[Annotated[Integer, Field(ge=0, le=2**63 - 1)], ...] = (0,)
    settings: Annotated[Settings, BeforeValidator(lambda given: _settings(given))] = Field({})
    grid: dict[str, list[Any]] = Field({})

    @field_validator("methods", mode="before")
    @classmethod
    def _methods(cls, given: Any) -> list[tuple[str, Settings]]:
        methods = []
        for name, settings in _named(given, "algo"):
            if name.lower() in ALGOS:
                methods.append((name.lower(), {"algo": name} | settings))
            elif settings:
                methods.append((name, settings))
            else:
                raise fault(
                    f"{unknown_name('method', name, ALGOS)}. "
                    "A variant has settings of its own, as in `my-name: {temporal: gru}`"
                )
        return methods

    @field_validator("seeds", mode="before")
    @classmethod
    def _seeds(cls, given: Any) -> Any:
        if isinstance(given, list) and given:
            return given
        if isinstance(given, int | float) and 1 <= given <= MAX_RUNS and given == int(given):
            return list(range(int(given)))
        raise fault(f"expected a list such as [1, 2, 3], or a count from 1 to {MAX_RUNS:,}")

    @field_validator("grid", mode="before")
    @classmethod
    def _grid(cls, given: Any) -> Settings:
        grid = _settings(given)
        for key, values in grid.items():
            if not (isinstance(values, list) and values):
                raise fault("expected a list of the values to try", key)
        return grid


def read_sweep(path: Path) -> SweepFile:
    return read_data(path, SweepFile)
