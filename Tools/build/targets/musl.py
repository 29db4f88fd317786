"""The libraries that Debian has no musl builds of, built from its sources."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from .. import apt, host, packages
from ..files import cached, fingerprint

# Nothing that Python's ssl and hashlib modules offer is left out.
_OPENSSL_TRIMMINGS = (
    "no-aria no-bf no-camellia no-cast no-cmp no-cms no-ct no-dtls no-engine "
    "no-idea no-legacy no-mdc2 no-module no-rc2 no-rc4 no-seed no-shared "
    "no-sm2 no-sm4 no-srp no-tests no-ts no-ui-console no-whirlpool"
)


def _zlib(_target: str) -> list[str]:
    return ["sh configure --static --prefix=/", "make install"]


def _libffi(target: str) -> list[str]:
    return [
        f"sh configure --host={target} --prefix=/ --disable-shared "
        "--disable-docs --disable-multi-os-directory --disable-builddir",
        "make install",
    ]


def _openssl(target: str) -> list[str]:
    return [
        f"perl Configure linux-{target.partition('-')[0]} --prefix=/ "
        f"--libdir=lib --openssldir=/etc/ssl {_OPENSSL_TRIMMINGS}",
        "make build_libs",
        "make install_dev",
    ]


_RECIPES: dict[str, Callable[[str], list[str]]] = {
    "zlib": _zlib,
    "libffi": _libffi,
    "openssl": _openssl,
}


def libraries(target: str, compiler: Path, binutils: str) -> Path:
    """Return a prefix with static zlib, libffi and OpenSSL for `target`."""
    environment = {
        "CC": str(compiler),
        "AR": f"{binutils}ar",
        "RANLIB": f"{binutils}ranlib",
        "CFLAGS": "-O2 -fPIC",
    }

    def build_all(prefix: Path) -> None:
        packages.install("dpkg-dev", "perl")
        mirror = apt.require_mirror("The source of the musl libraries")
        index = apt.Index(mirror.sources("deb-src", apt.SUITE))
        for name, recipe in _RECIPES.items():
            version = index.newest_source(name)
            host.say(f"Building {name} {version} for {target}")
            with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
                index.fetch_source(name, version, Path(scratch))
                tree = _unpack_source(Path(scratch))
                _follow(recipe(target), tree, prefix, environment)
                licence = prefix / "licenses" / name
                licence.parent.mkdir(exist_ok=True)
                (tree / "debian/copyright").replace(licence)

    steps = (step for recipe in _RECIPES.values() for step in recipe(target))
    return cached(f"targets/{target}-{fingerprint(*steps)}", build_all)


def _unpack_source(folder: Path) -> Path:
    description = next(folder.glob("*.dsc"))
    host.run(["dpkg-source", "--extract", description, "tree"], cwd=folder)
    return folder / "tree"


def _follow(
    steps: list[str], tree: Path, prefix: Path, environment: dict[str, str]
) -> None:
    for step in steps:
        command = step.split()
        if command[0] == "make":
            command += [f"-j{host.jobs()}", f"DESTDIR={prefix}"]
        host.run(command, cwd=tree, env=environment)
