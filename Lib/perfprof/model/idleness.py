"""Tells a thread that waits for work from one that is kept from working."""

from collections.abc import Sequence

from . import frames
from .frames import Frame, Kind

# Functions that wait for work themselves, with nothing of the program's own
# below them: event loops, servers and pools.
_DISPATCHERS = frozenset({
    "BaseEventLoop._run_once", "Runner.run", "Hub.run",
    "BaseServer.serve_forever", "SyncWorker.wait", "Arbiter.sleep",
    "Arbiter.wait_for_signals", "ThreadWorker.run",
    "ThreadWorker.wait_for_and_dispatch_events", "Hub.create_loop",
    "WorkerThread.run", "_worker", "_process_worker", "Pool._handle_workers",
    "Pool._handle_tasks", "Pool._handle_results", "Queue._feed",
    "_ExecutorManagerThread.wait_result_broken_or_wakeup", "_shutdown",
    "Worker.wait_for_job", "QueueListener.dequeue",
})  # fmt: skip
# The modules through which they wait.
_PRIMITIVES = (
    "/selectors.py", "/threading.py", "/queue.py", "/socket.py",
    "/multiprocessing/connection.py", "/multiprocessing/queues.py",
    "/multiprocessing/synchronize.py", "/multiprocessing/pool.py",
)  # fmt: skip
_QUEUE_GETTERS = ("Queue.get", "SimpleQueue.get", "PriorityQueue.get")
_THREAD_STARTS = ("Thread.run", "Thread._bootstrap_inner", "BaseProcess.run")
_EVENT_LOOPS = ("BaseEventLoop._run_once", "Runner.run")
_LOOP_POLLS = ("uv__io_poll", "uv_run", "ev_run")


def is_idle(stack: Sequence[Frame], wait: Frame) -> bool:
    if wait in (frames.WAIT_GIL, frames.WAIT_CPU):
        return False
    if wait in (frames.wait_for_io("accept"), frames.wait_for_io("accept4")):
        return True
    for frame in reversed(stack):
        if frame.name in _LOOP_POLLS:
            return "poll" in wait.name
        if frame.kind is Kind.PYTHON:
            break
    python = [frame for frame in stack if frame.kind is Kind.PYTHON]
    for depth, frame in reversed(list(enumerate(python))):
        if frame.name in _DISPATCHERS and "-packages/" in frame.file:
            return True
        if frame.name in _DISPATCHERS and _is_standard(frame.file):
            # A callback in C, such as time.sleep, has no frame of its own.
            return wait != frames.SLEEP
        # A thread whose own function reads a queue is a pool's worker.
        if (
            frame.name in _QUEUE_GETTERS
            and depth >= 2
            and python[depth - 2].name in _THREAD_STARTS
        ):
            return True
        if not frame.file.endswith(_PRIMITIVES):
            break
    return False


def _is_standard(file: str) -> bool:
    return "/python3." in file or "/Lib/" in file


def is_event_loop(frame: Frame) -> bool:
    return frame.name in _EVENT_LOOPS and "/asyncio/" in frame.file
