"""The original's low-level module, on CPython. PyPy has its own built in, which is found first."""

from __future__ import annotations

import operator

import vmprof
from vmprof import _capture, _conflict

if "record" not in getattr(vmprof, "__all__", ()):  # the original has overwritten our package
    raise ImportError(_conflict.MESSAGE)

is_enabled = _capture.is_enabled
get_profile_path = _capture.profile_path
resolve_addr = _capture.resolve_address
sample_stack_now = _capture.stack_now

_descriptor = -1
_real_time = False
_pauses = 0


def enable(
    fileno: int,
    period: float,
    memory: bool = False,
    lines: bool = False,
    native: bool = False,
    real_time: bool = False,
) -> None:
    global _descriptor, _real_time
    flags = _capture.CLASSIC
    flags |= _capture.MEMORY if memory else 0
    flags |= _capture.LINES if lines else 0
    flags |= 0 if native else _capture.NO_NATIVE
    flags |= _capture.REAL_TIME if real_time else _capture.NO_WAITS
    _capture.enable(operator.index(fileno), period, flags)
    _descriptor, _real_time = fileno, real_time
    while _pauses:
        start_sampling()


def disable() -> None:
    global _descriptor, _real_time
    _descriptor, _real_time = -1, False
    try:
        if is_enabled():
            _capture.disable()
    finally:
        while _pauses:
            start_sampling()


def stop_sampling() -> int:
    """Pauses until the matching start_sampling(), and returns the profile's descriptor or -1."""
    global _pauses
    _capture.stop_sampling()
    _pauses += 1
    return _descriptor if is_enabled() else -1


def start_sampling() -> None:
    global _pauses
    if _pauses:
        _pauses -= 1
        _capture.start_sampling()


def write_all_code_objects(ids: object) -> None:
    """Has nothing left to do: each name is written before the first sample that needs it."""


def _watch(thread_id: int, watch: bool) -> int:
    if is_enabled() and not _real_time:
        raise ValueError("vmprof is not in real time mode")
    return _capture.watch_thread(thread_id, watch)


def insert_real_time_thread(thread_id: int = 0, native_id: int = 0) -> int:
    return _watch(thread_id, True)


def remove_real_time_thread(thread_id: int = 0) -> int:
    return _watch(thread_id, False)
