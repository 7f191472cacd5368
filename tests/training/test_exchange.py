import threading
import time
from types import SimpleNamespace

import pytest
import torch

from tests.pool.running import wait_until
from tests.training.countdown import Countdown
from twgq_fast import Config
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.models.networks import Networks
from twgq_fast.training.actor import Actor
from twgq_fast.training.exchange import Exchange
from twgq_fast.training.streams import Published


def connect(env, max_lag, threads=1):
    """An exchange in which each episode earns one update."""
    config = Config(map="3m", preset="paper", batch_size=1, epsilon_start=0, epsilon_end=0)
    agent = Networks(env.spec, config).agent
    actor, weights = Actor(env, agent, config, torch.float32, 0), flatten_parameters(agent)
    return Exchange(actor, weights.clone(), max_lag, threads), actor, agent, weights


def take(exchange):
    return next(filter(None, (exchange.take() for _ in range(1000))))


@pytest.mark.parametrize("max_lag", [0, 5])
def test_actor_runs_ahead_of_a_stalled_learner_up_to_the_lag_limit(max_lag):
    exchange, actor, _, weights = connect(Countdown([2]), max_lag)
    try:
        take(exchange)
        for version in (0, 3):
            exchange.publish(version, weights)
            wait_until(lambda expected=version + max_lag + 1: actor.episodes >= expected)
            time.sleep(0.1)
            assert actor.episodes == version + max_lag + 1
        assert max(take(exchange).max_lag for _ in range(max_lag + 3)) == max_lag
    finally:
        exchange.pause()
    assert "actor" not in [thread.name for thread in threading.enumerate()]


def test_actor_plays_with_the_published_weights():
    exchange, _, agent, weights = connect(Countdown([1]), 0, threads=None)
    take(exchange)
    for version, action in enumerate([4, 0, 2], start=1):
        agent.head.bias.data.copy_(100 * torch.eye(5)[action])
        exchange.publish(version, weights.clone())
        assert (take(exchange).actions == action).all()


@pytest.mark.parametrize(("threads", "ready", "used"), [(1, 2, 2), (1, 0, 0), (None, 0, 3)])
def test_the_actor_waits_for_queued_updates_only_to_keep_to_the_lag_limit(
    monkeypatch, threads, ready, used
):
    def queued(version, weights):
        return Published(version, weights, SimpleNamespace(query=lambda: version <= ready))

    monkeypatch.setattr(Published, "now", queued)
    exchange, actor, _, weights = connect(Countdown([1]), 5, threads)
    versions, step = [], actor.step
    monkeypatch.setattr(actor, "step", lambda: versions.append(actor.version) or step())
    for version in (1, 2, 3):
        exchange.publish(version, weights)
    try:
        lags = [take(exchange).max_lag for _ in range(9)]
    finally:
        exchange.pause()
    assert (versions[0], versions[-1], max(lags)) == (used, 3, 5)


def test_an_error_in_the_actor_reaches_the_learner():
    class Broken(Countdown):
        def step(self, actions):
            raise OSError("the game is gone")

    exchange, *_ = connect(Broken([2]), 5)
    with pytest.raises(OSError, match="the game is gone"):
        take(exchange)
