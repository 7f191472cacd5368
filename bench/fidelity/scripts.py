"""Two scripted teams, which show that the paper's maps reward the timing of a slow weapon."""

import torch
from torch import Tensor

from twgq_fast.envs import Step
from twgq_fast.envs.simulator import UNIT_COLUMNS, SimulatorEnv

HP, COOLDOWN = UNIT_COLUMNS.index("hp"), UNIT_COLUMNS.index("cooldown")
FIRST_MOVE, FIRST_TARGET = 2, 6
MOVES = torch.tensor([(0.0, 1), (0, -1), (1, 0), (-1, 0)])
CENTRE = 16
SAFE_DISTANCE = 9  # as far as an agent sees
RETURN_LOOPS = 8  # before its weapon is ready, a unit turns back


def _values(env: SimulatorEnv, step: Step) -> tuple[Tensor, Tensor]:
    """What each action [E, N, A] is worth to an agent that attacks, and to one that evades."""
    allies, enemies = env.units().split([env.spec.n_agents, env.spec.n_actions - FIRST_TARGET], 1)

    def distances(places: Tensor) -> Tensor:
        """From places [E, N, K, 2] to the living enemies: [E, N, K, enemies]."""
        apart = (places[..., None, :] - enemies[:, None, None, :, :2]).norm(dim=-1)
        return apart + 100 * (enemies[:, None, None, :, HP] == 0)

    here = allies[:, :, None, :2]
    after_move = distances(here + MOVES).amin(-1)
    attack, evade = torch.full((2, *step.avail_actions.shape), -500.0)
    attack[..., FIRST_MOVE:FIRST_TARGET] = -after_move
    attack[..., FIRST_TARGET:] = 100 - distances(here)[:, :, 0]
    # The pull of the centre keeps it out of corners.
    off_centre = (here + MOVES - CENTRE).norm(dim=-1)
    evade[..., FIRST_MOVE:FIRST_TARGET] = after_move.clamp(max=SAFE_DISTANCE) - off_centre**2 / 40
    return attack, evade


def _best(values: Tensor, step: Step) -> Tensor:
    return values.masked_fill(~step.avail_actions, -torch.inf).argmax(-1)


def attack_the_nearest(env: SimulatorEnv, step: Step) -> Tensor:
    """Walk towards the nearest enemy, and attack it once it can be selected."""
    return _best(_values(env, step)[0], step)


def hit_and_run(env: SimulatorEnv, step: Step) -> Tensor:
    """The same, but keep away while the weapon cools down."""
    attack, evade = _values(env, step)
    cooling = env.units()[:, : env.spec.n_agents, COOLDOWN, None] > RETURN_LOOPS
    return _best(torch.where(cooling, evade, attack), step)
