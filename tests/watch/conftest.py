import pytest

from tests.watch.battles import fighter, scenario_file
from twgq_fast.analysis.battle import watch


@pytest.fixture(scope="session")
def mmm(tmp_path_factory):
    """A battle with healing and deaths, and its figure as SVG."""
    folder = tmp_path_factory.mktemp("mmm")
    return watch(fighter(folder, "MMM2"), folder / "fight.svg", seed=3, steps=[2, 12])


@pytest.fixture(scope="session")
def odd_names(tmp_path_factory):
    """A battle whose names look like markup, and those names: the map's, then two units'."""
    folder = tmp_path_factory.mktemp("names")
    names = "<b>$map_{ $data &amp; \"'", "</script><b>$x^$ <!--<script>", "__proto__"
    scenario = scenario_file(
        folder / f"{names[0]}.yaml",
        units={name: {"like": "marine"} for name in names[1:]},
        allies=[{"unit": names[1], "count": 2}],
        enemies=[{"unit": names[2], "count": 2}],
    )
    return watch(fighter(folder, scenario), folder / "odd.svg", steps=[4]), names
