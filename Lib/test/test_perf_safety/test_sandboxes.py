"""Processes that may not have the memory that they ask for."""

import errno

from test.perf_support.case import HAS_ASAN, PerfCase, for_both_backends

# Each restricts the process, which then runs itself again with profiling on.
RESTRICTED = """
    import ctypes, struct
    def prctl(*arguments):
        words = [ctypes.c_ulong(n) for n in (*arguments, 0, 0, 0)[:5]]
        assert ctypes.CDLL(None).prctl(*words) == 0

    def deny_write_execute():
        prctl(65, 1)  # PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN

    def deny_anonymous_execute():
        mmap = {"x86_64": 9, "aarch64": 222}[os.uname().machine]
        load, equals, has_bit, give = 0x20, 0x15, 0x45, 0x06
        rules = [
            (load, 0, 0, 0), (equals, 0, 5, mmap),
            (load, 0, 0, 32), (has_bit, 0, 3, 4),  # PROT_EXEC
            (load, 0, 0, 40), (has_bit, 0, 1, 0x20),  # MAP_ANONYMOUS
            (give, 0, 0, 0x50000 | 13), (give, 0, 0, 0x7FFF0000),
        ]
        code = ctypes.create_string_buffer(
            b"".join(struct.pack("HBBI", *rule) for rule in rules))
        program = ctypes.create_string_buffer(
            struct.pack("HP", len(rules), ctypes.addressof(code)))
        prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
        prctl(22, 2, ctypes.addressof(program))  # PR_SET_SECCOMP, a filter

    if len(sys.argv) == 1:
        RESTRICT()
        again = [sys.executable, "-X", BACKEND, __file__, "restricted"]
        os.execv(sys.executable, again)
"""


@for_both_backends
class SandboxTest(PerfCase):
    def test_memory_deny_write_execute(self):
        program = RESTRICTED.replace("RESTRICT", "deny_write_execute")
        self.run_quietly(program + "    in_child(check)", on=False)

    def test_no_executable_memory_at_all(self):
        program = RESTRICTED.replace("RESTRICT", "deny_anonymous_execute")
        program += """
    try:
        activate()
    except OSError as error:
        print(error.errno)
        """
        process = self.execute(self.python(program, on=False))
        self.assert_one_warning(process, "Executable memory is denied")
        self.assertEqual(process.out, f"{errno.EACCES}\n")

    # ASan itself stops when it can map nothing.
    if not HAS_ASAN:

        def test_running_out_of_memory_loses_names_only(self):
            names = self.evaluate("""
                import resource
                functions = [make_function(f"f{i}") for i in range(9000)]
                ours = resource.getrlimit(resource.RLIMIT_AS)
                total, one = 0, lambda: 1
                one()
                resource.setrlimit(resource.RLIMIT_AS, (4096, ours[1]))
                for function in functions:
                    total += function(one)
                resource.setrlimit(resource.RLIMIT_AS, ours)
                assert total == 9000
                make_function("recovered")(check)
                print(functions[-1](shown)[:2])
            """)
            self.assertIn(names, (["<unnamed>", "<module>"], ["<module>"]))
