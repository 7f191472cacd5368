"""The questions that smac's StarCraft2Env answers about its map, its units and its sizes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast._sim import Simulator
from twgq_fast.envs.drop_in.battle import Battle
from twgq_fast.envs.drop_in.encoder import SURROUNDINGS, Encoder
from twgq_fast.envs.drop_in.options import Options
from twgq_fast.envs.drop_in.units import Roster, UnitView
from twgq_fast.envs.features import MOVES
from twgq_fast.envs.layout import Layout

type Side = dict[int, UnitView]


class Accessors(Options):
    """The part of SimEnv that changes nothing."""

    n_actions_move, n_actions_no_attack = len(MOVES), 2 + len(MOVES)
    n_obs_pathing, n_obs_height = len(SURROUNDINGS) - 1, len(SURROUNDINGS)
    # Each is the unit_type of such allies, or 0 on a map without them.
    marine_id = marauder_id = medivac_id = hydralisk_id = zergling_id = baneling_id = 0
    stalker_id = colossus_id = zealot_id = 0

    episode_limit: int
    _battle: Battle | None = None
    _previous_table: NDArray[np.float32] | None = None
    # Made on demand, since most callers never look.
    _views: tuple[Side, Side] | None = None
    _previous_views: tuple[Side, Side] | None = None

    def _describe(self, layout: Layout) -> None:
        self._layout, self._roster = layout, Roster(layout)
        sizes = Simulator(layout, 1, 0, 1)
        self.n_agents, self.n_actions = sizes.n_agents, sizes.n_actions
        self.n_enemies = len(layout.spawns) - self.n_agents
        self.ally_names = [layout.kinds[s.kind].name for s in layout.spawns[: self.n_agents]]
        self._encoder = Encoder(layout, self.n_agents, self.n_actions, self)
        self.map_type, self.unit_type_bits = self._roster.map_type, layout.type_bits
        for name, unit_type in self._roster.ally_ids.items():
            if getattr(Accessors, f"{name}_id", None) == 0:
                setattr(self, f"{name}_id", unit_type)

        blocks = self._encoder.default_state.groups
        self.shield_bits_ally = int("shield" in blocks["ally_0"])
        self.shield_bits_enemy = int("shield" in blocks["enemy_0"])
        types = [f"type_{bit}" for bit in range(self.unit_type_bits)]
        self.ally_state_attr_names = ["health", "energy/cooldown", "rel_x", "rel_y"]
        self.ally_state_attr_names += ["shield"] * self.shield_bits_ally + types
        self.enemy_state_attr_names = ["health", "rel_x", "rel_y"]
        self.enemy_state_attr_names += ["shield"] * self.shield_bits_enemy + types

        terrain = layout.terrain
        self.map_y, self.map_x = terrain.walkable.shape
        self.max_distance_x, self.max_distance_y = np.subtract(terrain.high, terrain.low).tolist()
        self.pathing_grid = terrain.walkable.T.copy()  # [x, y]
        self.terrain_height = terrain.smac_height.T.astype(float)
        self.window_size = (self.window_size_x, self.window_size_y)

    def _started(self) -> Battle:
        if self._battle is None:
            raise RuntimeError("call reset() first")
        return self._battle

    # Sizes and names, which need no reset.

    def get_env_info(self) -> dict[str, Any]:
        return {
            "state_shape": self.get_state_size(),
            "obs_shape": self.get_obs_size(),
            "n_actions": self.get_total_actions(),
            "n_agents": self.n_agents,
            "episode_limit": self.episode_limit,
            "agent_features": self.ally_state_attr_names,
            "enemy_features": self.enemy_state_attr_names,
        }

    def get_obs_feature_names(self) -> list[str]:
        """A name for each entry of an observation, such as "enemy_0.health"."""
        return list(self._encoder.obs_names)

    def get_state_feature_names(self) -> list[str]:
        return list(self._encoder.state_names)

    def get_obs_size(self) -> int:
        return len(self._encoder.obs_names)

    def get_state_size(self) -> int:
        return len(self._encoder.state_names)

    def get_total_actions(self) -> int:
        return self.n_actions

    def _width(self, *groups: str) -> int:
        return sum(len(self._encoder.obs_blocks.groups.get(group, ())) for group in groups)

    def get_obs_move_feats_size(self) -> int:
        return self._width("move", "pathing", "height")

    def get_obs_enemy_feats_size(self) -> tuple[int, int]:
        return self.n_enemies, self._width("enemy_0")

    def get_obs_ally_feats_size(self) -> tuple[int, int]:
        return self.n_agents - 1, self._width("teammate_0")

    def get_obs_own_feats_size(self) -> int:
        return self._width("own", "episode")

    def get_ally_num_attributes(self) -> int:
        return len(self.ally_state_attr_names)

    def get_enemy_num_attributes(self) -> int:
        return len(self.enemy_state_attr_names)

    # Units.

    def _sides(self) -> tuple[Side, Side]:
        if self._views is None:
            self._views = self._roster.views(self._battle.table) if self._battle else ({}, {})
        return self._views

    def _previous_side(self, side: int) -> Side | None:
        if self._previous_views is None and self._previous_table is not None:
            self._previous_views = self._roster.views(self._previous_table)
        return None if self._previous_views is None else self._previous_views[side]

    @property
    def agents(self) -> Side:
        return self._sides()[0]

    @property
    def enemies(self) -> Side:
        return self._sides()[1]

    @property
    def previous_ally_units(self) -> Side | None:
        return self._previous_side(0)

    @property
    def previous_enemy_units(self) -> Side | None:
        return self._previous_side(1)

    @property
    def last_action(self) -> NDArray[np.float64]:
        """One-hot [N, n_actions]; zeros until an episode's first step."""
        if self._battle is None:
            return np.zeros((self.n_agents, self.n_actions))
        return self._encoder.last_actions(self._battle).astype(float)

    def get_unit_by_id(self, a_id: int) -> UnitView:
        self._started()
        return self.agents[a_id]

    def get_unit_types(self) -> list[int] | None:
        """The unit_type of the allies and then the enemies; None before the first reset."""
        return [unit.unit_type for side in self._sides() for unit in side.values()] or None

    def get_unit_type_id(self, unit: UnitView, ally: bool) -> int:
        """The unit's place in its side's one-hot."""
        return self._roster.kind_of[unit.unit_type].type_bit

    def get_visibility_matrix(self) -> NDArray[np.bool_]:
        """Whom each agent sees [N, N + enemies]. None sees itself."""
        return self._encoder.visibility(self._started())

    def only_medivac_left(self, ally: bool) -> bool:
        """Whether a side that had a healer has nothing else left."""
        units = (self.agents if ally else self.enemies).values()
        heals = [self._roster.kind_of[unit.unit_type].unit.healing is not None for unit in units]
        left = [healer for healer, unit in zip(heals, units, strict=True) if unit.health]
        return any(heals) and all(left) and (ally or bool(left))

    def unit_shoot_range(self, agent_id: int) -> int:
        return 6

    def unit_sight_range(self, agent_id: int) -> int:
        return 9

    def unit_max_cooldown(self, unit: UnitView) -> float:
        """What the state divides the unit's cooldown by, or a healer's energy."""
        stats = self._roster.kind_of[unit.unit_type].unit
        if stats.healing:
            return stats.healing.max_energy
        assert stats.weapon
        return stats.weapon.cooldown_scale

    def unit_max_shield(self, unit: UnitView) -> float | None:
        return unit.shield_max or None

    # The ground.

    @staticmethod
    def distance(x1: float, y1: float, x2: float, y2: float) -> float:
        return math.dist((x1, y1), (x2, y2))

    def check_bounds(self, x: float, y: float) -> bool:
        return 0 <= x < self.map_x and 0 <= y < self.map_y

    def can_move(self, unit: UnitView, direction: int) -> bool:
        """Whether there is ground one cell to the north (0), south, east or west (3)."""
        dx, dy = np.sign(SURROUNDINGS[MOVES[direction]])
        x, y = int(unit.pos.x + dx), int(unit.pos.y + dy)
        return self.check_bounds(x, y) and bool(self.pathing_grid[x, y])

    def get_surrounding_points(
        self, unit: UnitView, include_self: bool = False
    ) -> list[tuple[int, int]]:
        points = [(int(unit.pos.x) + dx, int(unit.pos.y) + dy) for dx, dy in SURROUNDINGS.values()]
        return points if include_self else points[:-1]

    def get_surrounding_pathing(self, unit: UnitView) -> list[float]:
        return self._encoder.ground(np.array([unit.pos]))[0, 0, :-1].tolist()

    def get_surrounding_height(self, unit: UnitView) -> list[float]:
        return self._encoder.ground(np.array([unit.pos]))[1, 0].tolist()
