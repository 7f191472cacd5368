"""SimEnv as a PettingZoo parallel environment."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from twgq_fast.envs.arguments import checked_integer
from twgq_fast.envs.drop_in.battle import read_actions
from twgq_fast.envs.drop_in.env import NO_LIMIT, RENDER_MODES, SimEnv
from twgq_fast.errors import UserError, unknown_name

try:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv
except ImportError as error:
    raise ImportError(
        f'{error}; run `pip install ".[pettingzoo]"` in the twgq-fast folder', name=error.name
    ) from error

_NO_OP, _STOP = 0, 1

type Observations = dict[str, dict[str, NDArray[Any]]]
type Infos = dict[str, dict[str, Any]]


class ParallelSimEnv(ParallelEnv):
    """Each agent gets the team's reward, and is terminated when it dies or the battle is decided.

    `max_cycles` replaces the map's time limit, and `options` are SimEnv's.
    """

    metadata: ClassVar = {"name": "twgq_sim_v0", "render_modes": list(RENDER_MODES)}

    def __init__(
        self,
        map_name: str = "8m",
        *,
        max_cycles: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise UserError(unknown_name("render_mode", str(render_mode), RENDER_MODES))
        self.render_mode = render_mode
        # Only with continuing_episode does a step's info tell a time-out from a defeat.
        options["continuing_episode"] = True
        self.env = env = SimEnv(map_name, **options)
        if max_cycles is not None:
            env.episode_limit = checked_integer("max_cycles", max_cycles, 1, NO_LIMIT)
        self.max_cycles = env.episode_limit

        counts: Counter[str] = Counter()
        self.possible_agents = []
        for name in env.ally_names:
            self.possible_agents.append(f"{name}_{counts[name]}")
            counts[name] += 1
        self._slots = {agent: slot for slot, agent in enumerate(self.possible_agents)}
        self.agents: list[str] = []

        # Each agent has spaces of its own, since they are seeded separately.
        self.action_spaces = {agent: spaces.Discrete(env.n_actions) for agent in self._slots}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(-1, 1, (env.get_obs_size(),)),
                action_mask=spaces.Box(0, 1, (env.n_actions,), np.int8),
            )
            for agent in self._slots
        }
        # SMAC divides some cooldowns by less than the weapon's period.
        highs = [np.inf if "cooldown" in name else 1 for name in env.get_state_feature_names()]
        self.state_space = spaces.Box(-1, np.array(highs, np.float32))

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Without a `seed` the random stream carries on. There are no `options`."""
        self.env.seed(seed)
        self.env.reset()
        self.agents = self.possible_agents.copy()
        return self._observe(), {agent: {} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """An agent whose mask forbids its action stops instead, and its info says "refused"."""
        acting = self.agents
        if not acting:
            raise RuntimeError("no episode is under way; call reset()")
        orders, refused = self._orders(actions)
        reward, is_over, info = self.env.step(orders)
        timed_out = info.pop("episode_limit", False)
        observations = self._observe()
        decided = is_over and not timed_out
        ended = {
            agent: decided or bool(self._masks[self._slots[agent]][_NO_OP]) for agent in acting
        }
        self.agents = [] if is_over else [agent for agent in acting if not ended[agent]]
        return (
            observations,
            dict.fromkeys(acting, reward),
            ended,
            {agent: timed_out and not ended[agent] for agent in acting},
            {agent: info | {"refused": agent in refused} for agent in acting},
        )

    def _orders(self, actions: Mapping[str, Any]) -> tuple[NDArray[np.int64], list[str]]:
        """An action for every slot, and the agents whose own was not available."""
        if strangers := actions.keys() - self._slots.keys():
            raise UserError(unknown_name("agent", str(strangers.pop()), self._slots))
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise UserError(f"there is no action for {', '.join(missing)}")
        chosen = read_actions([actions[agent] for agent in self.agents], len(self.agents))
        orders, refused = np.full(len(self._slots), _NO_OP), []
        for agent, action in zip(self.agents, chosen[0].tolist(), strict=True):
            slot = self._slots[agent]
            if not 0 <= action < self.env.n_actions:
                raise UserError(f"action {action} of {agent} is outside {self.action_space(agent)}")
            if not self._masks[slot][action]:
                refused.append(agent)
                action = _STOP
            orders[slot] = action
        return orders, refused

    def _observe(self) -> Observations:
        if self.render_mode == "human":
            self.render()
        self._masks = self.env.get_avail_actions()
        masks = np.array(self._masks, np.int8)
        return {
            agent: {"observation": self.env.get_obs_agent(slot), "action_mask": masks[slot]}
            for agent in self.agents
            for slot in [self._slots[agent]]
        }

    def state(self) -> NDArray[np.float32]:
        return self.env.get_state()

    def render(self) -> NDArray[np.uint8] | None:
        if self.render_mode is None:
            raise UserError(f"to render, give parallel_env a render_mode of {RENDER_MODES}")
        return self.env.render(self.render_mode)

    def close(self) -> None:
        self.env.close()


parallel_env = ParallelSimEnv
