"""A build has either the experimental JIT or profiling, and says which."""

import sysconfig

from test.perf_support.case import PerfCase

HAS_JIT = "_Py_TIER2" in sysconfig.get_config_var("PY_CORE_CFLAGS")


class JitBuildTest(PerfCase):
    def test_one_of_the_two_is_refused(self):
        process = self.execute(
            self.python("""
                for _ in range(10000):
                    descend(3, int)
                try:
                    activate()
                except ValueError as error:
                    print(error)
                else:
                    check()
            """)
        )
        if HAS_JIT:
            self.assert_one_warning(process, "in a build with the JIT")
            self.assertIn("in a build with the JIT", process.out)
        else:
            self.assertEqual((process.out, process.err), ("", ""))
