"""PyMARL's model files: pickles of tensors, in folders named after their step."""

import io
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch

from twgq_fast.errors import UserError
from twgq_fast.training import old_torch_files
from twgq_fast.training.run_files import LATEST

AGENT = "agent.th"
SUFFIXES = (".th", ".pt", ".pth")


def find_agent(path: Path) -> Path | None:
    """The file `path`, the agent in that folder, or that of its newest step. None if not one."""
    if path.is_file():
        return path if path.suffix.lower() in SUFFIXES else None
    if (path / LATEST).exists():  # a run folder, whatever has been exported into it
        return None
    if (path / AGENT).is_file():
        return path / AGENT
    steps = {file: step for file in path.glob(f"*/{AGENT}") if (step := step_of(file)) is not None}
    return max(steps, key=steps.__getitem__, default=None)


def step_of(file: Path) -> int | None:
    """The environment steps that `file` was saved after, if its folder says."""
    name = file.absolute().parent.name
    return int(name) if name.isdecimal() else None


def read(file: Path) -> object:
    """What `file` holds, on the CPU. Only tensors and plain containers are ever built."""
    try:
        data = file.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from None
    try:
        if not data.startswith(b"PK"):  # a zip archive's signature
            return old_torch_files.load(data)
        with warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        # Torch's own message advises loading the file unsafely. A name that is whole ends its line.
        named = re.search(r"GLOBAL ([\w.]+\.(\w+)) ", str(error))
        if named and f"\n{named[2]}\n".encode() in data:
            raise UserError(
                f"{file} holds more than weights: it refers to {named[1]}, and code from a file "
                "is never run. Save the agent's state_dict() alone"
            ) from None
        raise UserError(
            f"{file} is not a readable file of weights: it is cut short, damaged, or not a "
            "state_dict that torch.save wrote"
        ) from None


def encode(contents: Mapping[str, object]) -> bytes:
    """A file's bytes in the zip format. Torch 2.16 refuses the older one to PyMARL's loader."""
    buffer = io.BytesIO()
    torch.save(contents, buffer)
    return buffer.getvalue()
