"""An environment whose episodes are known in advance."""

from dataclasses import replace

import torch

from tests.synthetic import small_spec
from twgq_fast.envs.base import Step


class Countdown:
    """Slot i's episodes last lengths[i] steps, pay 1 a step and show the time in every feature.

    An episode that reaches the limit of 20 is truncated; a shorter one is won.
    """

    def __init__(self, lengths, *, timeout_is_terminal=True):
        self.spec = replace(small_spec(), timeout_is_terminal=timeout_is_terminal)
        self.num_envs = len(lengths)
        self.idle_seconds = 0.0
        self.lengths = torch.tensor(lengths)

    def reset(self):
        self.time = torch.zeros_like(self.lengths)
        return self._report(restarted=True)

    def step(self, actions):
        assert self._view()[2].gather(-1, actions[..., None]).all()
        self.time += 1
        return self._report()

    def _view(self):
        spec, time = self.spec, self.time[:, None, None]
        obs = time.float().expand(-1, spec.n_agents, spec.obs_dim).clone()
        avail = (torch.arange(spec.n_actions) + time) % 2 == torch.zeros(spec.n_agents, 1)
        return obs, time[:, 0].float().expand(-1, spec.state_dim).clone(), avail

    def _report(self, restarted=False):
        ended, truncated = self.time == self.lengths, self.time == self.spec.episode_limit
        final = self._view()
        self.time[ended] = 0
        obs, state, avail = self._view()
        return Step(
            slots=torch.arange(self.num_envs),
            restarted=torch.full([self.num_envs], restarted),
            obs=obs,
            state=state,
            avail_actions=avail,
            reward=torch.ones(self.num_envs),
            terminated=ended & ~truncated,
            truncated=truncated,
            won=ended & ~truncated,
            final_obs=final[0],
            final_state=final[1],
            final_avail_actions=final[2],
        )
