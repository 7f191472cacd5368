"""The arguments of smac's StarCraft2Env, in its order and with its defaults."""

import math
import numbers
import os
import warnings
from dataclasses import InitVar, dataclass, fields

from twgq_fast.envs.arguments import checked_seed
from twgq_fast.errors import UserError

_FIXED = {"step_mul": "a step is 8 game loops", "move_amount": "a move aims 2 cells away"}


@dataclass(eq=False, repr=False)
class Options:
    map_name: str = "8m"
    step_mul: int = 8
    move_amount: float = 2
    difficulty: str = "7"
    game_version: str | None = None
    seed: InitVar[int | None] = None  # not kept under this name, which smac gives to a method
    continuing_episode: bool = False
    obs_all_health: bool = True
    obs_own_health: bool = True
    obs_last_action: bool = False
    obs_pathing_grid: bool = False
    obs_terrain_height: bool = False
    obs_instead_of_state: bool = False
    obs_timestep_number: bool = False
    state_last_action: bool = True
    state_timestep_number: bool = False
    reward_sparse: bool = False
    reward_only_positive: bool = True
    reward_death_value: float = 10
    reward_win: float = 200
    reward_defeat: float = 0
    reward_negative_scale: float = 0.5
    reward_scale: bool = True
    reward_scale_rate: float = 20
    replay_dir: str | None = ""
    replay_prefix: str | None = ""
    window_size_x: int = 1920
    window_size_y: int = 1200
    heuristic_ai: bool = False
    heuristic_rest: bool = False
    debug: bool = False
    reward_regeneration: bool = True  # not in smac

    def __post_init__(self, seed: int | None) -> None:
        self._seed = None if seed is None else checked_seed(seed)
        if not isinstance(self.map_name, str | os.PathLike):
            raise UserError(f"map_name must be a name or a YAML file's path, not {self.map_name!r}")
        self.map_name = os.fspath(self.map_name)
        for field in fields(Options):
            name, value = field.name, getattr(self, field.name)
            if name in _FIXED and value != field.default:
                raise UserError(f"{name} cannot be {value!r}: in the simulator {_FIXED[name]}")
            if field.type is bool:
                if value not in (False, True):  # the text "False", say, would count as true
                    raise UserError(f"{name} must be True or False, not {value!r}")
                setattr(self, name, bool(value))
            elif field.type is float and not (
                isinstance(value, numbers.Real) and math.isfinite(value)
            ):
                raise UserError(f"{name} must be a finite number, not {value!r}")
        if self.heuristic_ai:
            raise UserError(
                "heuristic_ai gives orders that no action can, such as attacks from out of range, "
                "and the simulator takes only actions; leave it off"
            )
        if str(self.difficulty) != "7":
            warnings.warn(
                f"difficulty {self.difficulty!r} has no effect: the simulator has one enemy, "
                "modelled on the game's at difficulty '7'",
                stacklevel=4,
            )
        self.obs_own_health |= self.obs_all_health
