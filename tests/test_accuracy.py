"""Reported time agrees with what programs measured of themselves. bench/accuracy.py is finer.

The truth is measured in the same run, so a busy machine changes it but does not make it wrong. What
remains is chance, and each bound follows from the fewest samples that a run can get.
"""

import math

import pytest

import step_shares
from harness import DEFAULT_PYTHON, POSIX, QEMU, WINDOWS, report, run, write_script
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


# A machine with no CPU to spare does bias the next three. So they only tell that time which no
# sample saw is not handed to a neighbour, which would leave these steps a fraction of their share.


def test_the_first_step_of_a_short_process_has_its_share():
    program = Program([Step("compute", 0.002)] * 2, "brief_processes")
    step_shares.record(program, CPU_SECONDS, "perf_event_open")
    assert 0.25 < step_shares.shares(program)["cpu"][0].reported < 0.75


def test_the_wait_of_a_short_thread_has_its_share():
    program = generate("thread-per-request", SEED)
    step_shares.record(program, 1)
    wait = step_shares.shares(program)["wall"][1]
    assert wait.reported > wait.true / 2


def test_many_short_waits_do_not_go_to_a_long_one():
    program = generate("chatty-1000", SEED)
    step_shares.record(program, 1)
    queries, _, sleep = step_shares.shares(program)["wall"]
    assert queries.reported > queries.true / 2
    assert sleep.reported < sleep.true + queries.true / 3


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
