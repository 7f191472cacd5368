"""Checkpoints: safetensors files, which hold numbers and text and cannot run code."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from twgq_fast.config import Config
from twgq_fast.errors import UserError

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True, slots=True)
class Checkpoint:
    """The networks' weights after `env_steps` of the run that `config` describes."""

    config: Config
    env_steps: int
    weights: dict[str, Tensor]

    @classmethod
    def of(cls, networks: nn.Module, config: Config, env_steps: int) -> "Checkpoint":
        weights = {name: w.to("cpu", copy=True) for name, w in networks.state_dict().items()}
        return cls(config=config, env_steps=env_steps, weights=weights)

    def agent_weights(self) -> dict[str, Tensor]:
        weights = self.weights.items()
        return {name.removeprefix("agent."): w for name, w in weights if name.startswith("agent.")}

    def weights_sha256(self) -> str:
        """The hash of every tensor's bytes, in the order of their names."""
        tensors = (self.weights[name].numpy().tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(tensors)).hexdigest()

    def to_bytes(self) -> bytes:
        header = {
            "format_version": FORMAT_VERSION,
            "env_steps": self.env_steps,
            "config": self.config.model_dump(),
        }
        return safetensors.torch.save(self.weights, {"twgq": json.dumps(header)})


def load(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["twgq"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (version := header["format_version"]) != FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version}, and this release reads version "
                f"{FORMAT_VERSION}; upgrade twgq-fast"
            )
        config = Config(**header["config"])
        return Checkpoint(config=config, env_steps=header["env_steps"], weights=weights)
    except (OSError, SafetensorError, json.JSONDecodeError) as error:
        raise UserError(f"{path} is not a readable checkpoint: {error}") from None
    except KeyError as error:
        raise UserError(f"{path} is not a twgq checkpoint: it has no {error} entry") from None
