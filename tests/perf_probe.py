"""Asks the kernel whether it has a perf clock. Asking the product would hide its faults."""

import ctypes
import os
import platform
import struct
import time

import pytest

from harness import POSIX, QEMU, WINDOWS

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
SOFTWARE, TASK_CLOCK, DISABLED, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1, 1, 1, 1 << 5, 1 << 6
CLOCK_MONOTONIC_COARSE = 6


def tick_seconds():
    return time.clock_getres(CLOCK_MONOTONIC_COARSE)


def kernel_allows_perf():
    flags = DISABLED | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR
    attributes = struct.pack("=IIQQ16xQ16x", SOFTWARE, 64, TASK_CLOCK, 1_000_000, flags)
    this_thread, any_cpu, no_group, no_flags = map(ctypes.c_long, (0, -1, -1, 0))
    number = ctypes.c_long(PERF_EVENT_OPEN[platform.machine()])
    fd = ctypes.CDLL(None).syscall(number, attributes, this_thread, any_cpu, no_group, no_flags)
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def need_perf_clock(period):
    if WINDOWS or POSIX or QEMU or period >= tick_seconds() or not kernel_allows_perf():
        pytest.skip("no perf clock faster than the tick here")
