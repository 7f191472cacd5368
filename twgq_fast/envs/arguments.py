"""Checks of the arguments that the simulator's wrappers share."""

import numbers

from twgq_fast.errors import UserError


def checked_integer(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number <= high:
            return number
    raise UserError(f"{name} must be an integer from {low} to {high}, not {value!r}")


def checked_seed(value: object) -> int:
    return checked_integer("seed", value, 0, 2**64 - 1)
