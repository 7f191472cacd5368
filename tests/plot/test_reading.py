"""Run folders and Sacred folders, whole and otherwise."""

import json
import shutil
from pathlib import Path

import pytest

from tests.plot.folders import write_run, write_sacred, write_seeds
from twgq_fast.analysis.curves import plot
from twgq_fast.errors import UserError
from twgq_fast.yaml_file import read_yaml

OLDER = Path(__file__).parents[1] / "training"


def test_older_runs_are_read_and_pool_with_new_ones(tmp_path):
    report = plot([OLDER / "format_1", OLDER / "format_2"])
    assert [(row.at, row.median) for row in report.rows] == [(150121, 0.96875)]
    assert "format_1" in report.notes[0]
    settings = read_yaml(OLDER / "format_2" / "config.yaml")
    del settings["steps"]
    new = write_run(tmp_path / "new", [0, 1], **settings | {"seed": 1})
    assert [row.seeds for row in plot([OLDER / "format_2", new]).rows] == [2]


def test_a_run_counts_once_however_it_is_reached(tmp_path):
    runs = write_seeds(tmp_path / "runs", [0.2, 0.4])
    (runs / "circle").symlink_to(runs)
    (tmp_path / "link").symlink_to(runs / "0")
    assert plot([runs, runs / "1", runs / "0" / "..", tmp_path / "link"]).rows[0].seeds == 2
    write_run(tmp_path / "earlier copy", [0, 0.1], seed=0)
    report = plot(tmp_path)
    assert (report.rows[0].seeds, report.rows[0].at) == (2, 2000)
    assert "earlier copy" in report.notes[0]
    write_run(tmp_path / "again", [0, 0.3, 0.3], seed=0)
    assert plot(tmp_path).rows[0].seeds == 3


def test_the_inside_of_a_run_is_not_searched(tmp_path):
    write_run(tmp_path / "run", [0, 1])
    write_run(tmp_path / "run" / "checkpoints" / "inner", [0, 0], seed=1)
    assert plot(tmp_path).rows[0].seeds == 1


def test_runs_under_way(tmp_path):
    with (write_run(tmp_path / "cut", [0, 0.5], status=None) / "metrics.jsonl").open("a") as file:
        file.write('{"env_steps": 2000, "test_win_rate": 0.7')
    write_run(tmp_path / "empty", [], seed=1, status=None)
    write_run(tmp_path / "begun", [0], seed=2, status=None)
    report = plot(tmp_path)
    [row] = report.rows
    assert (row.at, row.median, row.seeds, row.unfinished) == (1000, 0.5, 1, 1)
    assert [Path(note).name for note in report.notes] == ["empty", "begun"]
    assert plot(tmp_path / "begun", out=tmp_path / "point.svg").rows[0].at == 0
    with pytest.raises(UserError, match=r"nothing to plot\nleft out, with no test_\w+ yet"):
        plot(tmp_path / "empty")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("metrics.jsonl", b'{"env_steps": 0}\n{"env\n{"env_steps": 9}\n', "line 2"),
        ("metrics.jsonl", b'{"env_steps": 0, "test_win_rate": "high"}\n', "not a number"),
        ("metrics.jsonl", b'{"test_win_rate": 1}\n', "no env_steps"),
        ("config.yaml", b"map: [3m\n", "config.yaml, line"),
        ("config.yaml", b"algo: qmix\n", "names no map"),
        ("config.yaml", b"map: 3m\npreset: quick\n", "unknown preset"),
        ("label.txt", b"caf\xe9\n", "not UTF-8"),
    ],
)
def test_a_damaged_run_is_named_and_spares_the_others(tmp_path, name, content, message):
    write_seeds(tmp_path, [0.2, 0.4])
    (tmp_path / "1" / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        plot(tmp_path / "1")
    report = plot(tmp_path)
    assert (report.rows[0].seeds, report.rows[0].median) == (1, 0.2)
    assert message in report.notes[0]


def test_a_map_without_wins_shows_the_return(tmp_path):
    write_run(tmp_path / "a", [0, 0], map="3m")
    write_run(tmp_path / "b", [0, 0], map="mine", env="factory")
    write_run(tmp_path / "c", [0, 0], map="mpe2.simple_spread_v3", env="pettingzoo")
    write_run(tmp_path / "d", [0, 0.5], map="winnable", env="factory")
    report = plot(tmp_path)
    assert [row.median for row in report.rows] == [0, -5, -5, 0.5]
    assert report.figure().axes[2].get_ylabel() == "Test return"
    assert [row.median for row in plot(tmp_path, metric="test_return").rows] == [-5, -5, -5, 5]
    assert "mpe2" not in plot(tmp_path, metric="test_win_rate").markdown


def test_pymarl_has_steps_but_no_clock(tmp_path):
    write_sacred(tmp_path / "sacred" / "1", [0, 0.25, 0.75], status="RUNNING")
    (tmp_path / "sacred" / "_sources").mkdir()
    [row] = plot(tmp_path).rows
    assert (row.map, row.environment, row.method) == ("3m", "StarCraft II", "PyMARL qmix")
    assert (row.at, row.median, row.unfinished) == (2024, 0.75, 1)
    assert plot(tmp_path, metric="test_return").rows[0].median == 15
    with pytest.raises(UserError, match="no wall-clock times"):
        plot(tmp_path, x="time")


@pytest.mark.parametrize("cut", ["info.json", "metrics.json", "run.json"])
def test_epymarl_has_a_clock_and_survives_one_half_written_file(tmp_path, cut):
    folder = write_sacred(tmp_path / "1", [0, 0.25, 0.75], timed=True)
    assert [(row.at, row.median) for row in plot(folder, x="time").rows] == [(180, 0.75)]
    (folder / cut).write_text((folder / cut).read_text()[:40])
    assert [(row.at, row.median) for row in plot(folder).rows] == [(2024, 0.75)]


def test_simulated_says_which_sacred_runs_played_on_simenv(tmp_path):
    write_sacred(tmp_path / "game" / "1", [0, 0.25])
    write_sacred(tmp_path / "sim" / "1", [0, 0.75])
    assert "--simulated" in plot(tmp_path).notes[0]
    report = plot(tmp_path, simulated=tmp_path / "sim")
    assert {row.environment: row.median for row in report.rows} == {
        "StarCraft II": 0.25,
        "simulator": 0.75,
    }


def test_other_environments_of_the_forks(tmp_path):
    teams = {"n_units": 10, "n_enemies": 11}
    options = {"map_name": "10gen_zerg", "capability_config": teams}
    write_sacred(tmp_path / "1", [0, 1], env="sc2wrapped", env_args=options)
    gym = write_sacred(tmp_path / "2", [], env="gymma", env_args={"key": "lbforaging:Foraging-v3"})
    info = {"test_total_return_mean": [1, 2.5], "test_total_return_mean_T": [50, 100, 150]}
    (gym / "info.json").write_text(json.dumps(info))
    assert [(row.map, row.environment, row.metric, row.median) for row in plot(tmp_path).rows] == [
        ("lbforaging:Foraging-v3", "gymma", "test_return", 2.5),
        ("zerg_10_vs_11", "StarCraft II, SMACv2", "test_win_rate", 1),
    ]


def test_jsonpickles_objects_are_never_built(tmp_path):
    folder = write_sacred(tmp_path / "1", [0])
    call = {"py/reduce": [{"py/function": "os.mkdir"}, {"py/tuple": [str(tmp_path / "ran")]}]}
    info = {"test_battle_won_mean": [call], "test_battle_won_mean_T": [0]}
    (folder / "info.json").write_text(json.dumps(info))
    with pytest.raises(UserError, match="not a number"):
        plot(folder)
    assert not (tmp_path / "ran").exists()
    shutil.copy(folder / "run.json", folder / "config.json")
    with pytest.raises(UserError, match="not PyMARL's"):
        plot(folder)
