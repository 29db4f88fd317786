"""The stock interpreters that users run today, and packages to run on them."""

from pathlib import Path

from ..build import apt, conda, foreign, pins
from ..build.files import cached

PACKAGES = ("django", "docutils", "sqlalchemy", "sympy")


def conda_python(series: str) -> Path:
    packages = PACKAGES if series in pins.BASES else ()
    return conda.environment(f"python={series}", *packages) / "bin/python3"


def site_packages(series: str) -> Path:
    """A newer Python borrows the default base's, less their extensions."""
    series = series if series in pins.BASES else pins.DEFAULT_BASE
    prefix = conda_python(series).parents[1]
    return prefix / f"lib/python{series}/site-packages"


def debian_python(series: str) -> Path:
    """Debian's interpreter, unpacked with its own C library."""
    pin = pins.debian(series)

    def unpack(root: Path) -> None:
        mirror = apt.require_mirror(pin.package)
        index = apt.Index(mirror.sources("deb", pin.suite))
        foreign.unpack(index, pin.package, pin.package, root)
        # The script stands for the interpreter, which looks for its library
        # relative to its own path.
        (root / "lib").mkdir(exist_ok=True)
        library = f"lib/{pin.package}"
        (root / library).symlink_to(f"../usr/{library}")

    return cached(f"stock/{pin.suite}", unpack) / pin.package
