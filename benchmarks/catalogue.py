"""`jaxlaws scan` with each function timed. It takes that command's arguments, and ends with one line of JSON."""

import json
import sys
import time
from unittest import mock

from jaxlaws._cli import main
from jaxlaws._scan.jobs import Scan
from jaxlaws._workers.supervisor import Supervisor

SECONDS = {}  # wall time, by function
run_job = Supervisor.run


def run_timed(supervisor, job):
    started = time.perf_counter()
    outcome = run_job(supervisor, job)
    if isinstance(job, Scan) and job.names:
        SECONDS[job.names[0]] = time.perf_counter() - started
    return outcome


if __name__ == "__main__":
    sys.argv.insert(1, "scan")
    try:
        with mock.patch.object(Supervisor, "run", run_timed):
            main()
    finally:
        print(json.dumps(SECONDS))
