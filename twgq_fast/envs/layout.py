"""Lays a scenario out on its terrain, as the game does at the start of a battle."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from twgq_fast._sim import OVERLAP
from twgq_fast.envs.scenario import Group, Scenario
from twgq_fast.envs.terrain import Point, Terrain
from twgq_fast.envs.units import Unit
from twgq_fast.errors import UserError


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


@dataclass(frozen=True, slots=True)
class Layout:
    """All that the compiled simulator reads."""

    terrain: Terrain
    episode_limit: int
    reward_regeneration: bool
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


def _create(
    scenario: Scenario, groups: Sequence[Group], terrain: Terrain, present: list[_Body]
) -> list[_Body]:
    """Place each unit of `groups` in turn, clear of those `present` and of each other."""
    bodies: list[_Body] = []
    for group in groups:
        unit = scenario.unit(group.unit)
        for _ in range(group.count):
            others = [body for body in present + bodies if body.unit.layer == unit.layer]
            for place in _places(group.at, unit, others, max(terrain.walkable.shape) / 2):
                if terrain.has_room(place, unit.radius) and all(
                    math.dist(place, other.position)
                    > unit.radius + other.unit.radius - OVERLAP - 1e-6
                    for other in others
                ):
                    bodies.append(_Body(group.unit, unit, place))
                    break
            else:
                raise UserError(f"no room for {group.count} of {group.unit!r} at {group.at}")
    return bodies


def lay_out(scenario: Scenario) -> Layout:
    terrain = scenario.ground()
    allies = _create(scenario, scenario.allies, terrain, [])
    enemies = _create(scenario, scenario.enemies, terrain, allies)

    def type_bit(body: _Body, types: tuple[str, ...]) -> int:
        return types.index(body.name) if types else 0

    allies.sort(key=lambda body: (type_bit(body, scenario.ally_types), body.position))
    # The enemy marches in formation: its centre, not each unit, makes for the goal.
    march_x, march_y = (
        scenario.enemy_goal[axis] - sum(body.position[axis] for body in enemies) / len(enemies)
        for axis in (0, 1)
    )

    kinds: list[Kind] = []
    spawns = []
    for is_enemy, bodies, types in (
        (False, allies, scenario.ally_types),
        (True, enemies, scenario.enemy_types),
    ):
        for body in bodies:
            kind = Kind(body.name, is_enemy, body.unit, type_bit(body, types))
            if kind not in kinds:
                kinds.append(kind)
            x, y = body.position
            goal = (x + march_x, y + march_y) if is_enemy else body.position
            spawns.append(Spawn(kinds.index(kind), body.position, goal))
    type_bits = max(len(scenario.ally_types), len(scenario.enemy_types))
    return Layout(
        terrain, scenario.episode_limit, scenario.reward_regeneration, type_bits, kinds, spawns
    )
