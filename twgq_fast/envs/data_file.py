"""Finds and validates the data files under scenarios/."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from twgq_fast.errors import UserError
from twgq_fast.yaml_file import read_yaml

DATA = Path(__file__).parent / "scenarios"

T = TypeVar("T")


class Record(BaseModel):
    """Data in which a misspelt field or a number that is not finite is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_data(path: Path, schema: type[T]) -> T:
    """The YAML file at `path` as a `schema`, or a UserError that names each wrong field."""
    try:
        return TypeAdapter(schema).validate_python(read_yaml(path))
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            field = ".".join(map(str, fault["loc"]))
            reason = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{field}: {reason}" if field else reason)
        raise UserError(f"{path}: {'; '.join(faults)}") from error
