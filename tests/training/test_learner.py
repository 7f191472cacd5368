from dataclasses import replace

import pytest
import torch

from tests.synthetic import (
    random_episodes,
    reference_twin,
    reference_weights,
    relative_error,
    small_spec,
)
from twgq_fast import Config
from twgq_fast.errors import TrainingError
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import pack
from twgq_fast.training.learner import Learner
from twgq_fast.training.metrics import Window
from twgq_fast.training.reference import pad_episodes

SPEC = small_spec()


def plain(learner, spec):
    return lambda episodes: learner.update(pack(episodes))


def assert_learns_like_the_reference(
    config,
    device,
    updater=plain,
    *,
    dtype=torch.float32,
    loss_tolerance=2e-5,
    weight_tolerance=2e-3,
):
    """Five updates and a target copy, comparing each loss and how far each weight has moved."""
    networks = Networks(SPEC, config)
    start = reference_weights(networks)
    reference = reference_twin(networks, SPEC, config).double()
    learner = Learner(networks.to(device), config, dtype)
    learn = updater(learner, SPEC)
    for update in range(5):
        # Triton's interpreter takes a while over each step.
        interpreted = config.kernels == "triton" and device.type == "cpu"
        lengths = [9, 1, 4 + update % 2] if interpreted else [20, 1, 3 + update, 9, 16]
        episodes = random_episodes(SPEC, lengths, update, bootstrapping=[0, 2])
        on_device = random_episodes(SPEC, lengths, update, bootstrapping=[0, 2], device=device)
        expected = reference(pad_episodes(episodes, torch.float64))
        reference.descend(expected)
        loss = learn(on_device)[0].item()
        assert loss == pytest.approx(expected.item(), rel=loss_tolerance)
        if update == 2:
            learner.update_target()
            reference.update_target()
    for name, weight in reference_weights(networks).items():
        moved = reference.state_dict()[name] - start[name]
        assert moved.any(), name
        assert relative_error(weight.cpu() - start[name], moved) < weight_tolerance, name


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "paper"},
        {"preset": "pymarl2"},
        {"preset": "fast"},
        {"preset": "paper", "algo": "qmix"},
        {"preset": "paper", "double_q": False, "grad_clip": 0.1, "gamma": 0.8},
    ],
)
def test_torch_route_learns_like_the_reference(settings):
    assert_learns_like_the_reference(Config(map="3m", **settings), torch.device("cpu"))


def test_triton_path_learns_like_the_reference(device):
    assert_learns_like_the_reference(Config(map="3m", preset="paper", kernels="triton"), device)


def test_bf16_operands_follow_the_reference():
    # RMSprop's first steps keep little but the gradient's sign, which rounding flips near zero.
    assert_learns_like_the_reference(
        Config(map="3m", preset="paper"),
        torch.device("cpu"),
        dtype=torch.bfloat16,
        loss_tolerance=0.05,
        weight_tolerance=0.4,
    )


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("reward", [torch.nan, torch.inf, 1e30])
def test_a_non_finite_update_spares_the_weights_and_is_reported(preset, reward):
    config = Config(map="3m", preset=preset)
    learner = Learner(Networks(SPEC, config), config, torch.float32)
    before = learner.agent_weights()
    [episode] = random_episodes(SPEC, [4])
    window = Window()
    window.add_update(learner.update(pack([replace(episode, reward=episode.reward + reward)])), 4)
    assert torch.equal(learner.agent_weights(), before)
    with pytest.raises(TrainingError, match="no longer finite"):
        window.check_finite()
