"""Reading YAML, and finding and checking maps and units."""

import pytest
import yaml

from twgq_fast.envs.data_file import read_data
from twgq_fast.envs.scenario import Scenario, find_map, load_scenario
from twgq_fast.envs.simulator import SimulatorEnv
from twgq_fast.envs.units import Unit, stock_units
from twgq_fast.errors import UserError
from twgq_fast.yaml_file import read_yaml


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_editors_file_is_read(path, encoding):
    path.write_bytes("name: café\r\nsize: 2\r\n".encode(encoding))
    assert read_yaml(path) == {"name": "café", "size": 2}


def test_an_empty_file_and_an_overridden_merge_are_fine(path):
    path.write_text("# nothing\n")
    assert read_yaml(path) == {}
    path.write_text("a: &a {x: 1, y: 1}\nb: {<<: *a, x: 2}\n")
    assert read_yaml(path)["b"] == {"x": 2, "y": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb:\n  c: 1\n  c: 2\n", "line 4: duplicate key 'c'"),
        (b"a: 1\n\tb: 2\n", "line 2"),
        (b"a: 1\nb: 2024-13-01\n", "line 2: '2024-13-01' is not a valid timestamp"),
        (b"a: !!python/name:print\n", "line 1"),
        (b"- a\n", "not a list"),
        (b"a: caf\xe9\n", "not UTF-8"),
        (None, "cannot read"),
    ],
)
def test_a_bad_file_is_named(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=message) as error:
        read_yaml(path)
    assert str(path) in str(error.value)


def test_map_names_ignore_case_and_suggest_the_nearest():
    assert find_map("mmm2") == "MMM2"
    assert find_map("2S3Z") == "2s3z"
    with pytest.raises(UserError, match="unknown map '5m_v_6m'; did you mean '5m_vs_6m'"):
        find_map("5m_v_6m")


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ({"episode_limit": 0}, "episode_limit"),
        ({"limit": 5}, "limit: unknown field 'limit'"),
        ({"enemy_goal": [float("nan"), 3]}, "enemy_goal: expected"),
        ({"terrain": "lanes"}, "did you mean 'lane'"),
        ({"allies": [{"unit": "marin", "count": 1, "at": [9, 16]}]}, "allies.0.unit: .*'marine'"),
        ({"allies": [{"unit": "marine", "count": 129, "at": [9, 16]}]}, "allies: .*at most 128"),
        ({"allies": [{"unit": "marine", "count": 1, "at": [90, 16]}]}, "no room"),
        ({"ally_types": ["marine"]}, "enemy_types: lacks 'marine'"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(path, update, message):
    path.write_text(yaml.safe_dump(load_scenario("3m").model_dump(mode="json") | update))
    with pytest.raises(UserError, match=message):
        SimulatorEnv(read_data(path, Scenario))


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ({"missile_speed": 1}, "must land before"),
        ({"strikes": 2, "strike_gap": 0.01}, "1/16 s apart"),
        ({"hits": ["water"]}, "weapon.hits.0"),
    ],
)
def test_a_weapon_that_cannot_be_simulated_is_refused(path, update, message):
    marine = stock_units()["marine"].model_dump(mode="json")
    marine["weapon"] |= update
    path.write_text(yaml.safe_dump(marine))
    with pytest.raises(UserError, match=message):
        read_data(path, Unit)
