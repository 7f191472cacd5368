"""Names for the numbers that the simulator reports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from twgq_fast.envs.layout import Layout

UNIT_COLUMNS = ("x", "y", "hp", "shield", "cooldown", "energy", "last_action", "type")
MOVES = ("north", "south", "east", "west")


@dataclass(frozen=True, slots=True)
class Blocks:
    """A vector as groups of entries. The entry "health" of "enemy_2" is "enemy_2.health"."""

    groups: Mapping[str, tuple[str, ...]]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{group}.{name}" for group, names in self.groups.items() for name in names)

    def start(self, group: str) -> int:
        """The index of a group's first entry."""
        before = takewhile(lambda other: other != group, self.groups)
        return sum(len(self.groups[other]) for other in before)


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{i}" for i in range(count)]


def _each(groups: Iterable[str], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(groups, tuple(names))


def _side(layout: Layout, is_enemy: bool) -> tuple[int, list[str]]:
    """A side's size, and the entries that end each of its units' blocks."""
    kinds = [kind for kind in layout.kinds if kind.is_enemy == is_enemy]
    types = {kind.type_bit: f"is_{kind.name}" for kind in kinds}
    traits = ["shield"] if any(kind.unit.shield for kind in kinds) else []
    traits += [types.get(bit, f"type_{bit}") for bit in range(layout.type_bits)]
    return sum(layout.kinds[spawn.kind].is_enemy == is_enemy for spawn in layout.spawns), traits


def obs_blocks(layout: Layout) -> Blocks:
    """SMAC's default observation. An agent's teammates are the other allies, in slot order."""
    (n_allies, ally), (n_enemies, enemy) = _side(layout, False), _side(layout, True)
    sighting = ["distance", "dx", "dy", "health"]
    return Blocks(
        {"move": MOVES}
        | _each(numbered("enemy", n_enemies), ["targetable", *sighting, *enemy])
        | _each(numbered("teammate", n_allies - 1), ["visible", *sighting, *ally])
        | _each(["own"], ["health", *ally])
    )


def state_blocks(layout: Layout, n_actions: int) -> Blocks:
    """SMAC's default state."""
    (n_allies, ally), (n_enemies, enemy) = _side(layout, False), _side(layout, True)
    return Blocks(
        _each(numbered("ally", n_allies), ["health", "cooldown_or_energy", "x", "y", *ally])
        | _each(numbered("enemy", n_enemies), ["health", "x", "y", *enemy])
        | _each(numbered("last_action_of_ally", n_allies), [str(a) for a in range(n_actions)])
    )
