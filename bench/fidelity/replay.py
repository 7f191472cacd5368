"""Plays recorded 3m steps again, each from its recorded start and with its recorded actions."""

from dataclasses import dataclass

import numpy as np
import torch

from bench.fidelity.real_game import recorded_3m
from twgq_fast.envs import make_env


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
    """T steps, ordered by their time in the episode."""

    episode: np.ndarray  # [T]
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

    def shot_intervals(self, after: np.ndarray) -> np.ndarray:
        """Game loops between an ally's shots at one target, if each step ended as `after` did."""
        before, after = self.before[:, :3], after[:, :3]
        stood = (np.abs(after[..., :2] - before[..., :2]) < 0.01).all(-1) & (after[..., 2] > 0)
        same_target = (self.actions >= 6) & (self.actions == before[..., 6])
        fired = (before[..., 4] > 0) & (before[..., 4] < 6) & (after[..., 4] > 0)
        return (8 + after[..., 4] - before[..., 4])[stood & same_target & fired]

    def first_hit_distances(self, after: np.ndarray) -> np.ndarray:
        """From each episode's first ally to be hit to the nearest enemy, as that step ends."""
        harm = self.before[:, :3, 2] - after[:, :3, 2]
        hits = np.flatnonzero(harm.any(1))
        first = hits[np.unique(self.episode[hits], return_index=True)[1]]
        victims = after[first, harm[first].argmax(1), None, :2]
        return np.linalg.norm(after[first, 3:, :2] - victims, axis=-1).min(1)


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
        fields = np.arange(episodes), before, actions, real, env.units().numpy()
        steps.append([field[keep] for field in fields])
    return Replay(*map(np.concatenate, zip(*steps, strict=True)))
