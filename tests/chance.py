"""How far sampled time may lie from the truth by chance. Tests take their bounds from here.

In the worst ordinary case a thread is sampled only by the kernel's tick, and a busy machine cuts
its work into pieces. Each piece's count of samples is rounded up or down, which gives it a variance
of at most a quarter. Steps that are shorter than a tick are hit or missed at random.
"""

import math

import pytest

from perf_probe import tick_seconds

DEVIATIONS = 5
# That of a kernel at 100 Hz. Wine counts CPU time in the same steps.
SLOWEST_TICK = 0.01


def margin(seconds, brief=False):
    """`brief` says that the time is spent in steps or threads of a few milliseconds."""
    variance = seconds * max(SLOWEST_TICK / 4, tick_seconds() if brief else 0)
    found = DEVIATIONS * math.sqrt(variance)
    assert found < seconds, f"{seconds} s is too short to be told from nothing"
    return found


def about(seconds, brief=False):
    return pytest.approx(seconds, abs=margin(seconds, brief))


def at_least(seconds, brief=False):
    """The least that can be reported of code that took this long."""
    return seconds - margin(seconds, brief)
