"""Fetching CPython and the flame graph's scripts, from loopback servers."""

import email.utils
import json
import re
import shutil
import unittest
from unittest import mock

from Tools.build import apt, packages

from .miniature import MiniatureTestCase, pack, sha256, write_files

WRONG_HASH = "0" * 64


class FetchTestCase(MiniatureTestCase):
    def setUp(self):
        super().setUp()
        self.site = self.tmp / "site"
        self.site.mkdir()
        self.url = self.serve(self.site)

    def pin(self, **values):
        file = self.project / "Misc/sources.toml"
        text = file.read_text()
        for key, value in values.items():
            text = re.sub(f"(?m)^{key} = .*", f'{key} = "{value}"', text)
        file.write_text(text)

    def assert_nothing_fetched(self):
        self.assertEqual(list(self.tmp.glob("cache/downloads/[!.]*")), [])
        self.assertFalse((self.build / "base").exists())


class DownloadTests(FetchTestCase):
    def setUp(self):
        super().setUp()
        self.release("3.13.18")
        self.tarball = self.site / "Python-3.13.18.tar.xz"
        pack(self.tmp / "Python-3.13.18", self.tarball)
        url = f"{self.url}/{self.tarball.name}"
        self.pin(url=url, sha256=sha256(self.tarball))

    def test_bare_make_downloads_once(self):
        self.assert_builds("hooked")
        self.tarball.unlink()
        self.succeed("make", "distclean")
        self.assert_builds("hooked")

    def test_wrong_hash(self):
        self.pin(sha256=WRONG_HASH)
        self.assert_fails(["make"], WRONG_HASH, sha256(self.tarball))
        self.assert_nothing_fetched()

    def test_damaged_cache_is_noticed_and_mended(self):
        self.succeed("./configure")
        self.succeed("make", "distclean")
        (self.tmp / "cache/downloads" / self.tarball.name).write_text("rot")
        self.assert_fails(["make"], "Try again")
        self.assert_builds("hooked")

    def test_missing_file(self):
        self.tarball.unlink()
        self.assert_fails(["make"], "404", "--with-cpython=TARBALL")
        self.assert_nothing_fetched()

    def test_base_without_a_download_asks_for_a_tarball(self):
        self.assert_fails(["make", "CPYTHON=3.11"], "3.11 source tarball")


def creating(name):
    return f"--- /dev/null\n+++ b/Lib/{name}\n@@ -0,0 +1 @@\n+applied\n"


class DebianTests(FetchTestCase):
    """Real apt, against a signed archive that has one source package."""

    SERIES = ("layout.diff", "CVE-0.patch", "paths.diff", "crash.diff")

    def setUp(self):
        super().setUp()
        self.orig = self.site / "python3.13_3.13.5.orig.tar.gz"
        shutil.copy(self.release(), self.orig)
        self.pin(sha256=sha256(self.orig), first_fix="crash.diff")
        self.addCleanup(self.attempt, "gpgconf", "--kill", "gpg-agent")
        self.gpg("--passphrase=", "--quick-generate-key", "test", "ed25519")
        self.gpg("--output=key.gpg", "--export")
        self.tmp.chmod(0o755)  # apt reads the key as an unprivileged user.
        self.env["DEBIAN_KEYRING"] = str(self.site / "key.gpg")
        self.env["DEBIAN_MIRROR"] = self.url
        self.env["DEBIAN_SECURITY_MIRROR"] = self.url
        self.publish("trixie", "3.13.5-2", self.SERIES)
        self.publish("trixie-security", "3.13.5-1", self.SERIES)

    def gpg(self, *arguments):
        self.succeed("gpg", "--batch", "--yes", *arguments, cwd=self.site)

    def publish(self, suite, version, series, patch=creating):
        debian = self.tmp / "debian"
        write_files(debian / "patches", {name: patch(name) for name in series})
        (debian / "patches/series").write_text("#off\n" + "\n".join(series))
        changes = self.site / f"python3.13_{version}.debian.tar.xz"
        pack(debian, changes)

        def checksums(folder, *paths):
            return "".join(
                f" {sha256(p)} {p.stat().st_size} {p.relative_to(folder)}\n"
                for p in paths
            )

        folder = self.site / "dists" / suite
        index = folder / "main/source/Sources"
        index.parent.mkdir(parents=True, exist_ok=True)
        index.write_text(
            f"Package: python3.13\nVersion: {version}\nDirectory: .\n"
            f"Checksums-Sha256:\n{checksums(self.site, self.orig, changes)}"
        )
        (folder / "Release").write_text(
            f"Codename: {suite}\nComponents: main\n"
            f"Date: {email.utils.formatdate(usegmt=True)}\n"
            f"SHA256:\n{checksums(folder, index)}"
        )
        self.gpg("-o", folder / "InRelease", "--clearsign", folder / "Release")

    def applied(self):
        return {path.name for path in self.build.glob("source/Lib/*.*")}

    def test_takes_fixes_and_later_ones_but_no_packaging(self):
        self.assert_builds("hooked")
        self.assertEqual(self.applied(), {"CVE-0.patch", "crash.diff"})
        self.publish("trixie-security", "3.13.5-10", (*self.SERIES, "new.fix"))
        self.succeed("make", "update")
        self.assertEqual(
            self.applied(), {"CVE-0.patch", "crash.diff", "new.fix"}
        )

    def test_repair_reaches_an_existing_build(self):
        self.succeed("make")
        self.write({"Misc/repairs/3.13/mend.patch": creating("mended.py")})
        self.succeed("make")
        self.assertIn("mended.py", self.applied())

    def test_wrong_hash(self):
        self.pin(sha256=WRONG_HASH)
        self.assert_fails(["make"], WRONG_HASH, "Misc/sources.toml")
        self.assert_nothing_fetched()

    def test_release_that_left_the_mirror(self):
        self.pin(version="3.13.4")
        self.assert_fails(["make"], "no source of python3.13 3.13.4")

    def test_series_without_the_first_fix(self):
        self.pin(first_fix="gone.diff")
        self.assert_fails(["make"], "no longer has gone.diff", "first_fix")

    def test_fix_that_does_not_apply(self):
        misfit = "--- a/LICENSE\n+++ b/LICENSE\n@@ -1 +1 @@\n-other\n+text\n"
        self.publish("trixie", "3.13.5-3", self.SERIES, lambda name: misfit)
        self.assert_fails(["make"], "Debian's CVE-0.patch does not apply")
        self.assertFalse((self.build / "base").exists())

    def test_mirror_without_the_suite(self):
        shutil.rmtree(self.site / "dists/trixie")
        self.assert_fails(["make"], "set DEBIAN_MIRROR")


class NpmTests(FetchTestCase):
    """The real npm, against a registry that has one package."""

    def setUp(self):
        super().setUp()
        manifest = {"name": "flames", "version": "1.0.0"}
        write_files(
            self.tmp / "package",
            {"package.json": json.dumps(manifest), "dist/f.js": "script"},
        )
        self.tarball = pack(self.tmp / "package", self.site / "flames.tar.gz")
        manifest["dist"] = {"tarball": f"{self.url}/{self.tarball.name}"}
        listing = {"name": "flames", "versions": {"1.0.0": manifest}}
        (self.site / "flames").write_text(json.dumps(listing))
        self.env["npm_config_registry"] = self.url
        self.env["npm_config_update_notifier"] = "false"
        self.pin_script(sha256(self.tarball))

    def pin_script(self, digest):
        pin = {"package": "flames", "version": "1.0.0", "sha256": digest}
        pin["files"] = {"package/dist/f.js": "flames.js"}
        self.write({"Lib/perfprof/vendor.json": json.dumps([pin])})

    def test_script_is_laid_into_the_source(self):
        self.configure()
        script = self.build / "source/Lib/perfprof/vendor/flames.js"
        self.assertEqual(script.read_text(), "script")

    def test_wrong_hash(self):
        self.pin_script(WRONG_HASH)
        source = f"--with-cpython={self.release()}"
        self.assert_fails(["./configure", source], WRONG_HASH, "vendor.json")

    def test_no_script_stops_dist_but_not_the_build(self):
        (self.site / "flames").unlink()
        self.configure()
        self.assert_builds("hooked")
        self.assert_fails(["make", "dist"], "cannot fetch flames@1.0.0")


class HostTests(unittest.TestCase):
    def mirrors(self, *rows):
        with mock.patch.object(apt, "run", return_value="\n".join(rows)):
            return apt._configured_mirrors()

    def test_only_debians_own_source_is_a_mirror(self):
        chrome = "http://127.0.0.1/chrome stable main Google LLC"
        ubuntu = "http://127.0.0.1/ubuntu noble main Ubuntu"
        debian = "http://127.0.0.1/debian stable main Debian"
        self.assertEqual(self.mirrors(ubuntu, chrome), {})
        self.assertEqual(
            self.mirrors(chrome, debian), {"main": "http://127.0.0.1/debian"}
        )

    def test_packages_have_ubuntus_names_there(self):
        for release, name in (
            ({"ID": "debian"}, "linux-perf"),
            ({"ID": "ubuntu"}, "linux-tools-"),
            ({"ID": "pop", "ID_LIKE": "ubuntu debian"}, "linux-tools-"),
        ):
            with mock.patch(
                "platform.freedesktop_os_release", return_value=release
            ):
                self.assertIn(name, packages.local_name("linux-perf"))
