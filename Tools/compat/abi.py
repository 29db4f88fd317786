"""Read and compare what compiled code can see of an interpreter."""

import json
import tempfile
from pathlib import Path

from ..build.host import BuildError, run

# For each type, its size and the place or value of each member.
Layouts = dict[str, dict[str, str]]


def layouts(binary: Path) -> Layouts:
    """Read from DWARF every type that a header under Include declares."""
    script = Path(__file__).with_name("gdb_layouts.py")
    with tempfile.NamedTemporaryFile("r") as output:
        command: list[str | Path] = ["gdb", "-batch", "-nx", binary]
        command += ["-iex", "set auto-load off", "-x", script]
        run([*command, "-ex", f"python save({output.name!r})"])
        found: Layouts = json.load(output)
    if not found:
        # After LTO, gdb cannot tell which header a type comes from.
        raise BuildError(
            f"{binary} describes no types: build it with -g and without LTO"
        )
    return found


def changes(base: Layouts, ours: Layouts) -> list[str]:
    """List what has moved or gone in the types that both binaries use.

    A new member passes only if it fits in padding, as anywhere else it would
    move a neighbour or change the size.
    """
    return [
        f"{name}: {member} was {was}, is {now}"
        for name in sorted(base.keys() & ours.keys())
        for member, was in base[name].items()
        if (now := ours[name].get(member, "gone")) != was
    ]


def exports(binary: Path) -> dict[str, str]:
    """Map each dynamic symbol to "function", or to the size of its data."""
    listing = run(["nm", "--dynamic", "--defined-only", "-P", "-td", binary])
    found = {}
    for line in listing.splitlines():
        name, kind, _, *size = line.split()
        # A versioned symbol is the linker's copy of a variable of libc's.
        if "@" not in name:
            is_code = kind in "TWi"
            found[name] = "function" if is_code else f"{''.join(size)} bytes"
    return found
