"""Ordinary Python for PGO to learn from: `programs.py WEIGHT`.

Each program gets the same CPU time, WEIGHT times SECONDS.
"""

import argparse
import asyncio
import collections
import configparser
import contextlib
import dataclasses
import datetime
import dis
import enum
import fractions
import functools
import http.cookies
import inspect
import io
import ipaddress
import json
import pathlib
import pickle
import plistlib
import pydoc
import re
import shlex
import string
import sys
import textwrap
import time
import tokenize
import urllib.parse
import xml.dom.minidom
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any

SECONDS = 0.5
PROGRAMS: list[Callable[[], object]] = []
SOURCE = inspect.getsource(textwrap)
WORDS = re.findall(r"[A-Za-z]{3,}", SOURCE)[:600]
TRACKS: list[dict[str, Any]] = [
    {"title": word, "length": 60 + n, "gain": n / 7, "by": WORDS[n : n + 3]}
    for n, word in enumerate(WORDS[:60])
]


def program(function: Callable[[], object]) -> None:
    PROGRAMS.append(function)


@program
def command_lines() -> object:
    parser = argparse.ArgumentParser(prog="play")
    names = sorted(set(WORDS[:30]) - {"help"})
    for name in names:
        parser.add_argument(f"--{name}", help=f"set the {name}", default="")
    line = " ".join(f"--{name} '{name} value'" for name in names)
    return parser.parse_args(shlex.split(line)), parser.format_help()


@program
def settings() -> object:
    config = configparser.ConfigParser()
    config.read_dict({f"track {n}": track for n, track in enumerate(TRACKS)})
    text = io.StringIO()
    config.write(text)
    config.read_string(text.getvalue())
    return [config[name].getint("length") for name in config.sections()]


@program
def documents() -> object:
    data = plistlib.dumps(TRACKS)
    tree = xml.dom.minidom.parseString(data)
    return plistlib.loads(data), tree.toprettyxml()


@program
def serialising() -> object:
    text = "".join(json.JSONEncoder(indent=1).iterencode(TRACKS))
    stream = io.BytesIO()
    pickle._Pickler(stream).dump(json.loads(text))
    return pickle._Unpickler(io.BytesIO(stream.getvalue())).load()


@program
def requests() -> object:
    seen = []
    for n, word in enumerate(WORDS[:100]):
        query = urllib.parse.urlencode({"q": f"{word} & more", "page": n})
        url = urllib.parse.urlsplit(f"http://10.0.{n}.1/a/{word}.txt?{query}")
        cookie = http.cookies.SimpleCookie(f"last={word}; n={n}")
        when = datetime.datetime(2001, 1, 1) + datetime.timedelta(hours=n)
        seen.append(
            (
                urllib.parse.parse_qs(url.query),
                ipaddress.ip_address(url.netloc).is_private,
                pathlib.PurePosixPath(url.path).with_suffix(".gz").parts,
                cookie.output(),
                f"{when:%d %b} {time.time():.1f} {word!r:>12}",
                "%s=%d" % (word, n),  # noqa: UP031
            )
        )
    return seen


@program
def introspection() -> object:
    dis.dis(textwrap.TextWrapper, file=io.StringIO())
    return pydoc.render_doc(shlex), inspect.getmembers(string.Template)


@program
def prose() -> object:
    tokens = tokenize.generate_tokens(io.StringIO(SOURCE).readline)
    counts = collections.Counter(token.string.lower() for token in tokens)
    text = textwrap.fill(" ".join(WORDS), 40)
    return (
        sorted(counts.items(), key=lambda item: (-item[1], item[0])),
        re.sub(r"\b(\w)(\w*)", lambda m: m[1].upper() + m[2], text),
        [line.strip().partition(" ")[0] for line in text.splitlines()],
        string.Formatter().format("{0[title]} {0[gain]:.2f}" * 20, TRACKS[3]),
    )


@program
def arithmetic() -> object:
    total = sum(fractions.Fraction(n, n + 3) ** 2 for n in range(60))
    grid = [[(x * y) % 7 / 3 for x in range(24)] for y in range(24)]
    for y in range(1, 23):
        for x in range(1, 23):
            around = grid[y - 1][x] + grid[y + 1][x] - grid[y][x - 1]
            grid[y][x] = abs(around) ** 0.5 if around < 2.0 else around * 0.25
    mask = 0
    for n in range(600):
        mask = (mask << 1 ^ n // 3) & 0xFFFFF
    return total, max(map(max, grid)), mask


class Side(enum.Enum):
    LOW = enum.auto()
    HIGH = enum.auto()


@dataclasses.dataclass(order=True, frozen=True)
class Key:
    word: str
    size: int = 0


class Node:
    __slots__ = ("children", "key")

    def __init__(self, key: Key) -> None:
        self.key = key
        self.children: dict[Side, Node] = {}

    def __iter__(self) -> Iterator[Key]:
        yield from self.children.get(Side.LOW, ())
        yield self.key
        yield from self.children.get(Side.HIGH, ())

    def __getitem__(self, side: Side) -> "Node":
        return self.children[side]

    @property
    def height(self) -> int:
        return 1 + max((n.height for n in self.children.values()), default=0)

    def insert(self, key: Key, **options: object) -> None:
        side = Side.LOW if key < self.key else Side.HIGH
        try:
            self[side].insert(key, **options)
        except KeyError:
            self.children[side] = type(self)(key)


def traced(function: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> None:
        with contextlib.suppress(LookupError):
            function(*args, **kwargs)

    return wrapper


class Index(Node):
    __slots__ = ()

    @traced
    def insert(self, key: Key, **options: object) -> None:
        if isinstance(key, Key) and not hasattr(key, "hidden"):
            super().insert(key, **options)


@program
def objects() -> object:
    roots = Node(Key("m")), Index(Key("m"))
    for root in roots:
        for word in WORDS[:120]:
            root.insert(Key(word, size=len(word)), strict=True)
    return [(root.height, {key: key.size for key in root}) for root in roots]


@program
def pipelines() -> object:
    def letters(word: str) -> Generator[str, None, int]:
        for letter in word:  # noqa: UP028
            yield letter
        return len(word)

    def spelled(words: list[str]) -> Generator[str, None, int]:
        if len(words) == 1:
            return (yield from letters(words[0]))
        return (yield from spelled(words[::2])) + (
            yield from spelled(words[1::2])
        )

    vowels = 0
    for letter in spelled(WORDS[:200]):
        vowels += letter in "aeiou"
    return vowels, any(letter.isdigit() for letter in spelled(WORDS[:50]))


async def measure(words: list[str]) -> int:
    async def size(word: str) -> int:
        return len(word)

    if not words:
        return 0
    return await size(words[0]) + await measure(words[1:])


async def chunks() -> AsyncIterator[list[str]]:
    for start in range(0, 360, 12):
        yield WORDS[start : start + 12]


async def serve(lock: asyncio.Lock) -> int:
    total = 0
    async for chunk in chunks():
        total += await measure(chunk)
        async with lock:
            reply = asyncio.get_running_loop().create_future()
            reply.get_loop().call_soon(reply.set_result, len(chunk))
            total += await reply
    return total


@program
def service() -> object:
    async def main() -> list[int]:
        lock = asyncio.Lock()
        return await asyncio.gather(*(serve(lock) for _ in range(12)))

    return asyncio.run(main())


if __name__ == "__main__":
    for function in PROGRAMS:
        end = time.process_time() + SECONDS * float(sys.argv[1])
        while time.process_time() < end:
            function()
