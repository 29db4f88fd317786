"""Programs of another Debian release, run on that release's libraries."""

from pathlib import Path

from . import apt, host
from .files import write_script


def unpack(index: apt.Index, package: str, program: str, root: Path) -> None:
    """Fill `root`, and write a script there that starts /usr/bin/PROGRAM."""
    index.unpack_binaries(index.with_dependencies([package]), root)
    loader = min(root.glob("**/lib/*-linux-gnu/ld-linux*")).relative_to(root)
    folders = f"$root/{loader.parent}:$root/usr/lib/{host.triplet()}"
    write_script(
        root / program,
        'root=$(dirname "$0")\n'
        f'exec "$root/{loader}" --library-path "{folders}" --argv0 "$0" '
        f'"$root/usr/bin/{program}" "$@"',
    )
