"""The start-up check of a user's own modules, whose mistakes would otherwise only learn badly."""

from collections.abc import Callable

import torch
from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.errors import UserError
from twgq_fast.models import Choice, Communication, Mixer, Packing, Team, Temporal, catalog
from twgq_fast.models.parts import Part
from twgq_fast.plugins import REGISTERED, blamed

LENGTHS = (40, 3, 7)
TOLERANCE = 1e-3


def check_plugins(config: Config, spec: EnvSpec) -> None:
    """Raise UserError unless each such module does what its kind must, on random inputs."""
    lengths = [min(length, spec.episode_limit) for length in LENGTHS]
    checks: dict[type[Part], Callable[..., Tensor]] = {
        Temporal: _check_temporal,
        Communication: _check_communication,
        Mixer: _check_mixer,
    }
    for kind, check in checks.items():
        name = config.module(kind.setting)
        if (kind.setting, name) not in REGISTERED:
            continue
        culprit = f"the {kind.setting} module {name!r}"
        with torch.random.fork_rng(devices=[]), torch.enable_grad(), blamed(culprit):
            torch.default_generator.manual_seed(0)
            module = catalog.build(kind, spec, config)
            assert module is not None
            try:
                _check(module, lambda: check(module, config, lengths))  # noqa: B023
            except _Fault as fault:
                raise UserError(f"{culprit} {fault}") from None


class _Fault(Exception):
    pass


def _check(module: Part, run: Callable[[], Tensor]) -> None:
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    out = run()
    for name, buffer in module.named_buffers():
        if name not in buffers or not torch.equal(buffer, buffers[name]):
            raise _Fault(f"changes its buffer {name}, but only parameters reach the actor")
    for name, parameter in module.named_parameters():
        if not parameter.requires_grad or parameter.dtype != torch.float32:
            raise _Fault(f"has a frozen or non-float32 parameter {name}; make it a buffer")
    if out.requires_grad:
        out.sum().backward()
    if unused := [name for name, parameter in module.named_parameters() if parameter.grad is None]:
        raise _Fault(f"gives no gradient to {', '.join(unused)}")


def _checked(run: Callable[[], object], method: str, *shapes: tuple[int, ...]) -> Tensor:
    before = torch.get_rng_state()
    out = run()
    if not (isinstance(out, Tensor) and out.shape in shapes and out.dtype == torch.float32):
        got = f"{out.dtype} {list(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise _Fault(f"must return float32 {wanted} from {method}, not {got}")
    if not torch.equal(torch.get_rng_state(), before):
        raise _Fault("draws from torch's generator, which would reach targets and tests")
    if not out.isfinite().all():
        raise _Fault(f"returns values that are not finite from {method}")
    return out


def _differ(a: Tensor, b: Tensor) -> bool:
    return bool((a - b).norm() > TOLERANCE * b.norm())


def _check_temporal(module: Temporal, config: Config, lengths: list[int]) -> Tensor:
    spec, width = module.spec, config.temporal_width
    position = torch.cat([torch.arange(length) for length in lengths])
    inputs = torch.rand(len(position), spec.n_agents, spec.input_dim)
    packing = Packing(position, lengths, max(lengths))
    out = _checked(lambda: module(inputs, packing), "forward", (*inputs.shape[:2], width))
    # All the episodes in one slot, which is not the first, so that its resets count too.
    state, slot = module.new_state(2, torch.float32, inputs.device), torch.tensor([1])
    for x, t, expected in zip(inputs.split(1), position.tolist(), out.split(1), strict=True):
        if t == 0:
            state.reset(slot)
        with torch.no_grad():
            stepped = _checked(lambda: module.step(x, slot, state), "step", expected.shape)  # noqa: B023
        if _differ(stepped, expected):
            raise _Fault(
                f"gives other values from step than from forward, first at an episode's step {t}. "
                "forward must read no later step and no other episode, and step must write to state"
            )
    return out


def _check_communication(module: Communication, config: Config, lengths: list[int]) -> Tensor:
    spec = module.spec
    features = torch.rand(sum(lengths), spec.n_agents, config.hidden_width)
    inputs = torch.rand(*features.shape[:2], spec.input_dim)
    inputs[1::2, -1, : spec.obs_dim] = inputs[-1, :, : spec.obs_dim] = 0  # some agents have died
    out = _checked(lambda: module(features, Team(inputs, spec)), "forward", features.shape)
    if _differ(module(features[:1], Team(inputs[:1], spec)), out[:1]):
        raise _Fault("mixes the rows of its first dimension, which are separate steps")
    if not module.noisy:
        return out
    team = Team(inputs, spec, torch.arange(len(inputs)))
    return _checked(lambda: module(features, team), "forward", features.shape)


def _check_mixer(module: Mixer, config: Config, lengths: list[int]) -> Tensor:
    spec, rows = module.spec, sum(lengths)
    values, state = (
        torch.randn(rows, spec.n_agents, spec.n_actions),
        torch.rand(rows, spec.state_dim),
    )
    choice = Choice(values, torch.ones_like(values, dtype=torch.bool), scores=values)
    q = values.amax(-1).requires_grad_()

    def mixed() -> object:
        out = module(q, state, choice)
        if not isinstance(out, tuple):
            return out
        value, penalty = out
        _checked(lambda: penalty, "forward as its penalty", (rows,))
        return value + penalty.sum()

    out = _checked(mixed, "forward", (rows,), q.shape)
    if (
        not out.requires_grad
        or torch.autograd.grad(out.sum(), q, None, True, allow_unused=True)[0] is None
    ):
        raise _Fault("gives the agents' values no gradient")
    return out
