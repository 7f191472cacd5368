"""The paper's Figures 2 to 4, from files of curves and a recorded battle."""

from collections.abc import Sequence
from pathlib import Path

from study.data import LAST_TESTS
from twgq_fast import plot
from twgq_fast.analysis.battle import figure
from twgq_fast.analysis.battle.looks import Looks
from twgq_fast.analysis.battle.recording import Recording
from twgq_fast.files import replace_file
from twgq_fast.training.metrics import STRONG_EDGE

METHODS = ("TWG-Q", "QMIX", "QPLEX", "CommNet", "DGN", "DICG", "G2ANet")
TEMPORAL = ("TWG-Q", "* weights")
FIELDS = ("TWG-Q", "Field of *")
SLOW_WEAPONS = ("1m2h_vs_8m", "nuke_vs_cannon")


def draw_paper(curves: Sequence[Path], battle: Path, out: Path, *, ablations: bool) -> None:
    """Each figure of curves gets its table beside it."""
    chosen: dict[str, tuple[Sequence[str], Sequence[str]]] = {"methods": (METHODS, ())}
    if ablations:
        chosen |= {"temporal": (TEMPORAL, SLOW_WEAPONS), "fields": (FIELDS, SLOW_WEAPONS)}
    for name, (methods, maps) in chosen.items():
        picture, table = out / f"{name}.png", out / f"{name}.md"
        plot(curves, out=picture, table=table, methods=methods, maps=maps, smooth=LAST_TESTS)
    draw_battle(battle, out / "graph.png")


def draw_battle(battle: Path, file: Path) -> None:
    recording = Recording.from_npz(battle.read_bytes())
    steps, _ = figure.choose_steps(recording, None)
    replace_file(file, figure.render(Looks(recording, STRONG_EDGE), steps, "png"))
