"""A file for each period of a continuous recording. The newest stay."""

import os
import re
import time
from contextlib import suppress

from ..model.errors import Error
from ..model.profile import SECOND
from .output import Output

PLACEHOLDER = "{time}"
DEFAULT_KEEP = 200


class Series:
    def __init__(self, pattern: str, keep: int) -> None:
        self._folder, name = os.path.split(os.path.expanduser(pattern))
        if name.count(PLACEHOLDER) != 1 or PLACEHOLDER in self._folder:
            raise Error(
                f"with --every, the file's name needs {PLACEHOLDER} in it, "
                f"as in -o 'profiles/{PLACEHOLDER}.pb.gz'"
            )
        self._start, _, self._end = name.partition(PLACEHOLDER)
        self._keep = keep
        try:
            os.makedirs(self._folder or ".", exist_ok=True)
        except OSError as error:
            raise Error(f"cannot write {pattern}: {error.strerror}") from None
        self.output_for(0)

    def output_for(self, started: int) -> Output:
        """Files are named, and so sort, by their period's start in UTC."""
        seconds, rest = divmod(started, SECOND)
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
        name = f"{self._start}{stamp}.{rest // 1_000_000:03}Z{self._end}"
        return Output(os.path.join(self._folder, name))

    def remove_oldest(self) -> None:
        """Files from earlier runs count too. No other name is touched."""
        ours = (
            re.escape(self._start)
            + r"\d{8}T\d{6}\.\d{3}Z"
            + re.escape(self._end)
        )
        names = sorted(
            n for n in os.listdir(self._folder or ".") if re.fullmatch(ours, n)
        )
        for name in names[: -self._keep]:
            with suppress(FileNotFoundError):  # an agent has shipped it
                os.unlink(os.path.join(self._folder, name))
