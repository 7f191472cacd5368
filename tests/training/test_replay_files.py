import os
import weakref
from collections import deque

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.synthetic import random_episodes, small_spec
from twgq_fast import Config
from twgq_fast.training import replay_files
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.saved_state import StateStore

WEIGHTS = Checkpoint(config=Config(map="3m"), env_steps=0, weights={"w": torch.zeros(1)})


@pytest.fixture(autouse=True, scope="module")
def three_episodes_to_a_file():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replay_files, "FILE_BYTES", 3 * episodes(1)[0].nbytes)
        yield


def episodes(count, seed=0):
    return random_episodes(small_spec(), [4] * count, seed)


def save(store, folder, replay):
    """Save, check what a new store reads back, and return how many names each file has."""
    store.save(WEIGHTS, {}, replay)
    store.wait()
    state = StateStore(folder).load(pytest.fail)
    assert all(torch.equal(a.obs, b.obs) for a, b in zip(state.replay(), replay, strict=True))
    return [path.stat().st_nlink for path in state.replay_files]


def test_only_changed_files_are_written_also_after_resuming(tmp_path):
    store, replay = StateStore(tmp_path), deque(episodes(10), maxlen=10)
    assert save(store, tmp_path, replay) == [1, 1, 1, 1]
    dropped = weakref.ref(replay[0])
    replay.extend(episodes(2, seed=1))
    assert dropped() is None
    assert save(store, tmp_path, replay) == [1, 2, 2, 1]
    store = StateStore(tmp_path)
    replay = list(store.load(pytest.fail).replay())
    assert save(store, tmp_path, replay) == [1, 2, 2, 2]


@pytest.mark.parametrize("fault", ["deleted", "cut short", "no links"])
def test_a_file_that_cannot_be_linked_is_written(tmp_path, monkeypatch, fault):
    store, replay = StateStore(tmp_path), episodes(3)
    save(store, tmp_path, replay)
    [file] = tmp_path.glob("*/replay-*")
    if fault == "no links":
        monkeypatch.setattr(os, "link", lambda *_: os.mkdir(tmp_path))  # noqa: PTH102
    elif fault == "deleted":
        file.unlink()
    else:
        os.truncate(file, file.stat().st_size - 1)
    assert save(store, tmp_path, replay) == [1]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(1, 14), st.lists(st.integers(0, 8), min_size=2, max_size=6))
def test_any_series_of_saves_reads_back_in_few_files(tmp_path_factory, capacity, arrivals):
    folder = tmp_path_factory.mktemp("states")
    store, replay = StateStore(folder), deque(maxlen=capacity)
    for seed, count in enumerate(arrivals):
        replay.extend(episodes(count, seed))
        assert len(save(store, folder, replay)) <= len(replay) // 3 + 2
