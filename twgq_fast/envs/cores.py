"""How many processor cores this process can keep busy."""

import math
import os
from pathlib import Path

ENVS_PER_CORE = 2  # for workers, so that one can work while another awaits its actions

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # v2, v1


def available_cores(cgroup: Path = _CGROUP) -> int:
    """The cores it may run on, or fewer where a container has a CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    for names in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
        except (OSError, ValueError):  # no such controller, or the quota is "max"
            continue
        if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores
