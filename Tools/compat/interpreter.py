"""What an interpreter says about itself."""

import json
from pathlib import Path

from ..build.host import BuildError, run

QUESTIONS = """\
import importlib.machinery, importlib.util, json, platform, re, sys, sysconfig
config = {k: str(v) for k, v in sysconfig.get_config_vars().items()}
with open("/proc/self/maps") as maps:
    library = re.search(r"/.*/libpython3.*", maps.read())
print(json.dumps({
    "config": config,
    "binary": library[0] if library else sys.executable,
    "identity": {
        "version": platform.python_version(),
        "sys.version": re.sub(r"\\(.*?\\) \\[.*\\]", "() []", sys.version),
        "implementation": repr(sys.implementation),
        "bytecode magic": importlib.util.MAGIC_NUMBER.hex(),
        "extension suffixes": repr(importlib.machinery.EXTENSION_SUFFIXES),
        "C API version": str(sys.api_version),
        "platform": sysconfig.get_platform(),
        **{k: config[k] for k in ("SOABI", "ABIFLAGS", "LDVERSION")},
    },
}))
"""


class Interpreter:
    def __init__(self, path: Path) -> None:
        try:
            answers = json.loads(run([path, "-I", "-c", QUESTIONS]))
        except json.JSONDecodeError:
            raise BuildError(f"{path} does not run Python") from None
        self.path = path
        self.config: dict[str, str] = answers["config"]
        # The file that holds the C API: libpython, or else the executable.
        self.binary = Path(answers["binary"]).resolve()
        # What installers, wheels and caches go by.
        self.identity: dict[str, str] = answers["identity"]
        self.series = self.config["py_version_short"]

    def link_options(self) -> list[str]:
        """Return the compiler's options for embedding this interpreter."""
        if self.config["Py_ENABLE_SHARED"] == "1":
            # The executable may have a copy of its own linked in.
            folder = self.binary.parent
            if not (folder / self.config["INSTSONAME"]).exists():
                folder = Path(self.config["LIBDIR"])
            library = folder / self.config["INSTSONAME"]
            return [str(library), f"-Wl,-rpath,{folder}"]
        archive = self.binary.with_name(self.config["LIBRARY"])
        if not archive.exists():
            archive = Path(self.config["LIBPL"], archive.name)
        names = "LINKFORSHARED", "LIBS", "MODLIBS", "SYSLIBS"
        options = " ".join(self.config[name] for name in names).split()
        # Extension modules need parts that the embedder never mentions.
        whole = "-Wl,--whole-archive", str(archive), "-Wl,--no-whole-archive"
        return [*whole, *options]
