"""The C module, or the reason why it is missing."""

from ..model.errors import Error

try:
    import _perfprof as native
except ModuleNotFoundError:
    import sysconfig

    if not sysconfig.get_config_var("PY_HAVE_PERF_TRAMPOLINE"):
        raise Error(
            "this build has no perf support. Remedy: use a build for Linux "
            "on x86_64 or aarch64."
        ) from None
    raise Error(
        "this Python was built without libdw, which recording needs. Remedy: "
        "install libdw-dev (Alpine: elfutils-dev; Fedora: elfutils-devel), "
        "and build it again after `make clean`."
    ) from None
except ImportError as error:
    raise Error(
        f"recording needs libdw ({error}). Remedy: install libdw1 (Alpine: "
        "libdw; Fedora: elfutils-libs)."
    ) from None

__all__ = ["native"]
