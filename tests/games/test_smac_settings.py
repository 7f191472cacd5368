"""Options and map files for smac and smacv2, as far as they can be checked without either."""

import pytest

from twgq_fast.envs.games.smac_maps import find_smac_map
from twgq_fast.envs.games.smac_options import benchmark_options, checked_options
from twgq_fast.errors import UserError

REGISTRY = {
    "3m": {"map_type": "marines", "unit_type_bits": 0},
    "MMM2": {"map_type": "MMM", "unit_type_bits": 3},
    "corridor": {"map_type": "zealots", "unit_type_bits": 0},
}
DUEL = """\
file: duel.SC2Map
n_agents: 2
n_enemies: 1
limit: 5
a_race: T
b_race: T
unit_type_bits: 0
map_type: marines
"""


def env_class(
    map_name="",
    seed=None,
    step_mul=8,
    difficulty="7",
    game_version=None,
    reward_win=200,
    reward_sparse=False,
    heuristic_ai=False,
):
    """Its signature is all that is read."""


def test_options_pass_through():
    given = {"step_mul": 4, "reward_win": 0.5, "heuristic_ai": False, "game_version": "4.10.0"}
    assert checked_options(env_class, given | {"difficulty": 7}) == given | {"difficulty": "7"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stepmul": 4}, "did you mean 'step_mul'"),
        ({"seed": 1}, "--seed"),
        ({"map_name": "3m"}, "--map"),
        ({"difficulty": 10}, "1 to 9 or A"),
        ({"game_version": 4.10}, "4.10.0"),
        ({"step_mul": 0}, "positive integer"),
        ({"reward_sparse": "false"}, "true or false"),
        ({"reward_win": float("nan")}, "a number"),
        ({"heuristic_ai": True}, "replaces the agents' actions"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(UserError, match=message):
        checked_options(env_class, options)


def test_options_merge_deeply_into_the_benchmarks():
    config = {"n_units": 10, "team_gen": {"weights": [1, 0, 0]}, "start_positions": None}
    merged = benchmark_options({"capability_config": config, "obs_own_pos": False}, "zerg_gen")
    assert merged == {
        "use_unit_ranges": True,
        "obs_own_pos": False,
        "capability_config": {
            "n_units": 10,
            "n_enemies": 5,
            "team_gen": {
                "dist_type": "weighted_teams",
                "unit_types": ["zergling", "hydralisk", "baneling"],
                "weights": [1, 0, 0],
                "exception_unit_types": ["baneling"],
                "observe": True,
            },
        },
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"n_unit": 10}, "did you mean 'n_units'"),
        ({"n_enemies": 0}, "positive integer"),
        ({"team_gen": None}, "mapping"),
        ({"team_gen": {"weight": [1, 0, 0]}}, "did you mean 'weights'"),
        ({"team_gen": {"unit_types": ["zealot"]}}, "unknown terran_gen unit type 'zealot'"),
        ({"team_gen": {"unit_types": ["medivac"], "weights": [1]}}, "no team can be drawn"),
    ],
)
def test_wrong_capabilities(config, message):
    with pytest.raises(UserError, match=message):
        benchmark_options({"capability_config": config}, "terran_gen")


def test_a_packages_own_maps(stand_in):
    (stand_in() / "Maps" / "SMAC_Maps" / "corridor.SC2Map").unlink(missing_ok=True)
    found = find_smac_map("smac", REGISTRY, "mmm2")
    assert (found.name, found.path) == ("MMM2", "SMAC_Maps/MMM2.SC2Map")
    with pytest.raises(UserError, match="did you mean 'MMM2'"):
        find_smac_map("smac", REGISTRY, "MMM3")
    with pytest.raises(UserError, match=r"corridor\.SC2Map is missing; unpack"):
        find_smac_map("smac", REGISTRY, "corridor")


def test_a_path_that_names_an_unknown_user(monkeypatch):
    with pytest.raises(UserError, match=r"cannot read .*~no-such-user"):
        find_smac_map("smac", REGISTRY, "~no-such-user/duel.yaml")
    monkeypatch.setenv("SC2PATH", "~no-such-user")
    with pytest.raises(UserError, match="no Versions folder in SC2PATH"):
        find_smac_map("smac", REGISTRY, "MMM2")


def test_a_map_file_saved_on_windows(tmp_path):
    (tmp_path / "duel.SC2Map").touch()
    (path := tmp_path / "Duel.YML").write_text(DUEL, encoding="utf-8-sig", newline="\r\n")
    found = find_smac_map("smac", REGISTRY, str(path))
    assert (found.name, found.path) == (str(path), str(tmp_path / "duel.SC2Map"))
    assert (found.parameters["n_agents"], found.parameters["limit"]) == (2, 5)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("duel.SC2Map", "dual.SC2Map", "no file .*dual.SC2Map"),
        ("duel.SC2Map", "~no-such-user/duel.SC2Map", "no file .*~no-such-user"),
        ("limit", "limits", "limits: unknown field 'limits'; did you mean 'limit'"),
        ("a_race: T", "a_race: Terran", "a_race: Input should be 'P', 'T' or 'Z'"),
        ("marines", "marine", "did you mean 'marines'"),
        ("bits: 0", "bits: 2", "unit_type_bits must be 0 for map_type marines"),
    ],
)
def test_wrong_map_files(tmp_path, right, wrong, message):
    (tmp_path / "duel.SC2Map").touch()
    (path := tmp_path / "duel.yaml").write_text(DUEL.replace(right, wrong))
    with pytest.raises(UserError, match=f"duel.yaml: .*{message}"):
        find_smac_map("smac", REGISTRY, str(path))
