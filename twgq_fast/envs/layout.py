"""Lays a scenario out on its terrain, as the game does at the start of a battle."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from twgq_fast._sim import OVERLAP
from twgq_fast.envs.scenario import Between, Group, Scenario
from twgq_fast.envs.terrain import Point, Terrain
from twgq_fast.envs.units import Unit
from twgq_fast.errors import UserError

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


@functools.cache
def _lattice(reach: int) -> list[tuple[int, int]]:
    """Grid points, nearest first and then anticlockwise from the south."""
    points = [(x, y) for x in range(-reach, reach + 1) for y in range(-reach, reach + 1)]
    return sorted(points, key=lambda p: (p[0] ** 2 + p[1] ** 2, math.atan2(p[0], -p[1]) % math.tau))


def _places(centre: Point, unit: Unit, others: list[_Body], reach: float) -> Iterator[Point]:
    """Where a new unit tries to stand: on the point, beside whoever is there, then on a grid."""
    x, y = centre
    yield centre
    for other in others:
        if other.position == centre:
            contact = unit.radius + other.unit.radius - OVERLAP
            yield from ((x + dx * contact, y + dy * contact) for dx, dy in _lattice(1)[1:5])
    spacing = 2 * unit.radius
    yield from ((x + dx * spacing, y + dy * spacing) for dx, dy in _lattice(int(reach / spacing)))


def _collide(a: Unit, b: Unit) -> bool:
    return (a.layer == "ground") == (b.layer == "ground")


def _create(
    scenario: Scenario, groups: Sequence[Group], terrain: Terrain, present: list[_Body]
) -> list[_Body]:
    """Place each unit of `groups` in turn, clear of those `present` and of each other."""
    bodies: list[_Body] = []
    for group in groups:
        unit = scenario.unit(group.unit)
        for _ in range(group.count):
            others = [body for body in present + bodies if _collide(body.unit, unit)]
            for place in _places(group.at, unit, others, max(terrain.walkable.shape) / 2):
                if terrain.has_room(place, unit.footing) and all(
                    math.dist(place, other.position)
                    > unit.radius + other.unit.radius - OVERLAP - 1e-6
                    for other in others
                ):
                    bodies.append(_Body(group.unit, unit, place))
                    break
            else:
                raise UserError(f"no room for {group.count} of {group.unit!r} at {group.at}")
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
            spawns.append(Spawn(kinds.index(kind), body.position, goal, spread))
    return Layout(
        terrain=terrain,
        episode_limit=scenario.episode_limit,
        reward_regeneration=scenario.reward_regeneration,
        enemy_hunts=scenario.enemy_goal == "allies",
        type_bits=max(len(scenario.ally_types), len(scenario.enemy_types)),
        kinds=kinds,
        spawns=spawns,
    )
