"""The game's message classes, in fresh processes where no test has prepared their import."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("s2clientprotocol", reason="s2clientprotocol is in the sc2 extra")

DESCRIBE = """
import importlib, pkgutil, s2clientprotocol
for found in pkgutil.iter_modules(s2clientprotocol.__path__):
    if found.name.endswith("_pb2"):
        module = importlib.import_module(f"s2clientprotocol.{found.name}")
        for name, value in sorted(vars(module).items()):
            if name[0].isupper() and not name.endswith("_FIELD_NUMBER"):
                fields = getattr(getattr(value, "DESCRIPTOR", None), "fields", ())
                numbers = sorted((field.number, field.name) for field in fields)
                print(found.name, name, value if isinstance(value, int) else numbers)
from s2clientprotocol import sc2api_pb2 as api
request = api.Request(action=api.RequestAction())
command = request.action.actions.add().action_raw.unit_command
command.unit_tags.append(2**40)
command.target_world_space_pos.x = 1.5
print(request.SerializeToString())
"""


def describe(prelude, implementation):
    environment = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": implementation}
    command = [sys.executable, "-c", prelude + DESCRIBE]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_the_messages_are_those_of_blizzards_own_modules():
    prelude = "from twgq_fast.envs.games.sc2_install import require_protobuf; require_protobuf()"
    # Only protobuf's slow, pure-Python implementation still runs those modules as they are.
    assert describe(prelude, "upb") == describe("", "python")
