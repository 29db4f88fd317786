"""Have perf unwind and name samples, and count the stacks that it finds.

`perf script` gets a stream of our own making. In it each program has an
ID that no real process has, so perf enters no namespace and reads no map:
we give it paths that work from here, and name generated code ourselves.
"""

import functools
import itertools
import os
from collections import defaultdict
from contextlib import ExitStack

from . import arena, epilogue, procfs, wire
from .events import Mapping, Sample, Setup
from .gaps import Sampled
from .process import Process
from .script import SEPARATOR, Script
from .symbols import Symbols

_FIRST_ALIAS = 1 << 23  # Linux gives out no more than 1 << 22
_MOST_CHAINS = 20_000

# A process, its sample's misc flags and body, and whether that is full.
_Query = tuple[Process, int, bytes, bool]


class Unwinder(ExitStack):
    def __init__(self, perf: str) -> None:
        super().__init__()
        self._arena_file = self._offer(arena.elf_file())
        self._leaf_file = self._offer(epilogue.elf_file())
        self.script = self.enter_context(Script(perf))
        self.symbols = Symbols(self._arena_file, self._leaf_file)
        self._rbp_offset: int | None = None
        self._aliases = itertools.count(_FIRST_ALIAS)
        self._serial_numbers = itertools.count(1)
        # Frame-pointer samples repeat, and each need be sent only once for
        # as long as the processes stay as they are.
        self._chains: dict[_Query, int] = defaultdict(int)
        self._sent: dict[int, tuple[Process, bool, int]] = {}
        self._read_callers = functools.lru_cache(1024)(Process.frames)
        self._stacks: dict[Sampled, int] = defaultdict(int)

    def start(self, setup: Setup) -> None:
        self._rbp_offset = epilogue.rbp_offset(setup.register_mask)
        self.write(wire.stream_start(setup))

    def write(self, record: bytes) -> None:
        self._send_chains()
        self.script.send(record)

    def new_process(self, parent: Process | None = None) -> Process:
        process = Process(next(self._aliases), self.symbols)
        if parent:
            process.inherit(parent)
            self.write(wire.task(wire.FORK, process.alias, parent.alias))
        elif self._rbp_offset:
            self.map(process, epilogue.mapping(self._leaf_file))
        self.write(wire.command(process.alias, SEPARATOR))
        return process

    def end_process(self, process: Process) -> None:
        self.write(wire.task(wire.EXIT, process.alias, process.alias))

    def map(self, process: Process, mapping: Mapping) -> None:
        self.write(wire.mapping(process.alias, mapping))

    def add_sample(self, process: Process, sample: Sample) -> None:
        _, _, misc, chain, registers, stack, full = sample
        if not registers:
            self._chains[process, misc, chain, full] += 1
            if len(self._chains) > _MOST_CHAINS:
                self._send_chains()
            return
        if process.candidates and (found := process.find_arena()):
            self.map(process, found.mapping(self._arena_file))
        if process.arena:
            stack = process.arena.redirect(stack)
        if at := self._rbp_offset:
            registers, stack = epilogue.add_leaf(registers, at, stack)
        body = wire.dwarf_body(chain, registers, stack)
        self._send(process, misc, body, full, 1)

    def work(self, timeout: float | None) -> None:
        """Feed perf and count its results, waiting at most `timeout`."""
        for text in self.script.exchange(timeout):
            number, _, lines = text.partition(b"\n")
            try:
                process, full, count = self._sent.pop(int(number))
            except (KeyError, ValueError):  # a path held the separator
                continue
            # The first lines differ from sample to sample; the rest seldom.
            *inner, outer = lines.split(b"\n", 2)
            callers = self._read_callers(process, outer)
            frames = (*map(process.frame, inner), *callers)
            self._stacks[process.command, full, frames] += count

    def finish(self) -> dict[Sampled, int]:
        self._send_chains()
        while self.script.backlog:
            self.work(None)
        self.script.end_input()
        while not self.script.finished:
            self.work(None)
        for process, full, count in self._sent.values():
            self._stacks[process.command, full, ()] += count
        return self._stacks

    def _send_chains(self) -> None:
        for query, count in self._chains.items():
            self._send(*query, count)
        self._chains.clear()

    def _send(
        self, process: Process, misc: int, body: bytes, full: bool, count: int
    ) -> None:
        number = next(self._serial_numbers)
        self._sent[number] = (process, full, count)
        self.script.send(wire.sample(process.alias, misc, number, body))

    def _offer(self, content: bytes) -> str:
        """Return a path by which perf can read a file that is in memory."""
        descriptor = os.memfd_create("perfprof")
        self.callback(os.close, descriptor)
        os.write(descriptor, content)
        return procfs.path_to(descriptor)
