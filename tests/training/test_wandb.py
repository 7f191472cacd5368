"""The real wandb package, offline. What it wrote is read back from its own log files."""

import json
import struct
import sys
from types import SimpleNamespace

import pytest
import yaml

from tests.pool.running import SMALL
from twgq_fast import Config, evaluate, resume, train
from twgq_fast.analysis.curves import plot
from twgq_fast.errors import UserError
from twgq_fast.training import wandb_log
from twgq_fast.training.observer import Observer

wandb = pytest.importorskip("wandb")

SETTINGS = SMALL | {
    "map": "3m",
    "steps": 600,
    "test_interval": 200,
    "test_episodes": 2,
    "num_envs": 2,
    "sync": True,
    "device": "cpu",
    "threads": 1,
}
LOGGED = Config(**SETTINGS, wandb_project="tests")


@pytest.fixture(scope="module", autouse=True)
def offline(tmp_path_factory):
    home = tmp_path_factory.mktemp("wandb")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_SILENT", "true")
        for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC"):
            patch.setenv(name, str(home / name))
        for name in ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE"):
            patch.delenv(name, raising=False)
        yield
        wandb.teardown()


class Listener(Observer):
    def __init__(self, fail_at=None):
        self.warnings, self.fail_at = [], fail_at

    def warned(self, message):
        self.warnings.append(message)

    def tested(self, row):
        if self.fail_at is not None and row["env_steps"] >= self.fail_at:
            raise RuntimeError("a crash")


def rows_of(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def records(data):
    """Of a log in LevelDB's format, for which the package has no reader in Python."""
    block, header = 2**15, struct.Struct("<IHB")
    at, record = len(b":W&B") + 3, b""
    while at < len(data):
        _, length, kind = header.unpack_from(data, at)
        at += header.size + length
        record += data[at - length : at]
        if kind in (1, 4):  # a whole record, or the last part of one
            yield record
            record = b""
        if -at % block < header.size:
            at += -at % block


def latest_log(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    wandb.teardown()  # its service may still be writing when a run has finished
    [path] = (folder / "wandb" / "latest-run").glob("*.wandb")
    log = SimpleNamespace(rows=[], summary={}, axes={})
    for record in map(Record.FromString, records(path.read_bytes())):
        match record.WhichOneof("record_type"):
            case "run":
                log.id, log.project = record.run.run_id, record.run.project
                log.config = values(record.run.config.update)
            case "history":
                row = values(record.history.item)
                log.rows.append({key: row[key] for key in row if not key.startswith("_")})
            case "summary":
                log.summary |= values(record.summary.update)
            case "metric":
                log.axes[record.metric.glob_name] = record.metric.step_metric
            case "exit":
                log.exit_code = record.exit.exit_code
    return log


def test_a_run_logs_its_settings_rows_and_summary(tmp_path, monkeypatch):
    summary = train(LOGGED, tmp_path)
    log = latest_log(tmp_path)
    assert (log.project, log.exit_code, log.axes["*"]) == ("tests", 0, "env_steps")
    assert log.config.items() >= yaml.safe_load((tmp_path / "config.yaml").read_text()).items()
    assert log.rows == rows_of(tmp_path)
    assert len(log.rows) >= 4
    for key in ("status", "env_steps", "test_return", "weights_sha256"):
        assert log.summary[key] == summary[key]

    monkeypatch.setitem(sys.modules, "wandb", None)  # so that any use of it fails
    assert evaluate(tmp_path, episodes=1)["map"] == "3m"
    assert plot(tmp_path).rows[0].at == summary["env_steps"]


def test_a_crashed_run_goes_on_under_its_id_with_every_row(tmp_path):
    train(LOGGED, tmp_path)
    first = latest_log(tmp_path)
    with pytest.raises(RuntimeError, match="a crash"):
        resume(tmp_path, steps=1400, observer=Listener(fail_at=1000))
    assert latest_log(tmp_path).exit_code == 1
    resume(tmp_path)
    last = latest_log(tmp_path)
    assert (last.id, last.config["steps"]) == (first.id, 1400)
    assert last.rows == rows_of(tmp_path)
    assert last.rows[: len(first.rows)] == first.rows


def test_logging_may_begin_at_a_resume_and_does_not_change_the_run(tmp_path):
    plain = train(Config(**SETTINGS | {"steps": 800}), tmp_path / "plain")
    train(Config(**SETTINGS), folder := tmp_path / "late")
    assert not list(folder.glob("wandb*"))
    late = resume(folder, steps=800, settings={"wandb_project": "tests"})
    assert latest_log(folder).rows == rows_of(folder)
    assert late["weights_sha256"] == plain["weights_sha256"]


def test_rows_that_wandb_has_are_not_sent_again(tmp_path, monkeypatch):
    def resumed(**arguments):  # as a server would restore it
        run = init(**arguments)
        run.summary["env_steps"] = 200
        return run

    init = wandb.init
    monkeypatch.setattr(wandb, "init", resumed)
    with (log := wandb_log.WandbLog(LOGGED, tmp_path, pytest.fail)):
        log.start([{"env_steps": steps} for steps in (0, 200, 400)])
    assert latest_log(tmp_path).rows == [{"env_steps": 400}]


def test_the_callers_own_wandb_run_is_left_alone(tmp_path):
    with wandb.init(project="mine", dir=tmp_path) as mine:
        train(LOGGED, tmp_path / "run")
        assert wandb.run is mine
        mine.log({"after": 1})
    assert latest_log(tmp_path).rows == [{"after": 1}]
    assert latest_log(tmp_path / "run").project == "tests"


@pytest.mark.parametrize("step", ["init", "log", "finish"])
def test_a_failure_of_wandb_is_one_warning(tmp_path, monkeypatch, step):
    def fail(*arguments, **options):
        if step == "finish":
            real(*arguments, **options)
        raise wandb.Error("gone away")

    owner = wandb if step == "init" else wandb.sdk.wandb_run.Run
    real, listener = getattr(owner, step), Listener()
    monkeypatch.setattr(owner, step, fail)
    assert train(LOGGED, tmp_path, observer=listener)["status"] == "finished"
    assert listener.warnings == ["W&B failed, and the run goes on without it: gone away"]
    assert len(rows_of(tmp_path)) >= 4


@pytest.mark.parametrize("module", [None, SimpleNamespace()])
def test_a_missing_extra_is_refused_before_the_folder_is_made(tmp_path, monkeypatch, module):
    monkeypatch.setitem(sys.modules, "wandb", module)
    with pytest.raises(UserError, match=r"pip install .*\[wandb\]"):
        train(LOGGED, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_missing_login_is_refused(tmp_path, monkeypatch):
    train(Config(**SETTINGS), tmp_path / "earlier")
    before = (tmp_path / "earlier" / "config.yaml").read_bytes()
    # Only our check is told that W&B is online; the package itself stays offline.
    settings = SimpleNamespace(mode="online", api_key=None, base_url="https://wandb.invalid")
    online = SimpleNamespace(settings=settings)
    monkeypatch.setattr(wandb, "setup", lambda: online)
    monkeypatch.setattr(wandb, "init", lambda **_: pytest.fail("W&B was started"))
    with pytest.raises(UserError, match="wandb login"):
        train(LOGGED, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    with pytest.raises(UserError, match="wandb login"):
        resume(tmp_path / "earlier", steps=800, settings={"wandb_project": "tests"})
    assert (tmp_path / "earlier" / "config.yaml").read_bytes() == before
    with monkeypatch.context() as patch:
        patch.setenv("WANDB_API_KEY", "0" * 40)
        wandb_log.check(LOGGED)
    (tmp_path / "netrc").write_text(f"machine wandb.invalid login user password {'0' * 40}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    wandb_log.check(LOGGED)


def test_a_name_that_wandb_refuses_is_a_users_mistake(tmp_path):
    with pytest.raises(UserError, match=r"wandb_project.*team/project"):
        train(Config(**SETTINGS, wandb_project="team/project"), tmp_path / "run")
    assert not (tmp_path / "run").exists()
