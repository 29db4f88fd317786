"""Make a profile of a recording that plain perf wrote."""

import os
from pathlib import Path

from . import perfdata
from .analysis import Analysis
from .errors import Error
from .profile import Profile
from .progress import Progress
from .whereabouts import Whereabouts


def load(path: str | os.PathLike[str], perf: str = "perf") -> Profile:
    """Read a perf.data file, with `perf` to unwind and name its stacks."""
    file = Path(path)
    parts = file.iterdir() if file.is_dir() else [file]
    size = sum(part.stat().st_size for part in parts if part.is_file())
    done = 0
    with (
        Whereabouts(archive=file.parent) as whereabouts,
        Analysis(perf, whereabouts) as analysis,
        Progress() as progress,
    ):

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            share = f"{done / size:.0%}" if size else f"{done >> 20:,} MiB"
            progress.show(f"Reading the recording: {share}")

        try:
            analysis.add(perfdata.read(file, advance))
            profile = analysis.finish(file.name)
        except OSError as error:
            raise Error(
                f"{error.filename or file}: {error.strerror}"
            ) from None
        except Error as error:
            raise Error(f"{file}: {error}") from None
    if not profile.samples:
        raise Error(f"{file}: the recording holds no samples")
    return profile
