"""Measure perfprof for Doc/perfprof.md.

Run it as `./python -m test.test_perfprof.timings [PERF]`.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import perfprof
from perfprof.recorder import clock_event

from . import support
from .support import PERFPROF, PRELUDE, Stacks
from .test_stacks import MIXED


def workload(folder, seconds):
    path = folder / "work.py"
    source = MIXED.replace("0.4", str(seconds / 3)).replace("\n    ", "\n")
    path.write_text(PRELUDE + source + "say(os.getpid(), time.monotonic())\n")
    return path


def cpu_time(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def measure_report(perf, data):
    """Print the costs of one report. Runs in a process of its own."""
    before = cpu_time(resource.RUSAGE_SELF)
    profile = perfprof.load(data, perf)
    perfprof.summary(profile)
    perfprof.render(profile)
    ours = cpu_time(resource.RUSAGE_SELF) - before
    theirs = cpu_time(resource.RUSAGE_CHILDREN)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(
        f"{profile.samples:,} samples, {len(profile.stacks):,} stacks: "
        f"perfprof {ours:.2f} s and {memory} MiB, perf script {theirs:.2f} s"
    )


def time_report(perf, folder, mode, samples):
    data = folder / "perf.data"
    command = [perf, "record", "-N", *clock_event(), "-F", "5000"]
    command += ["--call-graph", mode, "-o", data, sys.executable]
    command += ["-Xperf", workload(folder, samples / 5000)]
    pid, _ = support.run(command, check=True).stdout.split()
    print(f"report, {mode}: ", end="", flush=True)
    try:
        again = [sys.executable, "-m", __spec__.name, perf, data]
        subprocess.run(again, check=True)
        before = cpu_time(resource.RUSAGE_CHILDREN)
        plain = [perf, "script", "--no-inline", "-i", data]
        subprocess.run(plain, stdout=subprocess.DEVNULL, check=True)
        spent = cpu_time(resource.RUSAGE_CHILDREN) - before
        print(f"    plain perf script on the same file: {spent:.2f} s")
    finally:
        support.remove_names(pid)


def time_record(perf, folder):
    output = folder / "out.folded"
    command = [*PERFPROF, "record", "--perf", perf, "-o", output]
    command += ["-o", folder / "out.html", workload(folder, 10)]
    _, ended = support.run(command, check=True).stdout.split()
    delay = time.monotonic() - float(ended)
    stacks = Stacks.parse(output.read_text())
    share = stacks.through("<module>").total() / stacks.total()
    print(
        f"record, 10 s: ready {delay:.2f} s after the end; {share:.1%} of "
        f"{stacks.total():,} samples have all their Python callers"
    )


def main(perf="perf", data=None):
    if data:
        measure_report(perf, data)
        return
    print(f"load average {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as name:
        time_record(perf, Path(name))
        for mode in ("fp", "dwarf"):
            for samples in (10_000, 100_000):
                time_report(perf, Path(name), mode, samples)


if __name__ == "__main__":
    main(*sys.argv[1:])
