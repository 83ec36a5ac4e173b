"""Reported time agrees with what programs measured of themselves. bench/accuracy.py is finer.

The truth is measured in the same run, so a busy machine changes it but does not make it wrong. What
remains is chance, and each bound follows from the fewest samples that a run can get.
"""

import math
import platform

import pytest

import step_shares
from harness import (
    DEFAULT_PYTHON,
    POSIX,
    QEMU,
    VMPROF,
    WINDOWS,
    forbidding,
    report,
    run,
    write_script,
)
from step_programs import Program, Step, generate
from step_shares import PROFILE, read_truth

pytestmark = pytest.mark.skipif(bool(WINDOWS or POSIX or QEMU), reason="needs Linux itself")

SEED = 1
CPU_SECONDS = 2
# Without perf, a recording has at least the usual tick.
RECORDED_HZ = 250
# Chance goes this far once in two million, and this file checks some dozens of figures.
DEVIATIONS = 5
# The bias that the product is allowed, as a share.
BIAS = 0.03


def record_uncrowded(program, *how):
    """Time without a CPU is placed by chance, and the scheduler's turns keep step with the tick.

    So this waits for a run in which a computation had a CPU whenever it wanted one.
    """
    step = next(n for n, step in enumerate(program.steps) if step.action == "compute")
    for _ in range(3):
        step_shares.record(program, *how)
        truth = read_truth()
        if truth["wall"][step] < 1.2 * truth["cpu"][step]:
            return truth
    pytest.skip("the machine has no CPU to spare")


def test_the_steps_of_a_program_add_up_to_its_run():
    """Everything else here rests on this. The sums are checked against other clock readings."""
    run(DEFAULT_PYTHON, *step_shares.prepare(generate("socket-1ms", SEED), 0.5))
    truth = read_truth()
    assert 0.9 * truth["process_cpu_seconds"] <= sum(truth["cpu"]) <= truth["process_cpu_seconds"]
    assert 0.9 * truth["run_seconds"] <= sum(truth["wall"]) <= truth["run_seconds"]


@pytest.mark.parametrize("name", ["compute-10us", "contended"])
def test_shares_of_cpu_time_are_true(name):
    program = generate(name, SEED)
    step_shares.record(program, CPU_SECONDS)
    shares = step_shares.shares(program)["cpu"]
    samples = RECORDED_HZ * sum(share.true_seconds for share in shares)
    for share in shares:
        deviation = math.sqrt(share.true * (1 - share.true) / samples)
        assert abs(share.reported - share.true) <= BIAS + DEVIATIONS * deviation, shares


@pytest.mark.parametrize("name", ["chatty-1000", "sleep-100us", "lock-30us", "thread-per-request"])
def test_short_waits_and_those_of_short_threads_have_their_time(name):
    """Threads time these themselves, so it takes no luck. A step's time on a CPU is left out."""
    program = generate(name, SEED)
    truth = record_uncrowded(program, 0.7)
    waits = [number for number, step in enumerate(program.steps) if step.action != "compute"]
    # Two threads on one core hand a lock over without sleeping, and that delay is placed by chance.
    for group in [waits] if name == "lock-30us" else [[number] for number in waits]:
        focus = "|".join(program.names[number] for number in group)
        states = report(PROFILE, "--wall", "--focus", focus)["state_seconds"]
        waited = sum(states.values()) - states["running"]
        true = sum(truth["wall"][number] - truth["cpu"][number] for number in group)
        assert waited == pytest.approx(true, rel=0.4, abs=0.1 * truth["run_seconds"])


@pytest.mark.parametrize("denied", [None, "perf_event_open"])
def test_the_cpu_time_of_going_to_sleep_and_waking_stays_with_the_call(denied):
    """Interrupts see little of it, so they alone would give the sleep a fraction of its time."""
    program = generate("paced-1ms", SEED)
    record_uncrowded(program, 0.7, denied)
    share = step_shares.shares(program)["cpu"][2]
    assert share.reported_seconds == pytest.approx(share.true_seconds, rel=0.5, abs=0.03)


def test_waits_keep_their_start_and_end(python):
    script = write_script("""
        import time
        from work import spin

        def nap():
            start = time.monotonic()
            time.sleep(0.2)
            print(time.monotonic() - start)

        for _ in range(2):
            nap()
            spin(0.2)
    """)
    first, second = map(float, python.record(script).stdout.split())
    states = report(PROFILE, "--wall", "--focus", "^nap$")["state_seconds"]
    # On a busy machine, time without a CPU is placed by chance.
    assert states["blocked"] - 0.03 < first + second < sum(states.values()) + 0.03
    # No moment is counted twice or left out, even where a wait meets a computation.
    seconds = report(PROFILE)["wall_seconds"]
    for tenth in range(2, 8):
        edges = [f"--from={tenth * seconds / 10:f}", f"--to={(tenth + 1) * seconds / 10:f}"]
        window = report(PROFILE, "--wall", *edges)["state_seconds"]
        assert sum(window.values()) == pytest.approx(seconds / 10, rel=0.4)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 can restart such a call")
@pytest.mark.parametrize("name", ["paced-1ms", "paced-busy"])
def test_a_paced_loop_is_sampled_fairly_without_perf(name):
    """The tick alone finds it in the same step every time, and leaves another with nothing."""
    program = generate(name, SEED)
    record_uncrowded(program, 1.5, "perf_event_open")
    for share in step_shares.shares(program)["cpu"][:2]:
        assert share.reported > share.true / 4


def test_sampling_a_paced_loop_cuts_no_call_short():
    """It spins on the clock, so without perf it is paused from outside, also amid these calls."""
    script = write_script("""
        import os, subprocess, time
        from work import awkward

        reader = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        data, short, interrupted = bytes(2 << 20), 0, 0
        for _ in range(150):
            end = time.perf_counter() + 0.002
            while time.perf_counter() < end:
                pass
            short += os.write(reader.stdin.fileno(), data) < len(data)
            interrupted += awkward("count_interrupted_calls", 1)
        print(short, interrupted)
    """)
    command = [VMPROF, "record", "-o", PROFILE, "--", DEFAULT_PYTHON, script]
    assert run(*forbidding("perf_event_open"), *command).stdout == "0 0\n"


def test_the_first_step_of_a_short_process_has_its_share():
    """If time that no sample saw went to a neighbour, it would get a seventh."""
    program = Program([Step("compute", 0.002)] * 2, "brief_processes")
    record_uncrowded(program, CPU_SECONDS, "perf_event_open")
    assert 0.2 < step_shares.shares(program)["cpu"][0].reported < 0.8


def test_being_stopped_is_a_state_of_its_own(python):
    script = write_script("""
        import os, signal, subprocess, threading, time
        threading.Thread(target=time.sleep, args=[100], daemon=True).start()
        waker = "until grep -q stopped /proc/$PPID/status; do :; done; sleep 1; kill -CONT $PPID"
        with subprocess.Popen(["sh", "-c", waker]):
            start = time.monotonic()
            os.kill(os.getpid(), signal.SIGSTOP)
        print(time.monotonic() - start)
    """)
    seconds = float(python.record(script).stdout)
    summary = report(PROFILE, "--process", "app.py")
    # Either end of the stop is uncertain by a poll.
    for thread in summary["threads"]:
        assert thread["state_seconds"]["stopped"] == pytest.approx(seconds, abs=0.35)
    assert len(summary["threads"]) == 2
    assert "stopped" in [finding["id"] for finding in summary["findings"]]


def test_margins_hold_the_truth_and_say_something():
    stated = []
    for name in "compute-10us", "compute-1ms":
        program = generate(name, SEED)
        step_shares.record(program, 1)
        shares = step_shares.shares(program)["cpu"]
        total = sum(share.true_seconds for share in shares)
        for share in shares:
            # The 95% interval of a count of all the samples is the widest that can be needed.
            assert 0 < share.margin_seconds <= 2 * 1.96 * math.sqrt(total / RECORDED_HZ), share
        stated += shares
    # There are six, and one in twenty should miss. A run's misses come together.
    assert sum(share.within_margin for share in stated) >= 2, stated


def test_a_window_over_the_whole_run_keeps_every_total():
    step_shares.record(generate("tasks", SEED), 0.3)
    whole, windowed = (
        report(PROFILE, "--wall", *edges) for edges in ([], ["--from=0", "--to=999"])
    )
    assert windowed["state_seconds"] == pytest.approx(whole["state_seconds"])


def test_the_depth_of_a_recursion_puts_no_doubt_on_its_total(python):
    script = write_script("""
        import time
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def main():
            while time.thread_time() < 0.5: fib(27)
        main()
    """)
    python.record(script)
    margins = {row["name"]: row["margin_seconds"] for row in report(PROFILE)["functions"]}
    assert margins["fib"] < 2 * margins["main"] + 0.01
