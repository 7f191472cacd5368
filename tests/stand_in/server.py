"""The stand-in's executable: the game's command line and its websocket."""

import argparse
from contextlib import suppress
from pathlib import Path

from s2clientprotocol import sc2api_pb2 as api
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.stand_in.faults import Injector
from tests.stand_in.game import StandInGame


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("-listen", choices=["127.0.0.1"], required=True)
    parser.add_argument("-port", type=int, required=True)
    parser.add_argument("-dataDir", type=Path, required=True)
    parser.add_argument("-build", type=int, required=True)
    arguments, _ = parser.parse_known_args()
    injector = Injector(arguments.dataDir, arguments.port)
    injector.allows("launch")
    game = StandInGame(arguments.build, injector)

    def converse(connection):
        with suppress(ConnectionClosed):
            while True:
                # pysc2 sends its binary messages in text frames.
                request = api.Request.FromString(connection.recv(decode=False))
                connection.send(game.answer(request).SerializeToString())

    plain = {"compression": None, "ping_interval": None, "max_size": None}
    with serve(converse, arguments.listen, arguments.port, **plain) as server:
        server.serve_forever()


if __name__ == "__main__":
    main()
