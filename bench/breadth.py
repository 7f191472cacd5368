"""Time each command on small and large runs: `python bench/breadth.py [CASE ...]`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WIDE = {"hidden_width": 256, "temporal_width": 256, "batch_size": 128}
# Few updates, so that replay fills soon. The case is there for saving and resuming.
FULL = {"replay_episodes": 20_000, "updates_per_episode": 0.01}
CASES = {
    "3m": {"map": "3m", "steps": 100_000},
    "27m_vs_30m": {"map": "27m_vs_30m", "steps": 20_000},
    "wide": {"map": "MMM2", "steps": 12_000, **WIDE},
    "full": {"map": "MMM2", "steps": 900_000, **FULL},
}
COLUMNS = (
    "case",
    "one-step run, s",
    "the same from Python, s",
    "steps/s",
    "the rest of that run, s",
    "state, MB",
    "resume for a step, s",
    "eval of 1,000, s",
)
API = "import json, sys, twgq_fast as t; t.train(t.Config(**json.loads(sys.argv[1])), sys.argv[2])"


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def twgq(*arguments: object) -> float:
    return seconds("-m", "twgq_fast", *arguments)


def train(settings: dict[str, object], out: Path) -> float:
    return twgq("train", "--out", out, *(f"--set={key}={value}" for key, value in settings.items()))


def measure(settings: dict[str, object], scratch: Path) -> list[str]:
    shortest, run = settings | {"steps": 1}, scratch / "run"
    start_up = train(shortest, scratch / "command")
    from_python = seconds("-c", API, json.dumps(shortest), scratch / "api")
    whole = train(settings, run)
    summary = json.loads((run / "summary.json").read_text())
    state = max((run / "checkpoints").glob("state-*"))
    return [
        f"{start_up:.1f}",
        f"{from_python:.1f}",
        f"{summary['env_steps'] / summary['train_seconds']:,.0f}",
        f"{whole - summary['train_seconds']:.1f}",
        f"{sum(file.stat().st_size for file in state.iterdir()) / 1e6:,.0f}",
        f"{twgq('resume', run, '--steps', summary['env_steps'] + 1):.1f}",
        f"{twgq('eval', run, '--episodes', 1000):.1f}",
    ]


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"no case {min(unknown)}; there are {', '.join(CASES)}")
    print(f"twgq --help: {twgq('--help'):.2f} s")
    print(*COLUMNS, sep=" | ")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            print(name, *measure(CASES[name], Path(scratch)), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
