"""Follows processes through forks, execs, mappings and exits."""

import functools
import os
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from ..host import procfs
from ..host.native import native
from ..host.procfs import Mapping
from ..model.frames import EVAL_LOOP, Frame, FrameTable
from .binaries import MappedFile
from .files import OWN_ROOT, Root
from .names import GeneratedNames
from .runtime import Runtime

# The kinds of record, and flags in their headers, from perf_event_open(2).
MMAP, LOST, COMM, EXIT, FORK, MMAP2, LOST_SAMPLES = 1, 2, 3, 4, 7, 10, 13
_CPU_MODE, _KERNEL = 7, 1
_IS_DATA = _IS_EXEC = _NO_MAPPINGS = 1 << 13
_HAS_BUILD_ID = 1 << 14
_TASK = struct.Struct("=4I")
_MMAP = struct.Struct("=I4x3Q")
_MMAP2_FILE, _MMAP2_BUILD_ID = (
    struct.Struct("=32x2IQ16x"),
    struct.Struct("=32xB3x20s8x"),
)

_ANONYMOUS = re.compile(
    r"//anon.*|\[(anon|heap|stack).*|/dev/zero.*|/memfd:.*|/SYSV.*|/anon_huge.*"
)
_OWN_MAP = re.compile(r"(/memfd:)?/tmp/perf-(\d+)\.map( \(deleted\))?")
_JITDUMP = re.compile(r"(.*/jit-\d+\.dump)( \(deleted\))?")


class Process:
    """One program that a process runs."""

    def __init__(
        self, pid: int, is_live: bool, parent: "Process | None"
    ) -> None:
        self.pid = pid
        self.threads = {pid}
        self.command: str = parent.command if parent else ""
        self.root: Root = parent.root if parent else OWN_ROOT
        # Whether it is in a PID namespace below ours.
        self.is_nested: bool = parent.is_nested if parent else False
        self.names = GeneratedNames(pid if is_live else None)
        self.generated: native.Module | None = None
        # By range, with the latest last.
        self.mappings: dict[
            tuple[int, int], tuple[Mapping, native.Module]
        ] = {}
        self.runtime: Runtime | None = None
        # When it was asked to switch profiling on, on the records' clock.
        self.requested_at: int | None = None
        # When it may have read its source files, at the earliest.
        self.began = time.time()
        self.forked_at = -1
        self._inner_tids: dict[int, int] = {}

    def inner_tid(self, tid: int) -> int:
        """A thread's ID as this process sees it."""
        if self.is_nested and tid not in self._inner_tids:
            ids = procfs.status(f"{self.pid}/task/{tid}")["NSpid"]
            self._inner_tids[tid] = int(ids.split()[-1])
        return self._inner_tids.get(tid, tid)

    def forget_thread(self, tid: int) -> None:
        self.threads.discard(tid)
        self._inner_tids.pop(tid, None)


class Processes:
    """Keeps an unwinder's picture of each address space up to date.

    For a past recording, `archive` is a folder where maps may have been put.
    """

    def __init__(
        self,
        unwinder: native.Unwinder,
        table: FrameTable,
        keep_lines: bool,
        archive: str | None,
    ) -> None:
        self.live: dict[int, Process] = {}
        # Those that have loaded cpython-perf since this was last emptied.
        self.newcomers: list[Process] = []
        self.on_end: Callable[[Process], None] = lambda process: None
        self.build_ids: dict[str, bytes] = {}
        self.stock_binaries: set[str] = set()
        self.kernel_text = 0
        self._unwinder = unwinder
        self._table = table
        self._keep_lines = keep_lines
        self._archive = archive
        self._is_live = archive is None
        self._files: dict[
            tuple[object, ...], tuple[MappedFile, native.Module]
        ] = {}

    def missing_binaries(self) -> list[str]:
        return [
            file.path for file, _ in self._files.values() if file.is_missing
        ]

    def get(self, pid: int) -> Process:
        return self.live.get(pid) or self._begin(pid, None)

    def adopt(self, pid: int) -> Process:
        """Learn from /proc what no record will tell."""
        process = self.get(pid)
        with suppress(OSError):
            self._locate(process)
            process.command = procfs.status(pid)["Name"]
            process.began = procfs.start_time(pid)
            process.threads.update(procfs.threads(pid))
            for mapping in procfs.mappings(pid):
                self._map(process, mapping)
        return process

    def refresh_names(self) -> None:
        """Look again at names that were missing, or that a JIT may reuse."""
        for process in self.live.values():
            names = process.names
            if process.generated and names.may_change and names.read_more():
                names.may_change = False
                process.generated.forget()

    def on_record(self, kind: int, misc: int, when: int, body: bytes) -> None:
        """May raise struct.error."""
        if kind in (MMAP, MMAP2):
            pid, mapping = _decode_mapping(kind, misc, body)
            if misc & _CPU_MODE != _KERNEL:
                self._map(self.get(pid), mapping)
            elif mapping.path.startswith("[kernel.kallsyms]"):
                self.kernel_text = mapping.offset
        elif kind == FORK:
            pid, parent, tid, _ = _TASK.unpack_from(body)
            if pid != parent and not misc & _NO_MAPPINGS:
                self._fork(pid, self.get(parent), when)
            self.get(pid).threads.add(tid)
        elif kind == COMM:
            pid, tid = struct.unpack_from("=II", body)
            process = (
                self.replace(pid, when) if misc & _IS_EXEC else self.get(pid)
            )
            if pid == tid:
                process.command = os.fsdecode(body[8:].partition(b"\0")[0])
        elif kind == EXIT:
            pid, _, tid, _ = _TASK.unpack_from(body)
            if ending := self.live.get(pid):
                ending.forget_thread(tid)
                if not ending.threads:
                    self.end(pid, when)

    def end(self, pid: int, when: int) -> None:
        if process := self.live.pop(pid, None):
            for tid in process.threads:
                self._unwinder.end_thread(tid, when)
            self._unwinder.remove_process(pid)
            self.on_end(process)

    def _begin(self, pid: int, parent: Process | None) -> Process:
        process = self.live[pid] = Process(pid, self._is_live, parent)
        self._unwinder.remove_process(pid)
        self._unwinder.add_process(pid)
        return process

    def _fork(self, pid: int, parent: Process, when: int) -> None:
        # A thread that was attached to twice writes each record twice.
        known = self.live.get(pid)
        if known and 0 <= when - known.forked_at < 1_000_000:
            return
        child = self._begin(pid, parent)
        child.forked_at, child.began = when, parent.began
        for mapping, module in parent.mappings.values():
            self._add(child, mapping, module)
        if parent.runtime:
            child.runtime = Runtime(pid, parent.runtime.address)
            # It may have been forked just before its parent was asked.
            asked = parent.requested_at
            if asked is not None and asked < when:
                child.requested_at = asked
            else:
                self.newcomers.append(child)

    def replace(self, pid: int, when: int) -> Process:
        """Follow a process through an exec."""
        old = self.live.get(pid)
        # The thread that calls exec takes the ID of the process.
        for tid in old.threads - {pid} if old else ():
            self._unwinder.end_thread(tid, when)
        if self._is_live:
            self._unwinder.add_thread(pid, pid, when)
        process = self._begin(pid, old)
        process.began -= (
            (time.monotonic_ns() - when) / 1e9 if self._is_live else 0
        )
        # The new program may not name anything, and the files must still go.
        process.names.paths = old.names.paths if old else set()
        self._locate(process)
        return process

    def _locate(self, process: Process) -> None:
        """Look at a process while it is there. It may have moved since."""
        with suppress(OSError):
            ids = procfs.status(process.pid).get("NSpid", "").split()
            process.is_nested = len(ids) > 1
            process.root = Root.of(process.pid)

    def _map(self, process: Process, mapping: Mapping) -> None:
        if own := _OWN_MAP.fullmatch(mapping.path):
            self._locate(process)
            # A tool may map the perf map of another process.
            if (
                process.is_nested
                or int(own[2]) == process.pid
                or self._archive
            ):
                self._follow(process, f"/tmp/perf-{own[2]}.map")
            if own[3]:
                process.names.hold_nameless_files()
        elif not mapping.is_executable:
            pass
        elif dump := _JITDUMP.fullmatch(mapping.path):
            self._locate(process)
            self._follow(process, dump[1])
        elif _ANONYMOUS.fullmatch(mapping.path):
            generated = mapping._replace(offset=mapping.start)
            self._add(process, generated, self._generated(process))
        else:
            self._map_file(process, mapping)

    def _follow(self, process: Process, path: str) -> None:
        process.names.paths.add(process.root.prefix + path)
        if self._archive:
            name = os.path.basename(path)
            process.names.paths.add(os.path.join(self._archive, name))

    def _generated(self, process: Process) -> native.Module:
        if process.generated is None:
            self._locate(process)
            with suppress(OSError):
                self._follow(
                    process, f"/tmp/perf-{process.inner_tid(process.pid)}.map"
                )
            if self._archive:
                self._follow(process, f"/tmp/perf-{process.pid}.map")
            describe = functools.partial(
                self._describe_generated, process.names
            )
            process.generated = native.Module(describe)
        return process.generated

    def _map_file(self, process: Process, mapping: Mapping) -> None:
        path = mapping.path.removesuffix(procfs.DELETED)
        if not mapping.build_id:
            mapping = mapping._replace(build_id=self.build_ids.get(path, b""))
        key = path, mapping.device, mapping.inode, mapping.build_id
        known = self._files.get(key)
        if known is None or (
            self._is_live and known[0].is_outdated(process.root)
        ):
            file = MappedFile(mapping, process.root, self._is_live)
            module = native.Module(
                functools.partial(self._describe_file, file)
            )
            known = self._files[key] = file, module
        file, module = known
        # An embedder has the interpreter in its program, the first file that
        # it maps. Stubs and other generated code may lie below that.
        is_candidate = file.may_be_python or all(
            other is process.generated
            for _, other in process.mappings.values()
        )
        self._add(process, mapping, module)
        if self._is_live and is_candidate and process.runtime is None:
            offset = file.control_offset(process.pid)
            if offset is not None:
                address = mapping.start - mapping.offset + offset
                process.runtime = Runtime(process.pid, address % 2**64)
                self.newcomers.append(process)

    def _add(
        self, process: Process, mapping: Mapping, module: native.Module
    ) -> None:
        process.mappings.pop(mapping[:2], None)
        process.mappings[mapping[:2]] = mapping, module
        self._unwinder.add_mapping(
            process.pid,
            mapping.start,
            mapping.end % 2**64,
            mapping.offset,
            module,
        )

    def _number(self, frame: Frame) -> int:
        return self._table.number(
            frame if self._keep_lines else frame._replace(line=0)
        )

    def _describe_generated(
        self, names: GeneratedNames, _pid: int, address: int
    ) -> tuple[int, int, None]:
        frame, flags = names.describe(address)
        return self._number(frame), flags, None

    def _describe_file(
        self, file: MappedFile, pid: int, offset: int
    ) -> tuple[int, int, native.Binary | None]:
        frame, flags = file.describe(pid, offset)
        if frame.name == EVAL_LOOP and file.control_offset(pid) is None:
            self.stock_binaries.add(file.path)
        return self._number(frame), flags, file.binary(pid)


def _decode_mapping(kind: int, misc: int, body: bytes) -> tuple[int, Mapping]:
    pid, start, size, offset = _MMAP.unpack_from(body)
    path = body[_MMAP.size if kind == MMAP else _MMAP2_FILE.size :]
    name = os.fsdecode(path.partition(b"\0")[0])
    mapping = Mapping(start, start + size, offset, name, not misc & _IS_DATA)
    if kind == MMAP:
        return pid, mapping
    if misc & _HAS_BUILD_ID:
        length, build_id = _MMAP2_BUILD_ID.unpack_from(body)
        return pid, mapping._replace(build_id=build_id[:length])
    major, minor, inode = _MMAP2_FILE.unpack_from(body)
    return pid, mapping._replace(device=major << 32 | minor, inode=inode)
