from dataclasses import replace

import pytest
import torch

from tests.models.methods import METHODS, config_of, telling_networks, with_every_team
from tests.reference_weights import as_reference, reference_weights
from tests.synthetic import (
    battles,
    next_noise,
    random_episodes,
    reference_twin,
    relative_error,
    smac_like_spec,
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


def with_idle_rows(learner, spec):
    return lambda episodes: learner.update(pack(episodes, rounded=True))


def next_loss(reference, learner, episodes):
    """The reference's loss, under the noise that the learner's next update will draw."""
    return reference(pad_episodes(episodes, torch.float64), next_noise(learner, episodes).cpu())


def assert_learns_like_the_reference(
    config,
    device,
    updater=plain,
    *,
    spec=SPEC,
    episodes_of=random_episodes,
    dtype=torch.float32,
    loss_tolerance=2e-5,
    weight_tolerance=2e-3,
):
    """Five updates and a target copy, comparing each loss and how far each weight has moved."""
    networks = Networks(spec, config)
    start = reference_weights(networks)
    reference = reference_twin(networks, spec, config).double()
    learner = Learner(networks.to(device), config, dtype)
    learn = updater(learner, spec)
    for update in range(5):
        # Triton's interpreter takes a while over each step.
        interpreted = config.kernels == "triton" and device.type == "cpu"
        lengths = [9, 1, 4 + update % 2] if interpreted else [20, 1, 3 + update, 9, 16]
        episodes = episodes_of(spec, lengths, update, bootstrapping=[0, 2])
        on_device = episodes_of(spec, lengths, update, bootstrapping=[0, 2], device=device)
        expected = next_loss(reference, learner, episodes)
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


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_like_the_reference(method):
    config, spec = config_of(method, td_lambda=0.6, loss_scale=0.5), smac_like_spec(5)
    cpu = torch.device("cpu")
    assert_learns_like_the_reference(config, cpu, with_idle_rows, spec=spec, episodes_of=battles)


@pytest.mark.parametrize("method", ["iql", "qplex"])
def test_mixers_learn_like_the_reference_without_double_q(method):
    config = config_of(method, double_q=False)
    assert_learns_like_the_reference(config, torch.device("cpu"), episodes_of=battles)


# After its first step, Adam's running mean is a tenth of the gradient.
SHOWING_GRADIENTS = {"optimizer": "adam", "grad_clip": 1e9, "td_lambda": 0.6, "loss_scale": 0.5}


def first_update(spec, config, dtype=torch.float32):
    """The loss and the gradients by the reference's names, for the learner and the reference."""
    networks = telling_networks(spec, config)
    reference = reference_twin(networks, spec, config).double()
    learner = Learner(networks, config, dtype)
    learner._target_weights.mul_(0.9)  # so that mistaking one network for the other shows
    with torch.no_grad():
        for name, parameter in reference.named_parameters():
            parameter.mul_(0.9 if name.startswith("target_") else 1)
    episodes = battles(spec, [20, 1, 6, 9, 16], bootstrapping=[0, 2])
    batch = pack(episodes, rounded=True)
    assert len(batch.lengths) > len(episodes)
    expected_loss = next_loss(reference, learner, episodes)
    loss = learner.update(batch)[0].item()
    means = {name.removeprefix("mean."): 10 * t for name, t in learner.tensors().items()}
    gradients = as_reference(networks, means)
    parameters = [reference.get_parameter(name) for name in gradients]
    expected = torch.autograd.grad(expected_loss, parameters, materialize_grads=True)
    return (loss, gradients), (expected_loss.item(), dict(zip(gradients, expected, strict=True)))


@with_every_team(METHODS, **SHOWING_GRADIENTS)
def test_loss_and_gradients_match_the_reference(spec, config):
    (loss, gradients), (expected_loss, expected) = first_update(spec, config)
    assert loss == pytest.approx(expected_loss, rel=2e-6)
    for name, gradient in gradients.items():
        if expected[name].any():
            assert relative_error(gradient, expected[name]) < 1e-4, name
        else:  # only in a small team has a layer no one to weigh or to choose between
            assert spec.n_agents < 3 and gradient.abs().max() < 1e-6, name


@pytest.mark.parametrize("method", METHODS)
def test_bf16_loss_and_gradients_stay_close(method):
    config = config_of(method, **SHOWING_GRADIENTS)
    actual, expected = first_update(smac_like_spec(5), config, torch.bfloat16)
    assert actual[0] == pytest.approx(expected[0], rel=0.01)
    # Rounding flips some ReLUs and |w|. The reference itself is up to 0.2 off under autocast.
    for name, gradient in actual[1].items():
        assert relative_error(gradient, expected[1][name]) < 0.2, name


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
