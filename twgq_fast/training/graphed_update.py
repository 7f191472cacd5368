"""The whole update as one CUDA graph for each of a few batch sizes, from the gather on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from twgq_fast.envs.base import EnvSpec
from twgq_fast.training.batch import Batch, inputs_around, row_layout
from twgq_fast.training.episode import TENSOR_FIELDS, Episode, step_layout
from twgq_fast.training.gather_kernel import gather_rows
from twgq_fast.training.graphs import GraphPool, Work
from twgq_fast.training.learner import STATISTICS, Learner

_LAYOUT = ("position", "acted", "has_next")
_COLUMNS = (*TENSOR_FIELDS, *_LAYOUT)


@dataclass(frozen=True, slots=True)
class _Graph:
    replay: Work
    plan: Tensor
    edge_logits: Tensor | None


class GraphedUpdate:
    """Updates `learner` on episodes that are stored on its device as `storage`.

    The host sends only a plan of the batch, and never waits. `pause` stops whatever else launches
    kernels, for as long as a capture takes.
    """

    def __init__(
        self, learner: Learner, spec: EnvSpec, storage: torch.dtype, pause: Callable[[], None]
    ) -> None:
        self._learner, self._pause = learner, pause
        self._fields = step_layout(spec, storage)
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in self._fields.values()]
        self._row_bytes = np.array(sizes)[:, None]
        self._starts: WeakKeyDictionary[Episode, list[int]] = WeakKeyDictionary()
        self._statistics = learner.weights.new_zeros(len(STATISTICS))
        self._pool = GraphPool(learner.weights.device)
        self._graphs: dict[tuple[int, int], _Graph] = {}

    def __call__(self, episodes: Sequence[Episode]) -> Tensor:
        """Take one gradient step. Returns the STATISTICS, which the next call overwrites."""
        rows, plan = self._plan(episodes)
        key = rows, len(episodes)
        graph = self._graphs.get(key) or self._capture(key, plan)
        graph.plan.copy_(plan, non_blocking=True)
        graph.replay()
        self._learner.edge_logits = graph.edge_logits
        return self._statistics

    def _plan(self, episodes: Sequence[Episode]) -> tuple[int, Tensor]:
        """The batch's rows S, and in int64 the S entries of each column, then its `lengths`.

        A field's column holds the address of each row.
        """
        lengths, layout = row_layout(episodes, rounded=True)
        rows, counts = sum(lengths), lengths[: len(episodes)]
        real, size, fields = sum(counts), len(_COLUMNS) * rows, len(TENSOR_FIELDS)
        plan = torch.empty(
            size + len(lengths), dtype=torch.int64, pin_memory=self._statistics.is_cuda
        )
        entries = plan.numpy()
        entries[size:] = lengths
        columns = entries[:size].reshape(-1, rows)
        for column, name in zip(columns[fields:], _LAYOUT, strict=True):
            column[:] = layout[name]
        starts = np.array([self._starts.get(e) or self._locate(e) for e in episodes])
        np.multiply(self._row_bytes, layout["position"][:real], out=columns[:fields, :real])
        columns[:fields, :real] += starts.T.repeat(counts, axis=1)
        columns[:fields, real:] = 0
        return rows, plan

    def _locate(self, episode: Episode) -> list[int]:
        """Each field's address. It is kept, since an episode is drawn many times."""
        starts = self._starts[episode] = [self._address(episode, name) for name in TENSOR_FIELDS]
        return starts

    def _address(self, episode: Episode, name: str) -> int:
        tensor, (shape, dtype) = getattr(episode, name), self._fields[name]
        if not (
            tensor.shape == (episode.rows, *shape)
            and tensor.dtype == dtype
            and tensor.is_cuda == self._statistics.is_cuda
            and tensor.is_contiguous()
        ):
            raise ValueError(f"an episode's {name} is not laid out as this run stores it")
        return tensor.data_ptr()

    def _capture(self, key: tuple[int, int], host_plan: Tensor) -> _Graph:
        learner, rows = self._learner, key[0]
        self._pause()
        # Smaller graphs fit in a larger one's scratch memory, but not the other way round.
        if all(key > other for other in self._graphs):
            self._pool.renew()
            self._graphs.clear()
        plan = host_plan.to(self._statistics.device, copy=True)

        def work() -> None:
            self._statistics.copy_(learner.update(self._gather(rows, plan)))

        self._statistics.zero_()
        state = learner.tensors() | {"weights": learner.weights, "loss": self._statistics}
        replay = self._pool.capture("the update", work, state)
        graph = self._graphs[key] = _Graph(replay, plan, learner.edge_logits)
        return graph

    def _gather(self, count: int, plan: Tensor) -> Batch:
        size = len(_COLUMNS) * count
        columns = dict(zip(_COLUMNS, plan[:size].split(count), strict=True))
        rows = {
            name: columns[name] if name == "position" else columns[name] != 0 for name in _LAYOUT
        }
        for name, (shape, dtype) in self._fields.items():
            if name != "obs":
                rows[name] = plan.new_empty(count, *shape, dtype=dtype)
                gather_rows(columns[name], rows[name])
        shape, dtype = self._fields["obs"]
        inputs, seen = inputs_around(rows, shape[-1], dtype)
        gather_rows(columns["obs"], seen)
        return Batch(inputs=inputs, **rows, lengths=plan[size:], longest=count)
