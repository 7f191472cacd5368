"""Build, test, benchmark and train on this machine's GPU, and write one Markdown report.

Run `python bench/gpu_report.py [PART]` in a checkout whose dependencies are installed. It installs
nothing and needs no network, and each part ends within 8 minutes.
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
GPU_TESTS = ("learner", "graphs", "graphed_update", "device_acting", "exchange", "methods")
OP_BENCHMARKS = ("kernels", "gru", "acting")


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


def stages(part: str, device: str, scratch: Path) -> list[Stage]:
    pytest = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    tests = ["tests/kernels", "tests/envs/test_device_simulator.py"]
    tests += [f"tests/training/test_{name}.py" for name in GPU_TESTS]
    if find_spec("xdist"):  # compiling the kernels is most of the tests' time
        tests += ["-n", "auto", "--maxprocesses", "8", "--dist", "loadfile"]
    other_device = "cpu" if device == "cuda" else "cuda"
    bench = [*pytest, "--benchmark-only", "--benchmark-quiet", "--benchmark-max-time=0.3"]
    bench += ["-k", f"not {other_device}"]
    train = ["-m", "twgq_fast", "train", "--device", device, "--out", str(scratch / "run")]
    chosen = {
        "check": [
            Stage("Tests", [*pytest, *tests], 280),
            Stage("Training", [*train, "--map", "3m", "--set", "stop_at_win_rate=0.9"], 90),
        ],
        "update": [
            Stage(
                "Training", [*train, "--map", "MMM2", "--preset", "paper", "--steps", "2e6"], 170
            ),
            Stage("Update", [*bench, "bench/test_update.py"], TOTAL_SECONDS),
        ],
        "ops": [
            Stage("Ops", [*bench, *(f"bench/test_{name}.py" for name in OP_BENCHMARKS)], 260),
            Stage("End to end", [*bench, "bench/test_training.py"], TOTAL_SECONDS),
        ],
    }
    return [Stage("Build", ["setup.py", "-q", "build_ext", "--inplace"], 120), *chosen[part]]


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
    parser.add_argument("part", nargs="?", choices=["check", "update", "ops"], default="check")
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
        for stage in stages(arguments.part, arguments.device, Path(scratch)):
            outcomes[stage.name] = outcome = run(stage, deadline - time.monotonic())
            print(f"{stage.name}: {outcome.status} in {outcome.seconds:.0f} s", flush=True)
            arguments.out.write_text(report(title, outcomes, Path(scratch)), encoding="utf-8")
    print(f"Wrote {arguments.out}")
    sys.exit(any(outcome.status != "passed" for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
