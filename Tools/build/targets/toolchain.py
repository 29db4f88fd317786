"""The compiler and the configure options for each foreign target."""

import shlex
from pathlib import Path

from .. import host, packages
from ..files import cache_root, cached, fingerprint, write_script
from ..host import BuildError
from . import musl, sysroot

TARGETS = (
    "x86_64-linux-gnu",
    "x86_64-linux-musl",
    "aarch64-linux-gnu",
    "aarch64-linux-musl",
)
_RIG_HOST = "x86_64-linux-gnu"

# musl's specs file drops these, which a native musl compiler passes.  Without
# the first, perf's DWARF mode finds no unwinding tables.
_MUSL_LINK_SPEC = "*link:\n+ --eh-frame-hdr --build-id\n"

# What configure would find out by running a program, were it native.
_CROSS_ANSWERS = (
    "--with-computed-gotos",
    "ac_cv_aligned_required=no",
    "ac_cv_buggy_getaddrinfo=no",
    "ac_cv_file__dev_ptc=no",
    "ac_cv_file__dev_ptmx=yes",
    "ac_cv_pthread_system_supported=yes",
    "ac_cv_working_tzset=yes",
)


def check_target(target: str) -> str:
    if target == host.triplet():
        return target
    if target not in TARGETS:
        raise BuildError(
            f"there is no target {target}. Choose one of: "
            f"{', '.join(TARGETS)}."
        )
    if host.triplet() != _RIG_HOST:
        raise BuildError(
            f"TARGET={target} needs a Debian host that is {_RIG_HOST}. "
            "Leave TARGET out to build for this host."
        )
    return target


def is_emulated(target: str) -> bool:
    return _machine(target) != _machine(host.triplet())


def configure_options(target: str, compiler: str) -> list[str]:
    """Fetch the toolchain; `compiler` is "gcc" or "clang"."""
    if is_emulated(target):
        packages.install("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")
    elif _is_musl(target):
        packages.install("musl-dev")
    # Naming the target's C library in both makes an x86_64 build native.
    libc = target.rpartition("-")[2]
    options = [
        f"--build={_machine(host.triplet())}-linux-{libc}",
        f"--host={target}",
        "--with-pkg-config=no",
        f"CC={_wrapper(target, compiler)}",
        f"AR={_binutils(target)}ar",
        f"READELF={_binutils(target)}readelf",
    ]
    if prefix := static_libraries(target):
        options += [f"CPPFLAGS=-I{prefix}/include", f"LDFLAGS=-L{prefix}/lib"]
    # Left to itself, configure would find the host's OpenSSL.
    options.append(f"--with-openssl={prefix or sysroot.arm64_root() / 'usr'}")
    return [*options, *_CROSS_ANSWERS] if is_emulated(target) else options


def static_libraries(target: str) -> Path | None:
    """The prefix of the libraries that the rig links in, if there are any."""
    if target == host.triplet() or not _is_musl(target):
        return None
    return musl.libraries(target, _wrapper(target, "gcc"), _binutils(target))


def _machine(target: str) -> str:
    return target.partition("-")[0]


def _is_musl(target: str) -> bool:
    return target.endswith("-musl")


def _binutils(target: str) -> str:
    return f"{_machine(target)}-linux-gnu-" if is_emulated(target) else ""


def _wrapper(target: str, compiler: str) -> Path:
    root = sysroot.arm64_root() if is_emulated(target) else Path("/")
    if compiler == "clang":
        command = ["clang", f"--target={target}", "-Qunused-arguments"]
    else:
        command = [f"{_binutils(target)}gcc"]
    if _is_musl(target):
        command += _musl_flags(target, compiler, root)
    else:
        command.append(f"--sysroot={root}")
    # On Debian the compiler reports its glibc triplet whatever it links
    # with, and CPython's configure rejects the mismatch.
    script = (
        f'case "$*" in -print-multiarch | --print-multiarch)\n'
        f"    exec echo {target}\n"
        "esac\n"
        f'exec {shlex.join(command)} "$@"'
    )
    folder = cache_root() / "targets/compilers" / fingerprint(script)
    wrapper = folder / f"{target}-{compiler}"
    if not wrapper.exists():
        write_script(wrapper, script)
    return wrapper


def _musl_flags(target: str, compiler: str, root: Path) -> list[str]:
    include, lib = root / "usr/include", root / "usr/lib" / target

    def adapt(folder: Path) -> None:
        # musl ships no kernel headers, and glibc's must stay out of sight.
        glibc_target = target.replace("-musl", "-gnu")
        for name in "linux", "asm-generic", f"{glibc_target}/asm":
            (folder / Path(name).name).symlink_to(include / name)
        specs = (lib / "musl-gcc.specs").read_text()
        moved = specs.replace("/usr/", f"{root / 'usr'}/")
        (folder / "gcc.specs").write_text(moved)
        (folder / "link.specs").write_text(_MUSL_LINK_SPEC)

    key = fingerprint(str(lib), _MUSL_LINK_SPEC)
    folder = cached(f"targets/musl-{key}", adapt)
    flags = ["-idirafter", str(folder)]
    if _machine(target) == "aarch64":
        # libgcc's helpers for these need a function that only glibc exports.
        flags.append("-mno-outline-atomics")
    if compiler == "gcc":
        return flags + [f"-specs={folder}/{n}.specs" for n in ("gcc", "link")]
    flags += ["-nostdlibinc", "-isystem", str(include / target)]
    # Clang does not look for GNU's linker and runtime under a musl triplet.
    gnu = _binutils(target)
    libgcc = Path(host.run([f"{gnu}gcc", "-print-libgcc-file-name"]).strip())
    flags.append(f"--ld-path={gnu}ld")
    return flags + [f"-{o}{d}" for d in (lib, libgcc.parent) for o in "BL"]
