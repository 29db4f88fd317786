"""Everything at once under perf. PERF_STRESS_SECONDS sets for how long."""

import os
import re

from test.perf_support.sampling import SamplingCase

LINK = re.compile(r"(c(\d+)x\d+x(\d+))_(\d+|end)")


class StressTest(SamplingCase):
    def test_no_sample_names_a_wrong_function(self):
        seconds = float(os.environ.get("PERF_STRESS_SECONDS", "3"))
        samples = self.record(f"""
            from test.perf_support.stress import stress
            stress(seed=1, seconds={seconds})
        """)
        chains = [s for s in samples if self.check_chain(s)]
        self.assertGreater(len(chains), 20)
        self.assertGreater(len({sample.pid for sample in chains}), 1)
        print(f"{len(samples)} samples, {len(chains)} in chains")

    def check_chain(self, sample):
        for symbol, file in zip(sample.symbols, sample.files, strict=True):
            if file.endswith(".map"):
                self.assertNotEqual(symbol, "[unknown]", sample)
        names = sample.python
        if "math_factorial" in sample.symbols:
            # Its own loop shows the true caller, or none while switched off.
            callers = " ".join(sample.symbols).partition("math_factorial")[2]
            loops = callers.split("_PyEval_EvalFrameDefault")
            for caller in re.findall(r"py::(\S+?):", "".join(loops[:2]))[:1]:
                self.assertRegex(caller, "_end$", sample)
        links = [link for link in map(LINK.fullmatch, names) if link]
        if not links:
            return False
        tag, pid, depth, innermost = links[0].groups()
        self.assertEqual(int(pid), sample.pid, sample)
        count = int(depth) if innermost == "end" else int(innermost)
        expected = [links[0][0]]
        expected += [f"{tag}_{level}" for level in reversed(range(count))]
        expected += ["run_chain", "stress.<locals>.work"]
        found = names[names.index(links[0][0]) :][: len(expected)]
        self.assertEqual(found, expected, sample)
        return True
