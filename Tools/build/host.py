"""Running programs on the build host, and telling the user about it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

Command = Sequence[str | Path]

_LOG_TAIL_LINES = 40


class BuildError(Exception):
    """A failure whose message names the cause and the remedy."""


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


def require(tool: str, remedy: str = "") -> str:
    """Return the path of a program that the caller cannot do without."""
    path = shutil.which(tool)
    if path is None:
        remedy = remedy or "Install it and try again."
        raise BuildError(f"{tool} is not on PATH. {remedy}")
    return path


def call(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    output: BinaryIO | None = None,
) -> int:
    """Run a program and return its exit status, as a shell would."""
    require(str(command[0]))
    status = subprocess.call(
        command, cwd=cwd, env=_environment(env), stdout=output, stderr=output
    )
    return status if status >= 0 else 128 - status


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> str:
    """Run a program that must succeed and return its output."""
    require(str(command[0]))
    done = subprocess.run(
        command,
        cwd=cwd,
        env=_environment(env),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if done.returncode != 0:
        name = shlex.join(map(str, command))
        raise _failure(name, done.stdout + done.stderr)
    return done.stdout


def run_logged(
    command: Command,
    log: Path,
    *,
    name: str,
    cwd: Path,
    env: Mapping[str, str] | None = None,
) -> None:
    """Run a long, talkative program; V=1 shows what goes to the log."""
    if verbose():
        if call(command, cwd=cwd, env=env) != 0:
            raise _failure(name, "See its output above.")
        return
    with log.open("wb") as stream:
        status = call(command, cwd=cwd, env=env, output=stream)
    if status != 0:
        output = log.read_text(errors="replace")
        raise _failure(name, f"{output}\nThe whole log is {log}.")


def verbose() -> bool:
    return os.environ.get("V") == "1"


def jobs() -> int:
    """How many programs to run at once: make's -j, or one for each CPU."""
    match = re.search(r"(?:^| )-j(\d+)", os.environ.get("MAKEFLAGS", ""))
    return int(match[1]) if match else os.cpu_count() or 1


def triplet() -> str:
    """The host's own target, such as x86_64-linux-gnu."""
    if sys.platform != "linux":
        return f"{platform.machine()}-{sys.platform}"
    libc = "gnu" if platform.libc_ver()[0] == "glibc" else "musl"
    return f"{platform.machine()}-linux-{libc}"


def path_with(*folders: Path) -> str:
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


def namespace_prefix(setup: str) -> list[str]:
    """Words that run a command with its own network and mounts.

    `setup` is shell code to run in there first.
    """
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = f'{setup} && exec "$@"'
    return ["unshare", *user, "--net", "--mount", "sh", "-c", script, "sh"]


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    # The outer make's variables would override those of CPython's Makefile,
    # and PYTHONPATH only served to find this package.
    private = {"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "PYTHONPATH"}
    inherited = {k: v for k, v in os.environ.items() if k not in private}
    return {**inherited, **(extra or {})}


def _failure(name: str, output: str) -> BuildError:
    tail = "\n".join(output.strip().splitlines()[-_LOG_TAIL_LINES:])
    return BuildError(f"{name} failed:\n{tail}")
