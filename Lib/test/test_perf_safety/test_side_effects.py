"""Signals, descriptors and limits are the program's own."""

import os

from test.perf_support.case import for_both_backends
from test.perf_support.shell import ShellCase

LIMITED = """
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    def overflow():
        hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        size = os.path.getsize(own_path())
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100, hard))
        for n in range(50):
            make_function(f"f{n}")(int)
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
"""


@for_both_backends
class SideEffectTest(ShellCase):
    def test_a_limit_on_file_size_raises_no_signal(self):
        process = self.execute(
            self.python(
                LIMITED
                + """
    overflow()
    assert not signal.sigpending()
    make_function("after")(check)
    assert "py::f49:<made>" in own_names()
    """
            )
        )
        self.assert_one_warning(process, "File too large")

    def test_a_limit_on_file_size_from_the_start(self):
        process = self.after_shell("ulimit -f 0", "print('ran')")
        self.assertEqual(process.out, "ran\n")

    def test_a_warning_into_a_broken_pipe_raises_no_signal(self):
        source = LIMITED + "    announce_and_wait(); overflow(); print('ran')"
        process = self.start(self.python(source))
        self.announced_pid(process)
        process.stderr.close()
        self.release(process)
        self.assertEqual(process.stdout.read(), "ran\n")
        self.assertEqual(process.wait(), 0)

    def test_no_warning_goes_into_a_file_that_took_descriptor_2(self):
        self.run_quietly(
            LIMITED
            + """
    os.close(2)
    assert os.open("data", os.O_CREAT | os.O_WRONLY) == 2
    overflow()
    """
        )
        self.assertEqual(os.path.getsize(f"{self.folder}/data"), 0)

    def test_another_thread_never_sees_the_limit_on_descriptors_lifted(self):
        self.run_quietly("""
            import _testperf, resource
            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
            _testperf.watch_descriptor_limit()
            for n in range(1500):
                os.unlink(own_path())
                make_function(f"f{n}")(int)
            assert _testperf.highest_descriptor_limit() == 256
        """)

    def test_a_signal_handler_may_fork_while_a_function_is_named(self):
        self.execute(
            self.python("""
                _testperf.fork_on_alarms()
                number = 0
                while _testperf.alarm_forks() < 150:
                    number += 1
                    make_function(f"f{number}")(int)
                import signal
                signal.signal(signal.SIGALRM, signal.SIG_IGN)
                check()
            """)
        )
