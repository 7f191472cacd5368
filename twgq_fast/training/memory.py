"""The memory that a run will need, and what there is."""

import copy
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.envs.cores import ENVS_PER_CORE, available_cores
from twgq_fast.errors import Halted, UserError
from twgq_fast.models.agent import Agent
from twgq_fast.models.networks import Networks
from twgq_fast.training.episode import step_bytes
from twgq_fast.training.hardware import Machine
from twgq_fast.training.trial import CONFIRMING_EPISODES, MAX_TEST_ENVS
from twgq_kernels.cpu import WIDTH_MULTIPLE

RESERVE = 2**28  # for saving and the rest of the machine
LIBRARIES = 400 * 10**6  # what their caches of compiled products grow to
MAX_DEFAULT_WORKERS = 64
WORKER_SHARE = 0.8  # of the memory left, since theirs is only an estimate
# SMAC's battles last about this share of their limit. Other episodes are taken to reach theirs.
BATTLE_SHARE = 0.4
_CGROUP_FILES = (  # limit, usage, and the page cache within it; v2, then v1
    ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def available_memory(
    cgroup: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")
) -> int:
    """Bytes that can still be taken, within the limits of a container or a scheduler's job."""
    available = psutil.virtual_memory().available
    entries = own.read_text().splitlines() if own.exists() else []
    groups = {Path(entry.split(":", 2)[2].lstrip("/")) for entry in entries}
    for group in {Path()}.union(groups, *(group.parents for group in groups)):
        for controller, limit, usage, caches in _CGROUP_FILES:
            folder = cgroup / controller / group
            try:
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # no such controller, or the limit is "max"
                continue
            available = min(available, left + sum(int(stat.get(name, 0)) for name in caches))
    return available


def _available_on(device: torch.device) -> int:
    if device.type == "cpu":
        return available_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


@dataclass(frozen=True, slots=True)
class Need:
    """Memory that is `each` bytes times a setting's value."""

    what: str
    setting: str
    count: int
    each: float
    device: torch.device
    is_fixed: bool = False  # the setting only turns it on, and `count` cannot be lowered

    @property
    def total(self) -> float:
        return self.count * self.each


def _typical_rows(config: Config, spec: EnvSpec) -> float:
    is_battle = config.env in ("sim", "smac", "smacv2")
    return min(spec.episode_limit * (BATTLE_SHARE if is_battle else 1), config.steps) + 1


def _activations(config: Config, spec: EnvSpec, machine: Machine) -> int:
    """The numbers that an update holds for each agent and step, their gradients included."""
    width, agents, temporal = config.hidden_width, spec.n_agents, config.temporal_width
    # Without the CPU's kernels, what belongs to a pair of agents is stored.
    pairs = 0 if machine.device.type == "cpu" and width % WIDTH_MULTIPLE == 0 else agents
    extra = {
        "tcn": 10 * len(config.dilations) * temporal,
        "gru": 16 * temporal,
        "attention": 16 * temporal,
        "commnet": 12 * width + 4 * agents,
        "dgn": 10 * width + 2048 + 64 * pairs,
        "dicg": 12 * width + 8 * pairs,
        "g2anet": 24 * width + 24 * agents + 32 * width * pairs,
    }
    graph = 6 * config.graph_layers * width + 8 * agents if config.has_graph else 0
    modules = (config.module(kind) for kind in ("temporal", "communication"))
    return 24 * width + graph + sum(extra.get(name, 8 * width) for name in modules if name)


def learning_needs(config: Config, spec: EnvSpec, machine: Machine) -> list[Need]:
    rows, stored = _typical_rows(config, spec), step_bytes(spec, machine.storage(spec))
    episodes = min(config.replay_episodes, int(config.steps / rows) + 1)
    features = _activations(config, spec, machine)
    update = 4 * stored + 1.5 * spec.n_agents * features * (machine.dtype.itemsize + 1)
    return [
        Need(
            f"replay at {rows - 1:,.0f} steps an episode",
            "replay_episodes",
            episodes,
            rows * stored,
            machine.device,
        ),
        Need(
            "an update",
            "batch_size",
            min(config.batch_size, episodes),
            rows * update,
            machine.device,
        ),
    ]


def testing_needs(config: Config, spec: EnvSpec, machine: Machine) -> list[Need]:
    """The simulator's tests, which keep a player for each size. `slot_bytes` has the workers'."""
    if config.env != "sim":
        return []
    device = machine.device
    on_host, on_gpu = player_bytes(Networks(spec, config).agent, device)
    each, count = on_gpu or on_host, min(config.test_episodes, MAX_TEST_ENVS)
    tests = Need("the tests", "test_episodes", count, each, device)
    if config.stop_at_win_rate is None:
        return [tests]
    most = min(CONFIRMING_EPISODES, MAX_TEST_ENVS)
    confirming = Need(
        "confirming a win rate", "stop_at_win_rate", most, each, device, is_fixed=True
    )
    return [confirming] if count == most else [tests, confirming]


def player_bytes(agent: Agent, device: torch.device) -> tuple[float, float]:
    """What a player of `agent` keeps for one environment on the host, and on a GPU."""
    spec = agent.spec
    carried = copy.deepcopy(agent).to("meta").new_memory(1).tensors().values()
    agents = sum(t.nbytes for t in carried) + 4 * spec.n_agents * (spec.n_actions + spec.n_agents)
    # A view is held with the last of its episode, and once more on its way into the agent.
    views = 3 * step_bytes(spec, torch.float32)
    if device.type == "cpu":
        return agents + views, 0
    return views, 2 * agents + views  # each slot has a spare twin there


def slot_bytes(config: Config, spec: EnvSpec, machine: Machine) -> tuple[float, float]:
    """What a run keeps for one of its actor's environments on the host, and on a GPU."""
    view, rows = step_bytes(spec, torch.float32), spec.episode_limit + 1
    on_host, on_gpu = player_bytes(Networks(spec, config).agent, machine.device)
    players = 1 if config.env == "sim" else 2  # tests take turns in the same workers
    if machine.device.type == "cpu":
        # The recorder takes memory only up to the longest episode that the slot has held.
        return min(2 * _typical_rows(config, spec), rows) * view + players * on_host, 0
    return players * on_host, rows * view + players * on_gpu


def environment_needs(
    count: int, on_host: float, on_gpu: float, device: torch.device
) -> list[Need]:
    places = (on_host, torch.device("cpu")), (on_gpu, device)
    return [Need("the environments", "num_envs", count, each, at) for each, at in places if each]


def _total(needs: list[Need]) -> float:
    return RESERVE + LIBRARIES + sum(need.total for need in needs)


def default_workers(each: float, others: list[Need]) -> int:
    """As many as the cores can keep busy, if memory allows."""
    left = available_memory() - _total([need for need in others if need.device.type == "cpu"])
    fitting = int(WORKER_SHARE * left / each)
    return max(min(ENVS_PER_CORE * available_cores(), fitting, MAX_DEFAULT_WORKERS), 1)


def check_fits(needs: list[Need]) -> None:
    for device in {need.device for need in needs}:
        here = [need for need in needs if need.device == device]
        total, available = _total(here), _available_on(device)
        if total <= available:
            continue
        largest = max(here, key=lambda need: need.total)
        fits = int(largest.count - (total - available) / largest.each)
        if largest.is_fixed:
            advice = f"unset {largest.setting}"
        elif fits > 0:
            advice = f"lower {largest.setting} to {fits} or less"
        else:
            advice = f"lower {largest.setting}, and the settings behind the others"
        parts = ", ".join(f"{_gb(need.total)} for {need.what}" for need in here)
        raise UserError(
            f"this run needs about {_gb(total)} of {device.type} memory ({parts}), and "
            f"{_gb(available)} is available; {advice}"
        )


class ReplayGuard:
    """Stops a run whose episodes are longer than estimated, before the system kills it."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._checked = device, 0

    def check(self, replay_bytes: int, episodes: int) -> None:
        if replay_bytes < self._checked + RESERVE // 8:
            return
        self._checked = replay_bytes
        if (available := _available_on(self._device)) < RESERVE:
            raise Halted(
                f"replay has grown to {_gb(replay_bytes)}, and only {_gb(available)} of memory is "
                f"left; resume with --set replay_episodes={episodes * 3 // 4} or less"
            )


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
