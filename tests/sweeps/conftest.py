import sys
from unittest.mock import patch

import pytest

from twgq_fast import plugins
from twgq_fast.yaml_file import dump_yaml

TINY = {
    "steps": 300,
    "batch_size": 2,
    "updates_per_episode": 1,
    "num_envs": 2,
    "test_episodes": 2,
    "test_interval": 200,
    "hidden_width": 16,
    "temporal_width": 16,
    "device": "cpu",
    "sync": True,
    "threads": 1,
}


@pytest.fixture
def sweep_file(tmp_path):
    """`sweep_file(**fields)` writes a sweep of tiny runs, and returns its path."""

    def write(settings=(), **fields):
        path = tmp_path / "study.yaml"
        path.write_text(dump_yaml({"maps": ["3m"], "settings": TINY | dict(settings)} | fields))
        return path

    return write


@pytest.fixture(autouse=True)
def forget_plugins(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with patch.dict(plugins.REGISTERED):
        yield
