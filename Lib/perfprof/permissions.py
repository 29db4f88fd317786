"""Find out what forbids sampling or attaching, and how to allow it."""

import errno
import os
import platform
from collections.abc import Sequence

from . import libc, procfs, wire

CAP_IPC_LOCK, CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_PERFMON = 14, 19, 21, 38

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_EXCLUDE_HYPERVISOR = 1 << 6
_ADD_CAPABILITY = (
    "in a container, add the {0} capability (Docker: --cap-add {0}; "
    "Kubernetes: securityContext.capabilities.add: [{0}])"
)


def try_sampling(kernel: bool) -> int:
    """Ask the kernel for a clock event on ourselves; return the errno."""
    flags = wire.DISABLED | _EXCLUDE_HYPERVISOR
    flags |= 0 if kernel else wire.EXCLUDE_KERNEL
    attributes = wire.clock_attributes(flags=flags)
    number = _PERF_EVENT_OPEN.get(platform.machine(), -1)
    try:
        os.close(libc.call("syscall", number, attributes, 0, -1, -1, 0))
    except OSError as error:
        return error.errno or errno.EINVAL
    return 0


def explain_sampling(number: int, kernel: bool) -> str:
    """Say why try_sampling() failed with an errno, and what to do."""
    failure = f"perf_event_open fails ({os.strerror(number)})"
    add_perfmon = _ADD_CAPABILITY.format("PERFMON")
    paranoid = procfs.setting("perf_event_paranoid")
    needed = 1 if kernel else 2
    privileged = any(map(procfs.has_capability, (CAP_PERFMON, CAP_SYS_ADMIN)))
    filtered = procfs.status("self").get("Seccomp") == "2"
    if filtered and number in (errno.EPERM, errno.ENOSYS):
        return (
            f"{failure}: a seccomp filter forbids it. Remedy: {add_perfmon}, "
            "which the default filter honours; in a systemd unit, add "
            "SystemCallFilter=perf_event_open."
        )
    if number not in (errno.EACCES, errno.EPERM) or paranoid is None:
        return (
            f"{failure}: this kernel has no perf events, as in gVisor. "
            "Remedy: use a kernel built with CONFIG_PERF_EVENTS, and a "
            "container runtime such as runc."
        )
    if paranoid > needed and not (privileged and _in_first_user_namespace()):
        return (
            f"{failure}: kernel.perf_event_paranoid is {paranoid}. Remedy: "
            f"on the host, run `sudo sysctl kernel.perf_event_paranoid="
            f"{needed}`; or run as root; or, {add_perfmon}."
        )
    if paranoid > 2:
        return (
            f"{failure}: with kernel.perf_event_paranoid at {paranoid}, this "
            "kernel does not accept the PERFMON capability. Remedy: on the "
            "host, run `sudo sysctl kernel.perf_event_paranoid=2`."
        )
    return (
        f"{failure}: a security module forbids it. Remedy: find the denial "
        "with `sudo dmesg` or `sudo ausearch -m avc`, and allow perf_event "
        "in that policy."
    )


def _in_first_user_namespace() -> bool:
    """Capabilities held in any other do not count for perf."""
    return os.stat("/proc/self/ns/user").st_ino == 0xEFFFFFFD


def explain_refusal(complaint: str, pids: Sequence[int]) -> str:
    """Say why `perf record` did not start, given what it printed."""
    if number := try_sampling(kernel=False):
        return f"perf cannot start: {explain_sampling(number, kernel=False)}"
    if not any(map(procfs.is_alive, pids)):
        return "the process ended before perf could start"
    return (
        f"perf cannot start; it says:\n{complaint}\n"
        "`python -m perfprof doctor` checks this machine's set-up."
    )


def ptrace_limit() -> str | None:
    """Say what would keep us from tracing our own user's processes."""
    scope = procfs.setting("yama/ptrace_scope") or 0
    if scope == 3:
        return (
            "kernel.yama.ptrace_scope is 3 until the next boot. Remedy: "
            "start the process with -X perf, which needs no switching."
        )
    if scope and not procfs.has_capability(CAP_SYS_PTRACE):
        return (
            f"kernel.yama.ptrace_scope is {scope}. Remedy: run as root; or "
            "run `sudo sysctl kernel.yama.ptrace_scope=0`; or, "
            f"{_ADD_CAPABILITY.format('SYS_PTRACE')}; or start the process "
            "with -X perf."
        )
    return None


def explain_ptrace(pid: int, error: OSError) -> str:
    """Say why a process could not be inspected or stopped."""
    if not isinstance(error, PermissionError):
        return f"{error.strerror}."
    try:
        status = procfs.status(pid)
    except OSError:
        return "it has ended."
    if int(status["TracerPid"]):
        return (
            f"process {status['TracerPid']} is tracing it. Remedy: detach "
            "that debugger."
        )
    owner = int(status["Uid"].split()[1])
    if owner != os.geteuid():
        cause = f"it belongs to user {owner}"
    elif limit := ptrace_limit():
        return limit
    else:
        cause = "the kernel denies ptrace access to it"
    return (
        f"{cause}. Remedy: run as root, with sudo; "
        f"{_ADD_CAPABILITY.format('SYS_PTRACE')}."
    )
