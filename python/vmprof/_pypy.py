"""Recording on PyPy, through its built-in sampler, which writes the classic format.

_boot/sitecustomize.py loads this file alone, so it imports nothing of the package.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import os
import sys
import time

import __pypy__  # type: ignore[import-not-found]

import _vmprof

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Function = TypeVar("Function")

_CLOCK_MONOTONIC_COARSE = 6  # Linux: its resolution is the kernel's tick
_FLAG_CLASSIC, _FLAG_MEMORY = 1 << 3, 1 << 5  # as in vmprof.h
_MARKER_META = b"\x07"
_WORD_SIZE = 8 if sys.maxsize > 2**32 else 4


class _Recording:
    def __init__(self, fileno: int, real_time: bool) -> None:
        self.fileno, self.owns_descriptor = fileno, False
        self.signal = _signal.SIGALRM if real_time else _signal.SIGPROF
        self.handler = _signal.getsignal(self.signal)
        self.pid, self.start_cpu = os.getpid(), time.process_time()

    def add_meta(self, facts: dict[str, object]) -> None:
        """Only while sampling is stopped. src/formats/classic/layout.h has the keys."""
        record = b""
        for pair in facts.items():
            record += _MARKER_META
            for text in (str(part).encode(errors="backslashreplace") for part in pair):
                record += len(text).to_bytes(_WORD_SIZE, sys.byteorder) + text
        os.write(self.fileno, record)


_current: _Recording | None = None


def enable(fileno: int, period: float, memory: bool, native: bool, real_time: bool) -> None:
    global _current
    served = period
    if not real_time and sys.platform == "linux" and 1e-6 <= period < 1:
        # The CPU timer fires no faster, and readers take each sample for one period.
        served = max(period, time.clock_getres(_CLOCK_MONOTONIC_COARSE))
    recording = _Recording(fileno, real_time)
    _vmprof.enable(fileno, served, memory, False, native, real_time)
    _current = recording
    version = ".".join(map(str, sys.implementation.version[:3]))
    command = [os.path.basename(sys.executable), *map(os.path.basename, sys.argv[:1])]
    _vmprof.stop_sampling()
    try:
        recording.add_meta(
            {
                "argv": " ".join(command),
                "vmprof.vm": f"pypy {version}",
                "vmprof.pid": recording.pid,
                "vmprof.asked_period_ns": round(period * 1e9),
            }
        )
    finally:
        _vmprof.start_sampling()


def enable_path(path: str, period: float, memory: bool = False) -> None:
    """Native frames are left out, because PyPy cannot name them."""
    fileno = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    try:
        enable(fileno, period, memory, False, False)
    except BaseException:
        os.close(fileno)
        raise
    assert _current
    _current.owns_descriptor = True


def disable() -> None:
    global _current
    recording, _current = _current, None
    if not recording:
        _vmprof.disable()
        return
    if recording.pid != os.getpid():  # PyPy has stopped a forked child and closed its descriptor
        with_nowhere_to_write = _vmprof.VMProfError  # type: ignore[attr-defined]
        try:  # noqa: SIM105  (contextlib is slow to import)
            _vmprof.disable()
        except with_nowhere_to_write:
            pass
        return
    try:
        _vmprof.stop_sampling()
        used_ns = round((time.process_time() - recording.start_cpu) * 1e9)
        recording.add_meta({"vmprof.os_cpu_ns": used_ns})
    finally:
        _vmprof.disable()
        if recording.owns_descriptor:
            os.close(recording.fileno)
        if recording.handler is not None:  # PyPy leaves the signal ignored
            with __pypy__.thread.signals_enabled:
                _signal.signal(recording.signal, recording.handler)


def join_run(settings: str) -> None:
    """Records until this process ends, as the variable VMPROF_RECORD asks."""
    period, flags, root, _collector, path = settings.split(" ", 4)
    if not int(flags) & _FLAG_CLASSIC:
        folder = f"{path}.pypy-{root}"  # `vmprof record` adds what it finds there to the profile
        os.makedirs(folder, 0o700, exist_ok=True)
        path = f"{folder}/{os.getpid()}-{time.monotonic_ns()}.prof"
    elif int(root) != os.getpid():
        return
    if jitlog := os.environ.pop("VMPROF_JITLOG", None):
        import _jitlog  # type: ignore[import-not-found]

        _jitlog.enable(os.open(jitlog, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666))
        atexit.register(_jitlog.disable)
    enable_path(path, float(period), memory=bool(int(flags) & _FLAG_MEMORY))
    atexit.register(_end_run)
    for name in ("execv", "execve", "_exit"):
        setattr(os, name, _ending_first(getattr(os, name)))


def _end_run() -> None:
    try:
        if _current and _vmprof.is_enabled():
            disable()
    except Exception as error:
        print(f"vmprof: cannot finish the profile: {error}", file=sys.stderr)


def _ending_first(leave: Callable[..., object]) -> Callable[..., object]:
    """PyPy writes the last names only as it stops, and its timer would kill the next program."""

    def end_and_leave(*args: object, **kwargs: object) -> object:
        _end_run()
        return leave(*args, **kwargs)

    return end_and_leave


class labels:
    """Lets labelled code run on PyPy, whose samples have no place for labels."""

    def __init__(self, **pairs: object) -> None:
        pass

    def __enter__(self) -> labels:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __call__(self, function: Function) -> Function:
        return function


def WSGIMiddleware(app: Function, route: object = None) -> Function:
    """Lets a wrapped application run on PyPy, whose samples have no place for requests."""
    return app


ASGIMiddleware = WSGIMiddleware
