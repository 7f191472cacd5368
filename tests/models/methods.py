"""The methods and ablations to test, and the teams to test each with."""

import pytest

from tests.synthetic import smac_like_spec, small_spec
from twgq_fast import Config
from twgq_fast.models.networks import Networks

# Those that differ in the agent, and then those that differ only in how it is trained.
AGENTS = {
    **{algo: {"algo": algo} for algo in ("twgq", "qmix", "commnet", "dgn", "dicg", "g2anet")},
    **{name: {"temporal": name} for name in ("gru", "attention", "current", "uniform")},
    **{f"field {steps}": {"receptive_field": steps} for steps in (4, 32)},
    "living": {"graph_agents": "living"},
    "visible": {"graph_agents": "visible"},
    "symmetric": {"symmetric": True},
    "symmetric visible": {"symmetric": True, "graph_agents": "visible"},
    "uniform living": {"temporal": "uniform", "graph_agents": "living"},
}
METHODS = AGENTS | {
    **{algo: {"algo": algo} for algo in ("vdn", "iql", "qplex")},
    "deep qplex": {"algo": "qplex", "qplex_layers": 3},
    "twgq with qplex": {"mixer": "qplex", "qplex_layers": 2},
    "iql with g2anet": {"algo": "iql", "communication": "g2anet"},
}
ODD_WIDTHS = {"hidden_width": 23, "temporal_width": 20, "mixer_width": 19, "hypernet_width": 21}
TEAMS = {
    "1 in smac": (smac_like_spec(1), {}),
    "2 in smac, odd": (smac_like_spec(2), ODD_WIDTHS),
    "5 in smac": (smac_like_spec(5), {}),
    "1, odd": (small_spec(1), ODD_WIDTHS),
    "2": (small_spec(2), {}),
    "5, odd": (small_spec(5), ODD_WIDTHS),
}


def config_of(method, **settings):
    return Config(map="3m", preset="paper", **METHODS[method] | settings)


def telling_networks(spec, config):
    """Networks in which a mistake shows in the results.

    As initialised, DGN attends evenly: its queries hardly matter, and their gradients are no
    larger than rounding errors.
    """
    networks = Networks(spec, config)
    if config.module("communication") == "dgn":
        networks.agent.encoder.weight.data.mul_(3)
        for parameter in networks.agent.communication.parameters():
            parameter.data.mul_(3)
    return networks


def with_every_team(methods, **settings):
    """Parametrise `spec` and `config`. A graph of visible agents needs a spec that tells sight."""
    cases = [
        pytest.param(spec, config_of(method, **widths, **settings), id=f"{method}-{team}")
        for method in methods
        for team, (spec, widths) in TEAMS.items()
        if spec.teammates_at is not None or METHODS[method].get("graph_agents") != "visible"
    ]
    return pytest.mark.parametrize(("spec", "config"), cases)
