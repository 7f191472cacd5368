"""Refuses a user's scenario that is well formed, but cannot be laid out or cannot be won."""

from bisect import bisect_left

from twgq_fast.envs.data_file import fault, field
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario_schema import Between, Group, Scenario
from twgq_fast.envs.terrain import Point, Terrain
from twgq_fast.errors import UserError


def check_playable(scenario: Scenario) -> None:
    """Raise a ValidationError at the field to change."""
    ground = scenario.ground()
    sides = {"allies": scenario.allies, "enemies": scenario.enemies}
    groups = {(side, i): group for side in sides for i, group in enumerate(sides[side])}
    for place, group in groups.items():
        with field(*place, "at"):
            _check_spawn(ground, group.at)
    with field("enemy_goal"):
        goal = scenario.enemy_goal
        for point in goal.between if isinstance(goal, Between) else [goal]:
            if isinstance(point, tuple):
                _check_inside(ground, point)
    for side in sides:
        if not any(scenario.unit(group.unit).weapon for group in sides[side]):
            raise fault("has no unit with a weapon, and so is beaten from the start", side)
    _check_targets(scenario)
    _check_room(scenario, groups)


def _check_inside(ground: Terrain, point: Point) -> None:
    (left, bottom), (right, top), (x, y) = ground.low, ground.high, point
    if not (left <= x < right and bottom <= y < top):
        raise fault(
            f"[{x:g}, {y:g}] is outside the playable area, "
            f"which is {left} <= x < {right} and {bottom} <= y < {top}"
        )


def _check_spawn(ground: Terrain, point: Point) -> None:
    _check_inside(ground, point)
    x, y = point
    if not ground.walkable[int(y), int(x)]:
        row, column = len(ground.walkable) - int(y), int(x) + 1
        raise fault(
            f"[{x:g}, {y:g}] is off the ground or on a cliff, "
            f"in row {row}, column {column} of the terrain"
        )


def _check_targets(scenario: Scenario) -> None:
    """A win takes the death of every enemy but the healers. Any weapon hits a tall one."""
    weapons = [scenario.unit(group.unit).weapon for group in scenario.allies]
    reached = {layer for weapon in weapons if weapon for layer in weapon.hits}
    for index, group in enumerate(scenario.enemies):
        unit = scenario.unit(group.unit)
        if unit.weapon and unit.layer not in reached | {"tall"}:
            reason = f"no ally's weapon hits {unit.layer} units, so no battle can be won"
            raise fault(reason, "enemies", index, "unit")


def _check_room(scenario: Scenario, groups: dict[tuple[str, int], Group]) -> None:
    def is_crowded(last: int) -> bool:
        # Groups are placed in turn, whatever their side.
        first = tuple(groups.values())[: last + 1]
        alone = {"allies": (), "enemies": first, "ally_types": (), "enemy_types": ()}
        try:
            lay_out(scenario.model_copy(update=alone))
        except UserError:
            return True
        return False

    try:
        lay_out(scenario)
    except UserError as error:
        culprit = bisect_left(range(len(groups) - 1), True, key=is_crowded)
        raise fault(str(error), *list(groups)[culprit]) from None
