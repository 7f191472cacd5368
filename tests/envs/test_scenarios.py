"""Users' scenario files: what they mean, and how their mistakes are named."""

import re
from pathlib import Path

import pytest
import torch
import yaml

from tests.envs.staging import HP, X, Y
from twgq_fast import make_env
from twgq_fast.envs.scenario import Scenario, load_scenario
from twgq_fast.envs.units import Healing, Splash, Unit, Weapon, stock_units
from twgq_fast.errors import UserError

MANUAL = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text(encoding="utf-8")
SMALLEST, EXAMPLE = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture
def write(tmp_path):
    """Save the smallest scenario with some fields changed."""

    def save(text=SMALLEST, **changes):
        path = tmp_path / "my.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(text) | changes, sort_keys=False))
        return path

    return save


def group(unit="marine", **fields):
    return {"unit": unit, **fields}


def drawing(*changed_rows, size=10):
    return "\n".join([*changed_rows, *["." * size] * (size - len(changed_rows))])


def like(model="marine", **figures):
    return {"units": {"mine": {"like": model, **figures}}}


def test_the_smallest_file_has_smacs_layout(write):
    env = make_env(write())
    env.reset()
    # SMAC's sizes for 5 agents without shields and 2 enemies with them, and no types.
    spec = env.spec
    assert (spec.n_agents, spec.n_actions, spec.episode_limit) == (5, 8, 150)
    assert (spec.obs_dim, spec.state_dim) == (4 + 2 * 6 + 4 * 5 + 1, 5 * (4 + 8) + 2 * 4)
    assert [9, 16] in env.units()[0, :5, :2].tolist()
    assert load_scenario(write()).enemy_goal == (9, 16)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_manuals_example_plays_as_it_reads(tmp_path, encoding):
    path = tmp_path / "example"
    path.write_bytes(EXAMPLE.replace("\n", "\r\n").encode(encoding))
    env = make_env(path, 8)
    step = env.reset()
    assert env.units()[0, :, HP].tolist() == [30, 30, 45, 45, 45, 200, 200]
    assert step.obs[0, :, -2:].tolist() == [[1, 0]] * 2 + [[0, 1]] * 3
    drawn, hits = yaml.safe_load(EXAMPLE)["terrain"].split()[::-1], set()
    for _ in range(60):
        before = env.units()[:, 5:, HP].sum(1)
        # Only the first sniper shoots.
        actions = step.avail_actions.int().argmax(-1)
        actions[step.avail_actions[:, 0, 6], 0] = 6
        step = env.step(actions)
        units = env.units()
        hits |= set((before - units[:, 5:, HP].sum(1))[~step.terminated].tolist())
        cells = zip(*(units[..., axis].long().flatten().tolist() for axis in (X, Y)), strict=True)
        assert {drawn[y][x] for x, y in cells} == {"."}
    assert hits == {0, 20}


def test_the_manual_lists_every_field():
    for model in (Scenario, Unit, Weapon, Splash, Healing):
        assert [name for name in model.model_fields if f"`{name}`" not in MANUAL] == []


def test_like_changes_only_what_is_given(write):
    units = {
        "Marine": {"like": "MARINE", "hp": 55, "weapon": {"hits": ["air"]}},
        "veteran": {"like": "marine", "weapon": {"damage": 9}},
        "gunship": {"like": "medivac", "healing": None, "weapon": stock("marine")["weapon"]},
    }
    allies = [group("marine"), group("Veteran"), group("gunship")]
    scenario = load_scenario(write(units=units, allies=allies, terrain="Lane"))
    veteran = stock("marine") | {"hp": 55}
    veteran["weapon"] |= {"hits": ["air"], "damage": 9}
    assert scenario.unit("veteran").model_dump(mode="json") == veteran
    assert scenario.unit("gunship").healing is None and scenario.unit("gunship").hp == 150
    assert scenario.ally_types == ("Marine", "veteran", "gunship")
    assert stock_units()["marine"].hp == 45


def stock(name):
    return stock_units()[name].model_dump(mode="json")


def test_a_mixed_enemy_gets_types_unless_they_are_turned_off(write):
    enemies = [group("zealot"), group("stalker"), group("zealot")]
    scenario = load_scenario(write(enemies=enemies))
    assert (scenario.ally_types, scenario.enemy_types) == (("marine",), ("zealot", "stalker"))
    typed = make_env(write(enemies=enemies)).spec
    plain = make_env(write(enemies=enemies, ally_types=[], enemy_types=[])).spec
    assert typed.obs_dim - plain.obs_dim == 2 * (5 + 3)


def test_a_healer_among_more_allies_than_enemies_reaches_the_first(write):
    path = write(allies=[group(count=4), group("medivac")], enemies=[group("zealot")])
    step = make_env(path).reset()
    assert step.avail_actions[0, 4, 6:].tolist() == [True]


def test_the_largest_scenario_plays(write):
    units = {f"u{n}": {"like": "marine", "hp": 10 + n} for n in range(32)}
    army = [group(name, count=4) for name in units]
    env = make_env(write(units=units, allies=army, enemies=army, terrain=drawing(size=64)))
    env.reset()
    step = env.step(env.random_actions())
    assert step.obs.shape == (1, 128, 4 + 256 * (5 + 32) - 4) and torch.isfinite(step.state).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"allies": [group(), group("marin")]}, "allies.1.unit: unknown unit 'marin'.*'marine'"),
        ({"allies": [group(cuont=2)]}, "allies.0.cuont: unknown field.*mean 'count'"),
        ({"allies": [group(count=True)]}, "allies.0.count: cannot be true"),
        ({"allies": [group(count=10**30)]}, "allies: a side has at most 128"),
        ({"allies": [group(count=128), group()]}, "allies: a side has at most 128"),
        ({"allies": {"marine": 3}}, "allies: expected a list of groups"),
        ({"allies": [1] * 9}, "allies.0: expected.*and 4 more$"),
        ({"enemies": []}, "enemies: expected a list of groups"),
        ({"allies": [group(at="3, 4")]}, "allies.0.at: expected two"),
        ({"enemies": [group(), group(at=[30, 9])]}, "enemies.1.at: .* outside the playable"),
        ({"terrain": "lane", "allies": [group(at=[9, 3])]}, "allies.0.at: .*row 29, column 10"),
        (
            {"terrain": drawing(), "enemies": [group(), group(count=99), group()]},
            "enemies.1: no room",
        ),
        ({"enemy_goal": [40, 3]}, "enemy_goal: .* outside the playable"),
        ({"enemy_goal": {"between": [[9, 9], [-1, 9]]}}, r"enemy_goal: \[-1, 9\] is outside"),
        ({"enemy_goal": "none"}, "enemy_goal: expected"),
        ({"enemies": [group("medivac")]}, "enemies: has no unit with a weapon"),
        (
            like(layer="air") | {"allies": [group("zealot")], "enemies": [group("mine")]},
            "enemies.0.unit: no ally's weapon hits air",
        ),
        ({"ally_types": ["marine", "Marine"]}, "ally_types.1: 'marine' is listed twice"),
        ({"ally_types": ["zealot"]}, "ally_types: lacks 'marine'"),
        ({"enemy_types": ["zealot"]}, "ally_types: is needed"),
        ({"ally_types": ["marine"] * 33}, "ally_types: .*at most 32 types"),
        ({"terrain": drawing("." * 10, "." * 9)}, "terrain: row 2 ends at column 9"),
        ({"terrain": drawing("." * 10, "..x.......")}, "terrain: row 2, column 3: unknown cell"),
        ({"terrain": drawing(size=65)}, "terrain: is 65 by 65"),
        ({"terrain": drawing(size=7)}, "terrain: is 7 by 7"),
        ({"terrain": None}, r"terrain: .*`terrain: \|`"),
        ({"terrain": drawing().replace("\n", " ")}, r"terrain: .*`terrain: \|`"),
        (like("marin"), "units.mine.like: unknown unit 'marin'"),
        (like("mine"), "units.mine.like: unknown unit 'mine'"),
        (like(weapon={"damge": 1}), "units.mine.weapon.damge: unknown field.*mean 'damage'"),
        (like(weapon={"damage": -1}), "units.mine.weapon.damage: .*greater than"),
        (like(weapon={"period": 1e39}), "units.mine.weapon.period: .*less than"),
        (like(weapon={"cooldown_scale": 0.01}), "units.mine.weapon.cooldown_scale: is too small"),
        (like(hp=1e-50), "units.mine.hp: .*greater than"),
        ({"units": {"zealot": {"hp": 3}}}, "units.zealot: lacks radius, speed.*`like: zealot`"),
        ({"units": dict.fromkeys("aA", like()["units"]["mine"])}, "units.A: is defined twice"),
        ({"units": {f"u{n}": {"like": "marine"} for n in range(33)}}, "units: .*at most 32"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_field(write, changes, message):
    path = write(**changes)
    with pytest.raises(UserError, match=f"^{re.escape(str(path))}: {message}"):
        load_scenario(path)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALLEST + "allies: []", "line 5: duplicate key 'allies'"),
        (SMALLEST + "#" * 65536, "larger than the limit of 64 KiB"),
        (BOMB, "aliases stand for more"),
        (BOMB.replace("[x, x]", "{x: 1}").replace("[", "{<<: [").replace("]", "]}"), "aliases"),
        ("allies: &a [*a]", "line 1: aliases stand for more"),
        ("file: a.SC2Map\nn_agents: 3\n", "add --env smac"),
    ],
    ids=["duplicate", "size", "bomb", "merge bomb", "cycle", "game's map"],
)
def test_a_file_that_is_no_scenario_is_refused(tmp_path, text, message):
    (tmp_path / "my.yaml").write_text(text)
    with pytest.raises(UserError, match=f"my.yaml.*{message}"):
        load_scenario(tmp_path / "my.yaml")


def test_a_file_never_hides_a_stock_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("3m").write_text(SMALLEST)
    assert [make_env(name).spec.n_agents for name in ("3m", "./3m")] == [3, 5]
    with pytest.raises(UserError, match=r"cannot read .*3m\.yaml: No such file"):
        make_env("3m.yaml")
