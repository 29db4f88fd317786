"""The frame-pointer chain equals sys._getframe(), whatever the calls."""

import os
import sys

from test.perf_support.call_kinds import KINDS
from test.perf_support.case import PerfCase
from test.perf_support.probe import shown

EXERCISE = "from test.perf_support.call_trees import exercise\n"

TRACER = """
def tracer(frame, event, argument):
    if event != "line" and frame.f_code.co_filename.endswith("call_kinds.py"):
        if frame.f_code.co_name not in ("fall", "by_recursion"):
            check()
    return tracer
"""


class CallTreeTest(PerfCase):
    def test_cold_and_specialised(self):
        self.run_quietly(EXERCISE + "exercise(1, trees=25, repeats=12)")

    def test_in_this_process(self):
        """The one test in which -R counts the profiled code's references."""
        self.pids.add(os.getpid())
        if not sys.is_stack_trampoline_active():
            self.addCleanup(sys.deactivate_stack_trampoline)
        for kind in KINDS:
            stacks = []

            def look(stacks=stacks):
                stacks.append(shown())

            sys.deactivate_stack_trampoline()
            kind(int)
            sys.activate_stack_trampoline("perf")
            kind(look)
            self.assertIn(kind.__name__, stacks[0])

    def test_threads(self):
        self.run_quietly(
            EXERCISE + "in_thread(lambda: exercise(2, trees=8, repeats=4))"
        )

    def test_under_settrace_and_setprofile(self):
        self.run_quietly(
            EXERCISE
            + TRACER
            + "sys.settrace(tracer)\nexercise(3, trees=2, repeats=1)\n"
            + "sys.settrace(None)\nsys.setprofile(tracer)\n"
            + "exercise(4, trees=2, repeats=1)"
        )

    def test_with_the_jitdump(self):
        self.backend = "perf_jit"
        self.run_quietly(EXERCISE + "exercise(5, trees=3, repeats=2)")

    if hasattr(sys, "monitoring"):

        def test_under_monitoring(self):
            self.run_quietly("""
                from test.perf_support import call_kinds, call_trees
                monitoring, events = sys.monitoring, sys.monitoring.events
                monitoring.use_tool_id(2, "test")
                seen = set()

                def callback(code, offset, *details):
                    if code.co_filename != call_kinds.__file__:
                        return None
                    if (code, offset) not in seen:
                        seen.add((code, offset))
                        check()

                wanted = 0
                for name in (
                    "PY_START PY_RESUME PY_RETURN PY_YIELD PY_THROW "
                    "PY_UNWIND CALL JUMP INSTRUCTION"
                ).split():
                    event = getattr(events, name)
                    monitoring.register_callback(2, event, callback)
                    wanted |= event
                monitoring.set_events(2, wanted)
                call_trees.exercise(6, trees=1, repeats=1)
                monitoring.set_events(2, 0)
                assert len(seen) > 300
            """)
