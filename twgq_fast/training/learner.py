"""Double Q-learning of the team value on packed batches."""

import copy

import torch
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.models import Choice, Mixer, noise
from twgq_fast.models.layers import flatten_parameters
from twgq_fast.models.networks import Networks
from twgq_fast.training.batch import Batch
from twgq_fast.training.optimizer import Optimizer
from twgq_fast.training.targets import normalized
from twgq_fast.training.tracing import stage
from twgq_kernels import lambda_returns, pick_best

STATISTICS = ("loss", "td_error", "q_total", "grad_norm")


def _mix(mixer: Mixer, q: Tensor, state: Tensor, choice: Choice) -> tuple[Tensor, Tensor | None]:
    """The values [S], or where each agent has its own, one agent's after another's [N S]."""
    mixed = mixer(q, mixer.operand(state), choice)
    value, penalty = mixed if isinstance(mixed, tuple) else (mixed, None)
    return value if value.dim() == 1 else value.T.flatten(), penalty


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
        self._first_key = noise.stream_keys(config.seed, 1, self.weights.device)
        self.edge_logits: Tensor | None = None  # [S, N, N] of the latest batch

    @torch.enable_grad()
    def update(self, batch: Batch) -> Tensor:
        """Take one gradient step. Returns the STATISTICS, left on the device."""
        inputs, state = batch.inputs.to(self._dtype), batch.state.to(self._dtype)
        with stage("forward"):
            keys = self._noise_keys(len(inputs)) if self.networks.agent.is_noisy else None
            q, logits = self.networks.agent(inputs, batch.position, batch.lengths, keys)
            chosen = q.gather(-1, batch.actions[..., None]).squeeze(-1)
            choice = Choice(q, batch.avail_actions, taken=batch.actions)
            q_total, penalty = _mix(self.networks.mixer, chosen, state, choice)
            copies = len(q_total) // len(inputs)
        with stage("targets"), torch.no_grad():
            targets = self._targets(batch, inputs, state, q, copies)
        with stage("backward"):
            row_share = batch.acted / batch.acted.sum()  # each row's weight in a mean
            share = row_share if copies == 1 else (row_share / copies).repeat(copies)
            value = q_total.detach()
            error = value - targets
            weighted = error * share
            loss = self._config.loss_scale * weighted.dot(error)
            # This has the loss's gradient, and fewer steps to go back through.
            slope = q_total.dot(2 * self._config.loss_scale * weighted)
            if penalty is not None:
                penalty = penalty.dot(row_share)
                loss, slope = loss + penalty.detach(), slope + penalty
            # A lone agent has no use for some of a communication module's parameters.
            grads = torch.autograd.grad(slope, self._parameters, materialize_grads=True)
        with stage("optimizer"), torch.no_grad():
            norm = self._optimizer.step(torch.cat([grad.flatten() for grad in grads]), loss)
            self.edge_logits = None if logits is None else logits.detach()
            return torch.stack([loss, share.dot(error.abs()), share.dot(value), norm])

    def _noise_keys(self, rows: int) -> Tensor:
        """[S], which no other update has."""
        first = self._first_key + (self._optimizer.steps.long() << 32)
        return first + torch.arange(rows, device=first.device)

    def _targets(
        self, batch: Batch, inputs: Tensor, state: Tensor, q: Tensor, copies: int
    ) -> Tensor:
        config = self._config
        target_q, _ = self._target.agent(inputs, batch.position, batch.lengths)
        chooser = q if config.double_q else target_q
        best = pick_best(chooser, batch.avail_actions, target_q, backend=config.backend)
        choice = Choice(target_q, batch.avail_actions, scores=chooser)
        value, _ = _mix(self._target.mixer, best, state, choice)
        reward, acted, has_next = (
            column if copies == 1 else column.repeat(copies)
            for column in (batch.reward, batch.acted, batch.has_next)
        )
        if config.normalize_rewards:
            reward, value = normalized(reward, value, self._reward_range, config.gamma)
        rows = reward, value, acted, has_next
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
