"""One battle and its cooperation graph, as a page, a figure and arrays: the paper's Figure 4."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from twgq_fast.analysis.battle import figure, outputs, page
from twgq_fast.analysis.battle.looks import Looks, map_label
from twgq_fast.analysis.battle.playing import record
from twgq_fast.analysis.battle.recording import Recording
from twgq_fast.errors import UserError
from twgq_fast.files import replace_file
from twgq_fast.training.environments import Factory
from twgq_fast.training.matchup import Matchup
from twgq_fast.training.metrics import STRONG_EDGE
from twgq_fast.training.run_files import CHECKPOINTS, CONFIG
from twgq_fast.training.trained import Source


@dataclass(frozen=True, kw_only=True, slots=True)
class Watched:
    page: Path
    figure: Path
    arrays: Path
    recording: Recording
    steps: list[int]  # that the figure shows
    summary: str
    notes: list[str]  # on whatever is not as it was asked for


def watch(
    path: Source,
    out: str | Path | None = None,
    *,
    map_name: str | Path | None = None,
    env: str | None = None,
    seed: int = 0,
    steps: Sequence[int] | None = None,
    threshold: float = STRONG_EDGE,
    figure_format: str | None = None,
    settings: Mapping[str, Any] | None = None,
    env_factory: Factory | None = None,
) -> Watched:
    """Play one greedy episode with what `evaluate` takes, and write a page, a figure and arrays.

    `out` is a folder, or the name of one of the three files. The figure shows `steps`, and
    edges under `threshold` are hidden.
    """
    _check_options(steps, threshold)
    out = None if out is None else Path(out)
    kind = outputs.figure_format(out, figure_format)
    matchup = Matchup(
        "watch",
        path,
        episodes=1,
        map_name=map_name,
        env=env,
        seed=seed,
        device="cpu",
        settings=settings,
        env_factory=env_factory,
    )
    label = f"{map_label(matchup.config.map)[:48]}-seed{matchup.config.seed}"
    with outputs.reserved(out, _home(matchup.trained.file), label, kind) as files:
        recording = record(matchup)
        replace_file(files.arrays, recording.to_npz())
        looks = Looks(recording, threshold)
        replace_file(files.page, page.render(looks).encode())
        shown, notes = figure.choose_steps(recording, steps)
        replace_file(files.figure, figure.render(looks, shown, kind))
    return Watched(
        **files._asdict(),
        recording=recording,
        steps=shown,
        summary=f"{looks.title}: {looks.result}. {looks.source}",
        notes=notes + looks.notes(shown) + figure.font_notes(looks, kind),
    )


def _check_options(steps: Sequence[int] | None, threshold: float) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise UserError(f"threshold is {threshold}; edge weights lie between 0 and 1")
    if steps is None:
        return
    if not 1 <= len(steps) <= figure.MAX_STEPS:
        raise UserError(f"the figure takes 1 to {figure.MAX_STEPS} steps, not {len(steps)}")
    for step in steps:
        if not (isinstance(step, Integral) and int(step) >= 0):
            raise UserError(f"steps has {step!r}; a step is a whole number, counted from 0")


def _home(weights: Path | None) -> Path:
    """The folder `watch` in the run that `weights` belong to, or else in the working folder."""
    if weights is not None and weights.parent.name == CHECKPOINTS:
        run = weights.parent.parent
        if (run / CONFIG).exists():
            return run / "watch"
    return Path("watch")
