"""Sample running processes with perf."""

import os
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import BenchError


def record_command(output: Path, hertz: int) -> list[str]:
    if not shutil.which("perf"):
        raise BenchError("perf is not on PATH; Debian has it in linux-perf")
    options = ["-g", "-e", "cpu-clock", "-k", "1", "-F", str(hertz)]
    options += ["--no-buildid-cache", "--no-bpf-event"]
    if os.geteuid() != 0:
        # Some kernels refuse the event outright if it asks for their frames.
        options.append("--user-callchains")
    return ["perf", "record", *options, "-o", str(output)]


@contextmanager
def sampling(pids: list[int], output: Path, hertz: int) -> Iterator[int]:
    """Attach perf; yield its pid once it has started to sample."""
    command = record_command(output, hertz)
    ours, theirs = socket.socketpair()
    fd = theirs.fileno()
    command += ["--delay=-1", f"--control=fd:{fd},{fd}"]
    command += ["-p", ",".join(map(str, pids))]
    with theirs:
        perf = subprocess.Popen(
            command, pass_fds=[fd], stderr=subprocess.PIPE, text=True
        )
    with ours:
        try:
            started = _enable(ours)
            if started:
                yield perf.pid
        finally:
            perf.send_signal(signal.SIGINT)
            _, messages = perf.communicate()
    if not started or not re.search(r"\(\d+ samples\)", messages):
        raise BenchError(f"perf recorded no samples:\n{messages.strip()}")


def _enable(control: socket.socket) -> bool:
    try:
        control.settimeout(30)
        control.sendall(b"enable\n")
        return control.recv(16).startswith(b"ack")
    except OSError:
        return False
