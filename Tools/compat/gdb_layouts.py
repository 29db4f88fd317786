"""Run inside gdb: save the layouts of the types declared under Include."""

import json
import re
from collections.abc import Iterator

import gdb  # type: ignore[import-untyped]

AGGREGATES = gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION
DECLARATION = re.compile(
    r"^\d+:\s+(?:typedef .*?(\w+)|((?:struct|union|enum) \w+));$", re.MULTILINE
)


def type_names() -> Iterator[str]:
    listing = gdb.execute("info types", to_string=True)
    for section in listing.split("\nFile "):
        file, _, declarations = section.partition(":\n")
        if "Include/" in file:
            for alias, tagged in DECLARATION.findall(declarations):
                yield alias or tagged


def members(
    type: gdb.Type, prefix: str = "", start: int = 0
) -> Iterator[tuple[str, str]]:
    for field in type.fields():
        place = start + field.bitpos
        if field.name:
            bits = field.bitsize or 8 * field.type.sizeof
            yield prefix + field.name, f"{bits} bits at bit {place}"
        # A nested type with no name is described nowhere else.
        if field.type.code in AGGREGATES and not field.type.name:
            inner = f"{prefix}{field.name}." if field.name else prefix
            yield from members(field.type, inner, place)


def layout(type: gdb.Type) -> dict[str, str]:
    found = {"(size)": f"{type.sizeof} bytes"}
    if type.code in AGGREGATES:
        found.update(members(type))
    elif type.code == gdb.TYPE_CODE_ENUM:
        found.update((f.name, str(f.enumval)) for f in type.fields())
    return found


def save(path: str) -> None:
    found = {
        # Of "struct T" and its typedef T, gdb lists either.
        name.split()[-1]: layout(gdb.lookup_type(name).strip_typedefs())
        for name in type_names()
    }
    with open(path, "w") as file:
        json.dump(found, file)
