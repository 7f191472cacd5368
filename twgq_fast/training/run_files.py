"""What a run folder holds. Plots and Ray's workers look there, so nothing here imports torch."""

import json
import re
from pathlib import Path
from typing import Any

from twgq_fast.errors import UserError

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


def read_summary(run: Path) -> dict[str, Any] | None:
    """That of the run folder `run`, which has none while it trains."""
    file = run / SUMMARY
    try:
        summary: dict[str, Any] = json.loads(file.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {file}: {error}") from None
    match summary:
        case {"status": str(), "env_steps": int()}:
            return summary
    raise UserError(f"cannot read {file}: it lacks a run's status or env_steps")
