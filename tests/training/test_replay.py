from collections import Counter

import torch

from tests.synthetic import random_episodes, small_spec
from twgq_fast.training.batch import pack
from twgq_fast.training.reference import reference_inputs
from twgq_fast.training.replay import Replay


def test_replay_draws_the_latest_episodes_uniformly_without_replacement():
    replay = Replay(capacity=4, device=torch.device("cpu"), seed=0)
    for episode in random_episodes(small_spec(), range(1, 8)):
        replay.add(episode)
    draws = [[episode.steps for episode in replay.sample(2)] for _ in range(400)]
    assert all(len(set(lengths)) == 2 for lengths in draws)
    counts = Counter(length for lengths in draws for length in lengths)
    assert set(counts) == {4, 5, 6, 7}
    assert all(160 < count < 240 for count in counts.values())


def test_batch_holds_real_steps_and_a_few_idle_rows():
    episodes = random_episodes(small_spec(), [200, 1, 57], bootstrapping=[1])
    assert len(pack(episodes).inputs) == 259
    batch = pack(episodes, rounded=True)
    assert batch.acted.sum() == 258
    assert 259 < len(batch.inputs) <= 259 * 9 / 8
    assert torch.equal(
        batch.inputs[:259], torch.cat([reference_inputs(episode) for episode in episodes])
    )
    assert batch.position[198:204].tolist() == [198, 199, 0, 1, 0, 1]
    assert batch.acted[198:204].tolist() == [True, True, True, False, True, True]
    assert batch.has_next[198:204].tolist() == [True, False, True, False, True, True]


def test_inputs_are_the_observation_the_last_action_and_the_id():
    episodes = random_episodes(small_spec(), [3, 2])
    obs, last_action, ids = pack(episodes).inputs.split([7, 5, 3], dim=-1)
    assert torch.equal(obs[3:], episodes[1].obs)
    assert not last_action[[0, 3]].any()
    assert torch.equal(last_action[1:3], torch.eye(5)[episodes[0].actions[:-1]])
    assert (ids == torch.eye(3)).all()
