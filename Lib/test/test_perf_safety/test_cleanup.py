"""The files of ended processes stay within their budgets."""

import ast

from test.perf_support.case import for_both_backends
from test.perf_support.shell import ShellCase

MIB = 1 << 20
# No process has a PID this high, and no file of ours is left from before.
TOOLS = """
    import fcntl, glob, subprocess, time
    FIRST = 5_000_000
    LEDGER = f"/tmp/.cpython-perf-{os.geteuid()}"
    with open(own_path(), "rb") as file:
        HEAD = file.read(2000)

    def plant(number, age, size=0, head=HEAD):
        path = path_of(BACKEND, FIRST + number)
        with open(path, "wb") as file:
            file.write(head)
            file.truncate(max(size, len(head)))
        os.utime(path, (time.time() - age,) * 2)
        return path

    def planted():
        paths = glob.glob(path_of(BACKEND, "[5-9]??????"))
        pids = ("".join(filter(str.isdigit, path)) for path in paths)
        return sorted(int(pid) - FIRST for pid in pids)

    def start(**variables):
        # Planted files bypass the count that real ones add to.
        if os.path.exists(LEDGER):
            os.unlink(LEDGER)
        command = [sys.executable, "-X", BACKEND, "-Sc", "pass"]
        child = subprocess.Popen(command, env=os.environ | variables)
        assert child.wait() == 0
        return path_of(BACKEND, child.pid)

    def others_bytes():
        paths = set(glob.glob(path_of(BACKEND, "*"))) - {own_path()}
        return sum(os.stat(path).st_blocks * 512 for path in paths)
"""


@for_both_backends
class CleanupTest(ShellCase):
    features = ()

    def outcome(self, source, options="size=20g"):
        process = self.in_private_tmp(TOOLS + source, options)
        self.assertEqual(process.err, "")
        return ast.literal_eval(process.out)

    def assert_newest_stay(self, kept, least, most):
        self.assertEqual(kept, list(range(len(kept))))
        self.assertIn(len(kept), range(least, most + 1))

    def test_old_files_are_limited_in_number(self):
        kept = self.outcome("""
    for n in range(1500):
        plant(n, age=1000 + n)
    start()
    print(planted())
        """)
        self.assert_newest_stay(kept, 500, 1000)

    def test_old_files_are_limited_in_size_when_a_process_forks(self):
        kept = self.outcome("""
    for n in range(100):
        plant(n, age=1000 + n, size=1 << 20)
    os.unlink(LEDGER)
    in_child(int)
    print(planted())
        """)
        self.assert_newest_stay(kept, 32, 64)

    def test_young_files_are_limited_only_by_the_total(self):
        program = """
    for n in range(1500):
        plant(n, age=n / 2, size=SIZE)
    start()
    print(planted())
        """
        for size, options, least, most in (
            (100_000, "size=20g", 1500, 1500),
            (MIB, "size=20g", 512, 1024),
            (MIB, "size=1000m", 50, 100),
        ):
            with self.subTest(size=size, options=options):
                source = program.replace("SIZE", str(size))
                kept = self.outcome(source, options)
                self.assert_newest_stay(kept, least, most)
                self.execute(["rm", "-r", "new"])

    def test_only_our_own_ended_files_go(self):
        kept = self.outcome("""
    plant(0, age=9999)
    plant(1, age=9999, head=b"1000 10 another_jit\\n")
    live = open(plant(2, age=9999))
    fcntl.flock(live, fcntl.LOCK_SH)
    os.rename(plant(3, age=9999), "/tmp/precious")
    os.symlink("/tmp/precious", path_of(BACKEND, FIRST + 3))
    os.link(plant(4, age=9999), "/tmp/linked")
    os.mkfifo(path_of(BACKEND, FIRST + 5))
    os.utime(own_path(), (1, 1))
    start(PYTHON_PERF_KEEP="0")
    assert os.path.exists("/tmp/precious") and os.path.exists(own_path())
    print(planted())
        """)
        self.assertEqual(kept, [1, 2, 3, 4, 5])

    def test_files_that_a_profiler_still_needs_stay(self):
        kept = self.outcome("""
    plant(0, age=2000), plant(1, age=3000)
    with open(LEDGER, "r+") as ledger:
        fcntl.lockf(ledger, fcntl.LOCK_SH, 60, int(time.time()) - 2030)
        subprocess.run([sys.executable, "-X", BACKEND, "-Sc", "pass"],
                       env={"PYTHON_PERF_KEEP": "0"})
    print(planted())
        """)
        self.assertEqual(kept, [0])

    def test_the_variable_changes_the_budget_or_keeps_everything(self):
        counts, survives = self.outcome("""
    for n in range(200):
        plant(n, age=1000 + n, size=1 << 20)
    keeper = start(PYTHON_PERF_KEEP=" ALL ")
    os.utime(keeper, (1, 1))
    counts = [len(planted())]
    for value in "1g", '"0.125 GiB"', "16M":
        start(PYTHON_PERF_KEEP=value)
        counts.append(len(planted()))
    print((counts, os.path.exists(keeper)))
        """)
        self.assertEqual(counts[:2], [200, 200])
        self.assertIn(counts[2], range(65, 129))
        self.assertIn(counts[3], range(8, 17))
        self.assertTrue(survives)

    def test_a_bad_value_is_named_and_removes_nothing(self):
        process = self.in_private_tmp(
            TOOLS
            + """
    plant(0, age=9999, size=1 << 30)
    start(PYTHON_PERF_KEEP="lots")
    print(planted())
            """
        )
        self.assert_one_warning(process, "PYTHON_PERF_KEEP=lots; use all")
        self.assertEqual(process.out, "[0]\n")

    def test_recycled_workers_leave_room_in_a_small_tmp(self):
        most = self.outcome(
            """
    import asyncio, http.server, tempfile
    def worker():
        with tempfile.TemporaryFile() as file:
            file.write(bytes(4 << 20))
    most = 0
    for _ in range(250):
        last = path_of(BACKEND, in_child(worker))
        most = max(most, others_bytes() - os.stat(last).st_blocks * 512)
    print(most)
            """,
            "size=16m",
        )
        self.assertLessEqual(most, 16 * MIB // 10)

    def test_the_last_quarter_is_left_and_a_fork_takes_no_half_copy(self):
        process = self.in_private_tmp(
            """
            import shutil
            for n in range(50_000):
                make_function(f"f{n}" + "_" * 99)(int)
            free = shutil.disk_usage("/tmp").free
            assert 1 << 20 <= free < 1_200_000, free
            child = in_child(int)
            assert not os.path.exists(path_of(BACKEND, child))
            """,
            "size=4m",
        )
        self.assert_one_warning(process, "No space")
