"""speedscope's format: a sampled profile for each thread, in order of time."""

import functools
import json
from collections import defaultdict
from collections.abc import Collection

from ..model.labels import printable
from ..model.profile import SECOND, Profile, Sample
from ..model.views import View


def render(profile: Profile, view: str, by: Collection[str] = ()) -> str:
    shown = View(profile, view, by)
    path = functools.cache(shown.path)
    by_thread: dict[int, list[Sample]] = defaultdict(list)
    for entry in sorted(profile.entries, key=lambda entry: entry.start):
        by_thread[entry.thread].append(entry)
    unit = SECOND if profile.is_timed else profile.period
    profiles = []
    for number, entries in by_thread.items():
        pid, tid, name = profile.threads[number]
        title = (
            f"thread {name} ({tid}) of process {pid}" if pid else profile.title
        )
        profiles.append(
            {
                "type": "sampled",
                "name": printable(title),
                "unit": "seconds" if profile.is_timed else "none",
                "startValue": 0,
                "endValue": sum(entry.weight for entry in entries) / unit,
                "samples": [path(entry.path) for entry in entries],
                "weights": [entry.weight / unit for entry in entries],
            }
        )
    frames = [
        {"name": printable(frame.name), "file": printable(frame.file)}
        | ({"line": line} if (line := frame.line or frame.first_line) else {})
        for frame in shown.frames
    ]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "perfprof",
        "name": printable(profile.title),
        "shared": {"frames": frames},
        "profiles": profiles,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"
