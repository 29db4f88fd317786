"""A pre-fork HTTP server on loopback, run by the interpreter under test.

It announces its port and its workers, and stops at the end of its input.
"""

import os
import signal
import sys
from urllib.parse import parse_qs
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from . import leftovers
from .worker import announce_ready, shuffle_heap
from .workloads.records import orders_as_html

WORKERS = 2


def application(environ: WSGIEnvironment, start: StartResponse) -> list[bytes]:
    count = int(parse_qs(environ["QUERY_STRING"])["count"][0])
    start("200 OK", [("Content-Type", "text/html; charset=utf-8")])
    return [orders_as_html(count).encode()]


class QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(WSGIServer):
    request_queue_size = 128

    def work(self) -> None:
        # Blocking in accept() wakes one worker; serve_forever() wakes all.
        while True:
            self.process_request(*self.get_request())


def main() -> None:
    _ballast = shuffle_heap()
    server = Server(("127.0.0.1", 0), QuietHandler)
    server.set_app(application)
    workers = []
    try:
        for _ in range(WORKERS):
            if (pid := os.fork()) == 0:
                try:
                    server.work()
                finally:
                    os._exit(1)
            workers.append(pid)
        announce_ready(server.server_port, *workers)
        sys.stdin.read()
    finally:
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            leftovers.remove(pid)


if __name__ == "__main__":
    main()
