"""A task that needs one agent to pass on what it saw several steps earlier."""

import pytest
import torch

from twgq_fast import Config
from twgq_fast.envs.base import EnvSpec, Step
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware
from twgq_fast.training.player import make_player
from twgq_fast.training.trainer import Trainer
from twgq_fast.training.trial import play

STEPS = 5


class Relay:
    """A scout sees one of two cues at the first step, and can do nothing but wait.

    Its teammate arrives at the last step, sees nothing of the cue, and wins by naming it.
    """

    spec = EnvSpec(
        n_agents=2,
        n_actions=2,
        obs_dim=3,  # being there, and the cue as a one-hot
        state_dim=STEPS,
        episode_limit=STEPS,
        bounded=True,
        timeout_is_terminal=True,
    )
    idle_seconds = 0.0

    def __init__(self, num_envs, seed):
        self.num_envs, self.generator = num_envs, torch.Generator().manual_seed(seed)

    def reset(self):
        self.time = 0
        return self._report(restarted=True)

    def step(self, actions):
        self.time = (self.time + 1) % STEPS
        return self._report(actions[:, 1] == self.cue, ended=self.time == 0)

    def _report(self, right=False, *, ended=False, restarted=False):
        count = self.num_envs
        obs, avail = torch.zeros(count, 2, 3), torch.zeros(count, 2, 2, dtype=torch.bool)
        obs[:, 0, 0] = avail[..., 0] = True
        if self.time == 0:
            self.cue = torch.randint(2, (count,), generator=self.generator)
            obs[:, 0, 1:] = torch.eye(2)[self.cue]
        obs[:, 1, 0] = avail[:, 1, 1] = self.time == STEPS - 1
        state, won = torch.eye(STEPS)[[self.time] * count], torch.full([count], ended) & right
        return Step(
            slots=torch.arange(count),
            restarted=torch.full([count], restarted),
            obs=obs,
            state=state,
            avail_actions=avail,
            reward=won.float(),
            terminated=torch.full([count], ended),
            truncated=torch.full([count], False),
            won=won,
            final_obs=obs,
            final_state=state,
            final_avail_actions=avail,
        )


def win_rate(seed, **settings):
    """After 600 updates, or sooner if every episode is won."""
    schedule = {"updates_per_episode": 1, "batch_size": 32, "epsilon_end": 1, "sync": True}
    config = Config(map="3m", seed=seed, device="cpu", precision="fp32", **schedule, **settings)
    config, machine = hardware.resolve(config)
    networks = Networks(Relay.spec, config, seed)
    with hardware.torch_threads(1):
        trainer = Trainer(Relay(32, seed), networks, config, machine)
        for updates in range(50, 601, 50):
            while trainer.counters.updates < updates:
                trainer.advance()
            if (wins := play(make_player(networks.agent, Relay(400, 99)), 400).win_rate) == 1:
                break
    return wins


def test_twgq_passes_the_cue_on_and_qmix_cannot():
    assert win_rate(0) == win_rate(1) == 1
    assert win_rate(0, algo="qmix") < 0.6


def test_the_edge_weights_alone_can_carry_the_cue():
    """Among the living, the teammate can no longer hear the cue early and remember it itself."""
    assert win_rate(0, graph_agents="living") == 1


@pytest.mark.parametrize("settings", [{"temporal": "current"}, {"receptive_field": 4}])
def test_weights_that_cannot_see_back_so_far_do_not(settings):
    assert win_rate(0, graph_agents="living", **settings) < 0.6
