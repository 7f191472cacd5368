"""The start-up check of the Triton kernels that a run uses."""

import torch

from twgq_fast.config import Config
from twgq_fast.envs.base import BatchedEnv
from twgq_fast.errors import TrainingError
from twgq_fast.training.hardware import Machine


def check_kernels(
    config: Config, env: BatchedEnv, machine: Machine, *, learns: bool = True
) -> None:
    """Stop unless the Triton kernels, if the run uses them, match the reference at its shapes."""
    if machine.backend != "triton":
        return
    from twgq_kernels import selfcheck

    spec = env.spec
    # The kernels do not specialise on the number of rows, and the float64 reference is large.
    episodes, longest = min(config.batch_size, 32), min(spec.episode_limit, 200)
    lengths = [1 + longest * i // episodes for i in range(episodes)]
    try:
        if config.has_graph:
            selfcheck.check_kernels(
                agents=spec.n_agents,
                temporal_width=config.temporal_width,
                dilations=config.dilations,
                graph_width=config.hidden_width,
                graph_layers=config.graph_layers,
                lengths=lengths,
                slots=env.num_envs,
                dtype=machine.dtype,
                step_dtype=torch.float32,
                device=machine.device,
            )
        for gru_inputs, gru_width in _scanned_grus(config, learns):
            selfcheck.check_value_kernels(
                agents=spec.n_agents,
                gru_inputs=gru_inputs,
                gru_width=gru_width,
                mixer_width=config.mixer_width,
                actions=spec.n_actions,
                lengths=lengths,
                dtype=machine.dtype,
                device=machine.device,
            )
    except selfcheck.KernelMismatch as error:
        raise TrainingError(f"{error}\n`--set kernels=torch` trains without Triton") from error


def _scanned_grus(config: Config, learns: bool) -> list[tuple[int, int]]:
    """The inputs and the width of each GRU that the scan kernels run."""
    width, temporal = config.hidden_width, config.temporal_width
    grus = [(2 * width if config.has_graph else width, width)] if learns else []
    if learns and config.module("temporal") == "gru":
        grus.append((temporal, temporal))
    if config.module("communication") == "g2anet":
        grus.append((2 * width, width))
    return grus
