"""One step in each of the default number of environments: its Q-values, and the whole of it."""

from contextlib import closing

import pytest
import torch

from bench.workloads import LONGEST, spec_of
from tests.synthetic import reference_twin, relative_error
from twgq_fast import Config
from twgq_fast.models.networks import Networks
from twgq_fast.training import environments, hardware
from twgq_fast.training.acting_check import check_acting
from twgq_fast.training.actor import Actor


@pytest.mark.parametrize("contender", ["reference, last 15 steps", "ours"])
@pytest.mark.parametrize("map_name", LONGEST)
@torch.no_grad()
def test_acting(race, device, map_name, contender):
    config, machine = hardware.resolve(Config(map=map_name, preset="paper", device=device.type))
    spec, envs = spec_of(map_name), config.num_envs
    networks = Networks(spec, config)
    reference = reference_twin(networks, spec, config).agent.to(device)
    agent = networks.agent.to(device)
    history = torch.rand(envs, 15, spec.n_agents, spec.input_dim, device=device)
    slots, memory = torch.arange(envs, device=device), agent.new_memory(envs)
    for inputs in history.unbind(1)[:-1]:
        agent.step(inputs, slots, memory)
    inputs, hidden = history[:, -1].contiguous(), memory.hidden.flatten(0, 1)[None].clone()

    def step_reference():
        """With no cache, the temporal layers run again over their receptive field."""
        f = reference.before_gru(inputs, reference.graph.edge_weights(history)[:, -1])
        h, _ = reference.psi_gru(f.flatten(0, 1)[None], hidden)
        return reference.phi_q(h).view(envs, spec.n_agents, -1)

    def step_ours():
        return agent.step(inputs, slots, memory)

    step = step_ours if contender == "ours" else step_reference
    assert relative_error(step(), reference(history)[:, -1]) < 3e-3  # cuDNN multiplies in tf32
    with hardware.torch_threads(machine.actor_threads), torch.inference_mode():
        race(f"acting {map_name} {device.type}", contender, step)


STEPS = 100  # a call, so that each has its share of finished episodes


@pytest.mark.parametrize("contender", ["plain calls", "graph, CPU simulator", "ours"])
@pytest.mark.parametrize("map_name", LONGEST)
def test_actor_step(race, device, map_name, contender):
    """Choosing, simulating, recording and copying out the episodes that end."""
    if device.type == "cpu" and contender != "ours":
        pytest.skip("a CPU has only the plain calls")
    config = Config(
        map=map_name,
        preset="paper",
        device=device.type,
        epsilon_start=0.05,
        cuda_graphs=contender != "plain calls",
        cuda_simulator=contender != "graph, CPU simulator",
    )
    config, machine = hardware.resolve(config)
    threads = machine.actor_threads
    env = environments.open_simulator(config, machine, config.num_envs, 0, threads=threads)
    with closing(env), hardware.torch_threads(threads):
        environments.check_simulator(config, machine)
        check_acting(config, env, machine)
        agent = Networks(env.spec, config).agent.to(device)
        actor = Actor(env, agent, config, machine.storage(env.spec), 0, graphs=machine.graphs)

        def play():
            for _ in range(STEPS):
                actor.step()

        race(f"actor {map_name} {device.type}", contender, play, STEPS * env.num_envs, "steps")
    assert actor.episodes > 0
