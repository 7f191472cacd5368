"""Checkpoints: safetensors files, which hold numbers and text and cannot run code."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.errors import UserError

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True, slots=True)
class Checkpoint:
    """The networks' weights after `env_steps` of the run that `config` describes."""

    config: Config
    env_steps: int
    weights: dict[str, Tensor]
    score: tuple[float, float] | None = None  # the win rate and return of their test

    @classmethod
    def of(cls, networks: nn.Module, config: Config, env_steps: int) -> "Checkpoint":
        weights = {name: w.to("cpu", copy=True) for name, w in networks.state_dict().items()}
        return cls(config=config, env_steps=env_steps, weights=weights)

    def copy_into(self, module: nn.Module, map_name: str, prefix: str = "") -> None:
        """Give the weights whose names start with `prefix` to `module`, built for `map_name`."""
        named = self.weights.items()
        weights = {name.removeprefix(prefix): w for name, w in named if name.startswith(prefix)}
        try:
            module.load_state_dict(weights)
        except RuntimeError:
            raise UserError(
                f"the checkpoint was trained on {self.config.map} in {self.config.env}, and its "
                f"weights do not fit the agents, observations and actions of {map_name} here"
            ) from None

    def weights_sha256(self) -> str:
        """The hash of every tensor's bytes, in the order of their names."""
        tensors = (self.weights[name].numpy().tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(tensors)).hexdigest()

    def to_bytes(self) -> bytes:
        config = self.config.model_dump()
        return encode(self.weights, env_steps=self.env_steps, config=config, score=self.score)


def encode(tensors: dict[str, Tensor], **header: object) -> bytes:
    text = json.dumps({"format_version": FORMAT_VERSION} | header)
    return safetensors.torch.save(tensors, {"twgq": text})


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report what goes wrong in the block as a fault of the file at `path`."""
    try:
        yield
    except (UserError, torch.OutOfMemoryError):
        raise
    except KeyError as error:
        raise UserError(f"{path} is not a twgq checkpoint: it has no {error} entry") from None
    except (OSError, SafetensorError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise UserError(f"{path} is not a readable checkpoint: {error}") from error


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    with reading(path), safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {})["twgq"])
        if (version := header["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise UserError(
                f"{path} has format version {version}, and this release reads versions up to "
                f"{FORMAT_VERSION}; upgrade twgq-fast"
            )
        yield file, header


def check_whole(path: Path) -> None:
    """Refuse a file whose header or length is wrong, without reading its tensors."""
    with _opened(path):
        pass


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header of a file that `encode` made."""
    with _opened(path) as (file, header):
        return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118


def load(path: Path) -> Checkpoint:
    weights, header = read(path)
    with reading(path):
        score = header.get("score")
        return Checkpoint(
            config=Config(**header["config"]),
            env_steps=header["env_steps"],
            weights=weights,
            score=None if score is None else (score[0], score[1]),
        )
