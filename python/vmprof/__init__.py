"""An exact, cheap sampling profiler.

    with vmprof.record("app.vmprof"):
        main()

Importing this costs next to nothing: each part is loaded when it is first used.
"""

from __future__ import annotations

import sys

from vmprof import _conflict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from vmprof import cli, profiler, reader, stats
    from vmprof._capture import labels
    from vmprof._record import record
    from vmprof._requests import ASGIMiddleware, WSGIMiddleware
    from vmprof.profiler import Profiler, read_profile
    from vmprof.stats import Stats

__all__ = [
    "DEFAULT_PERIOD",
    "IS_PYPY",
    "ASGIMiddleware",
    "Profiler",
    "Stats",
    "WSGIMiddleware",
    "allow_attach",
    "cli",
    "disable",
    "enable",
    "get_profile_path",
    "insert_real_time_thread",
    "is_enabled",
    "labels",
    "profiler",
    "read_profile",
    "reader",
    "record",
    "remove_real_time_thread",
    "resolve_addr",
    "resolve_many_addr",
    "sample_stack_now",
    "stats",
]

IS_PYPY = sys.implementation.name == "pypy"
DEFAULT_PERIOD = 0.00099  # not a round number, so that it does not keep step with periodic work

_conflict.warn_of_original()

if not TYPE_CHECKING:
    _HOMES = {
        "ASGIMiddleware": "_pypy" if IS_PYPY else "_middleware",
        "Profiler": "profiler",
        "Stats": "stats",
        "WSGIMiddleware": "_pypy" if IS_PYPY else "_middleware",
        "labels": "_pypy" if IS_PYPY else "_capture",
        "read_profile": "profiler",
        "record": "_record",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'vmprof' has no attribute {name!r}")
        home = f"vmprof.{_HOMES.get(name, name)}"
        __import__(home)
        found = getattr(sys.modules[home], name) if name in _HOMES else sys.modules[home]
        globals()[name] = found
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def _check_period(period: float) -> None:
    """For callers that must know before they touch a file."""
    if not 1e-6 <= period < 1:
        raise ValueError(
            f"bad value for 'interval': the period is {period} seconds, "
            "and must be at least 1e-06 and less than 1"
        )


def enable(
    fileno: int,
    period: float = DEFAULT_PERIOD,
    memory: bool = False,
    lines: bool = False,
    native: bool | None = None,
    real_time: bool = False,
    warn: bool = True,
) -> None:
    """Starts writing a classic profile to a descriptor, which stays the caller's to close."""
    if not isinstance(period, float):
        raise ValueError(f"period must be a float, not {type(period).__name__}")
    native = True if native is None else native
    if IS_PYPY:
        from vmprof import _pypy

        _pypy.enable(fileno, period, memory, native, real_time)
        if lines and warn:
            print("vmprof: PyPy's sampler does not record lines", file=sys.stderr)
    else:
        import _vmprof

        _vmprof.enable(fileno, period, memory, lines, native, real_time)


def disable() -> None:
    """Ends the profile, and leaves its descriptor open."""
    try:
        if IS_PYPY:
            from vmprof import _pypy

            _pypy.disable()
        else:
            import _vmprof

            _vmprof.disable()
    except OSError as error:
        raise OSError(f"Error while writing profile: {error}") from error


def allow_attach() -> None:
    """Lets this user's `vmprof attach`, `dump` and `top` into this process and its forks."""
    if IS_PYPY:
        raise ValueError("a running PyPy cannot be attached to: use `vmprof record`")
    from vmprof import _capture

    _capture.allow_attach()


def is_enabled() -> bool:
    import _vmprof

    return _vmprof.is_enabled()


def get_profile_path() -> str | None:
    """The file that is being written; None when nothing is being recorded."""
    import _vmprof

    return _vmprof.get_profile_path()


def insert_real_time_thread(thread_id: int = 0) -> int:
    """Counts a thread's waiting too. Returns how many threads are chosen, or -1 if this one was.

    `thread_id` is from threading.get_ident(), or 0 for the caller. CPython only.
    """
    import _vmprof

    return _vmprof.insert_real_time_thread(thread_id)


def remove_real_time_thread(thread_id: int = 0) -> int:
    """Undoes insert_real_time_thread(). Returns how many threads remain, or -1."""
    import _vmprof

    return _vmprof.remove_real_time_thread(thread_id)


def resolve_addr(addr: int) -> tuple[str, int, str] | None:
    """The name, line and file of the native function at an address in this process."""
    import _vmprof

    return _vmprof.resolve_addr(addr) if hasattr(_vmprof, "resolve_addr") else None


def resolve_many_addr(addrs: Iterable[int]) -> dict[int, tuple[str, int, str]]:
    return {addr: found for addr in addrs if (found := resolve_addr(addr))}


def sample_stack_now(skip: int = 0) -> list[int]:
    """The caller's stack as raw slots, innermost first. CPython only."""
    import _vmprof

    return _vmprof.sample_stack_now(skip)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext vmprof` calls this."""
    from vmprof._ipython import ProfilerMagics

    shell.register_magics(ProfilerMagics)
