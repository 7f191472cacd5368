"""The way from sampled episodes to an update that suits the machine."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from twgq_fast.envs.base import EnvSpec
from twgq_fast.training.batch import pack
from twgq_fast.training.episode import Episode
from twgq_fast.training.hardware import Machine
from twgq_fast.training.learner import Learner
from twgq_kernels.cpu import PRODUCT_KERNELS


def updater(
    learner: Learner, spec: EnvSpec, machine: Machine, pause: Callable[[], None] = lambda: None
) -> Callable[[Sequence[Episode]], Tensor]:
    """A function from episodes to their update's statistics. `pause` is as in GraphedUpdate."""
    if machine.graphs:
        from twgq_fast.training.graphed_update import GraphedUpdate  # which imports Triton

        return GraphedUpdate(learner, spec, machine.storage(spec), pause)
    # oneDNN compiles a product for each new shape, which costs more than a few idle rows.
    rounded = (
        machine.device.type == "cpu"
        and machine.dtype == torch.bfloat16
        and machine.dtype not in PRODUCT_KERNELS
    )
    return lambda episodes: learner.update(pack(episodes, rounded=rounded))
