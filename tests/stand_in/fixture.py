"""The `stand_in` fixture, which tests/conftest.py offers to every test."""

from contextlib import suppress

import psutil
import pytest

from tests.stand_in.installation import install, running


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """`stand_in(**behaviour)` installs the stand-in, sets SC2PATH and returns it."""
    pytest.importorskip("pysc2", reason="pysc2 is not installed; see docs/starcraft.md")
    folder = tmp_path / "StarCraftII"

    def set_up(**behaviour):
        monkeypatch.setenv("SC2PATH", str(folder))
        return install(folder, **behaviour)

    yield set_up
    for process in running(folder) if folder.exists() else ():
        with suppress(psutil.NoSuchProcess):
            process.kill()
