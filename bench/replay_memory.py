"""The resident memory of 5,000 episodes of 27m_vs_30m: `python -m bench.replay_memory`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import torch

from bench.workloads import spec_of
from twgq_fast.training.hardware import keep_freed_memory
from twgq_fast.training.recorder import Recorder
from twgq_fast.training.replay import Replay

EPISODES, FILLS = 5000, 5


def fill() -> None:
    recorder = Recorder(spec_of("27m_vs_30m"), 1, torch.bfloat16)
    replay, rng = Replay(EPISODES, torch.device("cpu"), 0), np.random.default_rng(0)
    before = psutil.Process().memory_info().rss
    print("fill | tensors, GB | resident, GB")
    for count in range(1, FILLS + 1):
        for steps in rng.integers(20, 81, EPISODES):
            recorder.steps[0] = steps
            replay.add(recorder.episode(0, bootstraps=False, won=False))
        resident = psutil.Process().memory_info().rss - before
        print(f"{count} | {replay.nbytes / 1e9:.2f} | {resident / 1e9:.2f}")


if __name__ == "__main__":
    keep_freed_memory()
    # As in a run, the episodes come from a thread with a heap of its own.
    with ThreadPoolExecutor(1) as actor:
        actor.submit(fill).result()
