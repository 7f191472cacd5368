"""Where a battle's units were, in plain values that a worker can send as JSON."""

from typing import TypedDict


class Actor(TypedDict):
    """What stays the same about a unit for a whole battle."""

    type: str
    radius: float
    max_health: float
    max_shield: float
    heals: bool  # its actions name allies, not enemies


class Film(TypedDict):
    """U units, the agents first, on a map of Y by X cells. North is +y."""

    units: list[Actor]
    frames: list[list[list[float]]]  # [frames, U, 4]: x, y, health, shield
    walkable: list[list[bool]]  # [Y, X]
    height: list[list[float]]  # [Y, X], from 0 to 1
    first_target: int  # the action that names enemy 0, or for a healer ally 0
