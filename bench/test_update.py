"""One whole TWG-Q update at the paper's sizes: forward, targets, backward, clip and RMSprop."""

from functools import partial

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from bench import baselines
from bench.workloads import LONGEST, episode_lengths, spec_of
from tests.synthetic import random_episodes, reference_twin, relative_error
from twgq_fast import Config
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware
from twgq_fast.training.learner import Learner
from twgq_fast.training.reference import pad_episodes
from twgq_fast.training.updater import updater
from twgq_kernels.dense import dense, fast_bf16

BASELINES = {
    "loop over time": baselines.loop_over_time,
    "padded": baselines.padded,
    "compiled": baselines.compiled_padded,
    "compiled with its GRU": partial(baselines.compiled_padded, cell=True),
}
# The same work as at any rate, but the weights stay put however often the one batch is repeated.
LEARNING_RATE = 1e-9
LOSS_TOLERANCE = {"fp32": 3e-3, "bf16": 0.03}
GRADIENT_TOLERANCE = {"fp32": 0.02, "bf16": 0.2}


def skip_unless_raced(device, map_name, contender, precision):
    if precision == "bf16" and not fast_bf16(device):
        pytest.skip("no bf16 in hardware")
    if contender == "loop over time" and precision == "bf16":
        pytest.skip("PyMARL runs in fp32")
    if contender == "compiled with its GRU" and device.type == "cuda":
        pytest.skip("cuDNN fuses the GRU")
    slower_precision = precision == "fp32" and fast_bf16(device)
    if contender.startswith("compiled") and slower_precision and map_name != "MMM2":
        pytest.skip("compiling is slow, so one map stands for fp32")


def raced_settings(device, map_name, contender, precision, **method):
    """The settings and the machine of a case. One that is not raced is skipped."""
    skip_unless_raced(device, map_name, contender, precision)
    config = Config(
        map=map_name,
        preset="paper",
        precision=precision,
        device=device.type,
        learning_rate=LEARNING_RATE,
        **method,
    )
    return hardware.resolve(config)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("contender", [*BASELINES, "ours"])
@pytest.mark.parametrize("map_name", LONGEST)
def test_update(race, device, map_name, contender, precision):
    config, machine = raced_settings(device, map_name, contender, precision)
    spec, lengths = spec_of(map_name), episode_lengths(map_name)
    episodes = random_episodes(spec, lengths, dtype=machine.storage(spec), device=device)
    torch.manual_seed(0)
    networks = Networks(spec, config)
    reference, twin = (reference_twin(networks, spec, config).to(device) for _ in range(2))
    padded = pad_episodes(episodes)
    expected = baselines.padded(reference, padded, torch.float32)().item()
    expected = pytest.approx(expected, rel=LOSS_TOLERANCE[precision])

    if contender == "ours":
        learn = updater(Learner(networks.to(device), config, machine.dtype), spec, machine)

        def update():
            return learn(episodes)[0]  # only ours pays for assembling its batch

        assert update().item() == expected
    else:
        update = BASELINES[contender](twin, padded, machine.dtype)
        assert update().item() == expected
        # The loss hardly depends on the temporal layers, but their gradients do.
        for actual, plain in zip(twin.trained, reference.trained, strict=True):
            assert relative_error(actual.grad, plain.grad) < GRADIENT_TOLERANCE[precision]

    last_loss = race(f"update {map_name} {device.type}", f"{contender}, {precision}", update)
    assert last_loss.item() == expected


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("map_name", LONGEST)
def test_matrix_floor(race, device, map_name, precision):
    """The time of the update's products on real steps, at the rate of one large product."""
    skip_unless_raced(device, map_name, "floor", precision)
    config, spec = Config(map=map_name, preset="paper"), spec_of(map_name)
    steps = 40  # the work is the same for each
    reference = reference_twin(Networks(spec, config), spec, config).double()
    episodes = random_episodes(spec, [steps - 1], bootstrapping=[0])
    batch = pad_episodes(episodes, torch.float64)
    with FlopCounterMode(display=False) as agent:
        reference.agent(batch.inputs).sum().backward()
        reference.target_agent(batch.inputs)
    with FlopCounterMode(display=False) as mixer:
        q = torch.ones(1, steps, spec.n_agents, dtype=torch.float64, requires_grad=True)
        reference.mixer(q, batch.state).sum().backward()
        reference.target_mixer(q, batch.state)
    flops = (agent.get_total_flops() + mixer.get_total_flops()) / steps
    flops *= sum(episode_lengths(map_name))
    size = 4096 if device.type == "cuda" else 192
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    x = torch.randn(16384, size, dtype=dtype, device=device)
    weight = torch.randn(size, size, device=device)
    share = 2 * x.numel() * size / flops
    race(
        f"update {map_name} {device.type}",
        f"matrix floor, {precision}",
        lambda: dense(x, weight),
        share,
    )
