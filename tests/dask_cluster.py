"""A real Dask cluster for tests: a scheduler and worker processes, on loopback only and with no dashboard."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@contextmanager
def dask_cluster(folder):
    """The address of a cluster that is started as users start one, with a worker of two threads."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *_LOOPBACK, "--scheduler-file", str(file)]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        start("worker", "--nthreads", "2", "--no-nanny", "--local-directory", str(folder))
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None, "the scheduler did not start"
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"]
