"""Reads a profile from any kind of file that perfprof knows."""

import codecs
import glob
import io
import os
from collections.abc import Iterator

from .export import folded, pprof_reader
from .model.errors import Error
from .model.profile import Profile

_PERF_MAGIC = b"PERFILE2"
_LARGEST_FOLDED = 2 << 30
_LONGEST_LINE = 16 << 20


def load(path: str | os.PathLike[str]) -> Profile:
    """Read a perf.data, a .pb.gz or a .folded file, whatever its name."""
    name = os.fspath(path)
    # `perf record --threads` writes a folder with a file for each thread.
    shards = sorted(glob.glob(os.path.join(glob.escape(name), "data.[0-9]*")))
    try:
        with open(
            os.path.join(name, "data") if shards else name, "rb"
        ) as file:
            return _read(file, name, shards)
    except OSError as error:
        raise Error(f"{error.filename or name}: {error.strerror}") from None
    except Error as error:
        raise Error(f"{name}: {error}") from None


def _read(file: io.BufferedReader, name: str, shards: list[str]) -> Profile:
    head = file.peek(512)[:512]
    if not head:
        raise Error("the file is empty")
    if head.startswith(pprof_reader.MAGIC):
        return pprof_reader.read(file)
    # Windows PowerShell's `>` writes UTF-16.
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if _PERF_MAGIC.startswith(head[:8]) or (b"\0" in head and not is_wide):
        from .perfdata import reader

        return reader.read(file, name, shards)
    if os.fstat(file.fileno()).st_size > _LARGEST_FOLDED:
        raise Error(
            f"the file is larger than the limit of {_LARGEST_FOLDED >> 30} GiB"
        )
    encoding = "utf-16" if is_wide else "utf-8-sig"
    with io.TextIOWrapper(file, encoding, "backslashreplace") as text:
        return folded.parse(_lines(text), os.path.basename(name))


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise Error(
                f"a line is longer than the limit of {_LONGEST_LINE >> 20} MiB"
            )
        yield line
