"""Which failed tests get a second recording.

A share of samples is an estimate, and on a busy machine it can fall outside
its margin. A rare fault in the product passes the second time too, so the
first failure is always printed, and is worth reading.
"""

import re

_SAMPLING = re.compile(
    r"\.(test_perfprof|test_samply_profiler|test_upstream_perf_profiler"
    r"|test_recipes|test_sampled|test_dwarf|Sampled\w+Test)\."
)
_MOST = 2


def may_be_unlucky(output: str) -> list[str]:
    """Read unittest's output. Return the failed tests, or none if anything
    else went wrong: an error, a skip, many failures or another kind of test.
    """
    failed = sorted(set(re.findall(r"(?m)^FAIL: \S+ \((\S+)\)", output)))
    only_failures = re.search(r"(?m)^FAILED \(failures=\d+\)$", output)
    are_sampling = all(map(_SAMPLING.search, failed))
    is_few = len(failed) <= _MOST
    return failed if only_failures and are_sampling and is_few else []
