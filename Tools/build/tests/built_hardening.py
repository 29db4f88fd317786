"""Our objects keep a hardened build hardened.

make test VARIANT=hardened runs these on its build folder.
"""

import os
import re
import unittest
from pathlib import Path

from Tools.build import host

# For each machine: the property note, and what may start a function.
EXPECTED = {
    "x86_64": ("x86 feature: IBT, SHSTK", ("endbr64",)),
    "aarch64": ("AArch64 feature: BTI, PAC", ("bti", "paciasp")),
}


class HardeningTests(unittest.TestCase):
    def setUp(self):
        self.folder = Path(os.environ["TESTED_BUILD"])
        self.trampoline = self.folder / "Objects/asm_trampoline.o"
        self.machine = self.folder.name.partition("-")[0]
        self.note, self.landing_pads = EXPECTED[self.machine]

    def test_every_object_carries_the_note(self):
        compiled = list(self.folder.glob("Python/perf_*.o"))
        self.assertTrue(compiled)
        for path in self.trampoline, *compiled:
            with self.subTest(path.name):
                self.assertIn(self.note, host.run(["readelf", "-n", path]))

    def test_trampoline_starts_with_a_landing_pad(self):
        native = host.triplet().startswith(self.machine)
        objdump = "objdump" if native else f"{self.machine}-linux-gnu-objdump"
        code = host.run([objdump, "-d", "--no-show-raw-insn", self.trampoline])
        self.assertIn(re.search(r" 0:\t(\w+)", code)[1], self.landing_pads)

    def test_stack_is_not_executable(self):
        segments = host.run(["readelf", "-lW", self.folder / "python"])
        self.assertRegex(segments, r"GNU_STACK .* RW  ")
