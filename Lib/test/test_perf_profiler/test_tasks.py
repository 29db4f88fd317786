"""An asyncio task runs under the coroutines that created it."""

import sys

from test.perf_support.case import PerfCase
from test.perf_support.sampling import SamplingCase

TASKS = ("-X", "perf_tasks")
PROGRAM = """
    import asyncio
    def lineage():
        names = shown()[1:]
        return " ".join(names[: names.index("Handle._run")][::-1])
    async def leaf():
        first = lineage()
        await asyncio.sleep(0)
        assert lineage().endswith(first[-11:])
        return lineage()
"""


class TaskTest(PerfCase):
    features = TASKS

    def test_every_way_to_make_a_task(self):
        found = self.evaluate(
            PROGRAM
            + """
    async def gathers(): return (await asyncio.gather(leaf()))[0]
    async def creates(): return await asyncio.create_task(leaf())
    async def waits(): return await asyncio.wait_for(creates(), 9)
    async def groups():
        async with asyncio.TaskGroup() as group:
            task = group.create_task(gathers())
        return task.result()
    async def main(): return [await gathers(), await groups(), await waits()]
    print(asyncio.run(main()))
    """
        )
        # 3.11's wait_for() makes a task of its own.
        between = "" if sys.version_info >= (3, 12) else "<task> "
        self.assertEqual(
            found,
            [
                "main gathers <task> leaf",
                "main groups <task> gathers <task> leaf",
                f"main waits wait_for {between}creates <task> leaf",
            ],
        )

    def test_an_event_loop_with_a_hash_of_its_own(self):
        found = self.evaluate(
            PROGRAM
            + """
    class Loop(asyncio.SelectorEventLoop):
        def __hash__(self): return 7
    async def creates(): return await asyncio.create_task(leaf())
    async def main(): return await asyncio.create_task(creates())
    with asyncio.Runner(loop_factory=Loop) as runner:
        print(repr(runner.run(main())))
    """
        )
        self.assertEqual(found, "main <task> creates <task> leaf")

    def test_siblings_keep_their_own_parents_after_the_creator_is_gone(self):
        found = self.evaluate(
            PROGRAM
            + """
    async def one(): return asyncio.create_task(leaf())
    async def two(): return asyncio.create_task(leaf())
    async def deep(): return await one()
    async def creator():
        tasks = []
        for make in one, one, two, deep, one:
            tasks.append(await make())
        return tasks
    async def main():
        tasks = await asyncio.create_task(creator())
        return await asyncio.gather(*tasks)
    print(asyncio.run(main()))
    """,
            PYTHONMALLOC="debug",
        )
        makers = "one", "one", "two", "deep one", "one"
        self.assertEqual(
            found,
            [f"main <task> creator {maker} <task> leaf" for maker in makers],
        )

    def test_a_cancelled_task_cleans_up_under_its_parent(self):
        found = self.evaluate(
            PROGRAM
            + """
    async def victim():
        try:
            await asyncio.sleep(99)
        except asyncio.CancelledError:
            return lineage()
    async def main():
        task = asyncio.create_task(victim())
        await asyncio.sleep(0)
        task.cancel()
        return await task
    print(repr(asyncio.run(main())))
    """
        )
        self.assertEqual(found, "main <task> victim")

    if sys.version_info >= (3, 12):

        def test_an_eager_task_shows_its_parent_once(self):
            first, later = self.evaluate(
                PROGRAM
                + """
    async def eager():
        first = lineage()
        await asyncio.sleep(0)
        return first, lineage()
    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        return await asyncio.create_task(eager())
    print(asyncio.run(main()))
    """
            )
            self.assertRegex(
                first, r"^main create_task (?!.*main).*<task> eager$"
            )
            self.assertEqual(later, "main <task> eager")

    def test_endless_successors_grow_nothing_and_keep_nothing_alive(self):
        growth, names, alive = self.evaluate(
            PROGRAM
            + """
    import gc, tracemalloc, weakref
    gc.disable()
    class Payload: pass
    async def successor(left, done, earlier):
        payload = Payload()
        if left:
            watch = weakref.ref(payload)
            asyncio.create_task(successor(left - 1, done, watch))
        else:
            done.set_result((lineage(), earlier() is not None))
    async def main():
        tracemalloc.start()
        for count in 100, 20_000:
            before = tracemalloc.get_traced_memory()[0]
            done = asyncio.Future()
            await successor(count, done, None)
            result = await done
        return (tracemalloc.get_traced_memory()[0] - before, *result)
    print(asyncio.run(main()))
    """
        )
        self.assertLess(growth, 100_000)
        self.assertRegex(
            names,
            r"^<frames omitted> (successor )?(<task> successor ?){31,32}$",
        )
        self.assertFalse(alive)


class SampledTaskTest(SamplingCase):
    features = TASKS

    def test_each_child_is_under_its_own_parent(self):
        samples = self.record("""
            import asyncio
            async def price(): spin()
            async def stock(): spin()
            async def checkout(): await asyncio.gather(price())
            async def browse(): await asyncio.gather(stock())
            async def main(): await asyncio.gather(checkout(), browse())
            asyncio.run(main())
        """)
        self.assertEqual(
            {
                stack.partition("Handle._run ")[2]
                for stack in self.stacks(samples)
            },
            {
                "main <task> checkout <task> price",
                "main <task> browse <task> stock",
            },
        )
