"""The names in a run folder. Plots and Ray's workers read them, so nothing here imports torch."""

import re
from pathlib import Path

CONFIG, SUMMARY, LABEL = "config.yaml", "summary.json", "label.txt"
METRICS, WORKERS = "metrics.jsonl", "workers.jsonl"
LOCK = ".lock"
CHECKPOINTS = "checkpoints"
LATEST, BEST = Path(CHECKPOINTS, "latest.safetensors"), Path(CHECKPOINTS, "best.safetensors")


def numbered_states(checkpoints: Path) -> dict[int, Path]:
    """The saved states in a run's `checkpoints` folder by their numbers, oldest first."""
    found = ((re.fullmatch(r"state-([0-9]+)", p.name), p) for p in checkpoints.glob("state-*"))
    return dict(sorted((int(match[1]), path) for match, path in found if match))


def saved_states(run: Path) -> list[Path]:
    """Those of the run folder `run`, oldest first."""
    return list(numbered_states(run / CHECKPOINTS).values())
