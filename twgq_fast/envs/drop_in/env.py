"""SimEnv: the simulator in the place of smac's StarCraft2Env."""

import dataclasses
import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.arguments import checked_seed
from twgq_fast.envs.data_file import expand_home
from twgq_fast.envs.drop_in.accessors import Accessors
from twgq_fast.envs.drop_in.battle import HP, SHIELD, Battle, read_actions
from twgq_fast.envs.drop_in.encoder import Floats
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import load_scenario
from twgq_fast.errors import UserError, unknown_name

if TYPE_CHECKING:
    from PIL.Image import Image

RENDER_MODES = ("human", "rgb_array")

NO_LIMIT = 1_000_000
# smac builds its observations, masks and orders through these, and the simulator does not.
_NOT_CONSULTED = (
    *("unit_shoot_range", "unit_sight_range", "unit_max_cooldown", "unit_max_shield", "can_move"),
    *("get_unit_type_id", "get_surrounding_points", "get_surrounding_pathing"),
    *("get_surrounding_height", "get_agent_action", "init_units", "update_units"),
    *("get_state_dict", "only_medivac_left"),
)


def _tally(rows: list[list[float]]) -> tuple[int, float]:
    """How many of a side's (hp, shield) live, and their total."""
    living = [hp + shield for hp, shield in rows if hp > 0]
    return len(living), sum(living)


class SimEnv(Accessors):
    """One simulated battle with the arguments, methods and results of smac's StarCraft2Env.

    docs/drop-in.md lists the differences. With the same seed and actions, its battles are those
    of `make_env(map_name, 1, seed)`.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if names := [name for name in _NOT_CONSULTED if name in vars(cls)]:
            warnings.warn(
                f"{cls.__name__} overrides {', '.join(names)}, which SimEnv does not call, so "
                "its battles and observations stay as they are",
                stacklevel=2,
            )

    def __post_init__(self, seed: int | None) -> None:
        super().__post_init__(seed)
        scenario = load_scenario(self.map_name)
        self.episode_limit = scenario.episode_limit
        self.reward_regeneration &= scenario.reward_regeneration
        # The limit is applied here, since smac's users may assign to it.
        layout = dataclasses.replace(lay_out(scenario), episode_limit=NO_LIMIT)
        self._describe(layout)
        enemies = [layout.kinds[spawn.kind].unit for spawn in layout.spawns[self.n_agents :]]
        self.max_reward = self.reward_win + sum(
            self.reward_death_value + unit.hp + unit.shield for unit in enemies
        )
        if self.reward_scale and not (self.max_reward and self.reward_scale_rate):
            raise UserError(
                "reward_scale divides by reward_scale_rate and by the return of a win (reward_win, "
                "reward_death_value and the enemy's hp), so neither may be 0"
            )
        self.battles_won = self.battles_game = self.timeouts = self.force_restarts = 0
        self._episode_count = self._total_steps = 0
        self.reward = 0.0
        self._reseed = self._has_window = False
        self._clear_episode()

    def _clear_episode(self) -> None:
        self._episode_steps, self._previous_table = 0, None
        self._is_over = self.win_counted = self.defeat_counted = False
        self.death_tracker_ally = np.zeros(self.n_agents)
        self.death_tracker_enemy = np.zeros(self.n_enemies)

    def seed(self, seed: int | None = None) -> int | None:  # type: ignore[override]
        """The seed. If one is given, the next reset starts over from it."""
        if seed is not None:
            self._seed, self._reseed = checked_seed(seed), True
        return self._seed

    def reset(self) -> tuple[list[Floats], Floats]:
        """Start an episode, and return its first observations and state."""
        # Not made sooner, so that forked copies without a seed each draw their own.
        if self._battle is None or self._reseed:
            self._battle, self._reseed = Battle(self._layout, self._seed), False
        else:
            self._battle.reset()
        self._clear_episode()
        self._look(self._battle)
        self._before = self._allies, self._enemies
        return self.get_obs(), self.get_state()

    def full_restart(self) -> None:
        """As relaunching the game does, make the next reset start over from the seed."""
        self._reseed = True
        self.force_restarts += 1

    def step(self, actions: Any) -> tuple[float, bool, dict[str, Any]]:
        """Play one action per agent. Returns the reward, whether the episode is over, and info."""
        battle = self._started()
        if self._is_over:
            raise RuntimeError("the episode is over; call reset()")
        table = battle.table
        battle.step(read_actions(actions, self.n_agents))
        self._previous_table, self._before = table, (self._allies, self._enemies)
        self._episode_steps += 1
        self._total_steps += 1
        self._look(battle)

        reward = self.reward_battle()
        info = {
            "battle_won": battle.won,
            "dead_allies": self.n_agents - self._allies[0],
            "dead_enemies": self.n_enemies - self._enemies[0],
        }
        self._is_over = battle.decided or self._episode_steps >= self.episode_limit
        if battle.won:
            self.battles_won += 1
            self.win_counted = True
            reward = 1 if self.reward_sparse else reward + self.reward_win
        elif battle.decided:
            # If everyone dies it is a draw, unless smac's rule for a lone medivac applies.
            if self._enemies[0] or self.only_medivac_left(ally=True):
                self.defeat_counted = True
                reward = -1 if self.reward_sparse else reward + self.reward_defeat
        elif self._is_over:
            self.timeouts += 1
            if self.continuing_episode:
                info["episode_limit"] = True
        self.battles_game += self._is_over
        self._episode_count += self._is_over
        if self.reward_scale:
            reward /= self.max_reward / self.reward_scale_rate
        self.reward = float(reward)
        return self.reward, self._is_over, info

    def _look(self, battle: Battle) -> None:
        self._views = self._previous_views = None
        self._time = self._episode_steps / self.episode_limit
        self._observations = self._encoder.obs(battle, self._time)
        rows = battle.table[:, HP : SHIELD + 1].tolist()
        self._allies, self._enemies = _tally(rows[: self.n_agents]), _tally(rows[self.n_agents :])

    def reward_battle(self) -> float:
        """The latest step's reward, before the bonus for an ending and before scaling."""
        if self.reward_sparse:
            return 0
        (allies, ally_health), (enemies, enemy_health) = self._before
        # Not marked sooner, since a subclass's own reward tells new deaths by these.
        if (allies, enemies) != (self._allies[0], self._enemies[0]):
            dead = self._started().table[:, HP] <= 0
            self.death_tracker_ally[:] = dead[: self.n_agents]
            self.death_tracker_enemy[:] = dead[self.n_agents :]
        harm = enemy_health - self._enemies[1]
        if not self.reward_regeneration:
            harm = max(harm, 0)
        gain = harm + self.reward_death_value * (enemies - self._enemies[0])
        if self.reward_only_positive:
            return abs(gain)
        loss = ally_health - self._allies[1] + self.reward_death_value * (allies - self._allies[0])
        return gain - self.reward_negative_scale * loss

    # As in smac, every result is the caller's own, and a subclass need only override the
    # method for one agent.

    def get_obs_agent(self, agent_id: int) -> Floats:
        self._started()
        return self._observations[agent_id].copy()

    def get_obs(self) -> list[Floats]:
        return [self.get_obs_agent(agent) for agent in range(self.n_agents)]

    def get_avail_agent_actions(self, agent_id: int) -> list[int]:
        return self._started().available[agent_id].tolist()

    def get_avail_actions(self) -> list[list[int]]:
        return [self.get_avail_agent_actions(agent) for agent in range(self.n_agents)]

    def get_state(self) -> Floats:
        if self.obs_instead_of_state:
            return np.concatenate(self.get_obs(), dtype=np.float32)
        return self._encoder.state(self._started(), self._time)

    def get_state_dict(self) -> dict[str, Any]:
        """The state as allies [N, attributes], enemies, and last_action and timestep if on."""
        sizes = (
            self.n_agents * self.get_ally_num_attributes(),
            self.n_enemies * self.get_enemy_num_attributes(),
        )
        allies, enemies, _ = np.split(self._started().state.astype(float), np.cumsum(sizes))
        parts: dict[str, Any] = {
            "allies": allies.reshape(self.n_agents, -1),
            "enemies": enemies.reshape(self.n_enemies, -1),
        }
        if self.state_last_action:
            parts["last_action"] = self.last_action
        if self.state_timestep_number:
            parts["timestep"] = self._time
        return parts

    def get_stats(self) -> dict[str, float]:
        return {
            "battles_won": self.battles_won,
            "battles_game": self.battles_game,
            "battles_draw": self.timeouts,
            "win_rate": self.battles_won / max(self.battles_game, 1),
            "timeouts": self.timeouts,
            "restarts": self.force_restarts,
        }

    def _draw(self, table: Floats) -> "Image":
        from twgq_fast.envs.drop_in import picture

        allies, enemies = self._roster.views(table)
        return picture.draw(self._layout.terrain, [*allies.values(), *enemies.values()])

    def render(self, mode: str = "human") -> NDArray[np.uint8] | None:
        """Show the battle in a window, or with "rgb_array" return it as [height, width, 3]."""
        from twgq_fast.envs.drop_in import picture

        if mode not in RENDER_MODES:
            raise UserError(unknown_name("render mode", str(mode), RENDER_MODES))
        image = self._draw(self._started().table)
        if mode == "rgb_array":
            return np.array(image)
        picture.show(image)
        self._has_window = True
        return None

    def save_replay(self) -> Path:
        """Write the latest episode to `replay_dir` as an animated GIF, and return its path."""
        from twgq_fast.envs.drop_in import picture

        path = picture.save_animation(
            map(self._draw, self._started().tables()),
            expand_home(self.replay_dir or "replays"),
            self.replay_prefix or Path(self.map_name).stem,
        )
        logging.getLogger(__name__).info("saved the replay as %s", path)
        return path

    def close(self) -> None:
        """Close the window, if there is one. Nothing else needs releasing."""
        if self._has_window:
            from twgq_fast.envs.drop_in import picture

            picture.close_window()
            self._has_window = False
