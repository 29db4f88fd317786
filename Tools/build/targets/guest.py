"""Running a command on an emulated aarch64 machine.

qemu-user would be faster, but the stack walk under test is the kernel's.
"""

import contextlib
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from .. import host, packages
from ..files import cached, fingerprint
from ..host import BuildError
from . import sysroot

PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/busybox"
NEW_PERF = "/opt/new-perf/usr/bin"

_QEMU = "qemu-system-aarch64"
_MACHINE = (
    "-machine virt -m 3G -nic none -display none -monitor none "
    # The guest's clock counts instructions, 2 ns each.  On the host's clock,
    # a busy host would make perf miss samples or drown in them.
    "-icount shift=1 "
    # With no PMU perf falls back on cpu-clock.  The architected algorithm for
    # pointer authentication is too slow to emulate.
    "-no-reboot -cpu max,pmu=off,sve=off,pauth-impdef=on"
)
_INIT = Path(__file__).with_name("guest_init.sh")
# In the order of loading.
_MODULES = (
    "virtio_mmio",
    "netfs",
    "fscache",
    "9pnet",
    "9pnet_virtio",
    "9p",
    "overlay",
)
_POLL_SECONDS = 0.1


def run(
    command: host.Command,
    *,
    environment: Mapping[str, str],
    shared: Sequence[Path],
    streams: tuple[BinaryIO, BinaryIO],
) -> int:
    """Boot, run a command in the current folder and return its status.

    The guest sees the `shared` files and folders at their paths on the host.
    """
    packages.install("qemu-system-arm")
    host.require(_QEMU, "On Debian it is in the package qemu-system-arm.")
    with tempfile.TemporaryDirectory() as name:
        job = Path(name)
        exports = {"root": sysroot.arm64_root(), "job": job}
        mounts = []
        for number, path in enumerate(_outermost(shared)):
            tag = f"share{number}"
            exports[tag] = path if path.is_dir() else path.parent
            file = "" if path.is_dir() else path.name
            mounts.append(shlex.join(["expose", tag, str(path), file]))
        (job / "mounts").write_text("\n".join(mounts))
        (job / "command").write_text(_script(command, environment))
        _boot(_qemu_command(job, exports), job, streams)
        if not (job / "status").exists():
            console = (job / "console").read_text(errors="replace")
            raise BuildError(f"the aarch64 guest stopped early:\n{console}")
        return int((job / "status").read_text())


def _outermost(paths: Sequence[Path]) -> list[Path]:
    """The paths to mount, less those that would hide the guest's own."""
    own = {Path("/"), Path("/tmp"), Path("/usr"), Path("/opt")}
    usable = set(paths) - own
    return sorted(p for p in usable if usable.isdisjoint(p.parents))


def _script(command: host.Command, environment: Mapping[str, str]) -> str:
    variables = {"HOME": "/root", "LANG": "C.UTF-8", **environment}
    words = ["env", "-i", *(f"{k}={v}" for k, v in variables.items())]
    words += map(str, command)
    return f"cd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(words)}"


def _qemu_command(job: Path, exports: Mapping[str, Path]) -> list[str]:
    boot = _boot_files()
    command = [_QEMU, *_MACHINE.split(), "-serial", f"file:{job}/console"]
    command += ["-kernel", f"{boot}/kernel", "-initrd", f"{boot}/initrd"]
    command += ["-append", "console=ttyAMA0 quiet panic=-1 mitigations=off"]
    for tag, folder in exports.items():
        path = str(folder).replace(",", ",,")
        access = "on" if tag == "root" else "off"
        command += [
            "-fsdev",
            f"local,id={tag},path={path},readonly={access},"
            "security_model=none,multidevs=remap",
            "-device",
            f"virtio-9p-device,fsdev={tag},mount_tag={tag}",
        ]
    return command


def _boot(
    command: list[str], job: Path, streams: tuple[BinaryIO, BinaryIO]
) -> None:
    """Run the guest to its end, passing its output on as it appears."""
    with contextlib.ExitStack() as stack:
        outputs = [
            stack.enter_context((job / name).open("w+b"))
            for name in ("stdout", "stderr")
        ]
        qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        stack.enter_context(qemu)
        stack.callback(qemu.kill)
        while qemu.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                qemu.wait(_POLL_SECONDS)
            for output, stream in zip(outputs, streams, strict=True):
                stream.write(output.read())
                stream.flush()
    if qemu.returncode != 0:
        raise BuildError(f"{_QEMU} failed. See its message above.")


def _boot_files() -> Path:
    def assemble(folder: Path) -> None:
        host.say("Fetching Debian's arm64 kernel")
        packages.install("cpio")
        package, initrd = folder / "package", folder / "initrd-files"
        package.mkdir()
        (initrd / "modules").mkdir(parents=True)
        # The smaller cloud kernel lacks the 9p file system.
        index = sysroot.arm64_index()
        index.unpack_binaries(index.dependencies("linux-image-arm64"), package)
        next(package.glob("boot/vmlinuz-*")).replace(folder / "kernel")
        for number, name in enumerate(_MODULES):
            module = next(package.rglob(f"{name}.ko"))
            module.replace(initrd / f"modules/{number}-{name}.ko")
        shutil.copy(sysroot.arm64_root() / "bin/busybox", initrd)
        shutil.copy(_INIT, initrd / "init")
        (initrd / "init").chmod(0o755)
        names = sorted(str(p.relative_to(initrd)) for p in initrd.rglob("*"))
        cpio = ["cpio", "--create", "--format=newc", "--file=../initrd"]
        host.run(cpio, cwd=initrd, stdin="\n".join(names))
        shutil.rmtree(package)
        shutil.rmtree(initrd)

    return cached(f"targets/boot-{fingerprint(_INIT, *_MODULES)}", assemble)
