"""perf's DWARF mode, inside a library that keeps no frame pointers."""

import itertools
import os

from test.perf_support.case import NEWER_PERF, find_tool, injected, tool
from test.perf_support.sampling import SamplingCase

CHAIN = """
    import time, zlib
    data = bytes(range(256)) * 100 + os.urandom(20000)
    def squeeze():
        end = time.thread_time() + 0.5
        while time.thread_time() < end:
            zlib.compress(data, 9)
    def work():
        descend(60, squeeze)
"""


class DwarfTest(SamplingCase):
    backend = "perf_jit"
    call_graph = "dwarf"
    frequency = 99

    def assert_whole(self, samples, expected):
        inside = [s for s in samples if "deflate" in s.symbols]
        self.assertGreater(len(inside), 10)
        whole = [sample for sample in inside if sample.python == expected]
        self.assertGreater(len(whole), 0.8 * len(inside), inside[0])

    def test_chain_source_and_unwinding_data(self):
        samples = self.record(CHAIN + "    work()")
        chain = ["squeeze", *60 * ["descend"], "work", "<module>"]
        self.assert_whole(samples, chain)

        lines = self.script_output("ip,sym,srcline").splitlines()
        sources = {
            following.strip()
            for line, following in itertools.pairwise(lines)
            if line.endswith(self.name("squeeze"))
        }
        self.assertEqual(sources, {"program.py:4"})

        files = injected(samples[-1].pid)[:20]
        self.assertEqual(len(files), 20)
        readelf = self.execute([tool("readelf"), "-wF", *files])
        self.assertEqual(readelf.err, "")
        readelf = self.execute([tool("readelf"), "-wF", "-s", *files])
        register = {"x86_64": "rbp", "aarch64": "x29"}[os.uname().machine]
        for report in readelf.out.split("File: ")[1:]:
            self.assertRegex(report, rf"0+ {register}\+16 +c-16 +c-8")
            # The FDE covers the function's symbol, no more and no less.
            symbol = next(s for s in report.splitlines() if " FUNC " in s)
            start, size = int(symbol.split()[1], 16), int(symbol.split()[2])
            self.assertIn(f"pc={start:016x}..{start + size:016x}", report)

    def test_attach_to_a_forked_worker(self):
        samples = self.attach(
            CHAIN + "    in_child(lambda: (announce_and_wait(), work()))"
        )
        callers = ["work", "<lambda>", "in_child", "<module>"]
        self.assert_whole(samples, ["squeeze", *60 * ["descend"], *callers])

    def test_after_deep_recursion(self):
        """A block that has grown shrinks again, or it would fill the copy."""
        samples = self.record("""
            import time, zlib
            def work(data=os.urandom(200000)):
                end = time.thread_time() + 0.5
                while time.thread_time() < end:
                    descend(900, int)
                    zlib.compress(data)
            work()
        """)
        self.assert_whole(samples, ["work", "<module>"])


# Straight after `make`, there is only the system's perf.
if find_tool(NEWER_PERF) or "CI" in os.environ:

    class NewerPerfDwarfTest(DwarfTest):
        perf_name = NEWER_PERF
