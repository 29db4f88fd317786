"""Writes pprof's format, which is also the form in which a profile is saved.

Every frame is kept. What pprof's schema has no field for goes into labels, and
into one comment that holds JSON.
"""

import functools
import gzip
import json
from collections.abc import Collection

from ..model.frames import Frame, Kind
from ..model.labels import Labels
from ..model.profile import Profile
from .protobuf import field, message, varint

# Fields of pprof's Profile message.
(
    SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, _, _,
    TIME, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_TYPE,
) = range(1, 15)  # fmt: skip

METADATA_PREFIX = "perfprof: "
FORMAT_VERSION = 1
# The mapping of frames that are in no binary.
PSEUDO_MAPPINGS = {
    Kind.PYTHON: "[python]",
    Kind.GAP: "[gap]",
    Kind.WAIT: "[wait]",
    Kind.GROUP: "[group]",
}


class _Strings(dict[str, int]):
    def __missing__(self, text: str) -> int:
        number = self[text] = len(self)
        return number


def render(
    profile: Profile, _view: str = "all", _by: Collection[str] = ()
) -> bytes:
    strings = _Strings({"": 0})
    mappings: dict[tuple[Kind, str], int] = {}
    parts = _locations(profile, strings, mappings)
    for (_, file), number in mappings.items():
        # It has its functions, files and lines, so pprof looks for no binary.
        parts.append(
            field(MAPPING, message(number, 0, 0, 0, strings[file], 0, 1, 1, 1))
        )
    parts += _samples(profile, strings)
    metadata = {
        "version": FORMAT_VERSION,
        "title": profile.title,
        "mode": profile.mode,
        "longest_period": profile.longest_period,
        "is_timed": profile.is_timed,
        "notes": profile.notes,
        "digests": profile.digests,
        "kinds": [kind.value for kind, _ in mappings],
    }
    count = message(strings["samples"], strings["count"])
    time = message(strings[profile.mode], strings["nanoseconds"])
    parts += [
        field(SAMPLE_TYPE, count),
        field(SAMPLE_TYPE, time),
        field(
            DEFAULT_TYPE,
            strings[profile.mode if profile.is_timed else "samples"],
        ),
        field(PERIOD_TYPE, time),
        field(PERIOD, profile.period),
        field(TIME, profile.started),
        field(DURATION, profile.duration),
        # pprof does not print a comment that starts with a hash.
        field(COMMENT, strings[f"#{METADATA_PREFIX}{json.dumps(metadata)}"]),
    ]
    parts += (field(STRING, s.encode(errors="surrogatepass")) for s in strings)
    return gzip.compress(b"".join(parts), 3, mtime=0)


def _locations(
    profile: Profile, strings: _Strings, mappings: dict[tuple[Kind, str], int]
) -> list[bytes]:
    labels = Labels(profile.frames)
    functions: dict[Frame, int] = {}
    parts = []
    for number, frame in enumerate(profile.frames, 1):
        function = frame._replace(line=0)
        if function not in functions:
            functions[function] = len(functions) + 1
            # pprof adds up functions of one name, so that has to be unique.
            name = labels.label(labels.function(frame), short=True)
            texts = (strings[text] for text in (name, frame.name, frame.file))
            parts.append(
                field(
                    FUNCTION, message(len(functions), *texts, frame.first_line)
                )
            )
        binary = PSEUDO_MAPPINGS.get(frame.kind, frame.file)
        mapping = mappings.setdefault((frame.kind, binary), len(mappings) + 1)
        line = message(functions[function], frame.line)
        parts.append(field(LOCATION, message(number, mapping, 0, line)))
    return parts


def _samples(profile: Profile, strings: _Strings) -> list[bytes]:
    @functools.cache
    def label(key: str, value: int | str, unit: str = "") -> bytes:
        if isinstance(value, str):
            return field(3, message(strings[key], strings[value]))
        return field(3, message(strings[key], 0, value, strings[unit]))

    ids = [varint(number + 1) for number in range(len(profile.frames))]
    stacks = [
        field(1, b"".join(map(ids.__getitem__, reversed(path))))
        for path in profile.paths
    ]
    threads = [
        label("process", str(pid))
        + label("thread", name)
        + label("tid", str(tid))
        for pid, tid, name in profile.threads
    ]
    counts = profile.counts(entry.weight for entry in profile.entries)
    parts = []
    for entry, count in zip(profile.entries, counts, strict=True):
        body = [
            stacks[entry.path],
            field(2, varint(count) + varint(entry.weight)),
            threads[entry.thread],
            label("state", entry.state.name.lower()),
            label("start", entry.start, "nanoseconds"),
            label("end", entry.end, "nanoseconds"),
        ]
        if entry.holder >= 0:
            body.append(label("gil_holder_location", entry.holder + 1, "id"))
        parts.append(field(SAMPLE, b"".join(body)))
    return parts
