"""Task parents under plain perf, on asyncio's event loop and on uvloop."""

from Tools.compat import sampling
from Tools.compat.subject import SubjectTest

PROGRAM = """\
import asyncio, time, {0}
async def price():
    await asyncio.sleep(0)
    end = time.process_time() + 0.1
    while time.process_time() < end:
        sum(range(5000))
async def checkout():
    await asyncio.gather(price(), price())
{0}.run(checkout())
"""


class ParentTest(SubjectTest):
    def check(self, loop):
        command = [self.python, "-X", "perf_tasks", "-c", PROGRAM.format(loop)]
        _, samples = sampling.record(command, self.folder, self.environment)
        stacks = [[n.split(":")[2] for n in s.python[:3]] for s in samples]
        inside = [stack for stack in stacks if stack[:1] == ["price"]]
        self.assertGreater(len(inside), 100)
        right = inside.count(["price", "<task>", "checkout"])
        self.assertGreater(right, 0.98 * len(inside))

    def test_asyncio(self):
        self.check("asyncio")

    def test_uvloop(self):
        self.check("uvloop")
