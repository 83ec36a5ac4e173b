"""Generated code, compiled code and pools in real libraries, beside py-spy with native frames.

python bench/compiled.py [LIBRARY...]     VMPROF_LIBRARIES names a Python that has them already
"""

import json
import os
import subprocess
import sys

from measuring import HERE, print_table, scratch_folder
from profilers import OURS, PY_SPY_NATIVE, Profiler, Stacks, installed

from harness import DEFAULT_PYTHON, ENVIRONMENT
from stacks import name_of
from targets import Attach

LIBRARIES = ["cpython_jit", "numba", "openblas", "sklearn", "polars", "opencv", "torch", "black"]
LIBRARIES += ["openblas+opencv", "sklearn+numba"]
# For two libraries at once: a part of the name of a frame that only its work has.
MARKS = {"openblas": "dgemm", "opencv": "cv2.", "sklearn": "ArgKmin", "numba": "churn"}
# The last is how py-spy ends an address that is in no library.
NAMELESS = ("[generated code]", "[unknown frames]", " (?)")


def total(stacks: Stacks, *names: str) -> float:
    return sum(n for frames, n in stacks if set(names) <= set(map(name_of, frames)))


def is_workers_own(frames: list[str]) -> bool:
    return "[spinning]" not in frames and name_of(frames[0]) in ("clone3", "clone", "__clone")


def run_attached(*program: object) -> str:
    words, environment = list(map(str, program)), {**ENVIRONMENT, "ATTACHED": "1"}
    pipe = subprocess.PIPE
    with subprocess.Popen(words, env=environment, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin
        assert process.stdout
        process.stdout.readline()
        with Attach(process.pid, output=OURS.output):
            print(file=process.stdin, flush=True)
            return str(process.stdout.readline())


def measure(profiler: Profiler, library: str, attached: bool = False) -> list[str]:
    names = library.split("+")
    python = os.environ.get("VMPROF_LIBRARIES") or installed("libraries") / "bin" / "python"
    ENVIRONMENT["PYTHON_JIT"] = str(int(library == "cpython_jit"))
    program = DEFAULT_PYTHON if library == "cpython_jit" else python
    words = [program, HERE / "programs" / "libraries.py", *names]
    output = run_attached(*words) if attached else profiler.run(*words, period=None).stdout
    results = [line for line in output.splitlines() if line.startswith("{")]
    if not results or not profiler.output.exists():
        return ["failed", "", "", ""]
    used, stacks = json.loads(results[0]), profiler.recording().stacks
    nameless = sum(n for frames, n in stacks if any(f.endswith(NAMELESS) for f in frames))
    joined = total(stacks, "[worker thread]") - total(stacks, "[worker thread]", "[spinning]")
    apart = sum(n for frames, n in stacks if is_workers_own(frames))
    cells = [
        f"{nameless / total(stacks):.1%}",
        f"{joined / (joined + apart):.1%}" if joined else "",
    ]
    heavy, light = total(stacks, "heavy"), total(stacks, "light")
    if len(names) == 1:
        error = heavy / max(heavy + light, 1e-9) - used["heavy"] / sum(used.values())
        return [*cells, f"{100 * abs(error):.1f}", ""]
    wrong = sum(
        total([stack for stack in stacks if any(MARKS[name] in f for f in stack[0])], caller)
        for name, caller in zip(names, ("light", "heavy"), strict=True)
    )
    return [*cells, "", f"{wrong / total(stacks):.1%}"]


if __name__ == "__main__":
    del ENVIRONMENT["OPENBLAS_NUM_THREADS"]
    rows = [["", "nameless", "workers placed", "error in points", "under the wrong line"]]
    with scratch_folder():
        for wanted in sys.argv[1:] or LIBRARIES:
            for each in (OURS, PY_SPY_NATIVE):
                rows.append([f"{wanted}, {each.name}", *measure(each, wanted)])
            rows.append([f"{wanted}, attached", *measure(OURS, wanted, attached=True)])
    print_table(rows)
