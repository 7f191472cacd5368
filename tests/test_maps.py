"""`twgq maps`."""

import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from twgq_fast import _sim, cli
from twgq_fast.envs.layout import lay_out
from twgq_fast.envs.scenario import load_scenario, map_names
from twgq_fast.errors import UserError


def maps(*arguments):
    result = CliRunner().invoke(cli.app, ["maps", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_the_list_has_every_map_and_needs_no_torch():
    script = "import sys; sys.modules.update(torch=None); import twgq_fast.__main__"
    listed = subprocess.check_output([sys.executable, "-c", script, "maps"], text=True)
    rows = [re.split(r"\s\s+", line) for line in listed.split("\n\n")[0].splitlines()[1:]]
    assert sorted(row[0] for row in rows) == map_names()
    assert ["5m_vs_6m", "5 marine", "6 marine", "5", "70", "SMAC"] in rows
    for name, *_, origin in rows:
        assert (origin == "SMAC") == (name not in ("1m2h_vs_8m", "nuke_vs_cannon"))


def test_a_map_is_described_with_smacs_sizes():
    text = maps("mmm2")
    assert "observation 176, state 322, actions 18" in text
    assert re.search(r"^marauder +hp 125, armour 1[^:]*weapon: damage 10", text, re.MULTILINE)
    assert "healing: rate 9" in maps("--units")


def test_a_file_is_drawn_with_north_at_the_top(tmp_path):
    rows = ["........."] * 2 + ["..#...2.."] + ["........."] * 5
    (tmp_path / "my.yaml").write_text(
        f'terrain: {rows}\ndescription: "[bold]\\e[2J"\nenemy_goal: [2.5, 2.5]\n'
        "allies: [{unit: marine, at: [3.5, 4.5]}]\nenemies: [{unit: marine, at: [6.5, 2.5]}]"
    )
    text = maps(tmp_path / "my.yaml")
    assert " 5 # . . ^ 2\n 4 . A . . ^\n 3 . . . . .\n 2 * . . . E\n   2   4   6\n" in text
    assert "[bold]" in text and "\x1b" not in text


def compiled(name):
    """What the simulator is given, and the first view of a battle."""
    layout = lay_out(load_scenario(name))
    view = [array.tolist() for array in _sim.Simulator(layout, 1, 0, 1).reset()[:3]]
    return layout.kinds, layout.spawns, layout.terrain.walkable.tolist(), layout.episode_limit, view


@pytest.mark.parametrize("name", map_names())
def test_a_printed_map_is_the_same_map(tmp_path, name):
    """Which also holds the stock maps to the checks of users' files."""
    short, full = tmp_path / "short.yaml", tmp_path / "full.yaml"
    short.write_text(maps(name, "--yaml"))
    full.write_text(maps(short, "--full"))
    assert "terrain: |\n" in full.read_text() and "radius:" in full.read_text()
    assert compiled(full) == compiled(name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--yaml"], "name the map"), (["3m", "--units"], "drop one"), (["3mm"], "mean '3m'")],
)
def test_a_wrong_command_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        maps(*arguments)
