"""The update in plain PyTorch on padded batches: the fast learner's check and baseline."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.reference import ReferenceAgent, ReferenceQplex
from twgq_fast.models.reference.mixers import mixer_module
from twgq_fast.training.episode import Episode


class PaddedBatch(NamedTuple):
    """B episodes padded to T transitions, so T + 1 views."""

    inputs: Tensor  # [B, T + 1, N, I]
    state: Tensor  # [B, T + 1, D]
    avail_actions: Tensor  # [B, T + 1, N, A]
    actions: Tensor  # [B, T, N]
    reward: Tensor  # [B, T]
    terminal: Tensor  # [B, T] 1 where nothing follows
    filled: Tensor  # [B, T] 1 on real transitions


def reference_inputs(episode: Episode) -> Tensor:
    """[R, N, I]: each agent's observation, last action and id."""
    rows, agents, actions = episode.avail_actions.shape
    taken = nn.functional.one_hot(episode.actions, actions).to(episode.obs)
    last_actions = torch.cat([torch.zeros_like(taken[:1]), taken[:-1]])
    ids = torch.eye(agents).to(episode.obs).expand(rows, -1, -1)
    return torch.cat([episode.obs, last_actions, ids], dim=-1)


def pad_episodes(episodes: Sequence[Episode], dtype: torch.dtype = torch.float32) -> PaddedBatch:
    longest = max(episode.steps for episode in episodes)

    def padded(field: str, rows: int) -> Tensor:
        tensors = [
            reference_inputs(e) if field == "inputs" else getattr(e, field) for e in episodes
        ]
        tensors.append(tensors[0].new_zeros(longest + 1, *tensors[0].shape[1:]))
        return pad_sequence(tensors, batch_first=True)[:-1, :rows]

    reward = padded("reward", longest).to(dtype)
    terminal, filled = torch.zeros_like(reward), torch.zeros_like(reward)
    for i, episode in enumerate(episodes):
        filled[i, : episode.steps] = 1
        terminal[i, episode.steps - 1] = not episode.bootstraps
    return PaddedBatch(
        inputs=padded("inputs", longest + 1).to(dtype),
        state=padded("state", longest + 1).to(dtype),
        avail_actions=padded("avail_actions", longest + 1),
        actions=padded("actions", longest),
        reward=reward,
        terminal=terminal,
        filled=filled,
    )


def reference_targets(batch: PaddedBatch, z: Tensor, gamma: float, td_lambda: float) -> Tensor:
    """G(t) = r(t) + γ (1 − d(t)) ((1 − λ) Z(t+1) + λ G(t+1)), from next values `z`.

    `z` and the result are both [B, T], or both [B, T, K].
    """
    shape = (*z.shape[:2], 1)[: z.ndim]
    reward, terminal, filled = (x.view(shape) for x in (batch.reward, batch.terminal, batch.filled))
    discount = gamma * (1 - terminal)
    targets = reward + discount * z
    if td_lambda > 0:
        for t in reversed(range(z.shape[1] - 1)):
            # An episode's last transition has no later return, and keeps its one-step target.
            surplus = filled[:, t + 1] * (targets[:, t + 1] - z[:, t])
            targets[:, t] += discount[:, t] * td_lambda * surplus
    return targets


def _available(q: Tensor, avail_actions: Tensor) -> Tensor:
    return q.masked_fill(~avail_actions, -9_999_999)


def _mixed(
    mixer: nn.Module, q: Tensor, actions: Tensor, state: Tensor, avail_actions: Tensor
) -> tuple[Tensor, Tensor | float]:
    """The values [B, T, K] of `actions` under `q` [B, T, N, A], and each step's penalty [B, T].

    K is 1, for the team, but N in IQL.
    """
    chosen = q.gather(-1, actions[..., None]).squeeze(-1)
    if isinstance(mixer, ReferenceQplex):
        values, penalty = mixer(chosen, state, _available(q, avail_actions).amax(-1), actions)
    else:
        values, penalty = mixer(chosen, state), 0.0
    return torch.atleast_3d(values), penalty


class ReferenceLearner(nn.Module):
    """Double Q-learning of the team's value, or in IQL of each agent's."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__()
        self.config = config
        self.agent, self.mixer = ReferenceAgent(spec, config), mixer_module(spec, config)
        self.target_agent, self.target_mixer = copy.deepcopy((self.agent, self.mixer))
        self.trained = [*self.agent.parameters(), *self.mixer.parameters()]
        self.optimizer = (
            torch.optim.Adam(self.trained, config.learning_rate)
            if config.optimizer == "adam"
            else torch.optim.RMSprop(self.trained, config.learning_rate, alpha=0.99, eps=1e-5)
        )

    def forward(self, batch: PaddedBatch, noise: Tensor | None = None) -> Tensor:
        """The loss. `noise` [B, T + 1, N, N] is for G2ANet's online gates; the target has none."""
        config, state, avail = self.config, batch.state, batch.avail_actions
        q = self.agent(batch.inputs, noise)
        values, penalty = _mixed(self.mixer, q[:, :-1], batch.actions, state[:, :-1], avail[:, :-1])
        with torch.no_grad():
            target_q = self.target_agent(batch.inputs)[:, 1:]
            chooser = q[:, 1:] if config.double_q else target_q
            best = _available(chooser, avail[:, 1:]).argmax(-1)
            z, _ = _mixed(self.target_mixer, target_q, best, state[:, 1:], avail[:, 1:])
            targets = reference_targets(batch, z, config.gamma, config.td_lambda)
        losses = config.loss_scale * (values - targets).square().mean(-1) + penalty
        return (batch.filled * losses).sum() / batch.filled.sum()

    def descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.trained, self.config.grad_clip)
        self.optimizer.step()

    def update_target(self) -> None:
        self.target_agent.load_state_dict(self.agent.state_dict())
        self.target_mixer.load_state_dict(self.mixer.state_dict())
