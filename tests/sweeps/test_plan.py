import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sweeps.following import DUEL
from twgq_fast.errors import UserError
from twgq_fast.sweeps import names
from twgq_fast.sweeps.driver import sweep
from twgq_fast.sweeps.plan import plan

STUDY = """\
maps:
  - MMM2
  - 6h_vs_8z: {td_lambda: 0.3}
methods:
  - qmix
  - short: {receptive_field: 8}
seeds: [7, 3]
settings:
  steps: 2000000
  td_lambda: 0.5
grid:
  learning_rate: [0.0005, 0.001]
"""


@pytest.fixture
def planned(tmp_path):
    def read(text, **overrides):
        path = tmp_path / "study.yaml"
        path.write_bytes(text.encode())
        return {run.name: run for run in plan(path, overrides)}

    return read


def test_every_combination_is_a_run_a_seed_at_a_time(planned):
    runs = planned(STUDY)
    assert len(runs) == 16
    assert [run.config.seed for run in runs.values()] == [7] * 8 + [3] * 8
    run = runs["6h_vs_8z/short/learning_rate=0.001/seed-3"]
    config = run.config
    assert (config.map, config.algo, config.dilations) == ("6h_vs_8z", "twgq", (1, 2))
    assert (config.td_lambda, config.learning_rate, run.label) == (0.3, 0.001, "short")
    run = runs["MMM2/qmix/learning_rate=0.0005/seed-7"]
    assert (run.config.algo, run.config.td_lambda, run.label) == ("qmix", 0.5, None)


def test_set_wins_over_a_method_and_a_method_over_a_map(planned):
    text = "maps: {3m: {gamma: 0.1, td_lambda: 0.1}}\nmethods: {qmix: {gamma: 0.2, steps: 5}}"
    [run] = planned(text, steps=9).values()
    assert (run.config.td_lambda, run.config.gamma, run.config.steps) == (0.1, 0.2, 9)


@pytest.mark.parametrize(
    "text",
    [
        STUDY.replace("\n", "\r\n"),
        f"\ufeff{STUDY}",
        STUDY.replace("0.0005", "5e-4"),
        STUDY.replace("2000000", "2_000_000"),
        STUDY.replace("2000000", "2e6"),
        STUDY.replace("MMM2", "mmm2").replace("6h_vs_8z", "6H_VS_8Z").replace("qmix", "QMIX"),
        STUDY.replace("- qmix", "qmix:").replace("- short", "short"),
    ],
)
def test_other_spellings_give_the_same_runs_in_the_same_folders(planned, text):
    assert planned(text) == planned(STUDY)


def test_a_sweep_that_grows_keeps_its_folders(planned):
    grown = STUDY.replace("[7, 3]", "[1, 3, 7]").replace("  - qmix", "  - twgq\n  - qmix")
    grown = planned(grown.replace("[0.0005,", "[0.01, 0.0005,").replace("- MMM2", "- 3m\n  - MMM2"))
    assert all(grown[name] == run for name, run in planned(STUDY).items())


def test_a_count_of_seeds_starts_at_zero(planned):
    assert list(planned("maps: 3m\nseeds: 2")) == ["3m/twgq/seed-0", "3m/twgq/seed-1"]


def test_files_are_found_beside_the_sweep_file_and_may_share_a_name(planned, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "3m.yaml").write_text(DUEL)
    (tmp_path / "more" / "3m.yaml").write_text(DUEL.replace("30", "40"))
    runs = planned("maps: [3m, 3m.yaml, more/3m.yaml]\nsettings: {init_from: old}")
    assert len(runs) == 3
    assert all(name.startswith("3m") for name in runs)
    stored = [run.config.stored_scenario for run in runs.values()]
    assert [s and s.content["episode_limit"] for s in stored] == [None, 30, 40]
    assert {run.config.init_from for run in runs.values()} == {str(tmp_path / "old")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "maps: is missing"),
        ("maps: []", "maps: is empty"),
        ("map: 3m", "did you mean 'maps'"),
        ("maps: [3m]\nmaps: [8m]", "line 2: duplicate key 'maps'"),
        ("maps: 3m\nsettings: {gamma: 1, gamma: 0}", "duplicate key 'gamma'"),
        ("maps: 3m\nplugins: [mine.py]", "unknown field 'plugins'"),
        ("maps: [3m, 2s3y]", "map 2s3y, method twgq: unknown map '2s3y'; did you mean '2s3z'"),
        ("maps: [3m, none.yaml]", "cannot read .*none.yaml"),
        ("maps: [[3m]]", "maps.0: expected a name"),
        ("maps: [{3m: {gama: 1}}]", "maps.3m.gama: unknown config key 'gama'; did you mean"),
        ("maps: [3m, 3M]", "duplicates of 3m/twgq"),
        ("maps: 3m\nmethods: [qmx]", "methods: unknown method 'qmx'; did you mean 'qmix'"),
        ("maps: 3m\nmethods: [{name: a, gamma: 1}]", "methods.name: expected a name with its"),
        ("maps: 3m\nmethods: {off: {gamma: 1}}", "in quotes"),
        ('maps: 3m\nmethods: {"a\\nb": {gamma: 1}}', "not one line"),
        ("maps: 3m\nmethods: [twgq, {same: {gamma: 0.99}}]", "method same: .* duplicates of"),
        ("maps: 3m\nmethods: [{a: {gamma: 1}}, {A: {gamma: 0}}]", "two different runs"),
        ("maps: 3m\nmethods: [qmix]\nsettings: {symmetric: true}", "method qmix: symmetric is for"),
        ("maps: 3m\nseeds: 0", "seeds: expected a list"),
        ("maps: 3m\nseeds: yes", "seeds: cannot be true"),
        ("maps: 3m\nseeds: [1, -1]", "seeds.1: "),
        ("maps: 3m\nseeds: [1, 2, 1]", "seeds: 1 is listed twice"),
        ("maps: 3m\nseeds: 1e12", "count from 1 to 10,000"),
        ("maps: [3m, 8m]\nseeds: 5001", "10,002 runs, and a sweep has at most 10,000"),
        ("maps: 3m\nsettings: {seed: 1}", "settings.seed: a sweep takes this from its `seeds`"),
        ("maps: 3m\nsettings: {env: factory}", "env is factory"),
        ("maps: 3m\ngrid: {gamma: 0.9}", "grid.gamma: expected a list"),
        ("maps: 3m\ngrid: {gamma: [0.9, 2]}", "gamma=2: gamma is 2, which is out of range"),
        ("maps: 3m\ngrid: {learning_rate: [5e-4, 0.0005]}", "duplicates"),
        ("maps: {3m: {gamma: 1}}\ngrid: {gamma: [0.9]}", "gamma is in the grid too"),
    ],
)
def test_mistakes_are_named(planned, text, message):
    with pytest.raises(UserError, match=message):
        planned(text)


def test_set_cannot_replace_an_axis(planned):
    with pytest.raises(UserError, match="--set learning_rate: the grid"):
        planned(STUDY, learning_rate=0.1)
    with pytest.raises(UserError, match=r"--set algo: .*`methods`"):
        planned(STUDY, algo="qmix")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"init_from": "nowhere"}, "nowhere does not exist"),
        ({"device": "tpu"}, "unknown device 'tpu'"),
        ({"env": "pettingzoo"}, "3m/twgq: map is '3m'; with env pettingzoo it names a module"),
    ],
)
def test_what_only_the_machine_can_check_is_refused_before_any_run(sweep_file, changes, message):
    file = sweep_file()
    with pytest.raises(UserError, match=message):
        sweep(file, file.parent / "out", settings=changes)
    assert not (file.parent / "out" / "3m").exists()


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text(min_size=1, max_size=300), max_size=4))
def test_any_names_get_safe_folders_of_their_own(texts):
    texts = {
        *texts,
        "..",
        ".",
        "../up",
        "a/b",
        "a_b",
        "a b",
        "-rf",
        "config.yaml",
        "\U00020000" * 300,
    }
    folders = {names.safe_name(text) for text in texts}
    assert len(folders) == len(texts)
    for folder in folders:
        assert os.sep not in folder
        assert folder.isprintable()
        assert not folder.startswith((".", "-"))
        assert not folder.endswith(".yaml")
        assert 0 < len(folder.encode()) <= 255
