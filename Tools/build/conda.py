"""Programs from conda-forge, kept in the cache."""

from pathlib import Path

from .files import cache_root, fingerprint, locked, remove
from .host import require, run, say


def environment(*specs: str) -> Path:
    """Return the prefix of an environment with specs like "python=3.15"."""
    prefix = cache_root() / "conda" / fingerprint(*sorted(specs))
    # Environments cannot be moved, so a stamp marks the complete ones.
    stamp = prefix / ".complete"
    with locked(prefix):
        if not stamp.exists():
            names = " ".join(specs)
            micromamba = require(
                "micromamba",
                f"It fetches {names} from conda-forge. Debian 12 does not "
                "package it: install the single binary from the mamba "
                "project's releases into a folder on PATH.",
            )
            say(f"Fetching {names} from conda-forge")
            remove(prefix)
            channel = ["--override-channels", "--channel", "conda-forge"]
            run([micromamba, "create", "-qy", "-p", prefix, *channel, *specs])
            stamp.touch()
    return prefix
