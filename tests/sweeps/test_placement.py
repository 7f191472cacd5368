from collections import Counter
from dataclasses import replace

import pytest

from twgq_fast import Config
from twgq_fast.errors import UserError
from twgq_fast.sweeps.demand import Estimator
from twgq_fast.sweeps.local import visible_name
from twgq_fast.sweeps.placement import Demand, Placement, Room, cores_each

GB = 10**9
CPU = Demand(cores=1, most_cores=16, memory=GB)
GPU = replace(CPU, gpu_memory=2 * GB)


def fill(placement, demand, runs):
    shares = []
    while runs > len(shares) and (share := placement.take(demand, runs - len(shares))):
        shares.append(share)
    return shares


@pytest.mark.parametrize(
    ("cores", "memory", "jobs", "runs", "expected"),
    [
        (4, 99, None, 20, [1, 1, 1, 1]),
        (8, 99, None, 3, [2, 3, 3]),
        (64, 99, None, 2, [16, 16]),
        (8, 2.5, None, 20, [4, 4]),  # the cores go to those that fit in memory
        (8, 99, 2, 20, [4, 4]),
        (2, 99, 5, 20, [1] * 5),
        (2, 99, 16, 1, [2]),
        (2, 2.5, 16, 20, [1, 1]),
        (8, 0.5, None, 20, [1]),  # which then refuses, and says what to lower
    ],
)
def test_cores_and_memory_are_shared(cores, memory, jobs, runs, expected):
    shares = fill(Placement(cores, memory * GB, [], 4, jobs), CPU, runs)
    assert [share.cores for share in shares] == expected


def test_a_run_with_threads_waits_for_that_many_cores():
    placement, wide = Placement(4, 99 * GB, [], 4, None), replace(CPU, cores=3, most_cores=3)
    [first] = fill(placement, wide, 2)
    placement.release(first)
    assert placement.take(wide, 1).cores == 3


def test_workers_grow_with_the_cores_only_as_far_as_memory_goes():
    games = Demand(cores=4, most_cores=16, memory=GB, memory_per_core=2 * GB)
    assert [s.cores for s in fill(Placement(64, 22 * GB, [], 4, None), games, 9)] == [5, 5]


def test_gpus_fill_evenly_with_several_runs_each():
    placement = Placement(32, 99 * GB, [80 * GB] * 2, 3, None)
    shares = fill(placement, GPU, 20)
    assert [share.gpu for share in shares] == [0, 1] * 3
    assert sum(share.cores for share in shares) == 32
    placement.release(shares[1])
    assert placement.take(GPU, 9).gpu == 1


def test_a_gpu_takes_no_more_than_its_memory_holds():
    shares = fill(Placement(32, 99 * GB, [5 * GB, GB, 80 * GB], 4, None), GPU, 20)
    assert Counter(share.gpu for share in shares) == {0: 2, 2: 4}


def test_a_named_gpu_is_kept_and_cpu_runs_take_none():
    placement = Placement(32, 99 * GB, [80 * GB] * 2, 2, None)
    assert [s.gpu for s in fill(placement, replace(GPU, gpu=1, most_cores=1), 9)] == [1, 1]
    assert placement.take(CPU, 1).gpu is None


def test_gpus_keep_the_names_that_a_scheduler_gave(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, GPU-abc")
    assert [visible_name(0), visible_name(1)] == ["5", "GPU-abc"]


def test_on_a_cluster_no_run_is_left_waiting_for_the_others_extra_cores():
    nodes = [Room(8, 99 * GB), Room(8, 99 * GB), Room(0, 99 * GB)]
    assert [cores_each(CPU, nodes, runs) for runs in (1, 3, 5, 99)] == [8, 4, 2, 1]
    assert cores_each(GPU, nodes, 1) is None


def test_replay_is_counted_where_it_will_lie():
    config = Config(map="MMM2")
    on_cpu, on_gpu = (Estimator(has_gpus=has, is_local=False) for has in (False, True))
    more = config.model_copy(update={"replay_episodes": 20_000})
    assert on_cpu.demand(config).gpu_memory == 0
    assert on_cpu.demand(more).memory > on_cpu.demand(config).memory + 4 * GB
    assert on_gpu.demand(more).memory == on_gpu.demand(config).memory
    assert on_gpu.demand(more).gpu_memory > on_gpu.demand(config).gpu_memory + 4 * GB
    assert on_gpu.demand(Config(map="3m", device="cpu")).gpu_memory == 0
    with pytest.raises(UserError, match="Ray chooses"):
        on_gpu.demand(Config(map="3m", device="cuda:1"))
