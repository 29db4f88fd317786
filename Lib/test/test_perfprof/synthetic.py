"""Writes perf.data files, with names as cpython-perf 0.1 wrote them."""

import struct

PID = 4_999_999  # above any real one
ARENA = 0x2000_0000_0000
USER_CONTEXT = 2**64 - 512
_TID, _TIME, _CALLCHAIN, _RAW = 1 << 1, 1 << 2, 1 << 5, 1 << 10
_IS_FREQUENCY, _HAS_TRAILER = 1 << 10, 1 << 18


def record(kind, body):
    return struct.pack("=IHH", kind, 2, 8 + len(body)) + body


class Recording:
    def __init__(self, backend="map", flags=0):
        self.backend = backend
        self.stubs = {}
        self.time = 10**9
        fields = _TID | _TIME | _CALLCHAIN | _RAW
        flags |= _IS_FREQUENCY | _HAS_TRAILER
        attribute = struct.pack("=2I5Q80x", 1, 128, 0, 499, fields, 0, flags)
        self.records = [record(64, attribute)]
        if backend == "jitdump":
            self.map(4096, 4096, f"/nowhere/jit-{PID}.dump")
        self.map(ARENA, 1 << 30, "//anon")

    def map(self, start, size, path):
        head = struct.pack("=2I3Q", PID, PID, start, size, 0)
        trailer = struct.pack("=2IQ", PID, PID, 1)
        self.records.append(
            record(1, head + path.encode().ljust(64, b"\0") + trailer)
        )

    def sample(self, names, count=1, pid=PID, padding=4):
        """`names` are of Python functions, outermost first."""
        stubs = self.stubs
        chain = [
            stubs.setdefault(n, ARENA + 128 * len(stubs)) + 8
            for n in reversed(names)
        ]
        tail = struct.pack(
            f"={len(chain) + 2}QI{padding}x",
            len(chain) + 1,
            USER_CONTEXT,
            *chain,
            padding,
        )
        for _ in range(count):
            self.time += 2_004_008
            self.records.append(
                record(9, struct.pack("=2IQ", pid, pid, self.time) + tail)
            )

    def end_round(self):
        self.records.append(record(68, b""))

    def save(self, path):
        with path.open("wb") as file:
            file.write(b"PERFILE2" + struct.pack("=Q", 16))
            file.writelines(self.records)
        entries = [
            (at, f"py::{name}:/app.py".encode())
            for name, at in self.stubs.items()
        ]
        names = path.with_name(f"perf-{PID}.map")
        names.write_bytes(b"".join(b"%x 10 %s\n" % entry for entry in entries))
        if self.backend == "jitdump":
            names.unlink()
            header = struct.pack("=6I2Q", 0x4A695444, 1, 40, 62, 0, PID, 0, 0)
            loads = b"".join(_dump_entry(*entry) for entry in entries)
            path.with_name(f"jit-{PID}.dump").write_bytes(header + loads)


def _dump_entry(address, name):
    rows = b"".join(
        struct.pack("=Q2I8s", at, 7, 0, b"/app.py")
        for at in (address, address + 16)
    )
    lines = struct.pack("=2Q", address, 2) + rows
    load = (
        struct.pack("=2I4Q", PID, PID, address, address, 16, address)
        + name
        + bytes(17)
    )
    return b"".join(
        struct.pack("=2IQ", kind, 16 + len(body), 0) + body
        for kind, body in ((2, lines), (4, bytes(96)), (0, load))
    )
