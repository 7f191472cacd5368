"""The padded reference's update as others would run it: step by step, and tuned to its fastest.

Each baseline takes over a ReferenceLearner and evaluates the same weights in another way. Shapes:
B episodes, T steps, N agents.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twgq_fast.models.reference import ReferenceAgent, ReferenceGraph
from twgq_fast.models.reference.temporal import sinusoids
from twgq_fast.training.reference import PaddedBatch, ReferenceLearner

Update = Callable[[], Tensor]  # does one update and returns its loss
Recurrence = Callable[[nn.GRU, Tensor], Tensor]  # inputs [T, B N, 2 H] -> states [T, B N, H]
Stepper = Callable[[Tensor], Tensor]  # takes each step [B, N, C] in turn, and remembers

compiled = partial(torch.compile, dynamic=False)


def padded(learner: ReferenceLearner, batch: PaddedBatch, dtype: torch.dtype) -> Update:
    """The reference as it is, with whole-sequence `nn.GRU`."""
    return partial(_update, learner, learner, batch, dtype)


def loop_over_time(
    learner: ReferenceLearner, batch: PaddedBatch, dtype: torch.dtype, noise: Tensor | None = None
) -> Update:
    """PyMARL's way: the online and the target agent are each called once per step."""
    _wrap_agents(learner, SteppedAgent)
    return partial(_update, learner, partial(learner, noise=noise), batch, dtype)


def compiled_padded(
    learner: ReferenceLearner, batch: PaddedBatch, dtype: torch.dtype, *, cell: bool = False
) -> Update:
    """The fastest form: all compiled but `nn.GRU`, and on a GPU one CUDA graph.

    With `cell`, a loop over a compiled cell replaces `nn.GRU`.
    """
    torch.compiler.reset()  # after eight shapes it would stop compiling
    on_gpu = batch.inputs.is_cuda
    _wrap_agents(learner, partial(TunedAgent, recurrence=_cell_by_cell if cell else _whole))
    learner.optimizer = type(learner.optimizer)(
        learner.trained, **learner.optimizer.defaults | {"foreach": True, "capturable": on_gpu}
    )
    # Replay could hold the batch in this layout and dtype, so the conversion is not timed.
    batch = PaddedBatch(*(field.contiguous() for field in batch))._replace(
        inputs=batch.inputs.to(dtype).transpose(0, 1).contiguous().transpose(0, 1),
        state=batch.state.to(dtype).contiguous(),
    )
    update = partial(_update, learner, compiled(learner), batch, dtype)
    return captured(update) if on_gpu else update


def _update(
    learner: ReferenceLearner,
    loss_of: Callable[[PaddedBatch], Tensor],
    batch: PaddedBatch,
    dtype: torch.dtype,
) -> Tensor:
    with torch.autocast(batch.inputs.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        loss = loss_of(batch)
    learner.descend(loss)
    return loss.detach()


def _wrap_agents(learner: ReferenceLearner, wrap: Callable[[ReferenceAgent], nn.Module]) -> None:
    learner.agent, learner.target_agent = wrap(learner.agent), wrap(learner.target_agent)


def captured(update: Update) -> Update:
    """One CUDA graph of `update`, by PyTorch's recipe for a whole training step."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            update()
    with torch.cuda.graph(graph, stream=stream):
        loss = update()

    def replay() -> Tensor:
        graph.replay()
        return loss

    replay.update = update  # the graph reads the batch and weights that this keeps alive
    return replay


class SteppedAgent(nn.Module):
    """Any method's agent one step at a time. Temporal modules keep their past: none is redone."""

    def __init__(self, agent: ReferenceAgent) -> None:
        super().__init__()
        self.agent = agent

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """[B, T, N, I] and any noise [B, T, N, N] -> Q-values [B, T, N, A]"""
        agent, graph, steps = self.agent, self.agent.graph, inputs.shape[1]
        weigh = (lambda x: None) if graph is None else _stepped_weights(graph, steps)
        gru = _stepped_gru(agent.psi_gru)
        q = []
        for t, x in enumerate(inputs.unbind(1)):
            x = x.contiguous()
            h = gru(agent.before_gru(x, weigh(x)))
            q.append(agent.after_gru(h, x, None if noise is None else noise[:, t]))
        return torch.stack(q, dim=1)


def _stepped_weights(graph: ReferenceGraph, steps: int) -> Stepper:
    """Inputs -> edge weights"""
    match graph.config.temporal:
        case "tcn":
            temporal = _stepped_tcn(graph.temporal)
        case "gru":
            temporal = _stepped_gru(graph.temporal.gru)
        case "attention":
            temporal = _stepped_attention(graph.temporal.attention, steps)
        case _:  # the rest have no past
            return graph.edge_weights
    return lambda x: torch.sigmoid(graph.phi_w(temporal(graph.project(x))))


def _stepped_tcn(layers: nn.Sequential) -> Stepper:
    histories: list[list[Tensor]] = [[] for _ in layers]

    def step(u: Tensor) -> Tensor:
        for layer, history in zip(layers, histories, strict=True):
            if not history:
                history += [torch.zeros_like(u)] * (2 * layer.dilation)
            history.append(u)
            taps = [history[-1 - j * layer.dilation] for j in range(3)]
            u = u + layer.residual(F.relu(layer.conv(torch.cat(taps, dim=-1))))
        return u

    return step


def _stepped_gru(gru: nn.GRU) -> Stepper:
    h = None

    def step(x: Tensor) -> Tensor:
        nonlocal h
        if h is None:
            h = x.new_zeros(x.shape[0] * x.shape[1], gru.hidden_size)
        h = torch.gru_cell(x.flatten(0, 1), h, *gru.all_weights[0])
        return h.unflatten(0, x.shape[:2])

    return step


def _stepped_attention(attention: nn.MultiheadAttention, steps: int) -> Stepper:
    positions = sinusoids(steps, attention.embed_dim).to(attention.in_proj_weight)
    cache: list[Tensor] = []  # keys and values [B N, heads, T, C / heads]
    t = 0

    def step(u: Tensor) -> Tensor:
        nonlocal t
        u = u + positions[t]
        projected = F.linear(u, attention.in_proj_weight, attention.in_proj_bias)
        q, *new = projected.view(-1, 3, attention.num_heads, 1, attention.head_dim).unbind(1)
        if torch.is_grad_enabled():  # autograd forbids writing into what it has saved
            cache[:] = [torch.cat(both, 2) for both in zip(cache, new, strict=True)] if t else new
            k, v = cache
        else:
            cache[:] = cache or [x.new_empty(*x.shape[:2], steps, x.shape[3]) for x in new]
            for past, x in zip(cache, new, strict=True):
                past[:, :, t : t + 1] = x
            k, v = (past[:, :, : t + 1] for past in cache)
        t += 1
        return u + attention.out_proj(F.scaled_dot_product_attention(q, k, v).reshape(u.shape))

    return step


class TunedAgent(nn.Module):
    """TWG-Q's agent in the form that compiles best.

    Compiled as it is written, the reference runs slower on a CPU than uncompiled, because its
    padding and slicing become masked loops.
    """

    def __init__(self, agent: ReferenceAgent, recurrence: Recurrence) -> None:
        super().__init__()
        self.agent, self.recurrence = agent, recurrence

    def forward(self, inputs: Tensor, noise: None = None) -> Tensor:
        """[B, T, N, I], best with time outermost in memory -> Q-values [B, T, N, A]"""
        agent, graph = self.agent, self.agent.graph
        x = inputs.transpose(0, 1)
        u = graph.project(x)
        for layer in graph.temporal:
            taps = [u, _delayed(u, layer.dilation), _delayed(u, 2 * layer.dilation)]
            u = u + layer.residual(_Relu.apply(layer.conv(torch.cat(taps, dim=-1))))
        eye = torch.eye(x.shape[2], device=x.device)
        adjacency = torch.sigmoid(graph.phi_w(u)) * (1 - eye) + eye  # the clamp, with no mask
        f = g = _Relu.apply(agent.phi_obs(x))
        for layer in graph.layers:
            g = _Relu.apply(layer(adjacency @ g))
        h = self.recurrence(agent.psi_gru, torch.cat([f, g], dim=-1).flatten(1, 2))
        return agent.phi_q(h).unflatten(1, x.shape[1:3]).transpose(0, 1)


class _Relu(torch.autograd.Function):
    """A ReLU for which the compiler saves no boolean mask, whose CPU code is slow."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = F.relu(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad * ctx.saved_tensors[0].sign()


def _delayed(u: Tensor, steps: int) -> Tensor:
    """u(t - steps), zero before the first step. Unlike a slice, a split has a plain backward."""
    kept, dropped = u.split([len(u) - steps, steps])
    return torch.cat([torch.zeros_like(dropped), kept])


@torch.compiler.disable
def _whole(gru: nn.GRU, x: Tensor) -> Tensor:
    if x.is_cuda and x.dtype == torch.bfloat16:
        x = x.half()  # PyTorch gives cuDNN no bf16 input, and would loop over the steps itself
    return gru(x)[0]


@torch.compiler.disable
def _cell_by_cell(gru: nn.GRU, x: Tensor) -> Tensor:
    """The GRU with its gates fused, which `nn.GRU` does not do on a CPU."""
    weight, bias = gru.weight_hh_l0.to(x.dtype), gru.bias_hh_l0.to(x.dtype)
    # A first state that needs a gradient lets one compiled cell serve every step.
    states = [x.new_zeros(x.shape[1], gru.hidden_size, requires_grad=torch.is_grad_enabled())]
    for from_input in F.linear(x, gru.weight_ih_l0, gru.bias_ih_l0).unbind():
        states.append(_cell(from_input, states[-1], weight, bias))
    return torch.stack(states[1:])


@compiled
def _cell(from_input: Tensor, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    x_r, x_z, x_n = from_input.chunk(3, dim=-1)
    h_r, h_z, h_n = F.linear(h, weight, bias).chunk(3, dim=-1)
    candidate = torch.tanh(x_n + torch.sigmoid(x_r + h_r) * h_n)
    return candidate + torch.sigmoid(x_z + h_z) * (h - candidate)
