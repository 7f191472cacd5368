"""One module of each kind.

twgq train --map 3m --plugin examples/plugins.py --set temporal=change --set mixer=weighted
twgq train --map 3m --plugin examples/plugins.py --algo qmix --set communication=loudest
"""

import torch
from torch import nn

from twgq_fast.models import Communication, Mixer, State, Temporal, register


@register("change")
class Change(Temporal):
    """Edge weights from the current input and how it has just changed."""

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.layer = nn.Linear(2 * spec.input_dim, config.temporal_width)

    def forward(self, inputs, packing):  # [S, N, I]: whole episodes, end to end
        before = inputs.roll(1, 0) * (packing.position > 0)[:, None, None]
        return self.layer(torch.cat([inputs, inputs - before], -1)).relu()

    def new_state(self, slots, dtype, device):
        shape = slots, self.spec.n_agents, self.spec.input_dim
        return State(before=torch.zeros(shape, dtype=dtype, device=device))

    def step(self, inputs, slots, state):  # [B, N, I]: the next step of B environments
        before = state.before[slots]
        state.before[slots] = inputs
        return self.layer(torch.cat([inputs, inputs - before], -1)).relu()


@register("loudest")
class Loudest(Communication):
    """Each agent hears, channel by channel, the largest message of those it sees."""

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.message = nn.Linear(config.hidden_width, config.hidden_width)

    def forward(self, features, team):  # [S, N, H]
        messages = self.message(features).relu()
        return features + (team.visible()[..., None] * messages[:, None]).amax(2)


@register("weighted")
class Weighted(Mixer):
    """A sum of the agents' values, with positive weights from the state."""

    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.weights = nn.Linear(spec.state_dim, spec.n_agents)

    def forward(self, q, state, choice):  # [S, N] and [S, D]
        return (q * nn.functional.softplus(self.weights(state))).sum(-1)
