"""Random episodes, and a reference to compare the fast networks with on them."""

from dataclasses import replace

import torch
from torch.nn.utils.rnn import pad_sequence

from tests.reference_weights import reference_weights
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models import noise
from twgq_fast.training.episode import Episode
from twgq_fast.training.reference import ReferenceLearner
from twgq_kernels.selfcheck.tolerance import errors


def small_spec(agents=3):
    return EnvSpec(
        n_agents=agents,
        n_actions=5,
        obs_dim=7,
        state_dim=11,
        episode_limit=20,
        bounded=True,
        timeout_is_terminal=True,
    )


def smac_like_spec(agents=3):
    """One that says where health, teammates and the allies' states are."""
    health_at = 2 + 3 * (agents - 1)
    return replace(
        small_spec(agents),
        obs_dim=health_at + 2,
        state_dim=3 * agents + 4,
        health_at=health_at,
        teammates_at=2,
        teammate_dim=3,
        ally_state_dim=3,
    )


def random_episodes(spec, lengths, seed=0, *, bootstrapping=(), dtype=torch.float32, device="cpu"):
    """One episode per length. Those whose index is in `bootstrapping` were cut short."""
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return torch.rand(shape, generator=generator).to(device)

    episodes = []
    for i, steps in enumerate(lengths):
        rows = steps + (i in bootstrapping)
        scores = uniform(rows, spec.n_agents, spec.n_actions)
        reward = uniform(rows)
        reward[steps:] = 0
        episodes.append(
            Episode(
                obs=(2 * uniform(rows, spec.n_agents, spec.obs_dim) - 1).to(dtype),
                state=(2 * uniform(rows, spec.state_dim) - 1).to(dtype),
                avail_actions=scores >= scores.median(-1, keepdim=True).values,
                actions=scores.argmax(-1),
                reward=reward,
                steps=steps,
                bootstraps=i in bootstrapping,
            )
        )
    return episodes


def battles(spec, lengths, seed=0, *, device="cpu", **options):
    """`random_episodes` in which agents die, and half of the teammates are out of sight.

    The dead have one action. Where health is known, odd ones go on observing, so that only their
    health tells.
    """
    generator = torch.Generator().manual_seed(seed)
    agents, episodes = spec.n_agents, random_episodes(spec, lengths, seed, device=device, **options)
    for episode in episodes:
        deaths = 1.3 * episode.rows * torch.rand(agents, generator=generator)
        dead = (torch.arange(episode.rows)[:, None] > deaths).to(device)
        blind = dead
        if spec.teammates_at is not None:
            episode.obs[..., spec.teammates_at :: spec.teammate_dim][..., : agents - 1].gt_(0)
        if spec.health_at is not None:
            episode.obs[..., spec.health_at].abs_().masked_fill_(dead, 0)
            blind = dead & (torch.arange(agents, device=device) % 2 == 0)
        episode.obs[blind], episode.actions[dead] = 0, 0
        episode.avail_actions[dead] = torch.arange(spec.n_actions, device=device) == 0
    return episodes


def gate_noise(keys, episodes):
    """The reference's noise [B, T + 1, N, N] for the `keys` [S] of the packed `episodes`."""
    agents, rows = episodes[0].obs.shape[1], [episode.rows for episode in episodes]
    uniform = noise.uniform(keys[: sum(rows)], agents * agents).view(-1, agents, agents)
    longest = uniform.new_zeros(1 + max(episode.steps for episode in episodes), agents, agents)
    return pad_sequence([*uniform.logit().split(rows), longest], batch_first=True)[:-1]


def next_noise(learner, episodes):
    """The `gate_noise` that the learner's next update on `episodes` will draw."""
    return gate_noise(learner._noise_keys(sum(episode.rows for episode in episodes)), episodes)


def reference_twin(networks, spec, config):
    """A ReferenceLearner that starts from the weights of `networks`."""
    twin = ReferenceLearner(spec, config)
    weights = reference_weights(networks)
    twin.load_state_dict(weights | {f"target_{name}": w for name, w in weights.items()})
    return twin


def relative_error(actual, expected):
    """The error's RMS over the expected value's."""
    return errors(actual.cpu(), expected.cpu())[0]
