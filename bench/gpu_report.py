"""Build, test, benchmark and train on this machine's GPU, and write one Markdown report.

Run `python bench/gpu_report.py` in a checkout whose dependencies are installed. It installs
nothing, needs no network and ends within 8 minutes.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
TOTAL_SECONDS = 455
GRACE_SECONDS = 10  # for a stage that ran out of time to print what it has


@dataclass(frozen=True)
class Stage:
    name: str
    arguments: list[str]
    limit: float  # seconds


@dataclass(frozen=True)
class Outcome:
    status: str
    seconds: float
    output: str


def stages(device: str, scratch: Path) -> list[Stage]:
    pytest = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    tests = ["tests/kernels", "tests/training/test_learner.py"]
    if find_spec("xdist"):  # compiling the kernels is most of the tests' time
        tests += ["-n", "auto", "--maxprocesses", "6", "--dist", "loadfile"]
    other_device = "cpu" if device == "cuda" else "cuda"
    train = ["train", "--map", "3m", "--device", device, "--set", "stop_at_win_rate=0.9"]
    return [
        Stage("Build", ["setup.py", "-q", "build_ext", "--inplace"], 90),
        Stage("Kernel tests", [*pytest, *tests], 220),
        Stage("Training", ["-m", "twgq_fast", *train, "--out", str(scratch / "run")], 70),
        Stage(
            "Benchmarks",
            [*pytest, "bench", "--benchmark-only", "--benchmark-quiet", "--benchmark-max-time=0.3",
             "-k", f"not {other_device} and not smax and not pool"],
            TOTAL_SECONDS,
        ),
    ]  # fmt: skip


def run(stage: Stage, seconds_left: float) -> Outcome:
    """Run a stage. Past its time it is interrupted, so that it reports, and then killed."""
    paths = [str(ROOT), str(ROOT / "kernels"), os.environ.get("PYTHONPATH", "")]
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            [sys.executable, "-u", *stage.arguments],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            stdout=log,
            stderr=log,
        )
        try:
            failed = process.wait(max(min(stage.limit, seconds_left), 0))
            status = "failed" if failed else "passed"
        except subprocess.TimeoutExpired:
            status = "ran out of time"
            process.send_signal(signal.SIGINT)
            try:
                process.wait(GRACE_SECONDS if seconds_left > 0 else 0)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        log.seek(0)
        return Outcome(status, time.monotonic() - start, log.read())


def report(title: str, outcomes: dict[str, Outcome], scratch: Path) -> str:
    lines = [f"# {title}", "", "| Stage | Result | Seconds |", "|---|---|---|"]
    lines += [f"| {name} | {o.status} | {o.seconds:.0f} |" for name, o in outcomes.items()]
    sections = {name: outcome.output for name, outcome in outcomes.items()}
    if (summary := scratch / "run" / "summary.json").exists():
        sections["Training summary"] = json.dumps(json.loads(summary.read_text()), indent=2)
    for name, output in sections.items():
        if output.strip():
            lines += ["", f"## {name}", "", "```", *output.strip().splitlines()[-250:], "```"]
    # The report is meant to be shared, so it names no folder of this machine.
    text = "\n".join(lines).replace(str(scratch), "$TMP").replace(f"{ROOT}/", "")
    return text.replace(f"{sys.prefix}/", "$PREFIX/") + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    arguments = parser.parse_args()
    on_gpu = arguments.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; --device cpu rehearses without one")
    if not arguments.out.parent.is_dir() or arguments.out.is_dir():
        parser.error(f"--out {arguments.out} must be a file in a folder that exists")
    hardware = torch.cuda.get_device_name() if on_gpu else "Rehearsal on a CPU"
    title = f"{hardware}, torch {torch.__version__}, {date.today()}"

    deadline = time.monotonic() + TOTAL_SECONDS
    outcomes: dict[str, Outcome] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for stage in stages(arguments.device, Path(scratch)):
            outcomes[stage.name] = outcome = run(stage, deadline - time.monotonic())
            print(f"{stage.name}: {outcome.status} in {outcome.seconds:.0f} s", flush=True)
            arguments.out.write_text(report(title, outcomes, Path(scratch)), encoding="utf-8")
    print(f"Wrote {arguments.out}")
    sys.exit(any(outcome.status != "passed" for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
