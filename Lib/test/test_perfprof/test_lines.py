"""Lines, task parents, and functions that look alike."""

import ast

from test.test_perf_profiler.test_lines import SHARES

from .support import PRELUDE, Case

LOOK_ALIKES = """
    from dataclasses import dataclass, field
    cheap = lambda: burn(0.1)
    dear = lambda: burn(0.3)
    @dataclass
    class Order:
        total: int = field(default_factory=cheap)
    @dataclass
    class Invoice:
        total: int = field(default_factory=dear)
    Order(), Invoice()
"""
TASKS = """
    import asyncio
    async def price(): burn(0.2)
    async def checkout(): await asyncio.gather(price())
    asyncio.run(checkout())
"""
FIRST = PRELUDE.count("\n")


class LineTest(Case):
    def test_lines_get_their_true_shares(self):
        stacks = self.record(SHARES, "--by", "line", "-F", "2k").through(
            "work"
        )
        for line, share in ast.literal_eval(self.result.stdout).items():
            # There the program starts on line 2, as it does here after FIRST.
            found = stacks.mentioning(f"work.py:{line + FIRST})").total()
            self.assertAlmostEqual(found / stacks.total(), share, delta=0.03)

    def test_different_functions_never_share_a_row(self):
        for options in [], ["--no-lines"]:
            with self.subTest(options):
                stacks = self.record(LOOK_ALIKES, *options)
                cheap = stacks.through(
                    "Order.__init__", f"<lambda>:{FIRST + 3}"
                )
                dear = stacks.through(
                    "Invoice.__init__", f"<lambda>:{FIRST + 4}"
                )
                self.assertAlmostEqual(cheap.total(), 50, delta=10)
                self.assertAlmostEqual(dear.total(), 150, delta=20)
                self.assertEqual(
                    "Python line" in self.result.stderr, not options
                )

    def test_a_task_lies_under_its_creator_and_counts_once(self):
        stacks = self.record(TASKS)
        self.assertAlmostEqual(
            stacks.through("checkout", "[task]", "price").total(),
            100,
            delta=15,
        )
        stacks = self.record(TASKS, "--no-tasks")
        self.assertAlmostEqual(stacks.through("price").total(), 100, delta=15)
        self.assertFalse(stacks.through("checkout", "price"))
