import re
from pathlib import Path

import pytest

from twgq_fast import Config
from twgq_fast.errors import UserError
from twgq_fast.settings import gather_config


def test_pymarl_presets_have_the_published_settings():
    names = "optimizer learning_rate batch_size updates_per_episode td_lambda epsilon_steps steps"
    published = {
        "paper": ["rmsprop", 5e-4, 32, 1, 0, 50_000, 2_050_000],
        "pymarl2": ["adam", 1e-3, 128, 1 / 8, 0.6, 100_000, 10_050_000],
    }
    for preset, values in published.items():
        config = Config(map="3m", preset=preset)
        assert [getattr(config, name) for name in names.split()] == values
        assert (config.replay_episodes, config.target_update_episodes) == (5000, 200)


def test_command_line_wins_over_file_and_file_over_preset(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("map: 8m\npreset: pymarl2\nseed: 1\ngamma: 0.5\nbatch_size: 7\n")
    config = gather_config(file, {"seed": "2", "map": None}, ["gamma=0.9", "dilations=[1, 3]"])
    assert (config.map, config.seed, config.gamma, config.dilations) == ("8m", 2, 0.9, (1, 3))
    assert (config.batch_size, config.td_lambda) == (7, 0.6)
    with pytest.raises(UserError, match="written for pymarl2"):
        gather_config(file, {"preset": "paper"}, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "steps", ["2000000", "02000000", "2_000_000", "2e6", "'2000000'", "2.0E+6"]
)
def test_files_as_people_save_them(tmp_path, encoding, steps):
    file = tmp_path / "settings.yaml"
    text = f"map: 3m\r\nalgo: QMIX\r\nsteps: {steps}\r\nlearning_rate: 5e-4  # slow\r\n"
    file.write_bytes(text.encode(encoding))
    expected = Config(map="3m", algo="qmix", steps=2_000_000, learning_rate=0.0005)
    assert gather_config(file, {}, []) == expected


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("gama=0.9", "unknown config key 'gama'; did you mean 'gamma'"),
        ("algo=qmx", "unknown algo 'qmx'; did you mean 'qmix'"),
        ("preset=papr", "unknown preset 'papr'; did you mean 'paper'"),
        ("gamma=1.5", "gamma is 1.5, which is out of range; the nearest valid value is 1"),
        ("num_envs=0", "num_envs is 0, which is out of range; the nearest valid value is 1"),
        ("hidden_width=512", "hidden_width is 512, .* nearest valid value is 256"),
        ("dilations=[1, 0]", "dilations is 0, .* nearest valid value is 1"),
        ("dilations=1,2", r"dilations .* written like \[1, 2, 4\]"),
        ("learning_rate=0", "learning_rate is 0: .* greater than 0"),
        ("learning_rate=.nan", "learning_rate is nan"),
        ("steps=2.5", "steps is 2.5"),
        ("steps=2,000", "steps is '2,000': expected a number"),
        ("batch_size=yes", "batch_size is True: expected a number"),
        ("replay_episodes=3", "replay_episodes is 3, too few to fill a batch"),
        ("steps=1:30", "'1:30' is not a valid int"),
        ("algo=null", "algo has no value"),
        ("gamma", "expected key=value"),
        ("map=8m", "map is given both as an option and with --set"),
    ],
)
def test_mistakes_are_named(assignment, message):
    with pytest.raises(UserError, match=message):
        gather_config(None, {"map": "3m"}, [assignment])


def test_env_args_merge_at_every_depth(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("map: 3m\nenv: smacv2\nenv_args: {a: 1, b: {c: 2, d: 5e-4}}")
    config = gather_config(file, {}, ["env_args.b.c=[3]", "env_args.e=text"])
    assert config.env_args == {"a": 1, "b": {"c": [3], "d": 0.0005}, "e": "text"}


def test_manual_lists_exactly_the_settings():
    page = (Path(__file__).parents[1] / "docs" / "configuration.md").read_text(encoding="utf-8")
    section = page.split("## Settings")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == set(Config.model_fields)
