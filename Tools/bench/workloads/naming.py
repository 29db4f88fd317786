"""What a name costs: when it is given, at start-up, in memory and in fork."""

import itertools
import os
import sys
from collections.abc import Iterator
from types import FunctionType

from .. import leftovers
from . import Step

NAMES_PER_STEP = 500
MODULES = 500
MODULE_SOURCE = """\
HANDLERS = {}

def register(function):
    HANDLERS[function.__name__] = function
    return function

class Error(Exception):
    pass

class Settings:
    def __init__(self, **values):
        self.values = values

    def get(self, name):
        return self.values[name]

@register
def handle(request):
    return DEFAULTS.get(request)

DEFAULTS = Settings(retries=3)
NAMES = sorted(name.upper() for name in HANDLERS)
"""


def new_functions() -> Iterator[FunctionType]:
    """Yield functions that have never run, no two of the same name."""
    template = (lambda: None).__code__
    for serial in itertools.count():
        code = template.replace(co_qualname=f"Service.handler_{serial}")
        yield FunctionType(code, {})


def first_call() -> Step:
    supply = new_functions()

    def step() -> None:
        for function in itertools.islice(supply, NAMES_PER_STEP):
            function()

    return step


def wait_for(child: int) -> None:
    leftovers.remove_later(child)
    _, status = os.waitpid(child, 0)
    if status:
        raise ChildProcessError(f"a child ended with wait status {status}")


def startup() -> Step:
    """Start this interpreter, with its options, and import MODULES modules."""
    for number in range(MODULES):
        if not os.path.exists(path := f"module_{number}.py"):
            # Other sides share the directory and must not see half a file.
            with open(draft := f"draft_{os.getpid()}", "w") as file:
                file.write(MODULE_SOURCE)
            os.replace(draft, path)
    command = [
        sys.executable,
        *(f"-X{option}" for option in sys._xoptions),
        "-c",
        f"for n in range({MODULES}): __import__(f'module_{{n}}')",
    ]
    return lambda: wait_for(os.posix_spawn(command[0], command, os.environ))


def fork() -> Step:
    """Fork with 10,000 named functions, one of which the child calls."""
    functions = list(itertools.islice(new_functions(), 10_000))
    for function in functions:
        function()

    def step() -> None:
        if (child := os.fork()) == 0:
            functions[0]()
            os._exit(0)
        wait_for(child)

    return step


def resident_bytes() -> int:
    # Unlike statm, smaps is counted on demand, so it is exact.
    with open("/proc/self/smaps_rollup") as file:
        line = next(line for line in file if line.startswith("Rss:"))
    return int(line.split()[1]) * 1024


def memory() -> Step:
    """The step returns the resident bytes that a first call leaves behind."""
    functions = list(itertools.islice(new_functions(), 50_000))

    def step() -> float:
        before = resident_bytes()
        for function in functions:
            function()
        return (resident_bytes() - before) / len(functions)

    return step
