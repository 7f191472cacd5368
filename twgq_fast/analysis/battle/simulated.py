"""Films a simulated battle by playing it again, since the batched simulator restarts at its end."""

import numpy as np
from numpy.typing import NDArray

from twgq_fast.analysis.battle.recording import NOBODY, Battlefield
from twgq_fast.envs.drop_in.battle import HP, KIND, SHIELD, Battle, X, Y
from twgq_fast.envs.features import MOVES
from twgq_fast.envs.games.film import Actor, Film
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import Scenario


def replay(scenario: Scenario, seed: int, actions: NDArray[np.int64]) -> Battlefield:
    """The seed's first battle under `actions` [T, N]."""
    layout = lay_out(scenario)
    battle, agents = Battle(layout, seed), actions.shape[1]
    tables, targets = [battle.table], [battle.simulator.targets()[0]]
    for action in actions:
        battle.step(action[None])
        tables.append(battle.table)
        targets.append(battle.simulator.targets()[0])
    film = Film(
        units=[
            Actor(
                type=kind.name,
                radius=kind.unit.radius,
                max_health=kind.unit.hp,
                max_shield=kind.unit.shield,
                heals=kind.unit.healing is not None,
            )
            for kind in (layout.kinds[int(index)] for index in battle.table[:, KIND])
        ],
        frames=np.array(tables)[..., [X, Y, HP, SHIELD]].tolist(),
        walkable=layout.terrain.walkable.tolist(),
        height=layout.terrain.height.tolist(),
        first_target=2 + len(MOVES),
    )
    # An enemy who begins a step without a target may find one during it.
    held = np.array(targets)[:, agents:]
    return Battlefield.of(film, actions, np.where(held[:-1] == NOBODY, held[1:], held[:-1]))
