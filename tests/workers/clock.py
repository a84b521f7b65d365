"""The command line on a clock that runs only while a solution hangs, so no verdict rests on the machine's speed.

A solution that hangs writes its process ID into hanging.pid in the current folder. Grade one file at a time.
"""

import os
import sys
import types
from pathlib import Path

import psutil

from jaxlaws._cli import main
from jaxlaws._workers import supervisor

HANG = "import os; open(os.environ['HANGING'], 'w').write(str(os.getpid())); os.read(os.pipe()[0], 1)"
SECONDS_A_LOOK = 0.25


def stopped_clock(marker):
    looks = [0]

    def monotonic():
        pid = marker.read_text() if marker.exists() else ""
        looks[0] += bool(pid) and psutil.pid_exists(int(pid))
        return looks[0] * SECONDS_A_LOOK

    return types.SimpleNamespace(monotonic=monotonic)


if __name__ == "__main__":
    supervisor.time = clock = stopped_clock(Path(os.environ.setdefault("HANGING", str(Path("hanging.pid").absolute()))))
    supervisor.POLL_SECONDS, supervisor.LOOK_SECONDS = 0.001, 60
    try:
        main()
    finally:
        print(f"seconds: {clock.monotonic()}", file=sys.stderr)
