"""The text of `twgq maps`. It needs no torch, so the command starts at once."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from twgq_fast import _sim
from twgq_fast.envs.layout import Layout, lay_out
from twgq_fast.envs.scenario import (
    find_map,
    is_scenario_file,
    load_scenario,
    map_file,
    map_names,
)
from twgq_fast.envs.scenario_schema import Between, Group, Scenario, types_of
from twgq_fast.envs.terrain import CLIFF, LEGEND, LOW, terrain_names, terrain_rows
from twgq_fast.envs.units import Unit, stock_units
from twgq_fast.yaml_file import dump_yaml

WIDTH = 100


def list_maps() -> str:
    rows = [("Map", "Allies", "Enemies", "Agents", "Limit", "Origin")]
    scenarios = {name: load_scenario(name) for name in map_names()}
    for name, scenario in sorted(scenarios.items(), key=lambda item: _order(item[1])):
        armies = _army(scenario.allies), _army(scenario.enemies)
        figures = str(_size(scenario.allies)), str(scenario.episode_limit)
        rows.append((name, *armies, *figures, _origin(scenario)))
    return "\n".join(
        [
            *_table(rows),
            "",
            _wrap(f"Units: {', '.join(stock_units())}"),
            _wrap(f"Terrains: {', '.join(terrain_names())}"),
            "`twgq maps NAME` describes a map, and `twgq maps NAME --yaml` starts one of your own.",
        ]
    )


def list_units() -> str:
    return "\n".join(_figures(stock_units()))


def describe_map(name: str) -> str:
    scenario = load_scenario(name)
    layout = lay_out(scenario)
    battles = _sim.Simulator(layout, 1, 0, 1)
    sizes = (
        f"observation {battles.obs_dim}, state {battles.state_dim}, actions {battles.n_actions}, "
        f"type features {layout.type_bits}"
    )
    battles.close()
    regeneration = "pays, as SMAC's does," if scenario.reward_regeneration else "does not pay"
    facts = [
        ("Map", find_map(name)),
        ("Origin", "your file" if is_scenario_file(name) else _origin(scenario)),
        ("Allies", _army(scenario.allies)),
        ("Enemies", _army(scenario.enemies)),
        ("The enemy", _orders(scenario)),
        ("Agents", str(_size(scenario.allies))),
        ("Sizes", sizes),
        ("Limit", f"{scenario.episode_limit:,} steps"),
        ("Reward", f"{regeneration} for the enemy's regeneration"),
    ]
    parts = [
        _table(facts),
        [_wrap(text) for text in (scenario.description, _healing_note(scenario)) if text],
        _figures(_used_units(scenario)),
        _picture(scenario, layout),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def map_yaml(name: str, *, full: bool) -> str:
    """A scenario file of the map. If `full`, it draws the terrain and defines every unit."""
    scenario = load_scenario(name)
    if full:
        terrain = "".join(f"{row}\n" for row in terrain_rows(scenario.terrain))
        scenario = scenario.model_copy(update={"terrain": terrain, "units": _used_units(scenario)})
    elif not is_scenario_file(name):
        return map_file(name).read_text(encoding="utf-8").rstrip()  # with its comments
    fields = scenario.fields()
    # Left to their defaults where they can be, the lists follow the user's changes to the armies.
    shorter = {key: value for key, value in fields.items() if not key.endswith("_types")}
    if Scenario.model_validate(shorter).fields() == fields:
        fields = shorter
    return dump_yaml(fields).rstrip()


def _order(scenario: Scenario) -> tuple[bool, int, int]:
    return scenario.reconstruction, _size(scenario.allies), _size(scenario.enemies)


def _origin(scenario: Scenario) -> str:
    return "reconstruction" if scenario.reconstruction else "SMAC"


def _size(groups: Iterable[Group]) -> int:
    return sum(group.count for group in groups)


def _army(groups: Iterable[Group]) -> str:
    counts = Counter(group.unit for group in groups for _ in range(group.count))
    return ", ".join(f"{count} {unit}" for unit, count in counts.items())


def _used_units(scenario: Scenario) -> dict[str, Unit]:
    return {name: scenario.unit(name) for name in types_of(scenario.allies + scenario.enemies)}


def _orders(scenario: Scenario) -> str:
    goal = scenario.enemy_goal
    if isinstance(goal, Between):
        return f"attack-moves to a point between {' and '.join(map(_text, goal.between))}"
    if isinstance(goal, tuple):
        return f"attack-moves to {_text(goal)}"
    return "hunts the allies" if goal else "waits where it is"


def _healing_note(scenario: Scenario) -> str:
    """SMAC gives a healer one action for each enemy, not for each ally."""
    has_healer = any(scenario.unit(group.unit).healing for group in scenario.allies)
    targets = _size(scenario.enemies)
    if not has_healer or _size(scenario.allies) <= targets:
        return ""
    return f"Healers reach only the first {targets} of the allies: there is one action per enemy."


def _figures(units: dict[str, Unit]) -> list[str]:
    """Each unit's figures under the names that a file gives them, less those at their defaults."""
    rows = []
    for name, unit in units.items():
        figures = unit.model_dump(exclude_defaults=True)
        sections = {key: value for key, value in figures.items() if isinstance(value, dict)}
        rows.append((name, _text({k: v for k, v in figures.items() if k not in sections})))
        rows += [("", f"{key}: {_text(section)}") for key, section in sections.items()]
    indent = max(map(len, units)) + 2
    return [_wrap(line, indent + 2) for line in _table(rows)]


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({_text(part)})" if isinstance(part, dict) else f"{key} {_text(part)}"
            for key, part in value.items()
        )
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _picture(scenario: Scenario, layout: Layout) -> list[str]:
    """The terrain with its coordinates, and with cells two characters wide to look square."""
    cells = [list(row.replace(LOW, ".")) for row in reversed(terrain_rows(scenario.terrain))]
    # A drawing leaves out the cliffs round high ground.
    marks = [((x, y), CLIFF) for y, x in zip(*layout.terrain.cliffs.nonzero(), strict=True)]
    if isinstance(scenario.enemy_goal, tuple):
        marks.append((scenario.enemy_goal, "*"))
    marks += [(s.position, "E" if layout.kinds[s.kind].is_enemy else "A") for s in layout.spawns]
    for (x, y), mark in marks:
        cells[int(y)][int(x)] = mark
    (left, bottom), (right, top) = layout.terrain.low, layout.terrain.high
    columns = range(int(left), int(right))
    lines = [
        f"{y:2} {' '.join(cells[y][x] for x in columns)}" for y in range(int(bottom), int(top))
    ]
    axis = "   " + "".join(f"{x:<4}" for x in columns[::2]).rstrip()
    return [*reversed(lines), axis, "A is an ally, E an enemy and * its goal;", LEGEND]


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _wrap(text: str, indent: int = 0) -> str:
    """Also blanks a description's control characters, which a terminal would obey."""
    plain = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.fill(plain, WIDTH, subsequent_indent=" " * indent)
