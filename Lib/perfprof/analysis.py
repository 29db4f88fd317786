"""Follow the processes through a stream of events, and make the profile."""

from collections.abc import Iterable
from contextlib import ExitStack

from . import events, gaps
from .errors import Error
from .process import Process
from .profile import Profile
from .unwinder import Unwinder
from .whereabouts import Whereabouts, names_code

# How many bytes may wait for perf.
_BACKLOG = 1 << 18


class Analysis(ExitStack):
    def __init__(self, perf: str, whereabouts: Whereabouts) -> None:
        super().__init__()
        self._unwinder = self.enter_context(Unwinder(perf))
        self._whereabouts = whereabouts
        self._setup: events.Setup | None = None
        self._processes: dict[int, Process] = {}
        self._lost = self._unrelated = 0
        # Samples that precede the profile: so many, or all before an exec.
        self.skip = 0
        self.skip_until_exec = False

    @property
    def hungry(self) -> bool:
        """Say whether perf is about to run out of work."""
        return self._unwinder.script.backlog < _BACKLOG // 2

    def add(self, stream: Iterable[events.Event]) -> None:
        """Take events in order of time; wait if perf is far behind."""
        unwinder = self._unwinder
        for event in stream:
            if type(event) is not events.Sample:
                self._add_other(event)
            elif self.skip or self.skip_until_exec:
                self.skip = max(self.skip - 1, 0)
            else:
                unwinder.add_sample(self._process(event.pid), event)
            while unwinder.script.backlog > _BACKLOG:
                unwinder.work(None)

    def work(self, timeout: float) -> None:
        self._unwinder.work(timeout)

    def finish(self, title: str) -> Profile:
        if self._setup is None:
            raise Error("the recording holds no events")
        stacks, notes = gaps.mark(self._unwinder.finish(), self._setup.dwarf)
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
        if not self._setup.sees_kernel:
            notes.append(
                "Time in the kernel was not sampled; "
                "`python -m perfprof doctor` says how to allow it."
            )
        return Profile(title, stacks, notes)

    def _add_other(self, event: events.Event) -> None:
        match event:
            case events.Mapping():
                self._add_mapping(event)
            case events.Fork(pid=pid, parent=parent):
                if pid != parent and event.inherits:
                    self._end(pid)
                    self._begin(pid, self._process(parent))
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
                self._unwinder.start(event)
            case events.Verbatim():
                self._unwinder.write(event.record)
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
                    self._unwinder.map(
                        process, mapping._replace(path="//anon")
                    )
        elif not mapping.anonymous:
            reachable = mapping._replace(
                path=self._whereabouts.binary(mapping)
            )
            if mapping.executable:
                self._unwinder.symbols.add_binary(reachable.path, mapping.path)
                process.add_binary(reachable)
            self._unwinder.map(process, reachable)

    def _process(self, pid: int) -> Process:
        return self._processes.get(pid) or self._begin(pid)

    def _begin(self, pid: int, parent: Process | None = None) -> Process:
        process = self._processes[pid] = self._unwinder.new_process(parent)
        process.threads.add(pid)
        return process

    def _end(self, pid: int) -> None:
        if pid in self._processes:
            self._unwinder.end_process(self._processes.pop(pid))
