"""Records with the real perf, and reads its samples."""

import os
import re
import select
import signal
import typing

from .case import TIMEOUT, PerfCase, tool

_FRAME = re.compile(r"\s+[0-9a-f]+ (.*) \((.*)\)")


class Sample(typing.NamedTuple):
    pid: int
    symbols: list  # innermost first
    files: list

    @property
    def python(self):
        """The qualified names of the Python frames."""
        return [
            symbol[4:].partition(":")[0]
            for symbol in self.symbols
            if symbol.startswith("py::")
        ]


class SamplingCase(PerfCase):
    perf_name = "perf"
    call_graph = "fp"
    frequency = 499

    def perf(self, *arguments):
        return [tool(self.perf_name), *arguments]

    def recorder(self, *arguments):
        return self.perf(
            "record",
            "--event=cpu-clock:u",
            f"--freq={self.frequency}",
            f"--call-graph={self.call_graph}",
            "--user-callchains",
            "-k1",
            "--no-buildid",
            "--no-buildid-cache",
            "--output=perf.data",
            *arguments,
        )

    def record(self, source, **keywords):
        self.execute(self.recorder("--", *self.python(source, **keywords)))
        return self.samples()

    def attach(self, source):
        """Record a program from its announce_and_wait() to its end."""
        program = self.start(self.python(source))
        pid = self.announced_pid(program)
        control, answer = (f"{self.folder}/{n}" for n in ("control", "answer"))
        ends = []
        for path in control, answer:
            os.mkfifo(path)
            ends.append(os.open(path, os.O_RDWR))
            self.addCleanup(os.close, ends[-1])
        recorder = self.start(
            self.recorder(f"--pid={pid}", f"--control=fifo:{control},{answer}")
        )
        os.write(ends[0], b"ping\n")
        self.assertTrue(select.select(ends[1:], [], [], TIMEOUT)[0])
        self.release(program)
        self.finish(program)
        recorder.send_signal(signal.SIGINT)
        recorder.communicate(timeout=TIMEOUT)
        return self.samples()

    def script_output(self, fields):
        recording = "perf.data"
        if self.backend == "perf_jit":
            recording = "injected.data"
            if not os.path.exists(f"{self.folder}/{recording}"):
                inject = ("inject", "--jit", "-i", "perf.data", "-o")
                self.execute(self.perf(*inject, recording))
        command = self.perf("script", "--no-inline", "-i", recording, "-F")
        return self.execute([*command, fields]).out

    def samples(self):
        samples = []
        for text in self.script_output("pid,ip,sym,dso").split("\n\n"):
            if text.strip():
                pid, *lines = text.strip("\n").split("\n")
                frames = [_FRAME.fullmatch(line) for line in lines]
                symbols, files = ([f[i] for f in frames] for i in (1, 2))
                samples.append(Sample(int(pid), symbols, files))
        self.pids.update(sample.pid for sample in samples)
        return samples

    def spinning(self, samples):
        """The samples that are in probe.spin(), of which there are many."""
        found = [sample for sample in samples if sample.python[:1] == ["spin"]]
        self.assertGreater(len(found), 10, samples[-3:])
        return found

    def stacks(self, samples):
        """The distinct Python callers of probe.spin(), outermost first."""
        return {" ".join(s.python[:0:-1]) for s in self.spinning(samples)}
