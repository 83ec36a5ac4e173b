"""A sample at every instruction of generated code, and of switches between stacks."""

import platform
import re
from pathlib import Path

import pytest

from harness import FIXTURES, PROGRAMS, folded, report, run, vmprof, write_script
from installed import impossible_toy_stacks, share
from stacks import named_stacks

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86's trap flag")
STEPS = 20_000


def step_through(*command):
    preload = f'STEPPER_STEPS={STEPS} LD_PRELOAD="$LD_PRELOAD:{FIXTURES}/libstepper.so" exec "$@"'
    vmprof("record", "-p", "0.9", "-o", "out.vmprof", "--", "sh", "-c", preload, "sh", *command)
    # They come so fast that the ring fills if the collector is held up.
    assert report("out.vmprof")["samples"] > STEPS / 4


@pytest.mark.parametrize("options", [[], ["-j"]])
def test_a_vm_with_coroutines(installed, options):
    # With turns so short that the steps cover many, and no compiling between them.
    source = (PROGRAMS / "vm" / "calls.toy").read_text().replace("  reload tiny\n", "")
    source = re.sub(r" (2000|200|10)\n", " 1\n", source).replace(" 3000\n", " 100000\n")
    program = Path(write_script(source, "calls.toy"))
    step_through(installed.example("toy"), *options, program)
    stacks = folded("out.vmprof")
    assert impossible_toy_stacks(stacks, program) == []
    for name in ("left_leaf", "right_leaf", "thrower", "[switching stacks]"):
        assert share(stacks, name) > 0


def test_swapcontext():
    source = """
        #include <ucontext.h>
        static ucontext_t outside, inside;
        static char stack[1 << 16];
        void coroutine(void) { for (;;) swapcontext(&inside, &outside); }
        void resume(void) { swapcontext(&outside, &inside); }
        int main(void) {
            getcontext(&inside);
            inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            makecontext(&inside, coroutine, 0);
            for (int i = 0; i < 600000; i++) resume();
        }
    """
    run("cc", "-Wl,-z,now", write_script(source, "switching.c"), "-o", "switching")
    step_through("./switching")
    ours = {"main", "resume", "coroutine", "swapcontext", "[unknown frames]"}
    found = {tuple(name for name in frames if name in ours) for frames, _ in named_stacks()}
    possible = {("main", "resume"), ("coroutine",)}
    assert found >= {(*stack, "swapcontext") for stack in possible}
    # Between its change of stack and its push of an address, it has no caller.
    possible.add(("[unknown frames]",))
    assert found <= {(), ("main",), *possible, *((*stack, "swapcontext") for stack in possible)}
