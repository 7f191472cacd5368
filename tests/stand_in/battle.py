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

# The enemy has the game's own types. SMAC's maps add a copy of each for the allies, numbered
# alphabetically after all others.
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
TYPE_IDS = {ALLY: dict(zip(_STOCK_IDS, itertools.count(120))), ENEMY: _STOCK_IDS}

_tags = itertools.count(2**32)


def owner_and_type(kind):
    owner = ENEMY if kind.is_enemy else ALLY
    return owner, TYPE_IDS[owner][kind.name]


class Battle:
    """One scenario, fought again at each `respawn`."""

    def __init__(self, scenario, seed):
        # The time limit is the client's business.
        self.layout = lay_out(scenario.model_copy(update={"episode_limit": 1_000_000}))
        self._simulator = Simulator(self.layout, 1, seed, 1)
        self._n_allies = self._simulator.n_agents
        self._restarted = False
        self.respawn()

    def respawn(self):
        if not self._restarted:
            self._available = self._simulator.reset()[2][0]
        self._restarted = False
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
        if tags and not self._restarted and not self.is_empty:
            self._available = self._simulator.set_units(self._table[None])[2][0]

    def advance(self, loops):
        """The simulator moves in whole steps, and the survivors of a decided battle stand still."""
        self._loops += loops
        while self._loops >= LOOPS_PER_STEP and not self._restarted and not self.is_empty:
            self._loops -= LOOPS_PER_STEP
            actions = np.array([[self._action(slot) for slot in range(self._n_allies)]])
            _, _, available, _, decided, _, _, _, final_state, _ = self._simulator.step(actions)
            self._available, self._restarted = available[0], decided[0]
            if self._restarted:
                self._read_state(final_state[0])
            else:
                self._table = self._simulator.units()[0]

    def _action(self, slot):
        """The unit's order if the simulator allows it, else a stop, or a no-op for the dead."""
        allowed = np.flatnonzero(self._available[slot])
        order = self._orders.get(slot, allowed[0])
        return order if order in allowed else allowed[0]

    def _read_state(self, state):
        """Recover the last position, of which a restarted simulator keeps only SMAC's state."""
        terrain, kinds = self.layout.terrain, self.layout.kinds
        centre = np.array(terrain.walkable.shape[::-1]) / 2
        extent = np.subtract(terrain.high, terrain.low)
        shielded = {kind.is_enemy for kind in kinds if kind.unit.shield}
        entries = iter(state.tolist())
        for row in self._table:
            kind = kinds[int(row[KIND])]
            unit = kind.unit
            row[HP] = next(entries) * unit.hp
            if not kind.is_enemy and unit.healing:
                row[ENERGY] = next(entries) * unit.healing.max_energy
            elif not kind.is_enemy:
                row[COOLDOWN] = next(entries) * unit.weapon.cooldown_scale
            row[[X, Y]] = centre + extent * (next(entries), next(entries))
            if kind.is_enemy in shielded:
                row[SHIELD] = next(entries) * unit.shield
            for _ in range(self.layout.type_bits):
                next(entries)

    def list_units(self, units):
        """Add the living to `units`, a repeated field of an observation."""
        for tag, row in zip(self._slots, self._table.tolist(), strict=True):
            if row[HP] > 0:
                kind = self.layout.kinds[int(row[KIND])]
                owner, unit_type = owner_and_type(kind)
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
