"""A simulated battle in the game's terms: tagged units that take commands."""

import itertools

import numpy as np
from s2clientprotocol import raw_pb2

from twgq_fast._sim import Simulator
from twgq_fast.envs.layout import lay_out

ALLY, ENEMY = 1, 2
STOP, MOVE, ATTACK, HEAL = 4, 16, 23, 386
LOOPS_PER_STEP = 8
X, Y, HP, SHIELD, COOLDOWN, ENERGY, LAST_ACTION, KIND = range(8)  # the simulator's table of units
FIRST_MOVE, FIRST_TARGET = 2, 6
DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])

# The enemy has the game's own types. A map adds a copy for the allies, numbered after all others:
# smacv2's map of each of these in turn, and SMAC's maps of those that they use.
_FIRST_COPY = 120
_STOCK_IDS = {
    "baneling": 9,
    "colossus": 4,
    "hydralisk": 107,
    "marauder": 51,
    "marine": 48,
    "medivac": 54,
    "stalker": 74,
    "zealot": 73,
    "zergling": 105,
}
TYPE_IDS = {
    ALLY: dict(zip(_STOCK_IDS, itertools.count(_FIRST_COPY))),
    ENEMY: _STOCK_IDS | {"spine_crawler": 98},
}

_tags = itertools.count(2**32)


def owners_and_types(layout, on_empty_map=False):
    """What the game reports for each of the layout's kinds, of which the allies' come first."""
    return [
        (ENEMY, TYPE_IDS[ENEMY][kind.name])
        if kind.is_enemy
        else (ALLY, TYPE_IDS[ALLY][kind.name] if on_empty_map else _FIRST_COPY + i)
        for i, kind in enumerate(layout.kinds)
    ]


class Battle:
    """One scenario, fought again at each `respawn`."""

    def __init__(self, scenario, seed, on_empty_map=False):
        # The time limit is the client's business.
        self.layout = lay_out(scenario.model_copy(update={"episode_limit": 1_000_000}))
        self._simulator = Simulator(self.layout, 1, seed, 1)
        self._n_allies = self._simulator.n_agents
        self._types = owners_and_types(self.layout, on_empty_map)
        self.respawn()

    def respawn(self):
        self._available, self._decided = self._simulator.reset()[2][0], False
        self._table = self._simulator.units()[0]
        self._slots = {next(_tags): slot for slot in range(len(self._table))}
        self._orders = {}
        self._loops = 0

    @property
    def is_empty(self):
        return not (self._table[:, HP] > 0).any()

    def command(self, command):
        for slot in map(self._slots.get, command.unit_tags):
            if command.ability_id == MOVE:
                goal = command.target_world_space_pos
                offset = np.array([goal.x, goal.y]) - self._table[slot, [X, Y]]
                self._orders[slot] = FIRST_MOVE + np.argmax(DIRECTIONS @ offset)
            elif command.ability_id == STOP:
                self._orders.pop(slot, None)
            else:
                first = {ATTACK: self._n_allies, HEAL: 0}[command.ability_id]
                self._orders[slot] = FIRST_TARGET + self._slots[command.target_unit_tag] - first

    def kill(self, tags):
        self._table[[self._slots[tag] for tag in tags], HP] = 0
        if tags and not self._decided and not self.is_empty:
            self._available = self._simulator.set_units(self._table[None])[2][0]

    def advance(self, loops):
        """The simulator moves in whole steps, and the survivors of a decided battle stand still."""
        self._loops += loops
        while self._loops >= LOOPS_PER_STEP and not self._decided and not self.is_empty:
            self._loops -= LOOPS_PER_STEP
            actions = np.array([[self._action(slot) for slot in range(self._n_allies)]])
            _, _, available, _, decided, *_ = self._simulator.step(actions, restart=False)
            self._available, self._decided = available[0], decided[0]
            self._table = self._simulator.units()[0]

    def _action(self, slot):
        """The unit's order if the simulator allows it, else a stop, or a no-op for the dead."""
        allowed = np.flatnonzero(self._available[slot])
        order = self._orders.get(slot, allowed[0])
        return order if order in allowed else allowed[0]

    def list_units(self, units):
        """Add the living to `units`, a repeated field of an observation."""
        for tag, row in zip(self._slots, self._table.tolist(), strict=True):
            if row[HP] > 0:
                kind = self.layout.kinds[int(row[KIND])]
                owner, unit_type = self._types[int(row[KIND])]
                units.add(
                    tag=tag,
                    owner=owner,
                    alliance=raw_pb2.Enemy if kind.is_enemy else raw_pb2.Self,
                    unit_type=unit_type,
                    pos={"x": row[X], "y": row[Y]},
                    health=row[HP],
                    health_max=kind.unit.hp,
                    shield=row[SHIELD],
                    shield_max=kind.unit.shield,
                    energy=row[ENERGY],
                    weapon_cooldown=row[COOLDOWN],
                )
