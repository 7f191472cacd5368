"""Movement, weapons and the enemy's choices, in battles small enough to work by hand."""

import pytest
import torch
from pytest import approx

from tests.envs.staging import (
    COOLDOWN,
    EAST,
    ENERGY,
    HP,
    NORTH,
    SHIELD,
    SOUTH,
    STOP,
    TARGET,
    WEST,
    X,
    Y,
    act,
    change,
    slot_at,
    stage,
)
from twgq_fast.envs import make_env

FAR = [("marine", 28, 23)]


def test_formations_are_the_games():
    env = make_env("5m_vs_6m")
    env.reset()
    places = env.units()[0, :, :2]
    allies = [(8.3115, 16), (9, 15.3115), (9, 16), (9, 16.6885), (9.6885, 16)]
    enemies = [
        (22.8594, 15.3127),
        (23.5479, 16.0012),
        (22.8594, 16.6897),
        (22.1709, 16.0012),
        (23.6094, 15.2512),
        (22.8594, 16.0012),
    ]
    torch.testing.assert_close(places[:5], torch.tensor(allies), rtol=0, atol=1e-4)
    assert (torch.tensor(enemies)[:, None] - places[5:]).norm(dim=-1).amin(1).max() < 5e-4


def test_enemy_slots_come_in_the_games_four_orders():
    env = make_env("3m", 400)
    env.reset()
    enemies = env.units()[:, 3:]
    roles = (enemies[..., Y] < 15.5) + 2 * (enemies[..., X] > 23)
    orders, counts = roles.unique(dim=0, return_counts=True)
    assert orders.tolist() == [[0, 1, 2], [0, 2, 1], [1, 2, 0], [2, 1, 0]]
    assert counts.min() > 70


@pytest.mark.parametrize(("unit", "stride"), [("marine", 1.125), ("stalker", 2.9531 / 2)])
def test_free_moves_cover_half_a_second(unit, stride):
    env = stage([(unit, 10, 16)], FAR)
    for action, place in (NORTH, (0, 1)), (SOUTH, (0, 0)), (WEST, (-1, 0)), (STOP, (-1, 0)):
        act(env, action)
        expected = [10 + stride * place[0], 16 + stride * place[1]]
        assert env.units()[0, 0, :2].tolist() == approx(expected, abs=1e-4)


def test_a_cliff_stops_a_walker():
    env = stage([("marine", 10, 8.1)], FAR)
    step = act(env, SOUTH)
    assert env.units()[0, 0, Y].item() == approx(7.3125, abs=2e-3)
    assert not step.avail_actions[0, 0, SOUTH]


def test_a_walker_pushes_an_idle_friend_and_a_flier_does_not():
    for unit, pushed in ("marine", True), ("medivac", False):
        env = stage([(unit, 10, 16), ("marine", 11.2, 16.1)], FAR)
        act(env, EAST, STOP, times=3)
        assert (env.units()[0, 1, X] > 11.3) == pushed


def test_an_attacker_walks_round_a_friend_who_is_firing():
    env = stage([("zealot", 10, 16), ("marine", 11, 16)], [("marauder", 15.5, 16)])
    act(env, TARGET, TARGET, times=6)
    zealot, marine, enemy = env.units()[0, :, :2]
    assert (zealot - enemy).norm() <= 0.5 + 0.5625 + 0.1
    assert (marine - torch.tensor([11, 16])).norm() < 0.3


@pytest.mark.parametrize(("distance", "strides"), [(5.74, 0), (5.76, 1), (5.95, 2)])
def test_an_attacker_halts_at_its_range_edge_to_edge(distance, strides):
    env = stage([("marine", 10, 16)], [("marine", 10 + distance, 16)], num_envs=16)
    act(env, TARGET)
    units = env.units()
    stood = (units[:, 1, X] - (10 + distance)).abs() < 1e-4
    assert stood.any()
    assert (units[stood, 0, X] - (10 + strides * 2.25 / 16)).abs().max() < 1e-4
    assert (units[:, 1, HP] == 39).all()


@pytest.mark.parametrize(
    ("attacker", "victim", "shield", "hp_lost", "shield_lost"),
    [
        ("marine", "marauder", 0, 6 - 1, 0),
        ("marauder", "marine", 0, 10, 0),
        ("marauder", "marauder", 0, 10 + 10 - 1, 0),
        ("stalker", "stalker", 80, 0, 10 + 4),  # armour does not protect a shield
        ("hydralisk", "zealot", 5, 12 - 5 - 1, 5),
        ("zealot", "zealot", 0, 2 * (8 - 1), 0),
    ],
)
def test_damage_of_one_attack(attacker, victim, shield, hp_lost, shield_lost):
    reach = 1.05 if attacker == "zealot" else 1.5
    env = stage([(attacker, 10, 16)], [(victim, 10, 16 - reach)])
    change(env, 1, SHIELD, shield)
    before = env.units()[0, 1]
    act(env, TARGET)
    lost = before - env.units()[0, 1]
    assert lost[[HP, SHIELD]].tolist() == [hp_lost, shield_lost]


def test_a_missile_takes_time_and_a_marauder_cannot_hit_air():
    env = stage([("stalker", 10, 16)], [("marauder", 15.9, 16)])
    act(env, TARGET)
    assert env.units()[0, 0, COOLDOWN] > 0
    assert env.units()[0, 1, HP] == 125
    act(env, STOP)
    assert env.units()[0, 1, HP] == 125 - 13

    env = stage([("marauder", 10, 16)], [("medivac", 12, 16), *FAR])
    slot = int(env.units()[0, 1:, X].argmin())
    act(env, TARGET + slot, times=3)
    assert env.units()[0, 1 + slot, HP] == 150


def test_shots_are_a_jittered_period_apart():
    env = stage([("marine", 10, 16)], [("marauder", 15, 16)], num_envs=200)
    ready = []  # the loop at which the weapon is next ready, while it shows one
    for t in range(10):
        act(env, TARGET)
        change(env, 0, HP, 45)
        cooldown = env.units()[:, 0, COOLDOWN]
        ready.append(torch.where(cooldown > 0, 8 * t + cooldown, torch.nan))
    gaps = torch.stack(ready).diff(dim=0)
    gaps = gaps[gaps > 0.01]
    assert 12.77 <= gaps.min() < 12.9
    assert 15.65 < gaps.max() <= 15.78


def test_allies_never_fire_unbidden():
    env = stage([("marauder", 10, 16)], [("marine", 14, 16)])
    act(env, STOP, times=6)
    assert env.units()[0, 0, HP] < 125
    assert env.units()[0, 1, HP] == 45


def test_shields_return_ten_seconds_after_the_last_hit():
    env = stage([("marine", 10, 16)], [("stalker", 10, 12)])
    act(env, TARGET)
    for _ in range(19):
        change(env, 0, HP, 45)
        act(env, STOP)
    change(env, 0, HP, 45)
    assert env.units()[0, 1, SHIELD] == 74
    act(env, STOP)
    shield = env.units()[0, 1, SHIELD]
    act(env, STOP)
    assert 74 < shield < 75
    assert env.units()[0, 1, SHIELD] == shield + 1


def test_healing_costs_energy_and_stops_without_it():
    env = stage([("marine", 10, 16), ("medivac", 12, 16)], FAR)
    change(env, 0, HP, 10)
    act(env, STOP, TARGET)
    assert env.units()[0, 0, HP].item() == approx(10 + 9 / 2)
    assert env.units()[0, 1, ENERGY].item() == approx(50 - 0.33 * 9 / 2 + 0.5625 / 2)
    change(env, 1, ENERGY, 0.33)
    act(env, STOP, TARGET)
    assert env.units()[0, 0, HP].item() == approx(10 + 9 / 2 + 1)


def test_the_enemy_heals_its_wounded():
    env = stage([("marine", 4, 16)], [("medivac", 24, 16), ("marine", 26, 16)])
    marine = int(env.units()[0, :, X].argmax())
    change(env, marine, HP, 30)
    act(env, STOP, times=6)
    assert env.units()[0, marine, HP] == 45


def test_the_enemy_shoots_the_nearest_until_another_attacks_it():
    env = stage([("marauder", 10, 16), ("marauder", 13, 17.5)], [("marine", 15, 16)], num_envs=16)
    act(env, STOP, STOP, times=4)
    before = env.units()[:, :2, HP]
    assert (before[:, 0] == 125).all()
    assert (before[:, 1] < 125).all()
    act(env, TARGET, STOP)
    before = env.units()[:, :2, HP]
    act(env, TARGET, STOP, times=4)
    after = env.units()[:, :2, HP]
    assert (after[:, 0] < before[:, 0]).all()
    assert (after[:, 1] == before[:, 1]).all()


def test_an_enemy_that_is_shot_from_afar_brings_its_neighbour():
    env = stage([("stalker", 10, 16)], [("zealot", 15.9, 16), ("zealot", 19, 16), *FAR])
    order = 1 + env.units()[0, 1:, X].argsort()
    act(env, TARGET + int(order[0]) - 1, times=3)
    _, neighbour, stranger = env.units()[0, order, X]
    assert neighbour < 18
    assert stranger.item() == approx(28)


def test_the_enemy_keeps_after_a_healer_that_flies_out_of_its_scan():
    env = stage([("marauder", 17, 17.5), ("medivac", 16, 16)], [("marine", 19, 16)], num_envs=8)
    act(env, STOP, STOP, times=2)
    change(env, 1, X, 9)
    act(env, STOP, STOP, times=8)
    assert (env.units()[:, 0, HP] == 125).all()
    assert (env.units()[:, 2, X] < 15.2).all()


def test_the_enemys_healer_stays_with_those_who_fight():
    enemies = [("marine", 15, 16), ("medivac", 18, 16)]
    env = stage([("marauder", 11, 16)], enemies, goal=(3, 16), num_envs=8)
    act(env, STOP, times=10)
    assert (env.units()[:, 1:, X] > 13).all()


def test_the_enemy_heals_the_worst_off_first():
    enemies = [("marine", 23, 16), ("medivac", 24, 16), ("marauder", 27, 16)]
    env = stage([("marine", 4, 16)], enemies)
    marine, marauder = slot_at(env, 23), slot_at(env, 27)
    change(env, marine, HP, 30)
    change(env, marauder, HP, 60)
    act(env, STOP, times=4)
    assert env.units()[0, marine, HP] == 30
    assert env.units()[0, marauder, HP] > 70


def test_a_walker_does_not_move_a_friend_who_is_firing():
    env = stage([("marine", 9, 16.1), ("marine", 10, 16)], [("marauder", 15, 16)])
    act(env, EAST, TARGET, times=2)
    assert env.units()[0, 0, X] > 10.5
    assert env.units()[0, 1, :2].tolist() == [10, 16]


def test_a_structure_stands_its_ground():
    enemies = [("spine_crawler", 16, 16), ("zealot", 20, 16.1)]
    env = stage([("marine", 3, 8)], enemies, goal=(10, 16))
    crawler, zealot = slot_at(env, 16), slot_at(env, 20)
    act(env, STOP, times=10)
    assert env.units()[0, crawler, :2].tolist() == [16, 16]
    assert env.units()[0, zealot, X] < 13


def test_the_enemys_goal_can_be_drawn_from_a_line():
    goal = {"between": [(14, 12), (14, 20)]}
    env = stage([("marine", 3, 8)], [("zealot", 20, 16)], goal=goal, num_envs=2000)
    act(env, STOP, times=8)
    x, y = env.units()[:, 1, :2].T
    assert (x - 14).abs().max() < 1e-3
    assert y.quantile(torch.tensor([0, 0.5, 1])).tolist() == approx([12, 16, 20], abs=0.3)


@pytest.mark.parametrize(("unit", "steps"), [("colossus", range(2, 6)), ("zealot", range(22, 28))])
def test_a_tall_unit_climbs_the_cliff_and_others_take_the_ramp(unit, steps):
    env = stage([("stalker", 16, 20.4)], [(unit, 16, 9)], goal="allies", terrain="plateau")
    for taken in range(1, 40):
        act(env, STOP)
        if env.units()[0, 1, Y] > 12.5 and abs(env.units()[0, 1, X] - 16) < 3:
            assert taken in steps
            return
    pytest.fail("it never came")
