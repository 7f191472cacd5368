"""The start-up check of the captured update: it must learn as the plain calls do."""

from typing import Any

import torch

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.errors import TrainingError
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import pack
from twgq_fast.training.episode import Episode, step_layout
from twgq_fast.training.graphed_update import GraphedUpdate
from twgq_fast.training.graphs import ADVICE, changed_alike
from twgq_fast.training.hardware import Machine
from twgq_fast.training.learner import Learner

# Two sizes in turn, with other episodes, idle rows and bootstrapping each time a graph is reused.
LENGTHS = ((9, 3, 5), (2, 1, 2), (4, 12, 2), (1, 3, 1))


def check_update(config: Config, spec: EnvSpec, machine: Machine) -> None:
    """Raise TrainingError unless queued graphs and plain updates change the same state alike."""
    plain, graphed = (
        Learner(Networks(spec, config).to(machine.device), config, machine.dtype) for _ in range(2)
    )
    update = GraphedUpdate(graphed, spec, machine.storage(spec), pause=lambda: None)
    generator = torch.Generator().manual_seed(0)
    batches = [
        [_episode(spec, machine, rows, rows % 3 == 0, generator) for rows in lengths]
        for lengths in LENGTHS
    ]
    before = {name: tensor.clone() for name, tensor in _state(plain).items()}
    # As in a run, the host does not wait between updates, and the targets change between them.
    actual, expected = [], []
    for episodes in batches:
        actual.append(update(episodes).clone())
        graphed.update_target()
    for episodes in batches:
        expected.append(plain.update(pack(episodes, rounded=True)))
        plain.update_target()
    pairs = {
        name: (before[name], tensor, _state(plain)[name])
        for name, tensor in _state(graphed).items()
    }
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        pairs[f"loss in update {index + 1}"] = torch.zeros_like(ours[0]), ours[0], theirs[0]
    for name, tensors in pairs.items():
        if not changed_alike(*tensors):
            raise TrainingError(f"the update's CUDA graphs give a wrong {name}; {ADVICE}")


def _state(learner: Learner) -> dict[str, torch.Tensor]:
    return learner.tensors() | {"weights": learner.weights}


def _episode(
    spec: EnvSpec, machine: Machine, rows: int, bootstraps: bool, generator: torch.Generator
) -> Episode:
    layout = step_layout(spec, machine.storage(spec))
    tensors: dict[str, Any] = {}
    for name, (shape, dtype) in layout.items():
        high = {"actions": spec.n_actions, "avail_actions": 2}.get(name, 1)
        values = torch.rand(rows, *shape, generator=generator) * high
        values = values if dtype.is_floating_point else values.floor().clamp(max=high - 1)
        tensors[name] = values.to(machine.device, dtype)
    return Episode(**tensors, steps=rows - bootstraps, bootstraps=bootstraps)
