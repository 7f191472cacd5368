"""What makes each agent's greedy action the team's."""

import pytest
import torch

from tests.models.methods import TEAMS, config_of
from twgq_fast.models import Choice
from twgq_fast.models.networks import Networks


@pytest.mark.parametrize("team", TEAMS)
@pytest.mark.parametrize("method", ["qmix", "vdn"])
def test_team_value_rises_with_each_agents_value(method, team):
    torch.manual_seed(0)
    spec, widths = TEAMS[team]
    q = (3 * torch.randn(200, spec.n_agents)).requires_grad_()
    mixer = Networks(spec, config_of(method, **widths)).mixer
    mixer(q, torch.randn(200, spec.state_dim), None).sum().backward()
    assert (q.grad > 0).all()


@pytest.mark.parametrize("team", TEAMS)
@torch.no_grad()
def test_qplexs_best_joint_action_is_each_agents_best_available(team):
    torch.manual_seed(0)
    spec, widths = TEAMS[team]
    agents, mixer = spec.n_agents, Networks(spec, config_of("qplex", **widths)).mixer
    mixer.to_h.weight.mul_(30)  # so that λ swings with the joint action
    for _ in range(20):
        values, scores = torch.randn(2, agents, spec.n_actions)
        avail = scores >= scores.median(-1, keepdim=True).values
        joint = torch.cartesian_prod(*(row.nonzero()[:, 0] for row in avail)).view(-1, agents)
        count = len(joint)
        choice = Choice(values.repeat(count, 1, 1), avail.repeat(count, 1, 1), taken=joint)
        state = torch.randn(spec.state_dim).repeat(count, 1)
        q_total, _ = mixer(values[range(agents), joint], state, choice)
        greedy = values.masked_fill(~avail, -torch.inf).argmax(-1)
        assert torch.equal(joint[q_total.argmax()], greedy)
