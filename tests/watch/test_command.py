"""`twgq watch`: its options, its files and its figure."""

import re
import shutil
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import torch
from PIL import Image

from tests import test_cli
from tests.watch.battles import TRAINED, arrays_of, fighter, scenario_file, strong_edges
from twgq_fast import plugins
from twgq_fast.analysis import battle
from twgq_fast.analysis.battle import figure
from twgq_fast.analysis.battle.looks import Looks
from twgq_fast.errors import UserError

twgq = test_cli.twgq

PLUGIN = """
import torch
from twgq_fast.models.parts import Communication
from twgq_fast.plugins import register

@register("silent")
class Silent(Communication):
    def forward(self, features, team):
        return features

    def edges(self, features, team):
        ones = torch.ones(*features.shape[:2], features.shape[1])
        return EDGES
"""


def texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_without_options_it_writes_into_the_run_and_overwrites_nothing(twgq):
    shutil.copytree(TRAINED, "run")
    Path("run/watch").mkdir()
    Path("run/watch/3m-seed0.npz").write_text("mine")
    status, printed, _ = twgq("watch", "run")
    written = [f"run/watch/3m-seed0-2.{end}" for end in ("html", "png", "npz")]
    assert (status, re.findall(r"run/\S+", printed)) == (0, written)
    assert "Simulator, not StarCraft II" in printed
    assert set(map(str, Path("run/watch").iterdir())) == {*written, "run/watch/3m-seed0.npz"}
    assert Path("run/watch/3m-seed0.npz").read_text() == "mine"
    assert Image.open(written[1]).width > 1000
    steps = list(map(int, re.search(r"\(steps (.*)\)", printed)[1].split(",")))
    assert len(set(steps)) == 4 and max(steps) < len(arrays_of(written[2])["actions"])


def test_a_step_past_the_end_keeps_the_battle(twgq):
    status, printed, notes = twgq(
        "watch", TRAINED, "--steps", "500, 2", "--out", "a/b", "--format", "PDF"
    )
    last = len(arrays_of("a/b/battle.npz")["actions"]) - 1
    assert status == 0 and f"a/b/battle.pdf (steps 2, {last})" in printed
    assert f"shows {last} in place of 500" in notes
    assert Path("a/b/battle.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--steps", "1,x"], "expected whole numbers"),
        (["--steps", "4,-1"], "steps has -1"),
        (["--steps", "1,2,3,4,5,6,7,8,9"], "1 to 8 steps"),
        (["--threshold", "1.5"], "between 0 and 1"),
        (["--threshold", "nan"], "between 0 and 1"),
        (["--format", "jpg"], "unknown format 'jpg'"),
        (["--format", "svg", "--out", "a.pdf"], "drop one"),
        (["--out", "mine.html"], "mine.png already exists"),
        (["--out", "mine.png/inside"], "cannot write in mine.png/inside"),
        (["--out", "x" * 300], "name too long"),
        (["--seed", "-1"], "seed is -1"),
        (["--set", "gamma=0.5"], "watch cannot change gamma"),
        (["--plugin", "absent.py"], "absent.py is not a file"),
        (["--map", "8m", "--out", "new/folder"], "do not fit"),
    ],
)
def test_a_mistake_is_refused_before_the_battle_and_leaves_nothing(
    twgq, monkeypatch, options, message
):
    monkeypatch.setattr(battle.playing, "make_player", lambda *_: pytest.fail("it was played"))
    Path("mine.png").touch()
    status, _, error = twgq("watch", TRAINED, *options)
    assert status == 2 and message in error
    assert list(Path().rglob("*")) == [Path("mine.png")]


def test_steps_from_python_must_be_whole():
    with pytest.raises(UserError, match=r"steps has 1\.5"):
        battle.watch(TRAINED, steps=[1.5])


def test_pymarls_agent_has_no_graph(twgq):
    torch.manual_seed(0)
    layers = {"fc1": torch.nn.Linear(42, 64), "rnn": torch.nn.GRUCell(64, 64)}
    torch.save(
        torch.nn.ModuleDict(layers | {"fc2": torch.nn.Linear(64, 9)}).state_dict(), "agent.th"
    )
    status, _, notes = twgq("watch", "agent.th", "--map", "3m", "--format", "svg", "--steps", "1")
    assert status == 0 and "No graph: pymarl" in notes
    assert notes.strip() in texts("watch/3m-seed0.svg")
    assert "weights" not in arrays_of("watch/3m-seed0.npz")


def with_plugin(twgq, edges):
    """Watch a module whose `edges` returns that expression, as a new process would."""
    Path("silent.py").write_text(PLUGIN.replace("EDGES", edges))
    with patch.dict(plugins.REGISTERED):
        plugins.load_plugins([Path("silent.py")])
        file = fighter(Path(), "3m", algo="qmix", communication="silent")
    with patch.dict(plugins.REGISTERED):
        assert "add --plugin FILE" in twgq("watch", file)[2]
        return twgq("watch", file, "--plugin", "silent.py", "--steps", "1")


@pytest.mark.parametrize(
    ("weight", "note"),
    [(0.25, "threshold of 0.3; the strongest weighs 0.250"), (-2, "outside 0 to 1")],
)
def test_a_plugins_weights_are_shown(twgq, weight, note):
    status, _, notes = with_plugin(twgq, f"ones.bfloat16() * {weight}")
    assert status == 0 and note in notes
    assert (arrays_of("watch/3m-seed0.npz")["weights"] == weight).all()


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("ones[0]", "must return a tensor [2, 3, 3] from edges, not [3, 3]"),
        ("ones.numpy()", "from edges, not ndarray"),
        ("self.absent", "silent.py, line 13: AttributeError"),
    ],
)
def test_a_plugins_mistake_is_named_before_the_battle(twgq, monkeypatch, edges, message):
    monkeypatch.setattr(battle.playing, "make_player", lambda *_: pytest.fail("it was played"))
    status, _, error = with_plugin(twgq, edges)
    assert status == 2 and "module 'silent'" in error and message in error


def test_a_figure_without_edges_says_why(mmm):
    arrays, end = arrays_of(mmm.arrays), mmm.recording.steps
    looks = Looks(mmm.recording, 0.3)
    bare = next(step for step in range(end) if not strong_edges(arrays, step, 0.3))
    assert looks.notes() == looks.notes([bare, 12]) == []
    assert "No edge at the figure's steps reaches" in figure.draw(looks, [bare, end]).get_suptitle()


def test_the_figure_shows_the_arrays(mmm):
    arrays, end = arrays_of(mmm.arrays), mmm.recording.steps
    for step in mmm.steps:
        drawn = ElementTree.parse(mmm.figure).findall(f".//*[@id='edges-{step}']/{{*}}path")
        assert len(drawn) == len(strong_edges(arrays, step, 0.3)) > 1
    panels = figure.draw(Looks(mmm.recording, 0.3), [12, end]).axes
    heat, over = (axes.images[0].get_array() for axes in panels if "agent j" in axes.get_xlabel())
    others = ~np.eye(10, dtype=bool)
    np.testing.assert_allclose(heat[others], arrays["weights"][12][others], atol=1.01e-3)
    assert over.mask.all()
    [chart] = (axes for axes in panels if axes.get_ylabel() == "health")
    lines = [line.get_ydata() for line in chart.lines[:10]]
    np.testing.assert_array_equal(lines, arrays["health"][:, :10].T)


def test_names_stay_text_in_the_figure(odd_names):
    watched, (title, ally, enemy) = odd_names
    shown = texts(watched.figure)
    assert {f"ally {ally}", f"1 {ally}", f"enemy {enemy}"} <= set(shown)
    assert any(text.startswith(f"TWG-Q on {title}: ") for text in shown)
    with matplotlib.rc_context({"text.usetex": True}):
        assert figure.render(Looks(watched.recording, 0.3), [4], "png").startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("count", [1, 128])
def test_the_smallest_and_the_largest_teams(tmp_path, count):
    side = [{"unit": "兵", "count": count}]
    units = {"兵": {"like": "marine"}}
    file = scenario_file(
        tmp_path / "map.yaml", units=units, allies=side, enemies=side, episode_limit=10
    )
    watched = battle.watch(fighter(tmp_path, file), tmp_path, steps=[5])
    assert watched.page.stat().st_size < watched.recording.weights.nbytes / 2 + 60_000
    assert "--format svg keeps them" in watched.notes[-1]
