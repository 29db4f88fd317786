"""Fetching from Debian's archive without touching the host's apt set-up."""

import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from .files import cache_root, cached, fingerprint, locked
from .host import BuildError, call, run, warn

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# Where the target rigs and the test tools come from.
SUITE = "bookworm"
BACKPORTS = f"{SUITE}-backports"

_INDEX_LIFETIME = 3600  # seconds
_DEBIAN_SUITE = re.compile(
    r"(bullseye|bookworm|trixie|forky|sid|(old|un)?stable|testing)"
    r"(?P<security>-security)?"
)


@dataclass(frozen=True)
class Mirror:
    main: str
    security: str | None

    def sources(self, kind: str, suite: str) -> list[str]:
        """The sources.list lines of a suite and of its security updates."""
        keyring = os.environ.get("DEBIAN_KEYRING", _KEYRING)
        start = f"{kind} [signed-by={keyring}]"
        lines = [f"{start} {self.main} {suite} main"]
        if self.security and not suite.endswith("-backports"):
            lines.append(f"{start} {self.security} {suite}-security main")
        return lines


def find_mirror() -> Mirror | None:
    """DEBIAN_MIRROR, or else the mirror that the host's apt uses."""
    main = os.environ.get("DEBIAN_MIRROR")
    if main == "none":
        return None
    configured = _configured_mirrors() if shutil.which("apt-get") else {}
    main = main or configured.get("main")
    security = os.environ.get("DEBIAN_SECURITY_MIRROR")
    security = security or configured.get("security")
    return Mirror(main, security) if main else None


def require_mirror(purpose: str) -> Mirror:
    mirror = find_mirror()
    if mirror is None:
        raise BuildError(
            f"{purpose} comes from Debian, and this host has no Debian "
            "mirror. Set DEBIAN_MIRROR to the address of one."
        )
    return mirror


def _configured_mirrors() -> dict[str, str]:
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT) $(ORIGIN)"
    query = ["apt-get", "indextargets", "--format", fields]
    known = run(query).splitlines()
    # Until the first apt-get update, apt knows no source's origin.
    rows = known or run([*query, "--no-release-info"]).splitlines()
    mirrors: dict[str, str] = {}
    for row in rows:
        uri, release, component, origin = row.split(" ", 3)
        suite = _DEBIAN_SUITE.fullmatch(release)
        if not suite or component != "main":
            continue
        role = "security" if suite["security"] else "main"
        if role not in mirrors and (
            origin == "Debian" if known else _is_signed_by_debian(uri, release)
        ):
            mirrors[role] = uri
    return mirrors


def _is_signed_by_debian(uri: str, release: str) -> bool:
    try:
        Index(Mirror(uri, None).sources("deb-src", release))
    except BuildError:
        return False
    return True


def expire_indexes() -> None:
    """Make each index ask its mirror again, the next time it is used."""
    for stamp in cache_root().glob("apt/*/updated"):
        os.utime(stamp, (0, 0))


class Index:
    """A private apt state folder, which lists one suite."""

    def __init__(self, sources: list[str], architecture: str = "") -> None:
        name = fingerprint(*sources, architecture)
        self._state = state = cache_root() / "apt" / name
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "none",
            "Dir::Etc::Preferences": state / "none" / "preferences",
            "Dir::Etc::PreferencesParts": state / "none",
            "Dir::State": state,
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
        }
        if architecture:
            settings["APT::Architecture"] = architecture
            settings["APT::Architectures"] = architecture
        self._options = [f"-o{k}={v}" for k, v in settings.items()]
        with locked(state):
            for folder in "none", "lists/partial", "archives/partial":
                (state / folder).mkdir(parents=True, exist_ok=True)
            (state / "status").touch()
            (state / "sources.list").write_text("\n".join([*sources, ""]))
            self._update()

    def newest_source(self, package: str, upstream: str = "") -> str:
        """The newest Debian version, of one upstream release if given."""
        listing = self._apt("apt-cache", "showsrc", "--only-source", package)
        offered = re.findall(r"^Version: (\S+)", listing, re.MULTILINE)
        prefix = f"{upstream}-" if upstream else ""
        versions = [v for v in offered if v.startswith(prefix)]
        if not versions:
            raise BuildError(
                f"the Debian mirror has no source of {package} {upstream} "
                f"(it has: {', '.join(offered) or 'none'}). Use another "
                "mirror, or move the pin as Doc/maintaining.md describes."
            )
        newest: str = versions[0]
        for version in versions[1:]:
            if _is_newer(version, newest):
                newest = version
        return newest

    def fetch_source(self, package: str, version: str, folder: Path) -> None:
        flags = ["--download-only", "--only-source"]
        wanted = f"{package}={version}"
        self._apt("apt-get", "source", *flags, wanted, cwd=folder)

    def cached_source(self, package: str, version: str) -> Path:
        """The folder that holds a source package's files."""
        return cached(
            f"downloads/{package}_{version}",
            lambda draft: self.fetch_source(package, version, draft),
        )

    def unpack_binaries(self, packages: list[str], folder: Path) -> None:
        """Unpack packages, and not their dependencies, under `folder`."""
        self._apt("apt-get", "download", *packages, cwd=folder)
        for archive in sorted(folder.glob("*.deb")):
            run(["dpkg-deb", "--extract", archive, folder])
            archive.unlink()

    def with_dependencies(self, packages: list[str]) -> list[str]:
        flags = ["--simulate", "--no-install-recommends"]
        plan = self._apt("apt-get", "install", *flags, *packages)
        chosen = re.findall(r"^Inst (\S+) \((\S+)", plan, re.MULTILINE)
        return [f"{name}={version}" for name, version in chosen]

    def dependencies(self, package: str) -> list[str]:
        """The packages that one package depends on directly."""
        listing = self._apt("apt-cache", "depends", package)
        # Those of another suite are in angle brackets.
        return re.findall(r"^ +Depends: <?([^>:\s]+)", listing, re.MULTILINE)

    def _update(self) -> None:
        stamp = self._state / "updated"
        updated = stamp.stat().st_mtime if stamp.exists() else 0
        if time.time() - updated < _INDEX_LIFETIME:
            return
        try:
            self._apt("apt-get", "update", "-oAPT::Update::Error-Mode=any")
        except BuildError as error:
            if not stamp.exists():
                raise BuildError(
                    f"{error}\nCheck the network and the debian-archive-"
                    "keyring package, or set DEBIAN_MIRROR."
                ) from None
            warn("the Debian mirror did not answer; using the cached index")
        else:
            stamp.touch()

    def _apt(self, tool: str, *args: str, cwd: Path | None = None) -> str:
        command = [tool, "-q", *self._options, *args]
        return run(command, cwd=cwd, env={"LC_ALL": "C"})


def _is_newer(version: str, other: str) -> bool:
    return call(["dpkg", "--compare-versions", version, "gt", other]) == 0
