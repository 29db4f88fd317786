"""Count the stacks of a stream of events, with perf to unwind them.

`perf script` gets a stream of our own making. In it each program has an
ID that no real process has, so perf enters no namespace and reads no map:
we give it paths that work from here, and name generated code ourselves.
"""

import itertools
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack

from . import arena, epilogue, events, gaps, wire
from .errors import Error
from .process import Process
from .profile import Profile
from .script import Script
from .symbols import Symbols
from .whereabouts import Whereabouts, names_code

_FIRST_ALIAS = 1 << 23  # Linux gives out no more than 1 << 22


class Analysis(ExitStack):
    def __init__(self, perf: str, whereabouts: Whereabouts) -> None:
        super().__init__()
        self._script = self.enter_context(Script(perf))
        self._whereabouts = whereabouts
        self._arena_file = whereabouts.offer("arena", arena.elf_file())
        self._leaf_file = whereabouts.offer("leaf", epilogue.elf_file())
        self._symbols = Symbols(self._arena_file, self._leaf_file)
        self._setup: events.Setup | None = None
        self._aliases = itertools.count(_FIRST_ALIAS)
        self._processes: dict[int, Process] = {}
        self._serial_numbers = itertools.count(1)
        self._sent: dict[int, tuple[Process, bool]] = {}
        self._stacks: Counter[gaps.Sampled] = Counter()
        self._lost = self._unrelated = 0
        self._rbp_offset: int | None = None
        # Samples that precede the profile: so many, or all before an exec.
        self.skip = 0
        self.skip_until_exec = False

    @property
    def hungry(self) -> bool:
        """Say whether perf is about to run out of work."""
        return self._script.hungry

    def add(self, stream: Iterable[events.Event]) -> None:
        script = self._script
        for event in stream:
            if type(event) is events.Sample:
                self._add_sample(event)
            else:
                self._add_other(event)
            while script.overfed:
                self.work(None)

    def work(self, timeout: float | None) -> None:
        """Feed perf and count its results, waiting at most `timeout`."""
        for text in self._script.exchange(timeout):
            number, *lines = text.split(b"\n")
            # A line break in a binary's path can split a sample's text.
            if number.strip().isdigit() and int(number) in self._sent:
                process, full = self._sent.pop(int(number))
                frames = tuple(map(process.__getitem__, lines))
                self._stacks[process.command, full, frames] += 1

    def finish(self, title: str) -> Profile:
        if self._setup is None:
            raise Error("the recording holds no events")
        while self._script.outbox:
            self.work(None)
        self._script.end_input()
        while not self._script.finished:
            self.work(None)
        for process, full in self._sent.values():
            self._stacks[process.command, full, ()] += 1
        stacks, notes = gaps.mark(self._stacks, self._setup.dwarf)
        return Profile(title, stacks, notes + self._notes(self._setup))

    def _notes(self, setup: events.Setup) -> list[str]:
        notes = []
        if self._lost:
            notes.append(
                f"The kernel dropped {self._lost:,} events because perf fell "
                "behind. Sample less often (-F)."
            )
        if self._unrelated:
            notes.append(
                f"{self._unrelated:,} samples of other events are left out: "
                "the profile shows the recording's first event."
            )
        if not setup.sees_kernel:
            notes.append(
                "Time in the kernel was not sampled; "
                "`python -m perfprof doctor` says how to allow it."
            )
        return notes

    def _add_sample(self, sample: events.Sample) -> None:
        if self.skip or self.skip_until_exec:
            self.skip = max(self.skip - 1, 0)
            return
        process = self._process(sample.pid)
        body = sample.chain
        if sample.registers:
            body += self._user_state(process, sample.registers, sample.stack)
        number = next(self._serial_numbers)
        self._sent[number] = (process, sample.full)
        record = wire.sample(process.alias, sample.misc, number, body)
        self._script.outbox += record

    def _user_state(
        self, process: Process, registers: bytes, stack: bytes
    ) -> bytes:
        if process.candidates and (found := process.find_arena()):
            self._map(process, found.mapping(self._arena_file))
        if process.arena:
            stack = process.arena.redirect(stack)
        if at := self._rbp_offset:
            registers, stack = epilogue.add_leaf(registers, at, stack)
        return registers + wire.stack_copy(stack)

    def _add_other(self, event: events.Event) -> None:
        match event:
            case events.Mapping():
                self._add_mapping(event)
            case events.Fork(pid=pid, parent=parent):
                if pid != parent and event.inherits:
                    self._fork(pid, self._process(parent))
                self._process(pid).threads.add(event.tid)
            case events.Command(pid=pid):
                if event.is_exec:
                    self.skip_until_exec = False
                    self._end(pid)
                if pid == event.tid:
                    self._process(pid).command = event.name
            case events.Exit(pid=pid) if pid in self._processes:
                threads = self._processes[pid].threads
                threads.discard(event.tid)
                if not threads:
                    self._end(pid)
                    self._whereabouts.forget_names(pid)
            case events.Setup() if self._setup is None:
                self._setup = event
                self._rbp_offset = epilogue.rbp_offset(event.register_mask)
                self._script.outbox += wire.stream_start(event)
            case events.Verbatim():
                self._script.outbox += event.record
            case events.Lost():
                self._lost += event.number
            case events.Unrelated():
                self._unrelated += 1

    def _add_mapping(self, mapping: events.Mapping) -> None:
        process = self._process(mapping.pid)
        if names_code(mapping):
            names = self._whereabouts.follow(mapping)
            if mapping.anonymous:
                process.add_generated(mapping, names)
                if not (process.arena and process.arena.holds(mapping.start)):
                    self._map(process, mapping._replace(path="//anon"))
        elif not mapping.anonymous:
            path = self._whereabouts.binary(mapping)
            if mapping.executable:
                self._symbols.add_binary(path, mapping.path)
            mapping = mapping._replace(path=path)
            process.add_binary(mapping)
            self._map(process, mapping)

    def _map(self, process: Process, mapping: events.Mapping) -> None:
        self._script.outbox += wire.mapping(process.alias, mapping)

    def _process(self, pid: int) -> Process:
        if pid not in self._processes:
            process = Process(next(self._aliases), self._symbols)
            process.threads.add(pid)
            self._processes[pid] = process
            if self._rbp_offset:
                self._map(process, epilogue.mapping(self._leaf_file))
        return self._processes[pid]

    def _fork(self, pid: int, parent: Process) -> None:
        self._end(pid)
        child = self._process(pid)
        child.inherit(parent)
        self._script.outbox += wire.task(wire.FORK, child.alias, parent.alias)

    def _end(self, pid: int) -> None:
        if pid in self._processes:
            alias = self._processes.pop(pid).alias
            self._script.outbox += wire.task(wire.EXIT, alias, alias)
