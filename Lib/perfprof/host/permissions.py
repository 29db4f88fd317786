"""Find out what forbids sampling or attaching, and how to allow it."""

import errno
import os

from . import procfs

CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_PERFMON = 19, 21, 38
# The most of a stack that the kernel lets a sample copy.
LARGEST_STACK_SIZE = 65528

_ADD_CAPABILITY = (
    "in a container, add the {0} capability (Docker: --cap-add {0}; "
    "Kubernetes: securityContext.capabilities.add: [{0}])"
)


def explain_sampling(number: int, kernel: bool) -> str:
    """Say why perf_event_open failed with an errno, and what to do."""
    failure = f"perf_event_open fails ({os.strerror(number)})"
    add_perfmon = _ADD_CAPABILITY.format("PERFMON")
    paranoid = procfs.setting("perf_event_paranoid")
    needed = 1 if kernel else 2
    privileged = any(map(procfs.has_capability, (CAP_PERFMON, CAP_SYS_ADMIN)))
    filtered = procfs.status("self").get("Seccomp") == "2"
    if filtered and number in (errno.EPERM, errno.ENOSYS):
        return (
            f"{failure}: a seccomp filter forbids it. Remedy: {add_perfmon}, "
            "which the default filter honours (Docker 20.10 and older Podman "
            "need SYS_ADMIN instead); in a systemd unit, add "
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


def ptrace_limit() -> str | None:
    """Say what would keep us from tracing our own user's processes."""
    scope = procfs.setting("yama/ptrace_scope") or 0
    if scope == 3:
        return (
            "kernel.yama.ptrace_scope is 3 until the next boot. Remedy: "
            "start the process with -X perf_lines, which needs no switching."
        )
    if scope and not procfs.has_capability(CAP_SYS_PTRACE):
        return (
            f"kernel.yama.ptrace_scope is {scope}. Remedy: run as root; or "
            "run `sudo sysctl kernel.yama.ptrace_scope=0`; or, "
            f"{_ADD_CAPABILITY.format('SYS_PTRACE')}; or start the process "
            "with -X perf_lines."
        )
    return None


def explain_ptrace(pid: int, error: OSError) -> str:
    """Say why a process could not be inspected."""
    if not isinstance(error, PermissionError):
        return f"{error.strerror}."
    try:
        status = procfs.status(pid)
    except OSError:
        return "it has ended."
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
