"""`doctor`, and what `record` says when it cannot work."""

import sys

from perfprof.host import procfs

from . import support
from .support import Case

# Runs a command under a seccomp filter like a container runtime's default:
# perf_event_open fails with EPERM.
FILTERED = """
    import ctypes, platform, struct
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    rules = b"".join(struct.pack("HBBI", *rule) for rule in [
        (0x20, 0, 0, 0), (0x15, 0, 1, number),
        (0x06, 0, 0, 0x50001), (0x06, 0, 0, 0x7FFF0000),
    ])
    address = ctypes.cast(rules, ctypes.c_void_p).value
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0
    assert prctl(22, 2, struct.pack("HP", 4, address)) == 0
    os.execv(sys.argv[1], sys.argv[1:])
"""


class DoctorTest(Case):
    def test_a_healthy_machine(self):
        site = self.folder / "site"
        for package, flag in (
            ("lean", "-O1"),
            ("kind", "-fno-omit-frame-pointer"),
        ):
            (site / package).mkdir(parents=True)
            source = "void g(void);" + "".join(
                f"int f{n}(void) {{ g(); return {n}; }}" for n in range(5)
            )
            command = ["cc", "-O2", "-fomit-frame-pointer", flag, "-shared"]
            command += ["-fPIC", "-xc", "-", "-o", site / package / "fast.so"]
            support.run(command, input=source, check=True)
        before = set(self.folder.rglob("*"))
        home = {"HOME": str(self.folder), "PYTHONPATH": str(site)}
        report = self.perfprof(
            "doctor", env=support.environment(**home)
        ).stdout
        self.assertRegex(report, r"ok +trial +[1-9]\d+ of \d+ samples")
        self.assertRegex(report, r"no frame pointers in .*\blean\b")
        self.assertNotRegex(report, r"\bkind\b|_json")
        self.assertEqual(set(self.folder.rglob("*")), before)

    def test_without_privileges(self):
        prefix = support.without_privileges()
        report = self.perfprof("doctor", prefix=prefix).stdout
        self.assertRegex(report, "ok +trial")
        remedy = "sysctl kernel.perf_event_paranoid=1`; or run as root"
        restricted = procfs.setting("perf_event_paranoid") > 1
        self.assertEqual(remedy in report, restricted, report)

    def test_a_read_only_tmp(self):
        prefix = support.with_read_only_tmp()
        report = self.perfprof("doctor", prefix=prefix).stdout
        self.assertRegex(report, "limit +/tmp .*Read-only.*\n.*--tmpfs /tmp")
        self.assertRegex(report, "ok +trial")


class NoSamplingTest(Case):
    def test_a_container_forbids_perf(self):
        prefix = [sys.executable, self.script(FILTERED)]
        advice = "(?s)seccomp filter.*--cap-add PERFMON.*20.10.*SYS_ADMIN"
        result = self.assert_refused(
            ["record", "-c", "print('ran')"], advice, prefix=prefix
        )
        self.assertEqual(result.stdout, "")
        result = self.perfprof("doctor", prefix=prefix, status=1)
        self.assertRegex(result.stdout, advice)

    def test_without_libdw_the_package_is_named_and_saved_files_open(self):
        (self.folder / "saved.folded").write_text("main;work 3\n")
        for error, package in (
            ("ModuleNotFoundError", "libdw-dev"),
            ("ImportError", "libdw1"),
        ):
            self.script(f"raise {error}('libdw.so.1')", "_perfprof.py")
            environment = support.environment(
                PYTHONPATH=str(self.folder), PYTHONDONTWRITEBYTECODE="1"
            )
            self.assert_refused(
                ["record", "-c", "0"], f"install {package}", env=environment
            )
            self.perfprof("report", "saved.folded", env=environment)


class UsageTest(Case):
    def test_mistakes_are_named(self):
        for arguments, message, status in (
            ([], "name either a script", 1),
            (["-p", "1", "work.py"], "name either a script", 1),
            (
                ["missing.py"],
                "cannot find the script or command missing.py",
                1,
            ),
            (["no_such_tool"], "use -m no_such_tool", 1),
            (["-m"], "-m needs an argument", 1),
            (["--perf", "perf", "-c", "0"], "--perf is gone", 2),
            (["--by", "colour", "-c", "0"], "not one of process", 2),
            (["--every", "5", "-c", "0"], "needs {time}", 1),
            (["--keep", "5", "-c", "0"], "goes with --every", 1),
            (["-p", "gunicorn"], "not a process ID", 2),
            (["-p", "1", "-d", "soon"], "not a time such as", 2),
            (["-F", "0", "-c", "0"], "not a rate", 2),
            (["--stack-size", "99K", "-c", "0"], "up to 64K", 2),
        ):
            with self.subTest(arguments):
                self.assert_refused(["record", *arguments], message, status)
