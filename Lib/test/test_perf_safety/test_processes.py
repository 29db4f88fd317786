"""Forking, daemonising, exec and sudden death."""

import signal

from test.perf_support.case import PerfCase, for_both_backends


@for_both_backends
class ProcessTest(PerfCase):
    def test_each_generation_has_its_own_whole_file(self):
        process = self.run_quietly("""
            def family(generation):
                make_function(f"before_{generation}")(check)
                if generation < 3:
                    in_child(lambda: family(generation + 1))
                make_function(f"after_{generation}")(check)
                made = [short(n) for n in own_names() if n.endswith("<made>")]
                inherited = [f"before_{n}" for n in range(generation + 1)]
                assert made == [*inherited, f"after_{generation}"], made
                with open("/proc/self/maps") as maps:
                    mapped = {l.split()[-1] for l in maps if " /tmp/" in l}
                assert {p for p in mapped if p.count("/") == 2} == {own_path()}
                assert len(descriptors()) == at_first
            at_first = len(descriptors())
            family(0)
        """)
        self.assertNotIn("py::after_1:<made>", self.names(process.pid))

    def test_child_never_gets_what_its_parent_names_later(self):
        """Both go on to give the same address to different functions."""
        self.run_quietly("""
            sys.deactivate_stack_trampoline()
            done, tell = os.pipe()
            pid = os.fork()
            if pid == 0:
                os.read(done, 1)
                assert not has_file()
                activate()
                make_function("in_child")(check)
                os._exit("py::in_parent:<made>" in own_names())
            activate()
            make_function("in_parent")(check)
            os.write(tell, b"!")
            assert os.waitpid(pid, 0)[1] == 0
        """)

    def test_fork_that_python_is_not_told_of(self):
        process = self.run_quietly("""
            import ctypes
            pid = ctypes.PyDLL(None).fork()
            if pid == 0:
                make_function("in_child")(check)
                os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0
        """)
        self.assertNotIn("py::in_child:<made>", self.names(process.pid))

    def test_subprocess_gets_no_file_and_no_descriptor(self):
        children = self.evaluate("""
            import subprocess
            children = []
            for before in None, lambda: make_function("preexec")(int):
                child = subprocess.Popen(
                    ["ls", "-l", "/proc/self/fd"], stdout=subprocess.PIPE,
                    preexec_fn=before, close_fds=False)
                assert own_path().encode() not in child.communicate()[0]
                children.append(child.pid)
            print(children)
        """)
        for pid in children:
            self.assertEqual(self.backends_of(pid), [])

    def test_multiprocessing_workers_inherit_the_option(self):
        stacks = self.evaluate("""
            import multiprocessing
            def task():
                return shown()[0]
            if __name__ == "__main__":
                stacks = []
                for method in "fork", "spawn", "forkserver":
                    with multiprocessing.get_context(method).Pool(1) as pool:
                        stacks.append(pool.apply(task))
                import multiprocessing.resource_tracker as tracker
                from test.perf_support.formats import path_of
                os.unlink(path_of(BACKEND, tracker._resource_tracker._pid))
                print(stacks)
        """)
        self.assertEqual(stacks, ["task"] * 3)

    def test_daemon_that_closes_every_descriptor(self):
        self.run_quietly("""
            import resource
            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            def daemonise():
                ours = max(map(int, descriptors()))
                os.closerange(3, 65536)
                # The program's own file ends up under our number too.
                log = os.open("log", os.O_CREAT | os.O_RDWR | os.O_APPEND)
                assert log == 3
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
                os.dup2(log, ours)
                make_function(f"daemon_{os.getpid()}")(check)
                os.write(ours, b"mine")
                assert os.pread(log, 99, 0) == b"mine"
                os.unlink("log")
                os.close(ours)
            daemonise()
            os.closerange(3, 65536)
            in_child(daemonise)
        """)

    def test_program_gets_the_descriptors_it_always_did(self):
        program = """
            import resource
            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (20, hard))
            def child():
                assert resource.getrlimit(resource.RLIMIT_NOFILE) == (20, hard)
                print([os.dup(0) for _ in range(17)])
                make_function("with_none_left")(int)
                os.closerange(3, 20)
                assert "py::with_none_left:<made>" in own_names()
            in_child(child)
        """
        self.assertEqual(self.evaluate(program), list(range(3, 20)))

    def test_exec_keeps_the_names(self):
        process = self.run_quietly("""
            if len(sys.argv) == 1:
                make_function("before_exec")(int)
                os.execv(sys.executable, [*sys.orig_argv, "again"])
            make_function("after_exec")(check)
            assert len(descriptors()) == 5  # with the one that lists them
        """)
        made = [n for n in self.names(process.pid) if n.endswith("<made>")]
        self.assertEqual(
            made, ["py::before_exec:<made>", "py::after_exec:<made>"]
        )

    def test_sigkill_loses_nothing(self):
        command = self.python("""
            import functools
            make_function("last")(functools.partial(os.kill, os.getpid(), 9))
        """)
        process = self.execute(command, status=-signal.SIGKILL)
        self.assertEqual(self.names(process.pid)[-1], "py::last:<made>")
