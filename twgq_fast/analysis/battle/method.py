"""What is shown of the method that plays: its name, and its weights between agents."""

from contextlib import nullcontext

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from twgq_fast.analysis.curves.labels import name_methods
from twgq_fast.analysis.curves.run import OURS, Run
from twgq_fast.analysis.curves.settings import Pooling, own_settings
from twgq_fast.config import Config
from twgq_fast.errors import UserError
from twgq_fast.models.agent import Agent
from twgq_fast.plugins import REGISTERED, blamed
from twgq_fast.training.trained import Trained


def method_name(trained: Trained) -> str:
    """As in the legend of `twgq plot`, which tells an ablation from its method."""
    config = trained.config
    run = Run(
        source=str(trained.file),
        trainer=OURS,
        env=config.env,
        map=config.map,
        algo=trained.algo,
        label="",
        seed=str(config.seed),
        is_finished=True,
        settings=own_settings(config.model_dump(mode="json")),
        columns={},
    )
    return name_methods([run], Pooling.of([run], (), ()))[run]


def weights_of(agent: Agent, config: Config, inputs: Tensor) -> NDArray[np.float32] | None:
    """[T, N, N] for an episode's `inputs` [T, N, I]. Nothing in training calls a user's `edges`."""
    name = config.module("communication")
    culprit = f"the communication module {name!r}"
    with blamed(culprit) if ("communication", name) in REGISTERED else nullcontext():
        weights = agent.cooperation(inputs)
    if weights is None:
        return None
    steps, agents, _ = inputs.shape
    got = list(weights.shape) if isinstance(weights, Tensor) else type(weights).__name__
    if got != (wanted := [steps, agents, agents]):
        raise UserError(f"{culprit} must return a tensor {wanted} from edges, not {got}")
    return weights.detach().float().numpy()
