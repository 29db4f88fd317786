"""Load every side's HTTP server at once, while perf samples some of them.

A busy server's throughput is the inverse of its CPU time per request. That
time includes perf's own, as though perf had no spare core to run on.
"""

import os
import socket
import time
from contextlib import ExitStack
from pathlib import Path

from .errors import BenchError
from .perf import sampling
from .sides import OPTIONS, Round, Side, running

REQUEST = b"GET /orders?count=50 HTTP/1.0\r\nHost: localhost\r\n\r\n"
IN_FLIGHT = 16  # connections to each server, so that its workers stay busy
MOST_BATCHES = 2_000


def request_batch(ports: list[int]) -> None:
    with ExitStack() as stack:
        connections = []
        for port in ports * IN_FLIGHT:
            connection = socket.create_connection(("127.0.0.1", port), 30)
            connections.append(stack.enter_context(connection))
            connection.sendall(REQUEST)
        for connection in connections:
            with connection.makefile("rb") as stream:
                reply = stream.read()
            if not reply.startswith(b"HTTP/1.0 200 "):
                raise BenchError(f"the server replied {reply[:60]!r}")


def cpu_seconds(pids: list[int]) -> float:
    return 1e-9 * sum(
        int(path.read_text().split()[0])
        for pid in pids
        for path in Path(f"/proc/{pid}/task").glob("*/schedstat")
    )


def measure(round: Round) -> dict[Side, float]:
    """Return each side's CPU seconds per request."""
    with ExitStack() as stack:
        ports, pids = [], {}
        servers = stack.enter_context(running(round, f"{__package__}.server"))
        for server in servers:
            port, *workers = server.wait_until_ready()
            ports.append(port)
            if server.side in OPTIONS or server.side is Side.SAMPLED_OFF:
                output = round.directory / f"{server.side}.data"
                perf = stack.enter_context(sampling(workers, output, 99))
                os.sched_setaffinity(perf, {round.cpu})
                workers.append(perf)
            pids[server.side] = workers
        for _ in range(3):
            request_batch(ports)

        before = {side: cpu_seconds(pids[side]) for side in pids}
        deadline = time.monotonic() + round.seconds
        batches = 0
        while batches < MOST_BATCHES:
            request_batch(ports)
            batches += 1
            if time.monotonic() > deadline:
                break
        return {
            side: (cpu_seconds(pids[side]) - before[side])
            / (batches * IN_FLIGHT)
            for side in pids
        }
