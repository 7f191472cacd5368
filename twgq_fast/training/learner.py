"""Double Q-learning of the team value on packed batches."""

import copy

import torch
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import Batch
from twgq_fast.training.optimizer import Optimizer
from twgq_fast.training.targets import normalized
from twgq_fast.training.tracing import stage
from twgq_kernels import lambda_returns, pick_best

STATISTICS = ("loss", "td_error", "q_total", "grad_norm")


class Learner:
    """Trains `networks` in place, with matrix operands of `dtype`."""

    def __init__(self, networks: Networks, config: Config, dtype: torch.dtype) -> None:
        self.networks, self._config, self._dtype = networks, config, dtype
        self._target = copy.deepcopy(networks).requires_grad_(False)
        self._parameters = list(networks.parameters())
        self.weights = flatten_parameters(networks)
        self._target_weights = flatten_parameters(self._target)
        self._agent_size = sum(parameter.numel() for parameter in networks.agent.parameters())
        self._optimizer = Optimizer(self.weights, config)
        self._reward_range = self.weights.new_zeros(2)
        self.edge_logits: Tensor | None = None  # [S, N, N] of the latest batch

    @torch.enable_grad()
    def update(self, batch: Batch) -> Tensor:
        """Take one gradient step. Returns the STATISTICS, left on the device."""
        inputs, state = batch.inputs.to(self._dtype), batch.state.to(self._dtype)
        with stage("forward"):
            q, logits = self.networks.agent(inputs, batch.position, batch.lengths)
            q_total = self.networks.mixer(q.gather(-1, batch.actions[..., None]).squeeze(-1), state)
        with stage("targets"), torch.no_grad():
            targets = self._targets(batch, inputs, state, q)
        with stage("backward"):
            share = batch.acted / batch.acted.sum()  # each row's weight in a mean
            value = q_total.detach()
            error = value - targets
            weighted = error * share
            loss = self._config.loss_scale * weighted.dot(error)
            # This has the loss's gradient, and fewer steps to go back through.
            slope = q_total.dot(2 * self._config.loss_scale * weighted)
            grads = torch.autograd.grad(slope, self._parameters)
        with stage("optimizer"), torch.no_grad():
            norm = self._optimizer.step(torch.cat([grad.flatten() for grad in grads]), loss)
            self.edge_logits = None if logits is None else logits.detach()
            return torch.stack([loss, share.dot(error.abs()), share.dot(value), norm])

    def _targets(self, batch: Batch, inputs: Tensor, state: Tensor, q: Tensor) -> Tensor:
        config = self._config
        target_q, _ = self._target.agent(inputs, batch.position, batch.lengths)
        chooser = q if config.double_q else target_q
        best = pick_best(chooser, batch.avail_actions, target_q, backend=config.backend)
        reward, value = batch.reward, self._target.mixer(best, state)
        if config.normalize_rewards:
            reward, value = normalized(reward, value, self._reward_range, config.gamma)
        rows = reward, value, batch.acted, batch.has_next
        return lambda_returns(
            *rows, config.gamma, config.td_lambda, batch.longest, backend=config.backend
        )

    def update_target(self) -> None:
        self._target_weights.copy_(self.weights)

    def agent_weights(self) -> Tensor:
        """A copy of the agent's parameters as one vector."""
        return self.weights[: self._agent_size].clone()

    def tensors(self) -> dict[str, Tensor]:
        """All its state but the weights. Writing to the tensors changes it."""
        optimizer = self._optimizer
        vectors = {
            "target": self._target_weights,
            "mean": optimizer.mean,
            "square": optimizer.square,
        }
        sizes = {name: parameter.numel() for name, parameter in self.networks.named_parameters()}
        # By name, so that a saved state does not depend on the order of the parameters.
        return {"steps": optimizer.steps, "reward_range": self._reward_range} | {
            f"{kind}.{name}": part
            for kind, vector in vectors.items()
            for name, part in zip(sizes, vector.split(list(sizes.values())), strict=True)
        }
