"""Strict readers of the perf map and the jitdump.

They are written from the formats, share nothing with the writers, and fail
on anything that some profiler would reject.
"""

import collections
import itertools
import os
import struct

Entry = collections.namedtuple(
    "Entry", "address size name file line unwinding rows", defaults=(None,) * 4
)

ELF_MACHINES = {"x86_64": 62, "aarch64": 183}
OMITTED = "py::<frames omitted>:"
UNNAMED = "py::<unnamed>:"


def path_of(backend, pid):
    if backend == "perf":
        return f"/tmp/perf-{pid}.map"
    return f"/tmp/jit-{pid}.dump"


def was_written(backend, pid, since):
    """Whether a process has a file. One from an earlier PID does not count."""
    try:
        return os.lstat(path_of(backend, pid)).st_mtime >= since - 0.1
    except FileNotFoundError:
        return False


def read_entries(backend, pid):
    with open(path_of(backend, pid), "rb") as file:
        data = file.read()
    return parse_map(data) if backend == "perf" else parse_dump(data, pid)


def parse_map(data):
    text = data.decode()
    assert not text or text.endswith("\n"), f"half a line: {text[-80:]!r}"
    entries = []
    for line in text.splitlines():
        start, size, name = line.split(" ", 2)
        address, length = int(start, 16), int(size, 16)
        assert (start, size) == (f"{address:x}", f"{length:x}"), line
        assert "\0" not in name, line
        entries.append(Entry(address, length, name))
    return entries


def parse_dump(data, pid):
    *header, _, flags = struct.unpack_from("6I2Q", data)
    machine = ELF_MACHINES[os.uname().machine]
    assert header == [0x4A695444, 1, 40, machine, 0, pid], header
    assert flags == 0
    entries, indexes, pending = [], set(), {}
    offset, latest = 40, 0
    while offset < len(data):
        kind, size, stamp = struct.unpack_from("2IQ", data, offset)
        body = data[offset + 16 : offset + size]
        assert len(body) == size - 16, "half a record"
        assert stamp >= latest, "time runs backwards"
        offset, latest = offset + size, stamp
        if kind != 0:
            assert kind in (2, 4) and kind not in pending, kind
            pending[kind] = body
            continue
        owner, _, vma, address, length, index = struct.unpack_from(
            "2I4Q", body
        )
        name, _, code = body[40:].partition(b"\0")
        assert (owner, vma, len(code)) == (pid, address, length)
        assert index not in indexes, "code index used twice"
        indexes.add(index)
        file, rows = _source(pending.pop(2, None), address, length)
        line = rows[0][1] if rows else None
        unwinding = _unwinding(pending.pop(4))
        entries.append(
            Entry(address, length, name.decode(), file, line, unwinding, rows)
        )
    assert not pending, "records without a load"
    return entries


def _source(body, address, length):
    if body is None:
        return None, []
    start, count = struct.unpack_from("2Q", body)
    rows, files, at = [], set(), 16
    while at < len(body):
        end = body.index(b"\0", at + 16)
        rows.append(struct.unpack_from("QI", body, at))
        files.add(body[at + 16 : end].decode())
        at = end + 1
    addresses = [row[0] for row in rows]
    assert (start, count) == (address, len(rows))
    assert addresses == sorted(set(addresses))
    assert (addresses[0], addresses[-1]) == (address, address + length)
    assert all(line >= 1 for _, line in rows)
    (file,) = files
    return file, rows


def by_line(entries):
    """(address, size, name, line) for each line, whatever the backend.

    The line is None, and the name whole, in a stub without lines.
    """
    found, group = [], []
    for entry, following in itertools.zip_longest(entries, entries[1:]):
        group.append(entry)
        if following and following.address == entry.address + entry.size:
            continue
        is_even = sum(member.size for member in group) % 2 == 0
        # A jitdump gives no lines for code without a file name.
        lacks_rows = entry.unwinding and not entry.rows
        if is_even or lacks_rows or not entry.name.startswith("py::"):
            found += [(e.address, e.size, e.name, None) for e in group]
        elif entry.rows:
            found += [
                (start, end - start, entry.name, line)
                for (start, line), (end, _) in itertools.pairwise(entry.rows)
            ]
        else:
            for member in group:
                name, _, line = member.name.rpartition(":")
                found.append((member.address, member.size, name, int(line)))
        group = []
    return found


def function_names(entries):
    """The name of each stub, once and without its lines."""
    names, end = [], None
    for address, size, name, line in by_line(entries):
        if line is None or address != end:
            names.append(name)
        end = address + size
    return names


def _unwinding(body):
    size, header_size, mapped = struct.unpack_from("3Q", body)
    assert (size, header_size, mapped) == (len(body) - 24, 20, size)
    return body[24:]
