"""Reads the records of a StarCraft2Env, of smac or smacv2, or of anything built like one."""

import math
import re
from dataclasses import replace
from typing import Any

from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.games.film import Actor, Film

_MARKS = ("enemies", "pathing_grid", "n_actions_no_attack", "get_obs_ally_feats_size")
# A map gives its allies type numbers of its own, which the package keeps as marine_id and so on.
_ALLY_TYPES = (
    *("baneling", "colossus", "hydralisk", "marauder", "marine", "medivac"),
    *("stalker", "zealot", "zergling"),
)


def are_kept_by(env: Any) -> bool:
    return all(hasattr(env, name) for name in _MARKS)


def with_places(spec: EnvSpec, env: Any) -> EnvSpec:
    """`spec` with the places of whatever the options leave in the observation and the state."""
    # Forks of early versions of smac lack this method.
    if not env.obs_instead_of_state and hasattr(env, "get_ally_num_attributes"):
        spec = replace(spec, ally_state_dim=int(env.get_ally_num_attributes()))
    teammates, teammate_dim = map(int, env.get_obs_ally_feats_size())
    teammates_at = int(env.get_obs_move_feats_size() + math.prod(env.get_obs_enemy_feats_size()))
    own_at = teammates_at + teammates * teammate_dim
    # Only the time may follow these blocks. Any other size is that of another observation.
    if spec.obs_dim - own_at - env.get_obs_own_feats_size() not in (0, 1):
        return spec
    # smacv2's health capability shows an agent at zero or less for a step before it kills it.
    shows_life = env.obs_own_health and not getattr(env, "stochastic_health", False)
    return replace(
        spec,
        health_at=own_at if shows_life else None,
        teammates_at=teammates_at,
        teammate_dim=teammate_dim,
    )


def film(env: Any) -> Film:
    """The present position. The package keeps a dead unit's last record, with no health."""
    units = [*env.agents.values(), *env.enemies.values()]
    return Film(
        units=[_actor(env, unit) for unit in units],
        frames=[[[unit.pos.x, unit.pos.y, unit.health, unit.shield] for unit in units]],
        walkable=env.pathing_grid.T.tolist(),
        height=env.terrain_height.T[::-1].tolist(),  # the package swaps north and south
        first_target=env.n_actions_no_attack,
    )


def _actor(env: Any, unit: Any) -> Actor:
    if hasattr(env, "_roster"):  # SimEnv's, whose scenario may have units of its own
        kind = env._roster.kind_of[unit.unit_type]
        name, heals = kind.name, kind.unit.healing is not None
    else:
        name = _type_name(env, unit.unit_type)
        heals = name == "medivac"
    return Actor(
        type=name,
        radius=unit.radius,
        max_health=unit.health_max,
        max_shield=unit.shield_max,
        heals=heals,
    )


def _type_name(env: Any, number: int) -> str:
    from pysc2.lib.units import get_unit_type

    for name in _ALLY_TYPES:
        if getattr(env, f"{name}_id", None) == number:
            return name
    stock = get_unit_type(number)
    return f"type {number}" if stock is None else re.sub(r"\B(?=[A-Z])", "_", stock.name).lower()
