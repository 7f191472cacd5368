"""Runs on this machine."""

import os
from dataclasses import replace
from pathlib import Path

import torch

from twgq_fast.envs.cores import available_cores
from twgq_fast.sweeps.job import Ended
from twgq_fast.sweeps.launcher import Launcher
from twgq_fast.sweeps.placement import Placement, Share
from twgq_fast.sweeps.schedule import Orders, Report, Task
from twgq_fast.training.memory import available_memory

POLL_SECONDS = 0.1


def gpu_memories() -> list[float]:
    """All of each GPU's memory. To ask what is free would itself take some, for a context."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.cuda.get_device_properties(gpu).total_memory for gpu in range(count)]


def visible_name(gpu: int) -> str:
    """What CUDA_VISIBLE_DEVICES calls this process's `cuda:gpu`."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return str(gpu) if visible is None else visible.split(",")[gpu].strip()


class ThisMachine:
    def __init__(self, plugins: tuple[Path, ...], jobs: int | None, runs_per_gpu: int) -> None:
        self._launcher, self._plugins = Launcher(), tuple(file.resolve() for file in plugins)
        gpus = gpu_memories()
        self.has_gpus = bool(gpus)
        self._placement = Placement(available_cores(), available_memory(), gpus, runs_per_gpu, jobs)

    def take(self, task: Task, waiting: int) -> Share | None:
        return self._placement.take(task.demand, waiting)

    def carry_out(self, task: Task, place: Share, report: Report, orders: Orders) -> Ended:
        job = replace(task.job(place.cores), plugins=self._plugins)
        if place.gpu is not None and task.demand.gpu is None:
            job = replace(job, gpu=visible_name(place.gpu))
        process = self._launcher.start(job)
        while True:
            process.obey(stop=orders.stop.is_set(), kill=orders.kill.is_set())
            for event in process.events(POLL_SECONDS):
                if isinstance(event, Ended):
                    return event
                report(event)

    def release(self, place: Share, following: Task | None) -> None:
        self._placement.release(place)

    def close(self) -> None:
        self._launcher.close()
