"""Many short asyncio tasks, where recording their parents costs most."""

import asyncio

from . import Step


def gather() -> Step:
    async def lookup(key: int) -> int:
        await asyncio.sleep(0)
        return key * key

    async def request() -> None:
        await asyncio.gather(*map(lookup, range(200)))

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(request())


def tree() -> Step:
    async def node(depth: int) -> None:
        if depth:
            async with asyncio.TaskGroup() as group:
                for _ in range(3):
                    group.create_task(node(depth - 1))

    loop = asyncio.new_event_loop()
    return lambda: loop.run_until_complete(node(5))
