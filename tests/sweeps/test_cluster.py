import re
import shutil
import signal
import sys

import pytest

from tests.sweeps.following import DUEL, command, rows, saved_steps, summary
from tests.sweeps.loopback import free_port, two_nodes, wait_until
from twgq_fast import train
from twgq_fast.errors import UserError
from twgq_fast.plugins import load_plugins
from twgq_fast.sweeps.driver import sweep
from twgq_fast.sweeps.plan import plan
from twgq_fast.yaml_file import read_yaml

# On a node, it waits while the file `gate` exists, and learns slowly while `brake` does.
PLUGIN = """
import os, time
from sweep_controls import BRAKE, GATE
from twgq_fast.models import Mixer, register

while "luggage" in __file__ and os.path.exists(GATE):
    time.sleep(0.05)

@register("braked")
class Braked(Mixer):
    def forward(self, q, state, choice):
        if os.path.exists(BRAKE):
            time.sleep(0.5)
        return q.sum(-1)
"""


@pytest.fixture(scope="module")
def cluster():
    pytest.importorskip("ray", reason="Ray is not installed; it is in the ray extra")
    with two_nodes() as started:
        yield started


def test_a_run_that_no_node_can_hold_is_refused(cluster, sweep_file, tmp_path):
    address, environment, _ = cluster
    file = sweep_file({"device": "cuda"})
    with command(file, "--out", tmp_path, "--address", address, env=environment) as process:
        shown = process.stdout.read()
        assert process.wait() == 2
    assert re.search("3m/twgq: a run needs a GPU.* 1 CPUs, 0 GPUs and 4.0 GB", shown)


def test_sigterm_brings_the_saved_state_home(cluster, sweep_file, tmp_path):
    address, environment, _ = cluster
    file, folder = sweep_file({"steps": 10**9, "replay_episodes": 20}), tmp_path / "3m/twgq/seed-0"
    with command(file, "--out", tmp_path, "--address", address, env=environment) as process:
        wait_until(lambda: len(rows(folder)) > 1)
        process.terminate()
        shown = process.stdout.read()
        assert process.wait() == 128 + signal.SIGTERM, shown
    assert summary(folder)["status"] == "interrupted"
    assert saved_steps(folder) == summary(folder)["env_steps"] >= 200


def test_a_sweep_outlives_a_worker_and_a_node(cluster, sweep_file, tmp_path):
    address, environment, (head, second) = cluster
    inputs, out, gate, brake = (tmp_path / name for name in ("inputs", "out", "gate", "brake"))
    inputs.mkdir()
    (inputs / "duel.yaml").write_text(DUEL)
    (inputs / "mine.py").write_text(PLUGIN)
    (inputs / "sweep_controls.py").write_text(f"GATE, BRAKE = {str(gate)!r}, {str(brake)!r}")
    load_plugins([inputs / "mine.py"])
    settings = {"mixer": "braked", "checkpoint_seconds": 0.5}
    file = sweep_file(settings, maps=["inputs/duel.yaml"], seeds=2)
    train(plan(file, {"steps": 50})[0].config, inputs / "first")
    file = sweep_file(
        settings | {"steps": 2000, "test_interval": 100, "init_from": "inputs/first"},
        maps=["inputs/duel.yaml"],
        seeds=2,
    )
    runs = plan(file, {})
    unbroken = [train(run.config, tmp_path / "alone" / run.name) for run in runs]
    folders = [out / run.name for run in runs]

    gate.touch()
    brake.touch()
    options = "--out", out, "--address", address, "--plugin", inputs / "mine.py"
    with command(file, *options, env=environment) as process:
        for node in head, second:
            wait_until(lambda node=node: any(node.scratch.glob("*/luggage/init_from.*")))
        shutil.rmtree(inputs)  # the nodes must do without the driver's files
        gate.unlink()
        wait_until(lambda: all(saved_steps(folder) > 100 for folder in folders))
        saved = list(map(saved_steps, folders))
        assert all(len(rows(f)) > 1 and not (f / "summary.json").exists() for f in folders)
        [worker] = head.workers()
        second.kill()
        worker.kill()
        brake.unlink()
        shown = process.stdout.read()
        assert process.wait() == 0, shown

    for run, folder, steps, alone in zip(runs, folders, saved, unbroken, strict=True):
        assert f"{run.name}: its worker was lost" in shown
        [resumed] = re.findall(rf"{run.name}: resumed after ([0-9,]+) steps", shown)
        assert steps <= int(resumed.replace(",", "")) < 2000
        assert summary(folder)["weights_sha256"] == alone["weights_sha256"]
        expected = [
            (row["env_steps"], row["test_return"]) for row in rows(tmp_path / "alone" / run.name)
        ]
        assert [(row["env_steps"], row["test_return"]) for row in rows(folder)] == expected
        assert saved_steps(folder) == alone["env_steps"]
        assert read_yaml(folder / "config.yaml")["init_from"] == str(inputs / "first")
        assert len(list(folder.glob("events.*"))) == 1
    wait_until(lambda: not any(head.scratch.glob("twgq-sweep-*")))


def test_an_address_without_a_cluster_is_refused(sweep_file, tmp_path):
    pytest.importorskip("ray", reason="Ray is not installed; it is in the ray extra")
    with pytest.raises(UserError, match=r"cannot reach a Ray cluster at 127\.0\.0\.1"):
        sweep(sweep_file(), tmp_path, address=f"127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match="expected the head's HOST:PORT"):
        sweep(sweep_file(), tmp_path, address="127.0.0.1")


def test_the_missing_extra_is_named(sweep_file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UserError, match=r'pip install "\.\[ray\]"'):
        sweep(sweep_file(), tmp_path, address="auto")
