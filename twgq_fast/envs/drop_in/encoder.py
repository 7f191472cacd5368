"""smac's observation and state options, as selections from the default encoding and extras."""

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.drop_in.battle import HP, Battle
from twgq_fast.envs.drop_in.options import Options
from twgq_fast.envs.features import MOVES, Blocks, numbered, obs_blocks, state_blocks
from twgq_fast.envs.layout import Layout

type Floats = NDArray[np.float32]

# The cells whose ground an agent may observe, as offsets from its own.
SURROUNDINGS = dict(zip(MOVES, [(0, 4), (0, -4), (4, 0), (-4, 0)], strict=True)) | {
    "north_east": (2, 2),
    "south_west": (-2, -2),
    "south_east": (2, -2),
    "north_west": (-2, 2),
    "here": (0, 0),
}
_OFFSETS = np.array(list(SURROUNDINGS.values()))
_MARGIN = 5  # the farthest offset, from a unit that may stand on the map's very edge
_GROUND = {"pathing": tuple(SURROUNDINGS)[:-1], "height": tuple(SURROUNDINGS)}
_CLOCK = {"episode": ("timestep",)}


def _places(wanted: Blocks, source: tuple[str, ...]) -> NDArray[np.intp]:
    place = {name: i for i, name in enumerate(source)}
    return np.array([place[name] for name in wanted.names], np.intp)


class Encoder:
    def __init__(self, layout: Layout, n_agents: int, n_actions: int, options: Options) -> None:
        self._n_agents, self._n_actions = n_agents, n_actions
        self._sees_ground = options.obs_pathing_grid or options.obs_terrain_height
        self._sees_actions, self._sees_time = options.obs_last_action, options.obs_timestep_number
        terrain = layout.terrain
        # smac reports 1 for whatever lies off the map.
        self._grids = np.pad(
            np.array([terrain.walkable, terrain.smac_height], np.float32),
            [(0, 0), (_MARGIN, _MARGIN), (_MARGIN, _MARGIN)],
            constant_values=1,
        )
        if self._sees_ground:
            # A row for each cell, the far edges included, and then one of zeros for the dead.
            rows, self._width = (size + 1 for size in terrain.walkable.shape)
            pathing, height = self.ground(np.indices((rows, self._width))[::-1].reshape(2, -1).T)
            self._ground_by_cell = np.pad(np.hstack([pathing[:, :-1], height]), [(0, 1), (0, 0)])
        self._teammates = np.nonzero(~np.eye(n_agents, dtype=bool))[1].reshape(n_agents, -1)

        default = obs_blocks(layout)
        teammates, enemies = (
            [group for group in default.groups if group.startswith(stem)]
            for stem in ("teammate", "enemy")
        )
        self._enemy_health, self._teammate_visible = (
            _places(Blocks(dict.fromkeys(groups, (name,))), default.names)
            for groups, name in ((enemies, "health"), (teammates, "visible"))
        )
        # Where smac has a place for the time, it leaves a zero and appends the time after it.
        clock = {"episode": ("zero", "timestep")} if self._sees_time else {}
        actions = tuple(numbered("last_action", n_actions)) if self._sees_actions else ()
        extras = (_GROUND if self._sees_ground else {}) | dict.fromkeys(teammates, actions) | clock

        def shown(group: str, wanted: bool) -> tuple[str, ...]:
            names = default.groups[group]
            return names if wanted else tuple(n for n in names if n not in ("health", "shield"))

        self.obs_blocks = Blocks(
            {"move": MOVES}
            | {"pathing": _GROUND["pathing"] * options.obs_pathing_grid}
            | {"height": _GROUND["height"] * options.obs_terrain_height}
            | {group: shown(group, options.obs_all_health) for group in enemies}
            | {group: shown(group, options.obs_all_health) + actions for group in teammates}
            | {"own": shown("own", options.obs_own_health)}
            | clock
        )
        self.obs_names = self.obs_blocks.names
        self._obs_places = _places(self.obs_blocks, default.names + Blocks(extras).names)
        self._is_default = self.obs_names == default.names

        self.default_state = state_blocks(layout, n_actions)
        names = self.default_state.names
        self._state_size = len(names) - n_agents * n_actions * (not options.state_last_action)
        self._tells_time = options.state_timestep_number
        self.state_names = names[: self._state_size] + Blocks(_CLOCK).names * self._tells_time
        if options.obs_instead_of_state:
            self.state_names = Blocks(
                dict.fromkeys(numbered("ally", n_agents), self.obs_names)
            ).names

    def obs(self, battle: Battle, time: float) -> Floats:
        """[N, obs_names], where `time` is the share of the episode's limit that has passed."""
        if self._is_default:
            return battle.obs
        parts = [battle.obs]
        if self._sees_ground:
            allies, width = battle.table[: self._n_agents, : HP + 1].tolist(), self._width
            cells = [int(y) * width + int(x) if hp > 0 else -1 for x, y, hp in allies]
            parts.append(self._ground_by_cell.take(cells, axis=0))
        if self._sees_actions:
            actions = self.last_actions(battle).take(self._teammates, axis=0)
            actions *= battle.obs.take(self._teammate_visible, axis=1)[..., None]
            parts.append(actions.reshape(self._n_agents, -1))
        if self._sees_time:
            parts.append(np.zeros((self._n_agents, 2), np.float32))
            parts[-1][:, 1] = time
        return np.concatenate(parts, axis=1).take(self._obs_places, axis=1)

    def state(self, battle: Battle, time: float) -> Floats:
        """A new array of the state proper, whatever obs_instead_of_state says."""
        state = battle.state[: self._state_size]
        return (
            np.concatenate([state, [time]], dtype=np.float32) if self._tells_time else state.copy()
        )

    def ground(self, positions: NDArray[np.number]) -> Floats:
        """Pathing and height [2, K, SURROUNDINGS] round `positions` [K, 2]."""
        cells = positions.astype(np.intp)[:, None] + (_OFFSETS + _MARGIN)
        return self._grids[:, cells[..., 1], cells[..., 0]]

    def last_actions(self, battle: Battle) -> Floats:
        """One-hot [N, n_actions]."""
        return battle.state[-self._n_agents * self._n_actions :].reshape(self._n_agents, -1)

    def visibility(self, battle: Battle) -> NDArray[np.bool_]:
        """[N, units]. An agent sees those whom its default observation shows."""
        allies = np.zeros((self._n_agents, self._n_agents), bool)
        np.put_along_axis(allies, self._teammates, battle.obs[:, self._teammate_visible] > 0, 1)
        return np.hstack([allies, battle.obs[:, self._enemy_health] > 0])
