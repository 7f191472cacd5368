"""The study's sweep files, its command, and the page of results."""

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from study import data, figures, results_page
from twgq_fast import plot
from twgq_fast.analysis.battle.recording import Recording
from twgq_fast.errors import UserError
from twgq_fast.sweeps.plan import plan

ROOT = Path(__file__).parents[1]
ALGOS = ("twgq", "qmix", "qplex", "commnet", "dgn", "dicg", "g2anet")
SUPER_HARD = ("MMM2", "27m_vs_30m", "6h_vs_8z", "3s5z_vs_3s6z")


def study(*arguments, cwd=ROOT):
    command = [sys.executable, "-m", "study", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_sweeps_hold_the_papers_runs():
    runs = [run for file in (ROOT / "study/sweeps").iterdir() for run in plan(file, {})]
    assert {(run.config.preset, run.config.steps) for run in runs} == {("paper", 2_050_000)}
    found = Counter(
        (c.map, c.algo, c.temporal, len(c.dilations)) for c in (run.config for run in runs)
    )
    maps = (*SUPER_HARD, *figures.SLOW_WEAPONS)
    expected = [(name, algo, "tcn", 3) for name in maps for algo in ALGOS]
    for name in figures.SLOW_WEAPONS:
        expected += [(name, "twgq", t, 3) for t in ("gru", "attention", "current", "uniform")]
        expected += [(name, "twgq", "tcn", layers) for layers in (1, 2, 4)]
    assert found == dict.fromkeys(expected, 5)


def test_one_command_trains_and_draws(tmp_path):
    """With the study's own methods, on one seed and three of its maps, and too briefly to learn."""
    shutil.copytree(ROOT / "study", tmp_path / "study", ignore=shutil.ignore_patterns("data"))
    for name, change in ("slow_weapons", {}), ("super_hard", {"maps": "MMM2", "methods": "twgq"}):
        file = tmp_path / f"study/sweeps/{name}.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | change | {"seeds": 1}))
    short = ["--set=steps=30", "--set=num_envs=1", "--set=test_episodes=1"]
    result = study("run", "--out", "all", *short, cwd=tmp_path)
    assert result.returncode == 0, result.stderr

    out = tmp_path / "all"
    for name, rows in ("methods", 2 * 7 + 1), ("temporal", 2 * 5), ("fields", 2 * 4):
        assert (out / f"{name}.md").read_text().count("simulator") == rows
        assert Image.open(out / f"{name}.png").width > 1000
    assert Image.open(out / "graph.png").width > 1000
    assert Recording.from_npz((out / data.BATTLE).read_bytes()).weights.shape[1:] == (10, 10)
    kept, played = (plot(out / name).markdown for name in ("slow_weapons.csv", "slow_weapons"))
    assert kept == played

    with pytest.raises(UserError, match="no finished TWG-Q run on MMM2"):
        data.keep_battle([out / "slow_weapons"], tmp_path)


def test_a_mistake_starts_nothing(tmp_path):
    result = study("run", "--out", tmp_path / "all", "--set", "stepz=5")
    assert result.returncode == 2
    assert "stepz" in result.stderr
    assert not (tmp_path / "all").exists()


def test_the_pages_tables_are_those_of_the_data():
    page = (results_page.DOCS / results_page.PAGE).read_text("utf-8")
    lines = page.splitlines(keepends=True)
    marks = [n for n, line in enumerate(lines) if line.startswith(("<!-- table", "<!-- end"))]
    inside = {n for a, b in zip(marks[::2], marks[1::2], strict=True) for n in range(a + 1, b)}
    assert inside
    emptied = "".join(line for n, line in enumerate(lines) if n not in inside)
    assert results_page.with_tables(emptied) == page


def test_every_picture_is_redrawn(tmp_path):
    shutil.copy(results_page.DOCS / results_page.PAGE, tmp_path)
    results_page.redraw(tmp_path)
    drawn = {file.name for file in (tmp_path / "figures").iterdir()}
    assert drawn == {file.name for file in (results_page.DOCS / "figures").iterdir()}
    page = (tmp_path / results_page.PAGE).read_text("utf-8")
    assert page.count("](figures/") == len(drawn)
    assert all(f"](figures/{name})" in page for name in drawn)


def test_a_recording_is_read_back_whole(tmp_path):
    file = data.OURS / data.BATTLE
    (tmp_path / "again.npz").write_bytes(Recording.from_npz(file.read_bytes()).to_npz())
    with np.load(file) as before, np.load(tmp_path / "again.npz") as after:
        np.testing.assert_equal(dict(after), dict(before))
