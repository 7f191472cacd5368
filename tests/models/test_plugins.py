import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

from tests.synthetic import small_spec
from tests.test_cli import twgq  # noqa: F401
from twgq_fast import Config, plugins
from twgq_fast.errors import UserError
from twgq_fast.models import Mixer, register
from twgq_fast.training import checkpoint
from twgq_fast.training.plugin_check import check_plugins

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugins.py"
SHORT = ("--map", "3m", "--steps", "900", "--num-envs", "4", "--sync", "--set", "test_episodes=2")
OWN = {"temporal": "change", "communication": "loudest", "mixer": "weighted"}


@pytest.fixture(autouse=True)
def nothing_stays_loaded(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    plugins.REGISTERED.clear()
    yield
    plugins.REGISTERED.clear()


@pytest.mark.parametrize("command", re.findall(r"twgq train --map 3m (.*)", EXAMPLE.read_text()))
def test_the_examples_train_resume_and_evaluate(twgq, command):  # noqa: F811
    shutil.copytree(EXAMPLE.parent, "examples")
    plugin = "--plugin", "examples/plugins.py"
    assert twgq("train", *SHORT, *command.split(), "--out", "run")[0] == 0
    before = checkpoint.load(Path("run/checkpoints/latest.safetensors")).weights
    assert twgq("resume", "run", "--steps", "1500", *plugin)[0] == 0
    after = checkpoint.load(Path("run/checkpoints/latest.safetensors")).weights
    own = [name for name in before if re.search(r"temporal\.layer|\.message|\.weights", name)]
    assert own
    assert not any(torch.equal(before[name], after[name]) for name in own)
    assert "win rate" in twgq("eval", "run", "--episodes", "3", *plugin)[1]


def test_a_run_never_loads_its_plugin_by_itself(twgq):  # noqa: F811
    twgq("train", *SHORT, "--plugin", str(EXAMPLE), "--set", "mixer=Weighted", "--out", "run")
    plugins.REGISTERED.clear()
    for command in ["eval", "run"], ["resume", "run"], ["train", "--config", "run/config.yaml"]:
        status, _, error = twgq(*command)
        assert status == 2
        assert "unknown mixer 'weighted'" in error
        assert "--plugin FILE" in error
    assert not plugins.REGISTERED


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("temporal", " * (packing.position > 0)[:, None, None]", "", "at an episode's step 0"),
        ("temporal", "state.before[slots] = inputs", "pass", "at an episode's step 1"),
        ("temporal", "config.temporal_width", "5", r"float32 \[30, 3, 64\] from forward"),
        ("temporal", "2 * spec.input_dim", "spec.inputs", r"mine.py, line \d+: AttributeError"),
        ("communication", ".amax(2)", ".amax(2).mean(0)", "separate steps"),
        ("communication", "(features).relu()", "(features) * torch.rand(1)", "torch's generator"),
        ("communication", ".amax(2)", ".sum(2) / team.alive()[..., None]", "not finite"),
        ("communication", "self.message(features)", "features", "no gradient to message.weight"),
        ("mixer", "(q * nn", "(q.detach() * nn", "the agents' values no gradient"),
        ("mixer", ".sum(-1)", ".sum(-1, keepdim=True)", r"not torch.float32 \[30, 1\]"),
        ("mixer", "spec.n_agents)", "spec.n_agents).requires_grad_(False)", "frozen"),
        (
            "mixer",
            "Linear(spec.state_dim, spec.n_agents)",
            "Sequential(nn.Linear(11, 3), nn.BatchNorm1d(3))",
            "changes its buffer",
        ),
    ],
)
def test_a_mistake_in_a_module_is_named_before_training(tmp_path, kind, old, new, message):
    config = {"map": "3m", "algo": "twgq" if kind == "temporal" else "qmix", kind: OWN[kind]}
    file, text = tmp_path / "mine.py", EXAMPLE.read_text()
    assert text.count(old) == 1
    file.write_text(text.replace(old, new))
    plugins.load_plugins([file])
    with pytest.raises(UserError, match=f"the {kind} module '{OWN[kind]}' .*{message}"):
        check_plugins(Config(**config), small_spec())


def test_a_file_as_windows_saves_it_can_import_its_neighbour(tmp_path):
    (tmp_path / "neighbour_of_mine.py").write_text("NAME = 'next_door'")
    text = "from neighbour_of_mine import NAME\n" + EXAMPLE.read_text().replace(
        '"weighted"', "NAME"
    )
    (tmp_path / "my model.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    plugins.load_plugins([tmp_path / "my model.py"] * 2)
    assert Config(map="3m", mixer="next_door").module("mixer") == "next_door"


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "is not a file"), ("\nx = 1 / 0", "line 2: ZeroDivisionError"), ("def", "SyntaxError")],
)
def test_a_broken_file_is_a_users_mistake(twgq, text, message):  # noqa: F811
    if text:
        Path("mine.py").write_text(text)
    status, _, error = twgq("train", "--map", "3m", "--plugin", "mine.py")
    assert status == 2
    assert message in error


def test_names_cannot_be_taken_twice():
    plugins.load_plugins([EXAMPLE])
    for name, message in ("QMIX", "built in"), ("weighted", "taken by Weighted"):
        with pytest.raises(UserError, match=message):
            register(name)(type("Other", (Mixer,), {}))
    with pytest.raises(UserError, match="must derive from"):
        register("plain")(torch.nn.Linear)
