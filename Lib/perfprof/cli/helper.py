"""The process that records for `with perfprof.record():`.

Standard input brings three lines: leave to attach, the block's start and its
end. Standard output takes a newline when ready, and then the profile.
"""

import json
import os
import select
import sys

from ..capture.attach import attach
from ..capture.settings import Settings
from ..export import pprof
from ..model.errors import Error


def main(request: str) -> None:
    pid, title, settings = json.loads(request)
    with open(0, "rb", buffering=0, closefd=False) as lines:
        lines.readline()
        recorder, _ = attach([pid], Settings(*settings))
        try:
            os.write(1, b"\n")
            if start := lines.readline():
                recorder.begin(int(start))
                recorder.wake_for(0)
                while not select.select([lines], [], [], 0)[0]:
                    recorder.step()
            if end := lines.readline():
                profile = recorder.finish(title, int(end))
                sys.stdout.buffer.write(pprof.render(profile))
        finally:
            recorder.close()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (Error, OSError) as error:
        sys.exit(str(error))
