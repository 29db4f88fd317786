"""Named sets of configure options, which VARIANT=a+b combines."""

from dataclasses import dataclass, field

from .host import BuildError

DEFAULT = "default"
# Where a package is configured to live. It must not exist on the build host.
PACKAGE_PREFIX = "/relocatable-prefix"


@dataclass(frozen=True)
class Variant:
    options: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # Debian packages that the build needs
    environment: dict[str, str] = field(default_factory=dict)
    runner_options: tuple[str, ...] = ()  # for our tests, not upstream's
    left_out: tuple[str, ...] = ()  # patterns of tests that cannot apply
    tests: tuple[str, ...] = ()  # the only ones that apply, if any are named
    upstream_tests: bool = True


_HARDENED = {
    "x86_64": Variant(("CFLAGS=-fcf-protection",)),
    # The libunwind in Debian 12's perf stops at any frame whose return
    # address is signed, well before it reaches ours.
    "aarch64": Variant(
        ("CFLAGS=-mbranch-protection=standard",), left_out=("*Dwarf*",)
    ),
}


def _table(machine: str) -> dict[str, Variant]:
    return {
        DEFAULT: Variant(),
        # gdb's py-bt needs the variables that -g1 leaves undescribed.
        "quick": Variant(
            ("OPT=-DNDEBUG -g1 -O1 -Wall",), left_out=("test_gdb",)
        ),
        "shared": Variant(("--enable-shared",)),
        "relocatable": Variant(
            (
                f"--prefix={PACKAGE_PREFIX}",
                "--enable-shared",
                "--without-static-libpython",
                "--enable-static-python",
            )
        ),
        "release": Variant(("--enable-optimizations",)),
        "pydebug": Variant(("--with-pydebug",), runner_options=("-R", "3:3")),
        "sanitizers": Variant(
            (
                "--with-address-sanitizer",
                "--with-undefined-behavior-sanitizer",
                "--without-pymalloc",
                "OPT=-g -O1 -Wall",
            ),
            # CPython does not free everything before it exits.
            environment={
                "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
                "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
            },
            upstream_tests=False,  # They skip themselves.
        ),
        "nogil": Variant(("--disable-gil",)),
        "jit": Variant(
            ("--enable-experimental-jit=interpreter",),
            tests=("test_perf_jit_build",),
        ),
        "no-frame-pointers": Variant(
            ("--without-frame-pointers",),
            runner_options=("-m", "*Dwarf*"),
            tests=("test_perf_profiler",),
        ),
        "clang": Variant(("CC=clang",), packages=("clang", "llvm")),
        "gcc": Variant(("CC=gcc",)),
        "hardened": _HARDENED.get(machine, Variant()),
    }


def resolve(names: str, target: str) -> Variant:
    """Combine the variants in `names`, such as "clang+hardened"."""
    table = _table(target.partition("-")[0])
    for name in names.split("+"):
        if name not in table:
            raise BuildError(
                f"there is no variant {name!r}. Join any of these with +: "
                f"{', '.join(table)}."
            )
    parts = [table[name] for name in names.split("+")]
    return Variant(
        tuple(x for part in parts for x in part.options),
        tuple(x for part in parts for x in part.packages),
        {k: v for part in parts for k, v in part.environment.items()},
        tuple(x for part in parts for x in part.runner_options),
        tuple(x for part in parts for x in part.left_out),
        tuple(x for part in parts for x in part.tests),
        all(part.upstream_tests for part in parts),
    )
