"""Lays a scenario out on its terrain, as the game does at the start of a battle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from twgq_fast._sim import OVERLAP
from twgq_fast.envs.scenario_schema import Between, Group, Scenario
from twgq_fast.envs.terrain import Point, Terrain
from twgq_fast.envs.units import Unit
from twgq_fast.errors import UserError

_GRID = 0.25
_FORMATION_WIDTH = 6


@dataclass(frozen=True, slots=True)
class Kind:
    """A unit type on one side."""

    name: str
    is_enemy: bool
    unit: Unit
    type_bit: int


@dataclass(frozen=True, slots=True)
class Spawn:
    kind: int  # index into Layout.kinds
    serial: int  # its place in the order of creation
    position: Point
    goal: Point
    goal_spread: Point  # each battle adds the same random fraction of this to every goal


@dataclass(frozen=True, slots=True)
class Layout:
    """All that the compiled simulator reads."""

    terrain: Terrain
    episode_limit: int
    reward_regeneration: bool
    enemy_hunts: bool
    type_bits: int
    kinds: list[Kind]
    spawns: list[Spawn]  # allies in slot order, then enemies in order of creation


@dataclass(frozen=True, slots=True)
class _Body:
    name: str
    unit: Unit
    position: Point
    serial: int


def _places(at: Point, unit: Unit, others: list[_Body], terrain: Terrain) -> NDArray[np.float64]:
    """Where a new unit tries to stand [K, 2]: on the point, beside whoever is there, on a grid.

    Each of these goes from the nearest, and then anticlockwise from the south.
    """
    rows, columns = terrain.walkable.shape
    x, y = np.meshgrid(
        *(
            np.arange(-start // _GRID, (size - start) // _GRID)
            for start, size in zip(at, (columns, rows), strict=True)
        )
    )
    x, y = x.ravel(), y.ravel()
    grid = np.stack([x, y], 1)[np.lexsort([np.arctan2(x, -y) % math.tau, x**2 + y**2])] * _GRID
    there = next((body.unit for body in others if body.position == at), unit)
    sides = np.array([(0, 0), (0, -1), (1, 0), (0, 1), (-1, 0)]) * _contact(unit, there)
    places = np.concatenate([sides, grid]) + at
    return places[terrain.has_room(places, unit.footing, at)]


def _contact(a: Unit, b: Unit) -> float:
    return a.radius + b.radius - OVERLAP


def _create(
    scenario: Scenario, groups: Sequence[Group], terrain: Terrain, present: list[_Body]
) -> list[_Body]:
    """Place each unit of `groups` in turn, clear of those `present` and of each other."""
    bodies: list[_Body] = []
    for group in groups:
        unit = scenario.unit(group.unit)
        on_ground = unit.layer == "ground"
        others = [body for body in present + bodies if (body.unit.layer == "ground") == on_ground]
        x, y = _places(group.at, unit, others, terrain).T
        for _ in range(group.count):
            for other in others:
                apart = (x - other.position[0]) ** 2 + (y - other.position[1]) ** 2
                free = apart > _contact(unit, other.unit) ** 2 - 1e-6
                x, y = x[free], y[free]
            if not x.size:
                raise UserError(f"no room for {group.count} of {group.unit!r} at {group.at}")
            others = [_Body(group.unit, unit, (float(x[0]), float(y[0])), len(present + bodies))]
            bodies += others
    return bodies


def _goals(scenario: Scenario, enemies: list[_Body]) -> tuple[list[Point], Point]:
    """Where each enemy is sent, and the spread of those places."""
    goal = scenario.enemy_goal
    positions = np.array([body.position for body in enemies])
    if goal is None or isinstance(goal, str):
        return [body.position for body in enemies], (0, 0)
    first, last = goal.between if isinstance(goal, Between) else (goal, goal)
    # A compact group marches in formation: its centre, not each unit, makes for the goal.
    compact = np.ptp(positions, axis=0).max() <= _FORMATION_WIDTH
    goals = np.add(first, (positions - positions.mean(0)) * compact)
    return list(map(tuple, goals.tolist())), (last[0] - first[0], last[1] - first[1])


def lay_out(scenario: Scenario) -> Layout:
    terrain = scenario.ground()
    allies = _create(scenario, scenario.allies, terrain, [])
    enemies = _create(scenario, scenario.enemies, terrain, allies)

    def type_bit(body: _Body, types: tuple[str, ...]) -> int:
        return types.index(body.name) if types else 0

    allies.sort(key=lambda body: (type_bit(body, scenario.ally_types), body.position))
    goals, spread = _goals(scenario, enemies)

    kinds: list[Kind] = []
    spawns = []
    for is_enemy, bodies, types in (
        (False, allies, scenario.ally_types),
        (True, enemies, scenario.enemy_types),
    ):
        for i, body in enumerate(bodies):
            kind = Kind(body.name, is_enemy, body.unit, type_bit(body, types))
            if kind not in kinds:
                kinds.append(kind)
            goal = goals[i] if is_enemy else body.position
            spawns.append(Spawn(kinds.index(kind), body.serial, body.position, goal, spread))
    return Layout(
        terrain=terrain,
        episode_limit=scenario.episode_limit,
        reward_regeneration=scenario.reward_regeneration,
        enemy_hunts=scenario.enemy_goal == "allies",
        type_bits=max(len(scenario.ally_types), len(scenario.enemy_types)),
        kinds=kinds,
        spawns=spawns,
    )
