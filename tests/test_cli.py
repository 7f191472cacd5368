import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
import safetensors.torch
import torch

import twgq_fast
from twgq_fast import cli
from twgq_fast.training import checkpoint

COMMAND = [sys.executable, "-m", "twgq_fast"]
SHORT = ["--map", "3M", "--steps", "1e3", "--set", "batch_size=4", "--set", "test_interval=400"]


@pytest.fixture
def twgq(monkeypatch, capsys, tmp_path):
    """Run the command in this process, and return its exit status, output and error output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["twgq", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A piped run in a process that can import neither Triton nor nvtx."""
    folder = tmp_path_factory.mktemp("cli") / "[bold] run"
    script = "import sys; sys.modules.update(triton=None, nvtx=None); import twgq_fast.__main__"
    command = [sys.executable, "-c", script, "train", *SHORT, "--out", folder]
    return folder, subprocess.run(command, capture_output=True, text=True, check=True)


def test_piped_progress_is_plain_lines(trained):
    folder, result = trained
    assert result.stderr == ""
    assert "\x1b" not in result.stdout
    assert f"into {folder}\n" in result.stdout
    lines = [line for line in result.stdout.splitlines() if "/1,000 steps" in line]
    assert len(lines) == 4
    assert all(word in lines[1] for word in ("/s", "left", "test win rate"))


def test_a_terminal_gets_a_live_bar(tmp_path):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    command = [*COMMAND, "train", *SHORT, "--out", tmp_path]
    with subprocess.Popen(command, stdout=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        while b"Saved in" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert b"\x1b[2K" in shown  # a line was redrawn
    assert b"left  test win rate" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits(twgq, tmp_path, number):
    command = [*COMMAND, "train", "--map", "3m", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert "Interrupted" in process.stdout.read()
    assert process.returncode == 128 + number
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["status"] == "interrupted"
    steps = summary["env_steps"] + 500
    status, out, _ = twgq("resume", tmp_path, "--steps", steps, "--set", "test_episodes=5")
    assert status == 0
    assert re.search("(?s)Resuming after.*Finished after.*over 5 simulator episodes", out)


def test_a_run_says_that_it_stopped_at_its_win_rate(twgq):
    status, out, _ = twgq("train", *SHORT, "--set", "stop_at_win_rate=0")
    assert status == 0
    assert "Reached stop_at_win_rate after" in out


def test_version_is_the_one_that_runs_record(twgq, trained):
    summary = json.loads((trained[0] / "summary.json").read_text())
    assert twgq("--version") == (0, f"twgq-fast {summary['versions']['twgq-fast']}\n", "")


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [("--help", "train"), ("train --help", "--preset"), ("--version", "twgq-fast")],
)
def test_help_and_version_import_no_large_library(arguments, shown):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown in result.stdout
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "numpy", "matplotlib"})


def test_eval_repeats_under_a_seed(twgq, trained):
    folder, _ = trained
    status, out, _ = twgq("eval", folder, "--episodes", 300, "--json")
    result = json.loads(out)
    assert (status, result["map"], result["episodes"]) == (0, "3m", 300)
    _, text, _ = twgq("eval", folder / "checkpoints" / "latest.safetensors", "--episodes", 300)
    assert f"return {result['test_return']:.2f}, length {result['test_length']:.1f}" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --map MM2", "did you mean 'MMM2'"),
        ("train --map 3m --stpes 5", "--steps"),
        ("train --map 3m --steps -5", "nearest valid value is 1"),
        ("train --map 3m --device cdua", "did you mean 'cuda'"),
        ("train --map 3m --device cuda:99", "cuda:99, which torch cannot find"),
        ("train --map 3m --device cpu --set kernels=triton", "kernels is triton"),
        ("train --map 3m --config absent.yaml", "cannot read absent.yaml"),
        ("train --map 3m --out /dev/null/run", "cannot create the run folder"),
        ("train", "--map 3m"),
        ("train --map 3m --set env_args.step_mul=4", "the simulator takes none"),
        ("train --map 3m --env smac --set env_args.seed=4", "all workers would share"),
        ("train --map 3m --env factory", "from Python"),
        ("train --map absent --env pettingzoo", "cannot import absent"),
        ("train --map 3m --init-from absent", "absent does not exist"),
        ("resume absent", "absent does not exist"),
        ("resume .", "not a run folder"),
        ("eval absent", "absent does not exist"),
        ("eval .", "not a run folder"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_nothing(twgq, tmp_path, arguments, message):
    status, out, error = twgq(*arguments.split())
    assert (status, out) == (2, "")
    assert message in error
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "failing",
    [
        "import json; json.loads('{')",
        "import importlib; importlib.import_module('absent')",
        "exec(compile('1 / 0', '/usr/lib/python3/dist-packages/library.py', 'exec'))",
    ],
)
def test_a_plugins_failure_within_a_library_names_the_users_line(twgq, tmp_path, failing):
    (tmp_path / "mine.py").write_text(f"\n{failing}")
    status, _, error = twgq("train", "--map", "3m", "--plugin", "mine.py")
    assert status == 2
    assert "mine.py, line 2:" in error


def test_the_lazy_names_can_be_completed_and_imported():
    assert set(twgq_fast.__all__) <= set(dir(twgq_fast))
    assert all(callable(getattr(twgq_fast, name)) for name in twgq_fast.__all__)


def test_eval_refuses_a_map_of_other_sizes(twgq, trained):
    status, _, error = twgq("eval", trained[0], "--map", "8m")
    assert status == 2
    assert "trained on 3m" in error


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_eval_refuses_other_files_without_running_them(twgq, trained, tmp_path, monkeypatch):
    latest = trained[0] / "checkpoints" / "latest.safetensors"
    torch.save(Trap(), "pickle")
    (tmp_path / "cut").write_bytes(latest.read_bytes()[:-100])
    safetensors.torch.save_file({"weight": torch.zeros(1)}, "foreign")
    with monkeypatch.context() as patch:
        saved = checkpoint.load(latest)
        patch.setattr(checkpoint, "FORMAT_VERSION", 99)
        (tmp_path / "newer").write_bytes(saved.to_bytes())
    for name, message in [
        ("pickle", "not a readable checkpoint"),
        ("cut", "not a readable checkpoint"),
        ("foreign", "not a twgq checkpoint"),
        ("newer", "format version 99"),
    ]:
        status, _, error = twgq("eval", name)
        assert status == 2
        assert message in error
    assert not (tmp_path / "sprung").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP is torch's on Linux only")
def test_idle_threads_spin_briefly_so_that_runs_can_share_cores():
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment["OMP_DISPLAY_ENV"] = "verbose"
    result = subprocess.run([*COMMAND, "eval", "."], env=environment, capture_output=True)
    assert b"GOMP_SPINCOUNT = '10000'" in result.stderr
