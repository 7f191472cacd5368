from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.synthetic import random_episodes, small_spec
from twgq_fast.training.batch import pack
from twgq_fast.training.reference import pad_episodes, reference_targets
from twgq_fast.training.targets import normalized
from twgq_kernels import lambda_returns


def fast(episodes, values, gamma, td_lambda):
    batch = pack(episodes, rounded=True)
    value = torch.full_like(batch.reward, 1e3)  # filler rows must not reach a real target
    value[: sum(map(len, values))] = torch.cat(values)
    rows = batch.reward, value, batch.acted, batch.has_next
    return lambda_returns(*rows, gamma, td_lambda, batch.longest)[batch.acted].tolist()


def reference(episodes, values, gamma, td_lambda):
    batch = pad_episodes(episodes)
    z = torch.full_like(batch.reward, 1e3)
    for i, value in enumerate(values):
        z[i, : len(value) - 1] = value[1:]
    return reference_targets(batch, z, gamma, td_lambda)[batch.filled > 0].tolist()


# Both episodes earn 1, 2, 4 and their views are worth 10, 20, 40. The first ends there; the
# second is cut short at a view worth 80. γ is a half.
@pytest.mark.parametrize("targets", [fast, reference])
@pytest.mark.parametrize(
    ("td_lambda", "terminated", "truncated"),
    [
        (0.0, [1 + 10, 2 + 20, 4], [1 + 10, 2 + 20, 4 + 40]),
        (0.5, [1 + 5 + 13 / 4, 2 + 10 + 4 / 4, 4], [1 + 5 + 23 / 4, 2 + 10 + 44 / 4, 4 + 40]),
        (1.0, [1 + 1 + 1, 2 + 2, 4], [1 + 1 + 1 + 10, 2 + 2 + 20, 4 + 40]),
    ],
)
def test_hand_computed_targets(targets, td_lambda, terminated, truncated):
    first, second = random_episodes(small_spec(), [3, 3], bootstrapping=[1])
    first = replace(first, reward=torch.tensor([1.0, 2, 4]))
    second = replace(second, reward=torch.tensor([1.0, 2, 4, 0]))
    values = [torch.tensor([10.0, 20, 40]), torch.tensor([10.0, 20, 40, 80])]
    assert targets([first, second], values, 0.5, td_lambda) == terminated + truncated
    assert targets([second, first], values[::-1], 0.5, td_lambda) == truncated + terminated


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    shapes=st.lists(st.tuples(st.integers(1, 70), st.booleans()), min_size=1, max_size=6),
    gamma=st.floats(0, 1),
    td_lambda=st.floats(0, 1),
)
def test_packed_targets_match_the_padded_recursion(shapes, gamma, td_lambda):
    cut_short = [i for i, (_, bootstraps) in enumerate(shapes) if bootstraps]
    episodes = random_episodes(small_spec(), [n for n, _ in shapes], bootstrapping=cut_short)
    values = [episode.state[:, 0] for episode in episodes]
    expected = reference(episodes, values, gamma, td_lambda)
    assert fast(episodes, values, gamma, td_lambda) == pytest.approx(expected, rel=1e-5, abs=1e-5)


def test_rewards_are_scaled_and_values_bounded_by_all_rewards_seen():
    seen, value = torch.zeros(2), torch.tensor([-99.0, -3, 99])
    for reward, scaled, bounded in [
        ([0, 0, 0], [0, 0, 0], [0, 0, 0]),
        ([-4, -1, -2], [-1, -0.25, -0.5], [-10, -3, 0]),
        ([0, 2, -1], [0, 0.5, -0.25], [-10, -3, 5]),
        ([0, 8, 0], [0, 1, 0], [-5, -3, 10]),
    ]:
        actual = normalized(torch.tensor(reward).float(), value, seen, gamma=0.9)
        assert torch.cat(actual).tolist() == pytest.approx(scaled + bounded)
    assert torch.equal(normalized(value, value, seen, gamma=1)[1], value)
