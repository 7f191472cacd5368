"""The compact files that stand in for a sweep's run folders."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from twgq_fast import watch
from twgq_fast.analysis.curves import curves_file
from twgq_fast.analysis.curves.run import RETURN, WINS
from twgq_fast.analysis.curves.search import read_runs
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file

OURS = Path(__file__).parent / "data"
BATTLE = "battle.npz"
EDGE_METRICS = {
    "edge_weight_mean": "Mean",
    "edge_weight_std": "Standard deviation",
    "edge_weight_strong": "Share above 0.3",
}
LAST_TESTS = 5  # that a final win rate is the mean of
_MOST_BATTLES = 10


def keep_curves(folder: Path, out: Path) -> Path:
    """Write the curves of the sweep in `folder` to a CSV file in `out`."""
    notes: list[str] = []
    runs = read_runs([folder], [], [WINS, RETURN, "q_total", *EDGE_METRICS], notes)
    if notes:  # such as a damaged run, which would be missing for good
        raise UserError("\n".join(notes))
    file = out / f"{folder.resolve().name}.csv"
    replace_file(file, curves_file.dump([run for run in runs if run.is_finished]))
    return file


def keep_battle(folders: Sequence[Path], out: Path) -> Path:
    """Record the first battle that the best TWG-Q run on MMM2 wins, or else the last one tried."""
    runs = [
        run
        for run in read_runs(folders, [], [WINS], [])
        if (run.map, run.algo, run.label) == ("MMM2", "twgq", "") and run.is_finished
    ]
    if not runs:
        raise UserError("there is no finished TWG-Q run on MMM2 to record a battle with")
    best = max(runs, key=lambda run: run.columns[WINS][-LAST_TESTS:].mean())
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(_MOST_BATTLES):
            recording = watch(best.source, Path(scratch, str(seed)), seed=seed).recording
            if recording.about.outcome == "won":
                break
    replace_file(out / BATTLE, recording.to_npz())
    return out / BATTLE
