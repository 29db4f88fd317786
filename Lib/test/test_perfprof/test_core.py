"""The parts that differ by machine, in few enough runs for an emulated one."""

import sys

from .support import Case

PROGRAM = """
    import zlib
    def squeeze(data): burn(0.6, lambda: zlib.compress(data))
    def order(): sorted([os.urandom(20000)], key=squeeze)
    def rest(): time.sleep(1)
"""
CALLERS = "<module>", "order", "squeeze", "burn"


class CoreTest(Case):
    def test_running_and_waiting_stacks_are_whole(self):
        source = PROGRAM + "    order(); rest()"
        stacks = self.record(source, "-F99", "--mode=wall", "--by=line")
        in_zlib = stacks.mentioning("libz.")
        self.assert_share(in_zlib.through(*CALLERS), in_zlib, 0.97)
        lines = (self.folder / "work.py").read_text().splitlines()
        line = lines.index("def rest(): time.sleep(1)") + 1
        asleep = stacks.through("<module>", "rest", "[sleeping]")
        self.assertAlmostEqual(
            asleep.mentioning(f"work.py:{line})").total(), 99, delta=10
        )

    def test_attaching_switches_profiling_on(self):
        script = self.script(PROGRAM + "    say()\n    while True: order()")
        target = self.start([sys.executable, script])
        target.stdout.readline()
        pid = str(target.pid)
        self.perfprof("record", "-p", pid, "-F99", "-d3", "-o", self.output)
        in_zlib = self.stacks().mentioning("libz.")
        self.assert_share(in_zlib.through(*CALLERS), in_zlib, 0.9)
        self.assertRegex(
            self.perfprof("dump", "-p", pid).stdout,
            r"order \(.*\n +<module> \(",
        )
