"""Runs programs after some shell code, often with a /tmp of their own."""

import os
import shlex
import sys

from .case import PerfCase, tool
from .formats import path_of


class ShellCase(PerfCase):
    def after_shell(self, setup, source, private_tmp=False, **variables):
        """Run a program in the very process that ran `setup`.

        In `setup`, $FILE is the path that the program will want.
        """
        python = self.python(source)
        prefix = []
        if private_tmp:
            # The program's own folder may be about to vanish under a mount.
            with open(self.script) as file:
                python[-1:] = ["-c", file.read()]
            prefix = [tool("unshare"), "--mount", "--map-root-user"]
        path = path_of(self.backend, "$$")
        script = f"set -e; FILE={path}; rm -f $FILE; {setup}; "
        script += f"exec {shlex.join(python)}"
        return self.execute([*prefix, "sh", "-c", script], **variables)

    def with_tmp(self, options):
        """Set-up that puts a new /tmp in place, with the build still there."""
        build = os.path.dirname(os.path.realpath(sys.executable))
        setup = f"mkdir new; mount -t tmpfs -o {options} none new"
        if build.startswith("/tmp/"):
            top = build.split("/")[2]
            setup += f"; mkdir new/{top}; mount --rbind /tmp/{top} new/{top}"
        return f"{setup}; mount --rbind new /tmp"

    def in_private_tmp(self, source, options="rw", **variables):
        setup = self.with_tmp(options)
        return self.after_shell(setup, source, private_tmp=True, **variables)
