"""Compares the simulator with recordings of StarCraft II: python -m tests.envs.real_game"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import Tensor, nn

from twgq_fast.envs import Step, make_env
from twgq_fast.envs.simulator import SimulatorEnv

SHARED = Path(__file__).resolve().parents[3] / "shared"
REAL_GAME = SHARED / "real-game"
needs_recordings = pytest.mark.skipif(
    not REAL_GAME.is_dir(), reason=f"the real game's recordings are not at {REAL_GAME}"
)

# Win rate, return and length in the real game, from the policies' authors.
REAL_POLICIES = {
    "3m": (0.98, None, None),
    "8m": (0.96, 19.66, 26.5),
    "5m_vs_6m": (0.74, 17.52, 28.2),
    "2s3z": (0.97, 19.84, 44.1),
    "MMM2": (0.76, 18.29, 66.1),
    "MMM2.weak": (0.19, 13.51, 120.0),
}
# Return and length under random actions in the real game, each with its standard error.
REAL_RANDOM = {
    "3m": ((1.59, 0.10), (26.0, 1.1)),
    "8m": ((1.91, 0.05), (34.9, 1.7)),
    "5m_vs_6m": ((1.33, 0.05), (28.9, 1.3)),
    "27m_vs_30m": ((1.99, 0.17), (35.0, 3.1)),
    "2s3z": ((3.78, 0.10), (51.6, 1.0)),
    "3s5z": ((4.61, 0.11), (51.6, 1.1)),
    "3s5z_vs_3s6z": ((3.63, 0.20), (46.7, 1.2)),
    "MMM2": ((1.69, 0.07), (38.1, 0.7)),
    "6h_vs_8z": ((5.09, 0.22), (23.2, 0.4)),
}

Policy = Callable[[Step], Tensor]


def random_policy(seed: int = 0) -> Policy:
    """Uniform over the available actions."""
    generator = torch.Generator().manual_seed(seed)

    def act(step: Step) -> Tensor:
        mask = step.avail_actions
        return (torch.rand(mask.shape, generator=generator) + 2 * mask).argmax(-1)

    return act


class RealPolicy(nn.Module):
    """A PyMARL agent trained in the real game, for one episode in each environment."""

    def __init__(self, name: str, env: SimulatorEnv) -> None:
        super().__init__()
        with np.load(REAL_GAME / "policies" / f"{name}.npz") as file:
            weights = {key: torch.from_numpy(file[key]) for key in file}
        width, inputs = weights["fc1.weight"].shape
        agents, actions = env.spec.n_agents, env.spec.n_actions
        self.fc1 = nn.Linear(inputs, width)
        self.rnn = nn.GRUCell(width, width)
        self.fc2 = nn.Linear(width, actions)
        self.load_state_dict(weights)
        self.ids = torch.eye(agents).expand(env.num_envs, -1, -1)
        self.last = torch.zeros(env.num_envs, agents, actions)
        self.hidden = None

    @torch.no_grad()
    def forward(self, step: Step) -> Tensor:
        inputs = torch.cat([step.obs, self.last, self.ids], -1).flatten(0, 1)
        self.hidden = self.rnn(self.fc1(inputs).relu(), self.hidden)
        values = self.fc2(self.hidden).view_as(self.last)
        actions = values.masked_fill(~step.avail_actions, -torch.inf).argmax(-1)
        self.last = nn.functional.one_hot(actions, self.last.shape[-1]).float()
        return actions


def score(env: SimulatorEnv, policy: Policy) -> tuple[float, float, float]:
    """Win rate, mean return and mean length of each environment's first episode."""
    step = env.reset()
    playing = torch.ones(env.num_envs, dtype=torch.bool)
    totals = torch.zeros(3, env.num_envs)
    while playing.any():
        step = env.step(policy(step))
        totals += torch.stack([step.won, step.reward, playing]) * playing
        playing &= ~(step.terminated | step.truncated)
    won, episode_return, length = totals.mean(1).tolist()
    return won, episode_return, length


def score_real_policy(name: str, battles: int) -> tuple[float, float, float]:
    env = make_env(name.partition(".")[0], battles, threads=1)
    return score(env, RealPolicy(name, env))


def score_random_policy(map_name: str, battles: int) -> tuple[float, float, float]:
    return score(make_env(map_name, battles, threads=1), random_policy())


@cache
def recorded_3m() -> dict[str, np.ndarray]:
    with np.load(REAL_GAME / "3m-episodes.npz") as file:
        return dict(file)


def units_of_3m(state: np.ndarray) -> np.ndarray:
    """States [..., 48] as tables of units [..., 6, 8]."""
    allies = state[..., :12].reshape(*state.shape[:-1], 3, 4)
    enemies = state[..., 12:21].reshape(*state.shape[:-1], 3, 3)
    last = state[..., 21:].reshape(*state.shape[:-1], 3, 9)
    table = np.zeros((*state.shape[:-1], 6, 8), np.float32)
    table[..., :2] = 16 + 28 * np.concatenate([allies[..., 2:], enemies[..., 1:]], -2)
    table[..., 2] = np.round(45 * np.concatenate([allies[..., 0], enemies[..., 0]], -1))
    table[..., :3, 4] = 15 * allies[..., 1]
    table[..., 6] = -1
    table[..., :3, 6] = np.where(last.any(-1), last.argmax(-1), -1)
    table[..., 3:, 7] = 1
    return table


@dataclass(frozen=True)
class Replay:
    """T recorded steps, each played again from its recorded start."""

    before: np.ndarray  # [T, 6, 8]
    actions: np.ndarray  # [T, 3]
    real: np.ndarray  # [T, 6, 8]
    simulated: np.ndarray  # [T, 6, 8]

    def position_errors(self) -> dict[str, np.ndarray]:
        """Distances between real and simulated positions after a step, by what the unit did."""
        walked = np.linalg.norm(self.real[..., :2] - self.before[..., :2], axis=-1)
        error = np.linalg.norm(self.real[..., :2] - self.simulated[..., :2], axis=-1)
        alive = self.real[..., 2] > 0
        moved = alive & (walked > 0.01)
        strides = np.zeros((9, 2))
        strides[2:6] = 1.125 * np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
        off_course = self.real[:, :3, :2] - self.before[:, :3, :2] - strides[self.actions]
        free = np.linalg.norm(off_course, axis=-1) < 0.005
        moving = alive[:, :3] & (self.actions >= 2) & (self.actions < 6)
        return {
            "free moves": error[:, :3][moving & free],
            "obstructed moves": error[:, :3][moving & ~free],
            "allies walking up to attack": error[:, :3][moved[:, :3] & (self.actions >= 6)],
            "enemies that moved": error[:, 3:][moved[:, 3:]],
            "enemies that stood": error[:, 3:][(alive & ~moved)[:, 3:]],
        }


def replay_3m(episodes: int) -> Replay:
    data = recorded_3m()
    lengths = data["episode_lengths"][:episodes].astype(np.int64)
    first_action = np.cumsum(lengths) - lengths
    first_row = first_action + np.arange(episodes)
    tables = units_of_3m(data["state"])
    env = make_env("3m", episodes, threads=1)
    env.reset()

    # Each simulated enemy takes the part of the recorded one that starts where it does.
    starts = env.units().numpy()[:, 3:, None, :2] - tables[first_row][:, None, 3:, :2]
    part = np.linalg.norm(starts, axis=-1).argmin(-1)
    order = np.concatenate([np.tile(np.arange(3), (episodes, 1)), 3 + part], 1)[..., None]
    renamed = np.concatenate([np.tile(np.arange(6), (episodes, 1)), 6 + part.argsort(1)], 1)

    steps = []
    playing = np.ones(episodes, bool)
    for t in range(lengths.max()):
        now = np.minimum(t, lengths - 1)
        before, real = (np.take_along_axis(tables[first_row + now + k], order, 1) for k in (0, 1))
        actions = np.take_along_axis(renamed, data["actions"][first_action + now].astype(int), 1)
        staged = before.copy()
        staged[:, 3:, 4] = env.units()[:, 3:, 4]  # the recordings lack the enemy's cooldown
        mask = env.set_units(torch.from_numpy(staged)).avail_actions.numpy()
        legal = np.take_along_axis(mask, actions[..., None], 2)[..., 0]  # all but for rounding
        step = env.step(torch.from_numpy(np.where(legal, actions, mask.argmax(-1))))
        playing &= (t < lengths) & ~(step.terminated | step.truncated).numpy()
        keep = playing & legal.all(1)
        steps.append((before[keep], actions[keep], real[keep], env.units().numpy()[keep]))
    return Replay(*map(np.concatenate, zip(*steps, strict=True)))


def main() -> None:
    torch.set_num_threads(1)

    def row(*cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|")

    def header(*cells: str) -> None:
        print()
        row(*cells)
        row(*["---"] * len(cells))

    def beside(ours: float, real: float | None, digits: int) -> str:
        return f"{ours:.{digits}f} / " + ("unknown" if real is None else f"{real:.{digits}f}")

    print("Simulator / real game, over 1,000 battles each.")
    header("Policy", "Win %", "Return", "Length")
    for name, real in REAL_POLICIES.items():
        won, total, length = score_real_policy(name, 1000)
        wins = beside(100 * won, 100 * real[0], 0)
        row(name, wins, beside(total, real[1], 2), beside(length, real[2], 1))

    header("Random actions", "Return", "Length")
    for name, (returns, lengths) in REAL_RANDOM.items():
        _, total, length = score_random_policy(name, 1000)
        row(
            name,
            f"{beside(total, returns[0], 2)} ± {returns[1]:.2f}",
            f"{beside(length, lengths[0], 1)} ± {lengths[1]:.1f}",
        )

    header("Position error after a recorded 3m step", "Cases", "Median", "90th percentile")
    for name, errors in replay_3m(1000).position_errors().items():
        row(name, f"{len(errors):,}", *(f"{q:.3f}" for q in np.quantile(errors, [0.5, 0.9])))


if __name__ == "__main__":
    main()
