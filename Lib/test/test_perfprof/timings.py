"""Time perfprof on large profiles. `make bench-perfprof` runs this."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import synthetic
from .browser import Browser
from .support import PERFPROF, PRELUDE, environment, remove_names

DISTINCT_STACKS = 200_000
REPLAYED_SAMPLES = 640_000
ACTIONS = {
    "a key in the search": """
        byId('search').value += 'f';
        byId('search').dispatchEvent(new Event('input'))""",
    "a zoom": """
        graph.canvas.focus();
        for (const key of ['ArrowDown', 'Enter'])
            document.activeElement.dispatchEvent(
                new KeyboardEvent('keydown', {key, bubbles: true}))""",
}


def perfprof(folder, *arguments):
    """Return a command's CPU seconds and its megabytes."""
    with subprocess.Popen(
        [*PERFPROF, *arguments],
        cwd=folder,
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def random_stack(chance, depth):
    """A path through a call graph of 2,000 functions."""
    names, function = [], 0
    for _ in range(depth):
        function = (7 * function + chance.choice([1, 1, 1, 1, 2, 3])) % 2000
        names.append(f"f{function}")
    return tuple(names)


def write(path, distinct, repeats, depth):
    chance, stacks = random.Random(0), {}
    while len(stacks) < distinct:
        stacks[random_stack(chance, depth)] = None
    recording = synthetic.Recording()
    for number, stack in enumerate([*stacks] * repeats):
        recording.sample(stack)
        if number % 2000 == 0:
            recording.end_round()
    recording.save(path)


def generate(*arguments):
    """In a child, since a process inherits its parent's peak memory."""
    if not (child := os.fork()):
        write(*arguments)
        os._exit(0)
    os.waitpid(child, 0)


def time_reports(folder):
    generate(folder / "perf.data", 1000, REPLAYED_SAMPLES // 1000, 50)
    seconds, _ = perfprof(folder, "report", "-o", "out.folded")
    rate = REPLAYED_SAMPLES / seconds
    print(f"replay of 50-frame stacks: {rate:,.0f} samples a second")
    generate(folder / "perf.data", DISTINCT_STACKS, 1, 30)
    for output in "out.folded", "out.pb.gz", "out.html":
        seconds, memory = perfprof(folder, "report", "-o", output)
        print(
            f"report on {DISTINCT_STACKS:,} stacks to {output}: "
            f"{seconds:.1f} s, {memory:.0f} MB"
        )


def time_page(page):
    browser = Browser()
    try:
        start = time.monotonic()
        browser.open(page)
        browser.settle()
        print(f"its page opens in {time.monotonic() - start:.2f} s")
        for name, script in ACTIONS.items():
            start = time.monotonic()
            browser.evaluate(script)
            browser.settle()
            print(f"  {name}: {time.monotonic() - start:.3f} s")
        start = time.monotonic()
        browser.resize(1100, 800)
        print(f"  a resize: {time.monotonic() - start:.3f} s")
    finally:
        browser.close()


def time_attach(folder):
    """From the start of the command to the start of its profile."""
    import perfprof as library

    program = [sys.executable, "-c", PRELUDE + "say(); burn(60)"]
    with subprocess.Popen(program, stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            start = time.time_ns()
            options = ["-p", str(target.pid), "-d", "0.2", "-o", "it.pb.gz"]
            perfprof(folder, "record", *options)
        finally:
            target.kill()
            remove_names(target.pid)
    delay = library.load(folder / "it.pb.gz").started - start
    print(f"record -p is sampling after {delay / 1e9:.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        time_reports(Path(name))
        time_page(Path(name, "out.html"))
        time_attach(Path(name))
