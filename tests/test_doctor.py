"""`twgq doctor` names each fault with its fix, and fails only for what the user needs."""

import shutil
import sys

import pytest
import torch

from twgq_fast import doctor
from twgq_fast.errors import UserError
from twgq_kernels.tcn import reference


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """No game, no GPU and neither SMAC package, whatever this machine has."""
    monkeypatch.delenv("SC2PATH", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for package in "smac", "smacv2":
        monkeypatch.setitem(sys.modules, package, None)


@pytest.fixture
def report(capsys, monkeypatch):
    """Runs the doctor, and returns its exit status and each check's line."""

    def run(env=None, kernels=False):
        if not kernels:
            monkeypatch.setattr(doctor, "_kernels", lambda: "left out for speed")
        status = doctor.report(env)
        return status, {line[7:21].strip(): line for line in capsys.readouterr().out.splitlines()}

    return run


@pytest.fixture
def shadow(tmp_path, monkeypatch):
    """`shadow(package, {file: text})` puts a made-up package in the place of any real one."""

    def forget(package):
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            yield name, sys.modules.pop(name)

    hidden = {}

    def write(package, files):
        for name, text in ({"__init__.py": ""} | files).items():
            path = tmp_path / "site" / package / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        hidden[package] = dict(forget(package))
        monkeypatch.syspath_prepend(tmp_path / "site")

    yield write
    for package, modules in hidden.items():
        dict(forget(package))
        sys.modules.update(modules)


def failures(lines):
    return {name for name, line in lines.items() if line.startswith("FAILED")}


def test_a_simulator_user_needs_neither_gpu_nor_game(report):
    status, lines = report(kernels=True)
    assert status == 0
    for name in "GPU", "SC2PATH", "game build", "smac maps", "smac", "smacv2":
        assert lines[name].startswith("absent")
    assert "set SC2PATH" in lines["SC2PATH"]
    assert lines["game build"].endswith("see SC2PATH")
    assert "pip install --no-deps git+https://github.com/oxwhirl/smac.git" in lines["smac"]
    assert lines["TensorBoard"].startswith("ok")
    assert lines["kernel check"].startswith("ok")
    assert "(not Triton's) on cpu" in lines["kernel check"]


def test_a_kernel_that_disagrees_with_the_reference_fails(report, monkeypatch):
    exact = reference.sequence
    monkeypatch.setattr(reference, "sequence", lambda *args, **named: 2 * exact(*args, **named))
    status, lines = report(kernels=True)
    assert (status, failures(lines)) == (1, {"kernel check"})
    assert "temporal_conv" in lines["kernel check"]


@pytest.mark.parametrize("env", ["smac", "smacv2"])
def test_a_named_env_needs_the_game_and_its_own_package(report, stand_in, shadow, env):
    status, lines = report(env)
    assert (status, failures(lines)) == (1, {"SC2PATH", "game build", f"{env} maps", env})

    stand_in()
    shadow(env, {"env/__init__.py": "", "env/starcraft2/__init__.py": ""})
    status, lines = report(env)
    assert (status, failures(lines)) == (0, set())
    assert "75689 (4.10), as in" in lines["game build"]


def test_a_broken_sc2path_fails_for_everyone(report, tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(tmp_path / "typo"))
    status, lines = report()
    assert status == 1
    assert "no Versions folder" in lines["SC2PATH"]


def test_faults_in_the_games_folder(report, stand_in):
    sc2path = stand_in(build=69232)
    status, lines = report()
    assert status == 0
    assert "69232; most published results use 75689" in lines["game build"]

    shutil.rmtree(sc2path / "Maps")
    assert "SMAC_Maps.zip" in report("smac")[1]["smac maps"]

    executable = sc2path / "Versions" / "Base69232" / "SC2_x64"
    executable.chmod(0o644)
    status, lines = report()
    assert (status, failures(lines)) == (1, {"game build"})
    assert f"chmod +x {executable}" in lines["game build"]

    executable.unlink()
    assert "SC2_x64 is missing" in report()[1]["game build"]


def test_pypis_smac_is_told_apart_without_being_imported(report, shadow):
    shadow("smac", {"__init__.py": "raise SystemExit('imported')", "facade/__init__.py": ""})
    assert report()[0] == 0
    line = report("smac")[1]["smac"]
    assert line.startswith("FAILED")
    assert "SMAC3" in line
    assert "pip uninstall smac" in line


def test_a_protocol_that_does_not_load(report, shadow):
    failure = "raise TypeError('Descriptors cannot be created directly.')"
    shadow("s2clientprotocol", {"sc2api_pb2.py": failure})
    status, lines = report()
    assert status == 1
    assert "Descriptors cannot be created" in lines["protobuf"]
    assert '".[sc2]"' in lines["protobuf"]


def test_a_tensorboard_that_cannot_start(report, shadow):
    failure = "raise ModuleNotFoundError(\"No module named 'pkg_resources'\")"
    shadow("tensorboard", {"main.py": failure})
    status, lines = report()
    assert (status, failures(lines)) == (1, {"TensorBoard"})
    assert "pip install --upgrade tensorboard protobuf" in lines["TensorBoard"]


def test_a_misspelt_env_is_refused():
    with pytest.raises(UserError, match="did you mean 'smacv2'"):
        doctor.report("smac2")
