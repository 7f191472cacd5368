"""Launches StarCraft II through pysc2 on a port of its own, and says how it failed."""

import os
import secrets
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from twgq_fast.envs.games import sc2_install
from twgq_fast.envs.games.base import GameError
from twgq_fast.errors import UserError, ending

HOST = "127.0.0.1"
# Below Linux's range for outgoing connections, any of which could otherwise take the port.
PORTS = range(10_000, 32_768)
_PATIENCE = 7 * 24 * 3600  # pysc2's own limit, in seconds, must not undercut the pool's deadlines
_EXIT_SECONDS = 1  # a dying game drops its connection a moment before it has an exit code


def reserve_port(ports: range = PORTS) -> tuple[int, socket.socket]:
    """A free port, and a socket that keeps other workers off it for as long as it is open.

    The game binds its port only seconds after the launch. An abstract socket's name is unique on
    the machine, and is given up however its process ends.
    """
    first = secrets.randbelow(len(ports))  # `random` is seeded, alike in runs with one seed
    for port in (*ports[first:], *ports[:first]):
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0twgq-fast-port-{port}")
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            reservation.close()
        else:
            return port, reservation
    raise GameError(f"no port from {ports[0]} to {ports[-1]} is free for the game")


class GameProcess:
    """One launch of the game. To SMAC it is both pysc2's run config and the process it starts."""

    def __init__(self, version: str | None = None) -> None:
        """Find the game, by default the newest installed. Nothing is launched."""
        sc2_install.require_pysc2()
        from absl import flags
        from pysc2 import run_configs

        flags.FLAGS.mark_as_parsed()  # pysc2 reads its defaults from absl's command line
        if version is None:
            sc2_install.find_build()
        else:
            sc2_install.game_folder()
        try:
            self._config = run_configs.get(version=version)
        except (ValueError, run_configs.sc_process.SC2LaunchError) as error:
            raise UserError(f"cannot run game_version {version}: {error}") from error
        self.version, self.map_data = self._config.version, self._config.map_data
        sc2_install.find_build(self.version.build_version)
        self.controller: Any = None
        self._process: Any = None
        self._reservation: socket.socket | None = None

    def start(self, want_rgb: bool = False, **options: Any) -> Self:
        """Launch the game, which shares this process's output, and connect to it."""
        from pysc2.lib.remote_controller import RemoteController

        if self._reservation is not None:
            raise RuntimeError("the game has been launched already")
        # pysc2's websocket client would send even a loopback connection through http_proxy.
        bypassed = os.environ.get("no_proxy", os.environ.get("NO_PROXY"))
        os.environ["no_proxy"] = f"{bypassed},{HOST}" if bypassed else HOST
        self.port, self._reservation = reserve_port()
        with self.watching():
            self._process = self._config.start(
                want_rgb=want_rgb, host=HOST, port=self.port, connect=False, **options
            )
            self.controller = RemoteController(HOST, self.port, self, _PATIENCE)
        return self

    @property
    def running(self) -> bool:
        """Asked before each attempt to connect. Told False, pysc2 might go on trying."""
        if (code := self._exit_code(0)) is not None:
            raise GameError(f"the game ended with {ending(code)} before it accepted a connection")
        return True

    def _exit_code(self, seconds: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._process._proc.wait(seconds)
        return None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Turn pysc2's errors into a GameError, with the exit code if the game has one."""
        from pysc2.lib import protocol, remote_controller, sc_process

        try:
            yield
        except sc_process.SC2LaunchError as error:
            raise GameError(f"the game could not be run: {error.__context__ or error}") from error
        except (
            protocol.ConnectionError,
            protocol.ProtocolError,
            remote_controller.ConnectError,
            remote_controller.RequestError,
        ) as error:
            code = self._exit_code(_EXIT_SECONDS)
            state = "failed without exiting" if code is None else f"ended with {ending(code)}"
            raise GameError(f"the game {state}: {error}") from error

    def describe(self) -> dict[str, Any]:
        with self.watching():
            ping = self.controller.ping()
        return {
            "game_version": ping.game_version,
            "game_build": ping.base_build,
            "port": self.port,
            "pysc2": sc2_install.package_version("pysc2"),
        }

    def replay(self) -> bytes:
        with self.watching():
            return self.controller.save_replay()

    def close(self) -> None:
        if self.controller is not None:
            self.controller.quit()
        if self._process is not None:
            self._process.close()
        if self._reservation is not None:
            self._reservation.close()
