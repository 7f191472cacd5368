"""Rewards and endings, worked by hand from SMAC's rules."""

import pytest
from pytest import approx

from tests.envs.staging import EAST, HP, SHIELD, STOP, TARGET, act, change, slot_at, stage

ONE_MARINE = 20 / (200 + 10 + 45)


def duel(**options):
    return stage([("marine", 10, 16)], [("marine", 15, 16)], **options)


def flags(step):
    return step.terminated.item(), step.truncated.item(), step.won.item()


def test_damage_is_paid_and_harm_taken_is_not_charged():
    env = duel()
    step = act(env, TARGET)
    assert env.units()[0, :, HP].tolist() == [39, 39]
    assert step.reward.item() == approx(6 * ONE_MARINE)
    assert flags(step) == (False, False, False)


def test_a_win_pays_the_hp_left_the_kill_and_the_bonus():
    env = duel()
    change(env, 1, HP, 4)
    step = act(env, TARGET)
    assert step.reward.item() == approx((4 + 10 + 200) * ONE_MARINE)
    assert flags(step) == (True, False, True)


def test_a_whole_win_returns_twenty():
    env = stage([("marauder", 10, 16)], [("marine", 15, 16)])
    steps = [act(env, TARGET)]
    while not steps[-1].terminated:
        steps.append(act(env, TARGET))
    assert sum(step.reward.item() for step in steps) == approx(20)


def test_a_loss_pays_nothing_and_the_final_view_is_the_ended_battles():
    env = duel()
    change(env, 0, HP, 1)
    step = act(env, STOP)
    if not step.terminated:  # the enemy's first scan can come late in the step
        step = act(env, STOP)
    assert flags(step) == (True, False, False)
    assert step.reward.item() == 0
    assert not step.final_obs.any()
    assert step.final_avail_actions[0, 0].tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert step.final_state[0, [0, 4, 7 + STOP]].tolist() == [0, 1, 1]
    assert step.state[0, 0] == 1
    assert not step.state[0, 7:].any()


def test_dying_together_is_not_a_win():
    # The marauder's missile outlives it.
    env = stage([("marauder", 10, 16)], [("marine", 15.5, 16)], num_envs=64)
    change(env, 0, HP, 1)
    change(env, 1, HP, 1)
    step = act(env, TARGET)
    both = step.terminated & (step.final_state[:, 0] == 0) & (step.final_state[:, 4] == 0)
    assert both.any()
    assert not step.won[both].any()
    assert step.reward[both].tolist() == approx([11 * ONE_MARINE] * int(both.sum()))


def test_enemy_regeneration_is_paid_too():
    env = stage([("marine", 4, 16)], [("zealot", 26, 16)])
    change(env, 1, SHIELD, 10)
    assert act(env, STOP).reward.item() == approx(1 * 20 / (200 + 10 + 150))


def test_the_limit_truncates_every_episode():
    env = stage([("marine", 4, 16)], [("marine", 26, 16)], limit=3)
    for _ in range(2):
        assert flags(act(env, EAST, times=2)) == (False, False, False)
        step = act(env, EAST)
        assert flags(step) == (False, True, False)
        assert step.final_state[0, 2].item() == approx((4 + 3 * 1.125 - 16) / 28)
        assert step.state[0, 2].item() == approx((4 - 16) / 28)


def test_a_win_on_the_last_step_is_no_timeout():
    env = duel(limit=1)
    change(env, 1, HP, 1)
    assert flags(act(env, TARGET)) == (True, False, True)


@pytest.mark.parametrize(
    ("dead_at", "won"),
    [([4], False), ([26], True), ([4, 26], False)],
    ids=["ours", "theirs", "both"],
)
def test_a_lone_medivac_is_beaten(dead_at, won):
    env = stage([("marine", 4, 16), ("medivac", 6, 16)], [("medivac", 24, 16), ("marine", 26, 16)])
    for x in dead_at:
        staged = change(env, slot_at(env, x), HP, 0)
    step = env.step(staged.avail_actions.int().argmax(-1))
    assert flags(step) == (True, False, won)
