import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.sweeps.following import DUEL, command, is_gone, rows, saved_steps, summary
from tests.sweeps.loopback import wait_until
from twgq_fast import evaluate, resume, train
from twgq_fast.errors import UserError
from twgq_fast.sweeps import folders
from twgq_fast.sweeps.driver import sweep
from twgq_fast.sweeps.plan import plan

FAULTY = """
import os, signal
from twgq_fast.models import Mixer, register

@register("raises")
class Raises(Mixer):
    def __init__(self, spec, config):
        super().__init__(spec, config)
        self.calls = 0

    def forward(self, q, state, choice):
        self.calls += 1
        if self.calls == 3 and "MENDED" not in os.environ:
            self.fail()
        return q.sum(-1)

    def fail(self):
        raise KeyError("my bug")

@register("dies")
class Dies(Raises):
    def fail(self):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def statuses(file, out, **settings):
    return [result.status for result in folders.survey(out, plan(file, settings))]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def unbroken(file, folder, **settings):
    """The hash of the weights that `train` gives for the file's first run."""
    return train(plan(file, settings)[0].config, folder)["weights_sha256"]


@pytest.fixture
def done(sweep_file, tmp_path):
    """A sweep of one run on a scenario file, finished without the cost of a process."""
    (tmp_path / "duel.yaml").write_text(DUEL)
    file, out = sweep_file({"precision": "fp32"}, maps=["duel.yaml"]), tmp_path / "out"
    [run] = plan(file, {})
    folders.prepare(out / run.name, run)
    resume(out / run.name)
    return file, out, out / run.name


def test_runs_are_ordinary_and_a_rerun_does_only_what_is_new(sweep_file, tmp_path):
    methods = [{"Short / é": {"receptive_field": 4}}, "qmix"]
    file, out = sweep_file(methods=methods), tmp_path / "out"
    assert [result.status for result in sweep(file, out, dry_run=True)] == ["new"] * 2
    assert not out.exists()

    short, qmix = sweep(file, out)
    assert short.summary["weights_sha256"] == unbroken(file, tmp_path / "alone")
    assert (short.folder / "label.txt").read_text(encoding="utf-8") == "Short / é\n"
    assert not (qmix.folder / "label.txt").exists()
    assert evaluate(qmix.folder, episodes=2)["algo"] == "qmix"

    before = stamps(short.folder)
    methods[1] = {"qmix": {"steps": 600}}
    results = sweep(sweep_file(methods=methods, seeds=2), out, jobs=3)
    assert [result.status for result in results] == ["finished"] * 4
    assert stamps(short.folder) == before
    assert results[1].summary["env_steps"] >= 600
    resumed = f"Resuming after {qmix.summary['env_steps']:,} steps"
    assert resumed in (qmix.folder / "log.txt").read_text()
    assert len({result.summary["weights_sha256"] for result in results}) == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 0.01}, "learning_rate was 0.0007, and is now 0.01"),
        ({"precision": "auto"}, "precision was fp32, and is now auto"),
        ({"steps": 200}, "steps was 300, and it has played past 200"),
    ],
)
def test_changed_settings_are_refused(done, settings, message):
    file, out, folder = done
    before = stamps(folder)
    with pytest.raises(UserError, match=f"seed-0: {message}"):
        sweep(file, out, settings=settings)
    assert stamps(folder) == before


def test_a_scenario_is_known_by_its_content_wherever_the_project_lies(done, tmp_path_factory):
    file, _, _ = done
    moved = shutil.copytree(file.parent, tmp_path_factory.mktemp("moved") / "project")
    assert statuses(moved / file.name, moved / "out", threads=2) == ["finished"]
    (moved / "duel.yaml").write_text(DUEL.replace("30", "31"))
    with pytest.raises(UserError, match="its scenario was another"):
        statuses(moved / file.name, moved / "out")


def test_other_folders_are_left_alone(done):
    file, out, folder = done
    with pytest.raises(UserError, match="is a run folder"):
        sweep(file, folder)
    with pytest.raises(UserError, match="cannot create the folder"):
        sweep(file, file)
    (folder / folders.REQUESTED).unlink()
    with pytest.raises(UserError, match="no sweep made it"):
        sweep(file, out)


def test_a_damaged_summary_is_named(done):
    file, out, folder = done
    for text in "{", "[1]", "{}", '{"status": "finished"}':
        (folder / "summary.json").write_text(text)
        for go_on in lambda: sweep(file, out), lambda: resume(folder):
            with pytest.raises(UserError, match=r"cannot read .*summary\.json"):
                go_on()


def test_a_run_that_never_started_takes_new_settings(sweep_file, tmp_path):
    [run] = plan(file := sweep_file(), {})
    folders.prepare(tmp_path / run.name, run)
    assert statuses(file, tmp_path, gamma=0.5) == ["new"]


def test_failed_runs_are_named_and_stop_no_others(sweep_file, tmp_path, monkeypatch):
    plugin, out = tmp_path / "faulty.py", tmp_path / "out"
    plugin.write_text(FAULTY)
    file = sweep_file(methods=[*({name: {"mixer": name}} for name in ("raises", "dies")), "qmix"])
    with command(file, "--out", out, "--plugin", plugin, "--jobs", 1) as process:
        shown = process.stdout.read()
        assert process.wait() == 1
    assert "3 runs: 2 failed, 1 finished" in shown
    assert "3m/dies/seed-0: its process ended with signal 9" in shown
    assert "my bug" in shown
    assert "Traceback" not in shown
    assert str(log := out / "3m/raises/seed-0/log.txt") in shown
    assert "my bug" in log.read_text()

    monkeypatch.setenv("MENDED", "1")
    assert [result.status for result in sweep(file, out, plugins=[plugin])] == ["finished"] * 3
    assert "my bug" in log.read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_saves_the_runs_and_leaves_no_process(sweep_file, tmp_path, number):
    file, out = sweep_file({"steps": 10**9, "replay_episodes": 20}, seeds=2), tmp_path / "out"
    folder = out / "3m/twgq/seed-0"
    with command(file, "--out", out, "--jobs", 1) as process:
        wait_until(lambda: len(rows(folder)) > 1)
        with pytest.raises(UserError, match="in use by a sweep"):
            sweep(file, out)
        family = psutil.Process(process.pid).children(recursive=True)
        # A scheduler sends SIGTERM to every process of a job.
        for target in [process, *family] if number == signal.SIGTERM else [process]:
            target.send_signal(number)
        shown = process.stdout.read()
        assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: all(map(is_gone, family)))
    assert number == signal.SIGKILL or "2 runs: 1 interrupted, 1 new" in shown
    assert summary(folder)["status"] == "interrupted"
    assert saved_steps(folder) == summary(folder)["env_steps"] >= 200
    assert statuses(file, out) == ["unfinished", "new"]

    if number == signal.SIGKILL:
        steps = saved_steps(folder) + 200
        [result] = sweep(file := sweep_file({"steps": steps, "replay_episodes": 20}), out)
        assert result.summary["weights_sha256"] == unbroken(file, tmp_path / "alone")


def test_workers_follow_the_run_s_share_of_the_cores(sweep_file, tmp_path):
    pytest.importorskip("mpe2")
    settings = {"env": "pettingzoo", "num_envs": None, "steps": 100, "sync": False}
    file = sweep_file(settings, maps=["mpe2.simple_v3"])
    [result] = sweep(file, tmp_path)
    assert result.status == "finished"
    assert "num_envs: 2\n" in (result.folder / "config.yaml").read_text()
    assert statuses(file, tmp_path) == ["finished"]


def test_the_fork_server_imports_nothing_that_asks_cuda():
    """A run could not use a GPU after that, and would not see the one that it is given."""
    program = (
        "import torch\n"
        "torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = None\n"
        "import twgq_fast.sweeps.work"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
