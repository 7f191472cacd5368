"""Which runs are pooled, and what the rest are called."""

import pytest

from tests.plot.folders import write_run, write_sacred
from twgq_fast.analysis.curves import plot
from twgq_fast.config import ARCHITECTURE, Config
from twgq_fast.errors import UserError


@pytest.fixture
def compare(tmp_path):
    def run(*settings, **options):
        for seed, each in enumerate(settings):
            if not (tmp_path / str(seed)).exists():
                write_run(tmp_path / str(seed), [0, 0.5], seed=seed, **each)
        return plot(tmp_path, **options)

    return run


def names(report):
    return [row.method for row in report.rows]


@pytest.mark.parametrize(
    "key",
    [
        *(key for key in ARCHITECTURE if key != "algo"),
        *("learning_rate", "optimizer", "td_lambda", "batch_size", "epsilon_steps", "sync"),
        *("init_from", "reward_regeneration", "episode_limit", "a_later_releases_setting"),
    ],
)
def test_a_setting_that_affects_learning_keeps_runs_apart(compare, key):
    report = compare({}, {}, {"raw": {key: "other"}})
    assert sorted(row.seeds for row in report.rows) == [1, 2]
    assert f"TWG-Q, {key}=other" in names(report)


def test_how_a_run_is_carried_out_does_not(compare):
    other = {
        "device": "cuda",
        "threads": 3,
        "raw": {"steps": 7},
        "test_interval": 5,
        "wandb_project": "p",
    }
    same_network = {"receptive_field": 16, "mixer": "qmix"}
    report = compare({}, other, same_network, {"num_envs": 8})
    assert [(row.method, row.seeds) for row in report.rows] == [("TWG-Q", 4)]
    assert ["num_envs" in note for note in report.notes] == [True]
    assert any("device" in note for note in compare(x="time").notes)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([{"hidden_width": 32}, {"algo": "qmix", "hidden_width": 32}], ["TWG-Q", "QMIX"]),
        ([{"temporal": "gru"}], ["TWG-Q, temporal=gru"]),
        ([{"algo": "qmix", "raw": {"mixer": "plugin"}}], ["QMIX, mixer=plugin"]),
        ([{}, {"algo": "vdn", "preset": "paper"}], ["TWG-Q, preset=fast", "VDN, preset=paper"]),
        (
            [{"receptive_field": 32}, {"dilations": [1, 2]}, {}],
            [f"TWG-Q, receptive_field={field}" for field in (16, 8, 32)],
        ),
        (
            [{}, {"symmetric": True}, {"graph_agents": "living"}],
            ["TWG-Q", "TWG-Q, symmetric=true", "TWG-Q, graph_agents=living"],
        ),
        (
            [{}, {"algo": "qmix", "reward_regeneration": False}],
            ["TWG-Q", "QMIX, reward_regeneration=false"],
        ),
        ([{"label": "Ours"}, {"label": "Ours", "map": "8m", "gamma": 0.5}], ["Ours", "Ours"]),
        (
            [{"label": "Ours"}, {"label": "Ours", "gamma": 0.5}],
            ["Ours, gamma=0.99", "Ours, gamma=0.5"],
        ),
        ([{"label": "caf\u00e9"}, {"label": "cafe\u0301"}], ["caf\u00e9"]),
        ([{"label": "A"}, {"label": "A", "algo": "iql"}], ["A, algo=twgq", "A, algo=iql"]),
    ],
)
def test_a_label_shows_what_differs_and_no_more(compare, settings, expected):
    assert names(compare(*settings)) == expected


def test_differences_too_long_to_show_still_keep_runs_apart(compare):
    report = compare(*({"label": "A", "raw": {"note": "x" * 60 + end}} for end in "ab"))
    assert [name[-4:] for name in names(report)] == ["… #1", "… #2"]


def test_pool_and_split_overrule(compare):
    report = compare({"gamma": 0.5}, {"device": "cpu"}, pool="GAMMA")
    assert [(row.method, row.seeds) for row in report.rows] == [("TWG-Q", 2)]
    report = compare(pool="gamma", split="device")
    assert names(report) == ["TWG-Q, device=auto", "TWG-Q, device=cpu"]
    with pytest.raises(UserError, match="did you mean 'device'"):
        compare(split="devise")


def test_the_simulator_and_the_game_are_labelled_apart(compare):
    report = compare({"env": "smac"}, {}, {"map": "8m", "env": "smac"})
    assert sorted((row.map, row.environment, row.seeds) for row in report.rows) == [
        ("3m", "StarCraft II", 1),
        ("3m", "simulator", 1),
        ("8m", "StarCraft II", 1),
    ]
    both, game = report.figure().axes
    assert both.texts[0].get_text() == "simulator (solid), StarCraft II (dashed)"
    assert [line.is_dashed() for line in both.lines] == [True, False]
    assert game.texts[0].get_text() == "StarCraft II"


def test_scenario_files_are_told_apart_by_content_not_by_place(compare):
    def scenario(file, limit):
        stored = {"file": file, "content": {"episode_limit": limit}}
        return {"map": file, "stored_scenario": stored}

    report = compare(
        scenario("/a/duel.yaml", 9), scenario("/b/duel.yaml", 9), scenario("duel.yml", 5)
    )
    assert sorted((row.map, row.seeds) for row in report.rows) == [("duel", 1), ("duel", 2)]


def test_pymarl_is_never_pooled_with_ours_and_its_own_settings_count(tmp_path):
    write_run(tmp_path / "ours", [0, 1], algo="qmix", env="smac")
    write_sacred(tmp_path / "1", [0, 1], seed=1)
    write_sacred(tmp_path / "2", [0, 1], seed=2, t_max=5, use_cuda=False)
    write_sacred(tmp_path / "3", [0, 1], seed=3, lr=0.001)
    assert {row.method: row.seeds for row in plot(tmp_path).rows} == {
        "QMIX": 1,
        "PyMARL qmix, lr=0.0005": 2,
        "PyMARL qmix, lr=0.001": 1,
    }
    (tmp_path / "3" / "label.txt").write_text("QMIX")
    assert "QMIX, trainer=PyMARL" in names(plot(tmp_path))


def test_filters_choose_and_order(compare):
    compare(
        {}, {"temporal": "gru"}, {"algo": "qmix"}, {"map": "MMM2"}, {"env": "smac", "map": "8m"}
    )
    assert [row.map for row in compare(maps=["mmm2", "8m"]).rows] == ["MMM2", "8m"]
    assert names(compare(maps="3m", methods=["qmix", "*gru"])) == ["QMIX", "TWG-Q, temporal=gru"]
    assert [row.map for row in compare(envs="smac").rows] == ["8m"]
    with pytest.raises(UserError, match="unknown map 'MMM3'; did you mean 'MMM2'"):
        compare(maps="MMM3")


def test_every_method_has_one_look_of_its_own(compare):
    algos = Config.model_fields["algo"].annotation.__args__
    variants = [{"algo": algo} for algo in algos] + [{"gamma": n / 10} for n in range(6)]
    figure = compare(*variants, {"algo": "dgn", "map": "8m"}).figure()
    many, one = (
        {line.get_label(): (line.get_color(), line.get_marker()) for line in axes.lines}
        for axes in figure.axes
    )
    assert len(set(many.values())) == 15
    assert len({colour for colour, _ in many.values()}) >= 13
    assert one == {"DGN": many["DGN"]}
    assert compare(methods="dgn").figure().axes[0].lines[0].get_color() == many["DGN"][0]
    assert figure.legends[0].get_window_extent().width < figure.bbox.width


def test_a_variant_listed_first_leaves_its_method_the_colour(tmp_path):
    write_run(tmp_path / "plain", [0, 1])
    write_run(tmp_path / "variant", [0, 0.5], label="mine", temporal="gru")

    def colours(*methods):
        lines = plot(tmp_path, methods=methods).figure().axes[0].lines
        return {line.get_label(): line.get_color() for line in lines}

    assert colours("mine", "TWG-Q") == colours()
