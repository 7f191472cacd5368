"""The Q-values of one step in each of the default number of environments."""

import pytest
import torch

from bench.workloads import LONGEST, spec_of
from tests.synthetic import reference_twin, relative_error
from twgq_fast import Config
from twgq_fast.models.agent import input_width
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware


@pytest.mark.parametrize("contender", ["reference, last 15 steps", "ours"])
@pytest.mark.parametrize("map_name", LONGEST)
@torch.no_grad()
def test_acting(race, device, map_name, contender):
    config, machine = hardware.resolve(Config(map=map_name, preset="paper", device=device.type))
    spec, envs = spec_of(map_name), config.num_envs
    networks = Networks(spec, config)
    reference = reference_twin(networks, spec, config).agent.to(device)
    agent = networks.agent.to(device)
    history = torch.rand(envs, 15, spec.n_agents, input_width(spec), device=device)
    slots, memory = torch.arange(envs, device=device), agent.new_memory(envs)
    for inputs in history.unbind(1)[:-1]:
        agent.step(inputs, slots, memory)
    inputs, hidden = history[:, -1].contiguous(), memory.hidden.flatten(0, 1)[None].clone()

    def step_reference():
        """With no cache, the temporal layers run again over their receptive field."""
        f = reference.phi_obs(inputs).relu()
        g = reference.graph(f, reference.graph.edge_weights(history)[:, -1])
        h, _ = reference.psi_gru(torch.cat([f, g], dim=-1).flatten(0, 1)[None], hidden)
        return reference.phi_q(h).view(envs, spec.n_agents, -1)

    def step_ours():
        return agent.step(inputs, slots, memory)

    step = step_ours if contender == "ours" else step_reference
    assert relative_error(step(), reference(history)[:, -1]) < 3e-3  # cuDNN multiplies in tf32
    with hardware.torch_threads(machine.actor_threads), torch.inference_mode():
        race(f"acting {map_name} {device.type}", contender, step)
