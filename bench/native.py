"""Recording a program without a VM, beside perf and gperftools; the unwinder and symbol look-ups.

python bench/native.py [program] [unwinder]
"""

import platform
import re
from pathlib import Path

from measuring import HERE, library, print_table, run_parts
from profilers import FLOOR, KILOHERTZ, OURS, Profiler, Stacks, Words, measure_gaps

from harness import BUILD, DEFAULT_PYTHON, ROOT, run
from installed import names


def _perf(period: float, output: Path, program: Words) -> Words:
    settings = ["-q", "-e", "task-clock:u", "-c", round(period * 1e9), "-o", output]
    return ["perf", "record", "--call-graph", "dwarf", *settings, "--", *program]


def _gperftools(period: float, output: Path, program: Words) -> Words:
    settings = [f"CPUPROFILE={output}", f"CPUPROFILE_FREQUENCY={1 / period:.0f}"]
    return ["env", "LD_PRELOAD=libprofiler.so.0", *settings, *program]


def _read_perf(output: Path) -> Stacks:
    samples = run("perf", "script", "-F", "ip,sym", "--no-inline", "-i", output).stdout
    return [(sample.split(), 1) for sample in samples.split("\n\n") if sample.strip()]


def _read_gperftools(output: Path) -> Stacks:
    lines = run("google-pprof", "--collapsed", "sorting", output).stdout.splitlines()
    return [(re.split(r"[;<]", stack), int(n)) for stack, n in (x.rsplit(" ", 1) for x in lines)]


PEERS = [Profiler("perf", _perf, _read_perf), Profiler("gperftools", _gperftools, _read_gperftools)]


def program() -> None:
    source = HERE / "programs" / "sorting.c"
    run("cc", "-O2", "-fomit-frame-pointer", source, library("gaps"), "-o", "sorting")
    costs = measure_gaps([FLOOR, OURS, *PEERS], lambda _: ["./sorting", "gaps"], KILOHERTZ, 9)
    rows = [("", "all in", "Hz", "reach main", "bytes a sample")]
    rows.append((FLOOR.name, f"{costs.pop(FLOOR)['all']:.2%}", "", "", ""))
    for profiler, figures in costs.items():
        seconds = float(profiler.run("./sorting").stdout)
        kept = profiler.recording()
        whole = sum(n for frames, n in kept.stacks if "main" in names(frames)) / kept.samples
        cells = f"{kept.samples / seconds:.0f}", f"{whole:.2%}", f"{kept.size / kept.samples:.1f}"
        rows.append((profiler.name, f"{figures['all']:.2%}", *cells))
    print_table(rows)


def libraries() -> list[str]:
    """Each library to time, followed by one of its functions."""
    found = ["libc.so.6", "qsort", "libz.so.1", "deflate"]
    prefix = Path(DEFAULT_PYTHON).parent.parent
    for path in list(prefix.glob("lib/libpython3.*.so.1.0"))[:1]:
        found += [str(path), "PyList_Sort"]
    for path in list(prefix.glob("lib/*/site-packages/numpy.libs/libscipy_openblas64*"))[:1]:
        found += [str(path), "scipy_cblas_dgemm64_"]
    return found


def unwinder() -> None:
    includes = [f"-I{ROOT}/src", f"-I{ROOT}/src/walk/native/{platform.machine()}"]
    inputs = [HERE / "unwinder.c", BUILD / "libvmprof.a", "-ldl"]
    run("cc", "-O2", "-D_GNU_SOURCE", *includes, *inputs, "-o", "unwinder")
    print(run("./unwinder", *libraries()).stdout, end="")


if __name__ == "__main__":
    run_parts(program, unwinder)
