"""Every method's update and acting step, beside the same weights run as PyMARL runs them."""

import pytest
import torch

from bench import baselines
from bench.test_update import LOSS_TOLERANCE, raced_settings
from bench.workloads import LONGEST, episode_lengths, spec_of
from tests.models.methods import METHODS
from tests.synthetic import battles, next_noise, reference_twin, relative_error
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware
from twgq_fast.training.learner import Learner
from twgq_fast.training.reference import pad_episodes
from twgq_fast.training.updater import updater

RACED = [
    *("twgq", "qmix", "vdn", "iql", "qplex", "commnet", "dgn", "dicg", "g2anet"),
    *("gru", "attention", "current", "uniform"),  # TWG-Q with each other temporal module
]
# The checked call before them is the warm-up.
ROUNDS = {"3m": 21, "MMM2": 5, "27m_vs_30m": 3}
# G2ANet's loop keeps a GRU's activations for all 702 pairs of every step.
SMALLER_BATCH = {("g2anet", "27m_vs_30m"): 8}

pytestmark = [
    pytest.mark.parametrize(
        ("contender", "precision"), [("loop over time", "fp32"), ("ours", "fp32"), ("ours", "bf16")]
    ),
    pytest.mark.parametrize("method", RACED),
    pytest.mark.parametrize("map_name", LONGEST),
]


@pytest.fixture
def run(device, map_name, method, contender, precision):
    """The settings, the machine and the map's sizes."""
    config, machine = raced_settings(device, map_name, contender, precision, **METHODS[method])
    return config, machine, spec_of(map_name)


def test_method_update(race, run, device, map_name, method, contender, precision):
    config, machine, spec = run
    name, lengths = f"{contender}, {precision}", episode_lengths(map_name)
    if size := SMALLER_BATCH.get((method, map_name)):
        name, lengths = f"{name}, batch {size}", episode_lengths(map_name, size)
        config = config.model_copy(update={"batch_size": size})
    episodes = battles(spec, lengths, dtype=machine.storage(spec), device=device)
    networks = Networks(spec, config)
    reference = reference_twin(networks, spec, config).to(device)
    learner = Learner(networks.to(device), config, machine.dtype)
    # The loop is handed its batch and its noise. Only ours pays for making them.
    padded, noise = pad_episodes(episodes), next_noise(learner, episodes)
    with torch.no_grad():
        expected = reference(padded, noise).item()

    if contender == "ours":
        learn = updater(learner, spec, machine)

        def update():
            return learn(episodes)[0]
    else:
        update = baselines.loop_over_time(reference, padded, machine.dtype, noise)

    assert update().item() == pytest.approx(expected, rel=LOSS_TOLERANCE[precision])
    race(f"update {method} {map_name} {device.type}", name, update, rounds=ROUNDS[map_name])


@torch.no_grad()
def test_method_acting(race, run, device, map_name, method, contender, precision):
    """A step's Q-values without noise, averaged over an episode, since attention's cost grows."""
    config, machine, spec = run
    envs, steps = config.num_envs, LONGEST[map_name]
    networks = Networks(spec, config)
    reference = reference_twin(networks, spec, config).agent.to(device)
    inputs = pad_episodes(battles(spec, [steps] * envs, device=device)).inputs[:, :steps]
    inputs = inputs.transpose(0, 1).contiguous().transpose(0, 1)  # each step is one block
    agent, slots = networks.agent.to(device), torch.arange(envs, device=device)
    memory, stepped = agent.new_memory(envs), baselines.SteppedAgent(reference)

    def play():
        if contender != "ours":
            return stepped(inputs)
        memory.reset(slots)
        return torch.stack([agent.step(x, slots, memory) for x in inputs.unbind(1)], dim=1)

    with hardware.torch_threads(machine.actor_threads), torch.inference_mode():
        assert relative_error(play()[:2], reference(inputs[:2])) < LOSS_TOLERANCE[precision]
        case = f"acting {method} {map_name} {device.type}"
        race(case, f"{contender}, {precision}", play, steps, rounds=ROUNDS[map_name])
