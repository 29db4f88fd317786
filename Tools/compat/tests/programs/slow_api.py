"""A FastAPI service with four planted causes of latency."""

import asyncio
import random
import threading
import time

from fastapi import FastAPI

app = FastAPI()
lock, catalogue = threading.Lock(), list(range(300_000))


def refresh_cache():
    while True:
        with lock:
            # At an even pace, each request could come while the lock is free.
            time.sleep(random.uniform(0.02, 0.08))
        sum(range(2_000_000))  # holds the GIL


async def price(item):
    found = item in catalogue  # the hot line
    await asyncio.sleep(0)
    return found


@app.get("/checkout")
async def checkout():
    return await asyncio.gather(*(price(-i) for i in range(1, 30)))


@app.get("/report")
async def report():
    time.sleep(0.15)  # blocks the event loop


@app.get("/stock")
async def stock():
    with lock:  # waits for the other thread
        pass


threading.Thread(target=refresh_cache, name="cache", daemon=True).start()
