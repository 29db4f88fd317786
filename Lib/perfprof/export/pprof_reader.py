"""Reads a profile back from pprof's format."""

import functools
import gzip
import json
import zlib
from collections import defaultdict
from typing import Any, BinaryIO

from ..model.errors import Error
from ..model.frames import Frame, Kind
from ..model.profile import Path, Profile, Sample, State, Thread
from . import pprof
from .protobuf import decode_varint, fields, numbers, split_varints

MAGIC = b"\x1f\x8b"
LARGEST = 256 << 20  # once it is decompressed


def read(file: BinaryIO) -> Profile:
    try:
        data = gzip.GzipFile(fileobj=file).read(LARGEST + 1)
        if len(data) > LARGEST:
            raise Error(
                f"the profile is larger than the limit of {LARGEST >> 20} MiB"
            )
        return _Reader(data).profile()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Error(f"the file is damaged or truncated: {error}") from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Error(f"this is no profile, or a damaged one: {error}") from None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._messages: dict[int, list[bytes]] = defaultdict(list)
        self._numbers: dict[int, list[int]] = defaultdict(list)
        for number, value in fields(data):
            if number > pprof.DEFAULT_TYPE + 8:
                raise ValueError("it has fields that pprof does not")
            if isinstance(value, bytes):
                self._messages[number].append(value)
            else:
                self._numbers[number].append(value)
        self._strings = [
            text.decode(errors="surrogatepass")
            for text in self._messages[pprof.STRING]
        ]
        self._label = functools.cache(self._decode_label)

    def profile(self) -> Profile:
        metadata = self._metadata()
        frames, indexes = self._frames(list(map(Kind, metadata["kinds"])))
        by_varint = _ByVarint(indexes)
        paths: dict[bytes, int] = {}
        threads: dict[Thread, int] = {}
        entries = []
        for sample in self._messages[pprof.SAMPLE]:
            stack, values, labels = self._sample(sample)
            thread = Thread(
                int(labels["process"]),
                int(labels["tid"]),
                str(labels.get("thread", "")),
            )
            holder = labels.get("gil_holder_location")
            entries.append(
                Sample(
                    paths.setdefault(stack, len(paths)),
                    threads.setdefault(thread, len(threads)),
                    State[labels["state"].upper()],
                    int(labels.get("start", 0)),
                    int(labels.get("end", 0)),
                    decode_varint(split_varints(values)[1]),
                    indexes[holder] if holder else -1,
                )
            )
        stacks: list[Path] = [
            tuple(map(by_varint.__getitem__, reversed(split_varints(stack))))
            for stack in paths
        ]
        period = self._number(pprof.PERIOD)
        if not period or not all(stacks):
            raise ValueError("it has an empty stack, or no period")
        return Profile(
            str(metadata["title"]), frames, stacks, list(threads), entries,
            period,
            longest_period=int(metadata["longest_period"]),
            is_timed=bool(metadata["is_timed"]),
            mode=str(metadata["mode"]),
            duration=self._number(pprof.DURATION),
            started=self._number(pprof.TIME),
            notes=list(map(str, metadata["notes"])),
            digests=dict(metadata["digests"]),
        )  # fmt: skip

    def _number(self, field: int) -> int:
        return self._numbers[field][-1] if self._numbers[field] else 0

    def _metadata(self) -> Any:
        prefix = f"#{pprof.METADATA_PREFIX}"
        for comment in map(
            self._strings.__getitem__, self._numbers[pprof.COMMENT]
        ):
            if comment.startswith(prefix):
                metadata = json.loads(comment.removeprefix(prefix))
                if metadata["version"] > pprof.FORMAT_VERSION:
                    raise Error("a later perfprof wrote it: use that version")
                return metadata
        if not self._messages[pprof.SAMPLE_TYPE]:
            raise ValueError("it has no samples")
        raise Error(
            "perfprof did not write this pprof file: open it with "
            "`go tool pprof`"
        )

    def _frames(self, kinds: list[Kind]) -> tuple[list[Frame], dict[int, int]]:
        """Return the frames, and the index there of each location's ID."""
        functions = {
            row[0]: row
            for row in (numbers(m, 5) for m in self._messages[pprof.FUNCTION])
        }
        frames: list[Frame] = []
        indexes = {}
        for location in self._messages[pprof.LOCATION]:
            parts: dict[int, Any] = dict(fields(location))
            function, line = numbers(parts[4], 2)
            _, _, name, file, first_line = functions[function]
            indexes[parts[1]] = len(frames)
            texts = self._strings[name], self._strings[file]
            frames.append(Frame(kinds[parts[2] - 1], *texts, first_line, line))
        return frames, indexes

    def _sample(self, sample: bytes) -> tuple[bytes, bytes, dict[str, Any]]:
        stack = values = b""
        labels = {}
        for number, value in fields(sample):
            if not isinstance(value, bytes):
                raise ValueError("a sample's numbers are not packed")
            if number == 1:
                stack = value
            elif number == 2:
                values = value
            else:
                key, labels[key] = self._label(value)
        return stack, values, labels

    def _decode_label(self, data: bytes) -> tuple[str, int | str]:
        key, text, number, unit = numbers(data, 4)
        return self._strings[key], number if unit else self._strings[text]


class _ByVarint(dict[bytes, int]):
    def __init__(self, indexes: dict[int, int]) -> None:
        super().__init__()
        self._indexes = indexes

    def __missing__(self, data: bytes) -> int:
        index = self[data] = self._indexes[decode_varint(data)]
        return index
