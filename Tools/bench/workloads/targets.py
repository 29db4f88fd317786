"""Programs for profilers to attach to. Run with the name of one.

Each answers a line on standard input with the number of steps done so far.
"""

import os
import socket
import sys
import threading
import time

DEPTH = 50
IDLE_THREADS = 1000
SWITCHES = 50_000
steps = 0


def compute(depth: int = DEPTH) -> None:
    global steps
    if depth > 2:
        compute(depth - 1)
    while True:
        total = 0
        for number in range(2000):
            total += number * number
        steps += 1


def idle() -> None:
    for _ in range(IDLE_THREADS):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    compute()


def switching() -> None:
    """Two threads answer each other, with as much work in between as makes
    them switch SWITCHES times a second."""
    global steps
    client, server = socket.socketpair()
    work = 1000

    def serve() -> None:
        while request := server.recv(1):
            sum(range(work))
            server.send(request)

    threading.Thread(target=serve, daemon=True).start()
    for _ in range(10):
        start = time.monotonic()
        for _ in range(1000):
            client.send(b".")
            client.recv(1)
        work = round(work * 2000 / (time.monotonic() - start) / SWITCHES)
    while client.send(b".") and client.recv(1):
        steps += 1


def answer() -> None:
    for _ in sys.stdin:
        print(steps, time.monotonic(), flush=True)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=answer).start()
    {"compute": compute, "idle": idle, "switching": switching}[sys.argv[1]]()
