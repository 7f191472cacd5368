"""The program of a worker process, which runs one environment at its pool's command."""

import base64
import os
import pickle
import random
import signal
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from multiprocessing.connection import Connection

import numpy as np
import psutil
from numpy.typing import NDArray

from twgq_fast.envs.games.base import Game, GameError, Outcome
from twgq_fast.envs.games.film import Film
from twgq_fast.envs.pool import protocol
from twgq_fast.envs.pool.protocol import FINAL_VIEW, OUTCOME, VIEW, Message
from twgq_fast.errors import UserError

MAX_LOG_BYTES = 2**20


class _Server:
    """Plays `game` from its first reset on, and shows it in the row `slot` of `rows`."""

    def __init__(
        self, game: Game, connection: Connection, rows: dict[str, NDArray], slot: int
    ) -> None:
        self._game, self._connection = game, connection
        self._row = {name: field[slot, ...] for name, field in rows.items()}
        self._steps = self._episodes = 0
        self._film: Film | None = None  # of the episode under way

    def serve(self) -> None:
        self._start_episode()
        protocol.send(self._connection, Message.LAUNCHED, self._game.describe())
        while True:
            self._row["ready_at"][...] = time.monotonic()
            protocol.send(self._connection, Message.READY)
            while (command := protocol.receive(self._connection)[0]) is Message.SEND_REPLAY:
                replay = base64.b64encode(self._game.replay()).decode()
                protocol.send(self._connection, Message.REPLAY, replay)
            if command is Message.CLOSE:
                return
            if command is Message.RESET:
                self._abandon_episode()
                continue
            if command is Message.FILMED_STEP and self._film is None:
                self._film = self._game.film()
            self._step()

    def _step(self) -> None:
        outcome = self._play(self._row["actions"].copy())
        if self._film is not None:
            self._film["frames"] += self._game.film()["frames"]
        for name, value in zip(OUTCOME, outcome, strict=True):
            self._row[name][...] = value
        if not np.isfinite(self._row["reward"]):
            raise GameError(f"the reward is {outcome.reward}")
        if outcome.terminated or outcome.truncated:
            # Only an episode that was cut short can be bootstrapped from its last view.
            if outcome.truncated:
                self._show(FINAL_VIEW)
            protocol.send(self._connection, Message.ENDED, self._film)
            self._start_episode()
        else:
            self._offer_view()

    def _play(self, actions: NDArray) -> Outcome:
        outcome = self._game.step(actions)
        self._steps += 1
        if self._steps >= self._game.spec.episode_limit and not outcome.terminated:
            outcome = outcome._replace(truncated=True)
        self._episodes += outcome.terminated or outcome.truncated
        return outcome

    def _abandon_episode(self) -> None:
        if self._steps == 0:
            return
        # A reset before its first episode has ended corrupts SMAC's reward scale.
        while self._episodes == 0:
            self._offer_view()
            self._play(self._row["avail_actions"].argmax(-1))
            protocol.send(self._connection, Message.WORKING)
        self._start_episode()

    def _start_episode(self) -> None:
        if os.fstat(sys.stderr.fileno()).st_size > MAX_LOG_BYTES:
            os.ftruncate(sys.stderr.fileno(), 0)
        self._game.reset()
        self._steps, self._film = 0, None
        self._offer_view()

    def _offer_view(self) -> None:
        self._show(VIEW)
        can_act = self._row["avail_actions"].any(-1)
        if not can_act.all():
            raise GameError(f"agent {can_act.argmin()} has no available action")

    def _show(self, fields: tuple[str, ...]) -> None:
        for field, name, values in zip(fields, VIEW, self._game.view(), strict=True):
            target, array = self._row[field], np.asarray(values, np.float32)
            if array.size != target.size:
                raise UserError(
                    f"{self._game.name} gave {name} of shape {array.shape}, "
                    f"but declares {target.shape}"
                )
            if not np.isfinite(array).all():
                raise GameError(f"{name} holds a value that is not finite")
            target[...] = array.reshape(target.shape)


def _run(connection: Connection, recipe: int, rows: int, slot: int, seed: int) -> None:
    # The pool's first word comes once the reaper knows of this process.
    protocol.receive(connection)
    random.seed(seed)
    np.random.seed(seed)
    game: Game = pickle.loads(os.pread(recipe, os.fstat(recipe).st_size, 0))(seed)
    memory = psutil.Process().memory_info().rss + game.process_bytes
    details = {"name": game.name, "spec": asdict(game.spec), "bytes": memory}
    protocol.send(connection, Message.CREATED, details | {"has_units": game.has_units})
    if protocol.receive(connection)[0] is Message.RESET:
        _Server(game, connection, protocol.map_rows(rows, game.spec), slot).serve()
    game.close()


def main() -> None:
    channel, recipe, rows, slot, seed = map(int, sys.argv[1:])
    for descriptor in channel, recipe, rows:
        os.set_inheritable(descriptor, False)
    connection = Connection(channel)
    try:
        _run(connection, recipe, rows, slot, seed)
    except BaseException as error:
        is_explained = isinstance(error, UserError | GameError)
        if not is_explained:
            traceback.print_exc()
        cause = str(error) if is_explained else f"{type(error).__name__}: {error}"
        message = Message.REFUSED if isinstance(error, UserError) else Message.FAILED
        with suppress(OSError):  # the pool may be gone
            protocol.send(connection, message, cause[:4000])
        os.killpg(0, signal.SIGKILL)
    # The pool takes the end of the connection as leave to kill, so it lasts through exit handlers.
    os.dup(channel)


if __name__ == "__main__":
    main()
