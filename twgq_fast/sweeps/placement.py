"""Sharing cores, memory and GPUs among runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

RUNS_PER_GPU = 4


@dataclass(frozen=True, kw_only=True, slots=True)
class Demand:
    """What a run needs. Memory is in bytes."""

    cores: int  # the fewest that it waits for
    most_cores: int
    memory: float
    memory_per_core: float = 0  # of workers whose number follows its cores
    gpu_memory: float = 0  # none for a run on the CPU
    gpu: int | None = None  # the one that its settings name

    def memory_with(self, cores: int) -> float:
        return self.memory + cores * self.memory_per_core


@dataclass(frozen=True, slots=True)
class Share:
    """What a run is given."""

    cores: int
    memory: float
    gpu_memory: float = 0
    gpu: int | None = None


@dataclass(frozen=True, slots=True)
class Room:
    """What a machine has, or has left."""

    cores: int
    memory: float
    gpu_places: int = 0

    def holds(self, demand: Demand, cores: int) -> int:
        """How many such runs fit, with `cores` each."""
        count = min(self.cores // cores, int(self.memory // demand.memory_with(cores)))
        return max(min(count, self.gpu_places) if demand.gpu_memory else count, 0)


def cores_each(demand: Demand, rooms: Sequence[Room], runs: int) -> int | None:
    """The most cores a run can have while as many of `runs` go at once as can. None if none can."""

    def at_once(cores: int) -> int:
        return min(sum(room.holds(demand, cores) for room in rooms), runs)

    # A machine with less than a run would like still runs it.
    fewest = next((cores for cores in range(demand.cores, 0, -1) if at_once(cores)), None)
    if fewest is None:
        return None
    return max(n for n in range(fewest, demand.most_cores + 1) if at_once(n) == at_once(fewest))


class Placement:
    """The account of one machine. `gpus` is the memory of each; `jobs` overrules the cores."""

    def __init__(
        self, cores: int, memory: float, gpus: Sequence[float], runs_per_gpu: int, jobs: int | None
    ) -> None:
        self._cores, self._memory, self._gpus = cores, memory, gpus
        self._runs_per_gpu, self._jobs = runs_per_gpu, jobs
        self._given: list[Share] = []

    def take(self, demand: Demand, waiting: int) -> Share | None:
        """A share for the first of `waiting` runs, or None if it must wait for another to end."""
        given = self._given
        places = {gpu: self._places(gpu, demand) for gpu in range(len(self._gpus))}
        room = Room(
            self._cores - sum(share.cores for share in given),
            self._memory - sum(share.memory for share in given),
            sum(places.values()),
        )
        if self._jobs is not None:
            waiting = min(waiting, self._jobs - len(given))
            # With more jobs than cores, each that fits otherwise counts as having one.
            fitting = replace(room, cores=waiting).holds(demand, 1)
            room = replace(room, cores=max(room.cores, fitting))
        fewest = min(demand.cores, max(self._cores // (self._jobs or 1), 1))
        if given and not (waiting and room.holds(demand, fewest)):
            return None
        # Alone, it starts even if it does not fit: its own check then names the setting to lower.
        cores = cores_each(replace(demand, cores=fewest), [room], waiting) or 1
        gpu = demand.gpu
        if demand.gpu_memory and gpu is None:
            gpu = max(places, key=lambda g: (places[g] > 0, -len(self._on(g)), self._gpus[g]))
        given.append(Share(cores, demand.memory_with(cores), demand.gpu_memory, gpu))
        return given[-1]

    def release(self, share: Share) -> None:
        self._given.remove(share)

    def _on(self, gpu: int) -> list[Share]:
        return [share for share in self._given if share.gpu == gpu]

    def _places(self, gpu: int, demand: Demand) -> int:
        """How many more such runs the GPU can take."""
        if not demand.gpu_memory or demand.gpu not in (None, gpu):
            return 0
        left = self._gpus[gpu] - sum(share.gpu_memory for share in self._on(gpu))
        return max(min(self._runs_per_gpu - len(self._on(gpu)), int(left // demand.gpu_memory)), 0)
