"""A real Ray cluster on 127.0.0.1 that talks to nothing else."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

NODES = ("head", "second")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=180):
    """The condition's first true value. The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def private_environment(home):
    # Even with its statistics off, a head asks the clouds' metadata servers where it is, unless
    # the autoscaler's file is there to tell it. It asks about TPUs only where it finds some.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Otherwise Ray replaces 127.0.0.1 with the address that has a route to a public one.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
        "RAY_health_check_period_ms": "500",
        "RAY_health_check_initial_delay_ms": "0",
    }


class Node:
    """A node with one CPU, whose workers keep their files in `scratch`."""

    def __init__(self, raylet, scratch):
        self.raylet, self.scratch = psutil.Process(raylet), scratch

    def workers(self):
        found = []
        for process in self.raylet.children():
            with suppress(psutil.Error):
                if "ray::SweepWorker" in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def kill(self):
        kill_tree(self.raylet)


def kill_tree(root):
    """As a power cut would: every process at once, with no chance to say goodbye."""
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def two_nodes():
    """The cluster's address, the environment for a driver, and its head and second node."""
    # Not pytest's folder, whose path is too long for Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        environment = private_environment(home)
        with subprocess.Popen(
            [sys.executable, "-P", __file__, home],
            env=environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as holder:
            try:
                address, *raylets = holder.stdout.readline().split()
                scratches = [home / name for name in NODES]
                yield address, environment, list(map(Node, map(int, raylets), scratches))
            finally:
                kill_tree(psutil.Process(holder.pid))


def hold(home):
    """Start the nodes, and keep them until the input ends."""
    import ray
    from ray.cluster_utils import Cluster

    # Even without a dashboard, its process starts, and looks this machine up in the DNS.
    ray._private.node.Node.start_api_server = lambda *_, **__: None
    cluster, raylets = Cluster(), []
    for name in NODES:
        (home / name).mkdir()
        os.environ["TMPDIR"] = str(home / name)
        node = cluster.add_node(
            node_ip_address="127.0.0.1",
            num_cpus=1,
            num_gpus=0,
            memory=4 * 10**9,
            include_dashboard=False,
            include_log_monitor=False,
            no_monitor=True,
        )
        raylets.append(node.all_processes["raylet"][0].process.pid)
    print(cluster.address, *raylets, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    hold(Path(sys.argv[1]))
