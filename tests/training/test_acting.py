import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays

from tests.synthetic import reference_twin
from tests.training.countdown import Countdown
from twgq_fast import Config, make_env
from twgq_fast.models.networks import Networks
from twgq_fast.training import schedule
from twgq_fast.training.actor import Actor
from twgq_fast.training.player import make_player
from twgq_fast.training.policy import GREEDY, best_available, random_floor
from twgq_fast.training.reference import reference_inputs
from twgq_fast.training.trial import play


def collect(env, count, **settings):
    config = Config(map="3m", **settings)
    networks = Networks(env.spec, config)
    actor, episodes = Actor(env, networks.agent, config, torch.float32, seed=0), []
    while len(episodes) < count:
        episodes += actor.step()
    return episodes, reference_twin(networks, env.spec, config).agent


@pytest.mark.parametrize(
    ("timeout_is_terminal", "bootstrap_timeouts", "bootstraps"),
    [(True, False, False), (True, True, True), (False, False, True)],
)
def test_episodes_record_what_happened(timeout_is_terminal, bootstrap_timeouts, bootstraps):
    env = Countdown([7, 20], timeout_is_terminal=timeout_is_terminal)
    episodes, _ = collect(env, 7, bootstrap_timeouts=bootstrap_timeouts)
    assert [episode.steps for episode in episodes] == [7, 7, 20, 7, 7, 7, 20]
    for episode in episodes:
        timed_out = episode.steps == 20
        assert (episode.bootstraps, episode.won) == (timed_out and bootstraps, not timed_out)
        time = torch.arange(episode.steps + episode.bootstraps)
        assert (episode.obs == time[:, None, None]).all()
        assert (episode.state == time[:, None]).all()
        assert (episode.avail_actions[..., 0] == (time[:, None] % 2 == 0)).all()
        assert episode.reward.sum() == episode.total_reward == episode.steps


def test_greedy_actions_are_the_references_on_the_recorded_inputs():
    episodes, reference = collect(make_env("2s3z", 3), 7, epsilon_start=0, epsilon_end=0)
    for episode in episodes:
        q = reference(reference_inputs(episode)[None])[0].masked_fill(
            ~episode.avail_actions, -torch.inf
        )
        taken = q.gather(-1, episode.actions[..., None])[..., 0]
        torch.testing.assert_close(taken, q.amax(-1))


def test_each_agent_explores_by_itself_at_rate_epsilon():
    episodes, reference = collect(Countdown([20] * 200), 200, epsilon_start=0.3)
    inputs = torch.stack([reference_inputs(episode) for episode in episodes])
    q = reference(inputs).masked_fill(~episodes[0].avail_actions, -torch.inf)
    strayed = torch.stack([episode.actions for episode in episodes]) != q.argmax(-1)
    strayed = strayed[:, 1::2].float()  # odd steps offer two actions
    assert strayed.mean().item() == pytest.approx(0.15, abs=0.02)
    assert (strayed[..., 0] * strayed[..., 1]).mean().item() == pytest.approx(0.15**2, abs=0.012)


def test_exploration_is_uniform_over_the_available_actions_whatever_their_values():
    draws, rng = 40_000, np.random.default_rng(0)
    q = np.broadcast_to(np.float32([1e9, 1e12, np.nan, -1e9, 0, 0]), (draws, 1, 6))
    floor = random_floor(np.ones((draws, 1), np.bool_), 6, rng)
    actions = best_available(q, np.array([1, 0, 1, 1, 0, 1], np.bool_), floor)
    shares = np.bincount(actions[:, 0]) / draws
    assert shares == pytest.approx([0.25, 0, 0.25, 0.25, 0, 0.25], abs=0.01)


def test_seeded_tests_do_not_depend_on_what_was_played_before():
    env = make_env("3m", 4)
    player = make_player(Networks(env.spec, Config(map="3m"), seed=2).agent, env)
    first, other, again = (play(player, 6, seed) for seed in (1, 2, 1))
    assert first == again != other


def test_paper_schedule_is_pymarls():
    config = Config(map="3m", preset="paper")
    rates = [schedule.epsilon(config, steps) for steps in (0, 25_000, 50_000, 10**6)]
    assert rates == pytest.approx([1, 0.525, 0.05, 0.05])
    assert [schedule.Pace(config).updates_due(n) for n in (0, 31, 32, 33, 100)] == [0, 0, 1, 2, 69]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(arrays(np.float32, 4), arrays(np.bool_, 4).filter(np.any))
def test_no_score_yields_an_unavailable_action(scores, avail):
    action = best_available(scores, avail)
    assert action == best_available(*map(torch.tensor, (scores, avail, GREEDY)))
    assert avail[action]
    assert not (scores[avail & np.isfinite(scores)] > scores[action]).any()


@pytest.mark.parametrize(("episodes", "long_ones"), [(8, 4), (5, 3), (1, 1)])
def test_evaluation_does_not_favour_short_episodes(episodes, long_ones):
    env = Countdown([1, 20])
    score = play(make_player(Networks(env.spec, Config(map="3m")).agent, env), episodes)
    assert score.win_rate == (episodes - long_ones) / episodes
    assert score.mean_length == score.mean_return == (episodes + 19 * long_ones) / episodes
