"""Area damage, on victims that stand still."""

import pytest

from tests.envs.staging import HP, STOP, TARGET, X, Y, act, stage

DUMMY = {"like": "marine", "hp": 1000, "speed": 0, "weapon": {"range": 0, "wind_up": 100}}
BOMBER = {"like": "marine", "weapon": {"splash": {"shape": "circle", "radius": 2}}}
UNITS = {"dummy": DUMMY, "flier": DUMMY | {"layer": "air"}, "bomber": BOMBER}


def losses(attacker, victims, friends=()):
    """What `victims`, `friends` and the attacker at (10, 16) lose to one attack on the first."""
    env = stage([(attacker, 10, 16), *friends], victims, units=UNITS, ally_types=(), enemy_types=())
    before = env.units()[0]

    def slot(x, y):
        return int(((before[:, X] - x).abs() + (before[:, Y] - y).abs()).argmin())

    actions = [STOP] * env.spec.n_agents
    actions[slot(10, 16)] = TARGET + slot(*victims[0][1:]) - env.spec.n_agents
    step = act(env, *actions)
    act(env, *step.avail_actions[0].int().argmax(-1).tolist())
    lost = before[:, HP] - env.units()[0, :, HP]
    return [lost[slot(x, y)].item() for _, x, y in [*victims, *friends, (attacker, 10, 16)]]


def dummies(*places):
    return [("dummy", x, y) for x, y in places]


def test_a_colossus_sweeps_across_its_target():
    # The beam reaches 1.25 + 0.15 to each side, and a body 0.375 further.
    victims = [*dummies((15, 16), (15, 17.7), (15, 14.2), (15.8, 16)), ("flier", 15, 15)]
    assert losses("colossus", victims, friends=dummies((15, 16.85))) == [40, 40, 0, 0, 0, 0, 0]


def test_a_hellion_burns_a_line_of_six():
    victims = dummies((14, 16), (12, 16.5), (12.8, 15.4), (16.5, 16), (17.3, 16), (8.8, 16))
    assert losses("hellion", victims) == [14, 14, 0, 14, 0, 0, 0]


def test_a_circle_lies_round_the_target():
    victims = [*dummies((15, 16), (17.3, 16), (15, 13.6), (11, 16)), ("flier", 15, 17)]
    assert losses("bomber", victims) == [6, 6, 0, 0, 6, 0]


def test_a_baneling_bursts_once_and_dies():
    victims = dummies((10.9, 16), (10, 18.5), (10, 13.4))
    friends = dummies((9, 16))
    assert losses("baneling", victims, friends) == [35, 35, 0, 0, 30]


@pytest.mark.parametrize(("link", "lost"), [("baneling", 35), ("zergling", 0)])
def test_a_killed_baneling_bursts_and_sets_off_others(link, lost):
    # Shot dead, the first kills the enemy beside it. If that bursts, it reaches the dummy.
    units = UNITS | {"sniper": {"like": "marine", "weapon": {"damage": 50}}}
    units["baneling"] = {"like": "baneling", "speed": 0, "hp": 20}
    units["zergling"] = {"like": "zergling", "speed": 0, "hp": 20}
    allies, enemies = (
        [("sniper", 10, 16), (link, 17, 16)],
        [("baneling", 15, 16), ("dummy", 19, 16)],
    )
    env = stage(allies, enemies, units=units)
    first, dummy = 2 + env.units()[0, 2:, X].argsort()
    act(env, TARGET + int(first) - 2, STOP)
    assert env.units()[0, [1, first, dummy], HP].tolist() == [0, 0, 1000 - lost]
