"""make fuzz: perfprof's readers under libFuzzer and the sanitizers."""

from . import host, packages
from .files import ROOT, build_root, remove

_READERS = "hashmap", "queue", "records", "spaces", "symbols", "walk"
_CLANG = 19
_SEEDED_RUNS = 200_000


def run(seconds: int) -> int:
    """Fuzz for a time, or with 0 make a short run that is always the same."""
    packages.install(f"clang-{_CLANG}", f"libclang-rt-{_CLANG}-dev")
    folder = build_root() / "fuzz"
    corpus = folder / ("corpus" if seconds else "seeded")
    if not seconds:
        remove(corpus)
    corpus.mkdir(parents=True, exist_ok=True)
    module = ROOT / "Modules/_perfprof"
    flags = ["-g", "-O1", "-D_GNU_SOURCE", f"-I{module}", "-o", "fuzzer"]
    flags += ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover"]
    sources = [module / f"{name}.c" for name in _READERS]
    sources.append(ROOT / "Tools/fuzz/sampler.c")
    host.run([f"clang-{_CLANG}", *flags, *sources], cwd=folder)
    options = ["-timeout=10", "-len_control=0", "-verbosity=0"]
    options.append("-print_final_stats=1")
    if seconds:
        options.append(f"-max_total_time={seconds}")
    else:
        options += ["-seed=1", f"-runs={_SEEDED_RUNS}"]
    status = host.call([folder / "fuzzer", *options, corpus], cwd=folder)
    print("0 passed, 1 failed" if status else "1 passed, 0 failed")
    return status
