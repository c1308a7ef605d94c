"""Timing, and peak memory in a process of its own."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path


def once(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call, budget=0.6, most=100, warm_up=True):
    """The best of as many runs as fit in the budget, and of at least one."""
    if warm_up:
        call()
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        times.append(once(call)[0])
    return min(times)


def run_python(code, **environment):
    """Run code in a fresh interpreter that can import the test helpers; return what it prints."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | environment
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def time_and_memory(setup, job):
    """Return the seconds that ``job`` takes, the megabytes it adds, and the peak. Linux only."""
    report = run_python(
        "import time\n"
        "def status(field):\n"
        "    return int(open('/proc/self/status').read().split(field)[1].split()[0]) / 1024\n"
        f"{textwrap.dedent(setup)}\n"
        "open('/proc/self/clear_refs', 'w').write('5')\n"  # forget the peak so far
        "before, start = status('VmRSS:'), time.perf_counter()\n"
        f"{textwrap.dedent(job)}\n"
        "print(time.perf_counter() - start, status('VmHWM:') - before, status('VmHWM:'))"
    )
    return tuple(map(float, report.split()))
