"""What the tests are run on."""

import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..bench.sides import plain_environment
from ..build import conda, packages
from ..build.host import BuildError
from .interpreter import Interpreter

PROGRAMS = Path(__file__).parent / "tests" / "programs"
STOCK_PACKAGES = (
    "cython",
    "cytoolz",
    "fastapi-core",
    "flask",
    "gevent",
    "greenlet",
    "gunicorn=25",
    "numba",
    "numpy",
    "py-spy",
    "pytest",
    "uv",
    "uvicorn",
    "uvloop",
)


@dataclass(frozen=True)
class Subject:
    ours: Interpreter
    base: Interpreter
    stock: Path  # a conda-forge environment of the same Python series
    package: Path | None

    @classmethod
    def prepare(
        cls, ours: Interpreter, base: Interpreter, package: Path | None
    ) -> "Subject":
        if ours.binary == base.binary:
            raise BuildError("--python and --base are the same interpreter")
        if ours.series != base.series:
            raise BuildError(
                f"--python is {ours.series}, but --base is {base.series}"
            )
        packages.install("binutils", "gdb")
        stock = conda.environment(f"python={ours.series}", *STOCK_PACKAGES)
        return cls(ours, base, stock, package)

    @property
    def stock_headers(self) -> Path:
        return self.stock / "include" / f"python{self.ours.series}"


class SubjectTest(unittest.TestCase):
    """Gives a test the subject, a folder, and an environment for programs."""

    subject: ClassVar[Subject]

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="compat-")
        self.folder = Path(self.enterContext(folder))
        self.python = self.subject.ours.path
        library = self.subject.stock / f"lib/python{self.subject.ours.series}"
        path = [self.folder, PROGRAMS, library / "site-packages"]
        self.environment = plain_environment() | {
            "PYTHONPATH": ":".join(map(str, path)),
            # Idle BLAS threads spin, and would fill the samples.
            "OPENBLAS_NUM_THREADS": "1",
        }
