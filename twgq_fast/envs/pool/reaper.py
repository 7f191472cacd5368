"""A process that outlives the trainer just long enough to end its workers and their games.

It reads process groups to add (positive) and to forget (negative), one a line, up to a zero. Its
input also ends when the trainer does, however that happens. Its SIGKILL reaches frozen workers too.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from itertools import takewhile


def kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def main(folder: str) -> None:
    # A scheduler sends this to every process of a job, and the trainer may yet need reaping after.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    groups: set[int] = set()
    for group in takewhile(bool, map(int, sys.stdin)):
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        kill_group(group)
    if groups:
        time.sleep(0.1)  # for their last writes to the folder
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
