"""Opening pools and short runs on them."""

import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import torch

from twgq_fast import Config
from twgq_fast.training import environments
from twgq_fast.training.run_files import LATEST
from twgq_fast.training.saved_state import StateStore

SMALL = {"hidden_width": 16, "temporal_width": 16, "batch_size": 4, "test_episodes": 2}


def toy_config(**settings):
    return Config(
        **{"map": "toy", "env": "factory", "steps": 300, "num_envs": 2} | SMALL | settings
    )


@contextmanager
def pool_of(factory, **settings):
    config = toy_config(**settings)
    with ExitStack() as resources:
        pool = environments.open_pool(config, factory, 0, threading.Event(), resources)
        pool.num_envs = config.num_envs
        yield pool


def views(pool, seconds=60):
    """Steps that hold an environment, under the first available actions."""
    view, deadline = pool.reset(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        if len(view.slots):
            yield view
        view = pool.step(view.avail_actions.to(torch.uint8).argmax(-1))
    raise TimeoutError


def saved_replay(folder):
    return list(StateStore(folder / LATEST.parent).load(print).replay())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
