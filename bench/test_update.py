"""One whole TWG-Q update at the paper's sizes: forward, targets, backward, clip and RMSprop."""

import pytest
import torch

from bench.workloads import LONGEST, episode_lengths, spec_of
from tests.synthetic import random_episodes, reference_twin
from twgq_fast import Config
from twgq_fast.models.networks import Networks
from twgq_fast.training import hardware
from twgq_fast.training.learner import Learner
from twgq_fast.training.reference import pad_episodes
from twgq_fast.training.replay import pack
from twgq_kernels.dense import fast_bf16


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("contender", ["padded", "ours"])
@pytest.mark.parametrize("map_name", LONGEST)
def test_update(race, device, map_name, contender, precision):
    bf16 = precision == "bf16"
    if bf16 and not fast_bf16(device):
        pytest.skip("no bf16 in hardware")
    config = Config(map=map_name, preset="paper", precision=precision, device=device.type)
    config, machine = hardware.resolve(config)
    spec, lengths = spec_of(map_name), episode_lengths(map_name)
    episodes = random_episodes(spec, lengths, dtype=machine.storage(spec), device=device)
    networks = Networks(spec, config)
    reference = reference_twin(networks, spec, config).to(device)
    learner = Learner(networks.to(device), config, machine.dtype)
    padded = pad_episodes(episodes)
    with torch.no_grad():
        expected = reference(padded).item()

    def update_padded():
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            loss = reference(padded)
        reference.descend(loss)
        return loss

    def update_ours():
        return learner.update(pack(episodes))[0]  # only ours pays for assembling its batch

    update = update_ours if contender == "ours" else update_padded
    assert update().item() == pytest.approx(expected, rel=0.03 if bf16 else 3e-3)
    race(f"update {map_name} {device.type}", f"{contender}, {precision}", update)
