"""Plays one greedy episode and records it."""

from dataclasses import dataclass

import torch

from twgq_fast.analysis.battle import simulated
from twgq_fast.analysis.battle.method import method_name, weights_of
from twgq_fast.analysis.battle.recording import About, Battlefield, Outcome, Recording
from twgq_fast.envs.base import BatchedEnv, Step
from twgq_fast.envs.pool.batch import ProcessPool
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent
from twgq_fast.training.batch import pack
from twgq_fast.training.episode import Episode
from twgq_fast.training.matchup import Matchup
from twgq_fast.training.player import make_player
from twgq_fast.training.run_scenario import scenario_of


@dataclass(frozen=True, slots=True)
class _Turn:
    view: Step
    actions: torch.Tensor  # [1, N]
    result: Step


def record(matchup: Matchup) -> Recording:
    """The first episode of a matchup on the CPU."""
    with matchup.open(alone=True) as (agent, env):
        config, trained = matchup.config, matchup.trained
        # Asked now, so that a mistake does not wait for a game to be played.
        two_steps = torch.zeros(2, env.spec.n_agents, env.spec.input_dim)
        has_weights = weights_of(agent, config, two_steps) is not None
        pool = env if isinstance(env, ProcessPool) else None
        if pool is not None:
            pool.films = pool.has_units
            if not (pool.has_units or has_weights):
                raise UserError(
                    f"there is nothing to watch: {config.map} has no units to draw, and "
                    f"{trained.algo} has no cooperation graph. `twgq eval` scores it"
                )
        turns = _play(agent, env)
        episode, last = _episode(turns), turns[-1].result
        weights = weights_of(agent, config, pack([episode]).inputs)
    actions = episode.actions.numpy()
    field = None
    if pool is None:
        field = simulated.replay(scenario_of(config), config.seed, actions)
    elif pool.film is not None:
        field = Battlefield.of(pool.film, actions, None)
    about = About(
        map=config.map,
        env=config.env,
        algo=trained.algo,
        method=method_name(trained),
        env_steps=trained.env_steps,
        seed=config.seed,
        game_version=None if pool is None else pool.game.get("game_version"),
        outcome=_outcome(last, is_battle=field is not None),
    )
    return Recording(
        about=about,
        actions=actions,
        reward=episode.reward.numpy(),
        weights=weights,
        field=field,
    )


def _play(agent: Agent, env: BatchedEnv) -> list[_Turn]:
    """One whole episode of one environment. If a fault cuts it off, the next one."""
    player = make_player(agent, env)
    view = player.reset()
    turns: list[_Turn] = []
    while not (view.terminated | view.truncated).any():
        if view.restarted.any():
            player.forget(view.slots.numpy())
            turns = []
        actions = player.act(view)
        result = player.step(actions)
        while not len(result.slots):  # a worker is still busy
            result = player.step(player.act(result))
        if len(view.slots):
            turns.append(_Turn(view, torch.from_numpy(actions), result))
        view = result
    return turns


def _episode(turns: list[_Turn]) -> Episode:
    return Episode(
        obs=torch.cat([turn.view.obs for turn in turns]),
        state=torch.cat([turn.view.state for turn in turns]),
        avail_actions=torch.cat([turn.view.avail_actions for turn in turns]),
        actions=torch.cat([turn.actions for turn in turns]),
        reward=torch.cat([turn.result.reward for turn in turns]),
        steps=len(turns),
        bootstraps=False,
    )


def _outcome(last: Step, *, is_battle: bool) -> Outcome:
    if last.won.item():
        return "won"
    if not is_battle:
        return "ended"
    return "timed out" if last.truncated.item() else "lost"
