"""Flask under gunicorn, with perf attached to a worker after its fork."""

import http.client
import json
import socket
from contextlib import closing

from Tools.bench import perf
from Tools.compat import sampling

from .stacks import StackTest


class GunicornTest(StackTest):
    def get(self, path):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        with closing(client):
            client.request("GET", path)
            reply = client.getresponse()
            self.assertEqual(reply.status, 200)
            return json.load(reply)

    def record_request(self, *options):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port, fd = listener.getsockname()[1], listener.fileno()
            command = [self.python, "-X", "perf", "-m", "gunicorn", *options]
            command += [f"--bind=fd://{fd}", "--no-control-socket"]
            master = self.enterContext(
                sampling.started(
                    [*command, "web_app:app"],
                    self.folder,
                    self.environment,
                    (fd,),
                )
            )
        try:
            [worker] = self.get("/pid")
        except ConnectionError:
            self.fail(master.communicate(timeout=30)[1])
        self.addCleanup(sampling.remove_files, worker)
        self.assertNotEqual(worker, master.pid)

        data = self.folder / "perf.data"
        with perf.sampling([worker], data, sampling.HERTZ):
            self.stacks = {"request": self.get("/work")}
        self.samples = sampling.read(data)
        master.terminate()
        _, log = master.communicate(timeout=30)
        self.assertEqual(master.returncode, 0, log)

    def test_sync_worker(self):
        self.record_request("--preload")
        self.assert_stack("request")
        # These frames were running, and named, before the fork.
        self.assertIn("py::Arbiter.run:", " ".join(self.stacks["request"]))

    def test_threaded_worker(self):
        self.record_request("--threads=2")
        self.assert_stack("request")

    def test_gevent_worker(self):
        self.record_request("--worker-class=gevent")
        self.assert_greenlet_stack("request")
