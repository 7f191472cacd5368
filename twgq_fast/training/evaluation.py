"""Greedy play with frozen weights."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from twgq_fast.config import Config
from twgq_fast.envs import make_env
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent
from twgq_fast.training import checkpoint, hardware
from twgq_fast.training.policy import Policy
from twgq_fast.training.run_folder import find_checkpoint

MAX_TEST_ENVS = 256


@dataclass(frozen=True, kw_only=True, slots=True)
class Score:
    """Means over whole greedy episodes."""

    episodes: int
    win_rate: float
    mean_return: float
    mean_length: float

    def as_metrics(self) -> dict[str, float]:
        return {
            "test_win_rate": self.win_rate,
            "test_return": self.mean_return,
            "test_length": self.mean_length,
        }


def play(agent: Agent, env: BatchedEnv, episodes: int) -> Score:
    """Play exactly `episodes`. Each slot has a fixed share, so short ones are not favoured."""
    policy = Policy(agent, env.spec, env.num_envs)
    remaining = (episodes + np.arange(env.num_envs)) // env.num_envs
    wins, total_reward, steps = 0, 0.0, 0
    view = env.reset()
    while len(slots := np.flatnonzero(remaining)):
        avail = view.avail_actions.numpy()
        actions = avail.argmax(-1)  # slots that have played their share idle on any legal action
        q = policy.values(slots, policy.inputs(slots, view.obs.numpy()[slots]))
        actions[slots] = policy.choose(slots, q, avail[slots])
        view = env.step(torch.from_numpy(actions))
        total_reward += float(view.reward.numpy()[slots].sum())
        steps += len(slots)
        ended = slots[(view.terminated.numpy() | view.truncated.numpy())[slots]]
        wins += int(view.won.numpy()[ended].sum())
        remaining[ended] -= 1
        policy.reset(ended)
    return Score(
        episodes=episodes,
        win_rate=wins / episodes,
        mean_return=total_reward / episodes,
        mean_length=steps / episodes,
    )


def evaluate(
    path: str | Path,
    *,
    episodes: int = 200,
    map_name: str | None = None,
    env: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Play greedy episodes with a checkpoint, or with the latest one of a run folder."""
    file = find_checkpoint(Path(path))
    saved = checkpoint.load(file)
    changes = {"test_episodes": episodes, "seed": seed, "device": device, "kernels": "auto"}
    changes |= {key: value for key, value in [("map", map_name), ("env", env)] if value is not None}
    config, machine = hardware.resolve(Config(**saved.config.model_dump() | changes))
    episodes = config.test_episodes
    with closing(make_env(config.map, min(episodes, MAX_TEST_ENVS), config.seed)) as battles:
        agent = Agent(battles.spec, config)
        try:
            agent.load_state_dict(saved.agent_weights())
        except RuntimeError:
            raise UserError(
                f"{file} was trained on {saved.config.map}, and its weights do not fit the "
                f"agents, observations and actions of {config.map}"
            ) from None
        hardware.check_kernels(config, battles.spec, machine)
        score = play(agent.to(machine.device), battles, episodes)
    return {
        "checkpoint": str(file),
        "map": config.map,
        "env": config.env,
        "algo": config.algo,
        "env_steps": saved.env_steps,
        "episodes": episodes,
        **score.as_metrics(),
    }
