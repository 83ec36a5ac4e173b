"""vmprof.record(): profiles a block or a function into a file."""

from __future__ import annotations

import errno
import os
import sys

import vmprof

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

_RECORDED_DIRECTLY = () if vmprof.IS_PYPY else (".vmprof", ".prof")


def _ending(path: str) -> str:
    if path.endswith(_RECORDED_DIRECTLY):
        return os.path.splitext(path)[1]
    from vmprof import _profile

    return _profile.format_ending(os.fsencode(path))


def _create_draft(path: str) -> str:
    """A new file beside the output: one that a killed program leaves behind can still be read."""
    from vmprof import _profile

    _profile.check_output(os.fsencode(path))
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    draft = f"{path}.{os.urandom(4).hex()}.vmprof"
    try:
        open(draft, "xb").close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    return draft


class record:
    """Profiles every thread while a `with` block or a decorated function runs.

    The ending of `path` picks the format, and `period` is the CPU time between samples, in seconds.
    Without one, the rate begins at 1 kHz and falls in a long recording. With `heap`, it also
    samples allocations.
    """

    def __init__(
        self,
        path: str | bytes | os.PathLike[str] = "profile.vmprof",
        period: float | None = None,
        native: bool = True,
        *,
        heap: bool = False,
    ) -> None:
        self._rate_falls = period is None
        period = vmprof.DEFAULT_PERIOD if period is None else period
        vmprof._check_period(period)
        self.path, self.period, self.native = os.fsdecode(path), float(period), native
        self.heap = heap

    def __enter__(self) -> record:
        target = os.path.abspath(self.path)
        draft = None if _ending(target) in _RECORDED_DIRECTLY else _create_draft(target)
        try:
            self._enable(draft or target)
        except BaseException:
            if draft:
                os.unlink(draft)
            raise
        self._target, self._draft, self._pid = target, draft, os.getpid()
        return self

    def __exit__(self, *exception: object) -> None:
        # A failure of the profiler is no exception of the program's.
        try:
            if vmprof.is_enabled():
                vmprof.disable()
        except (OSError, MemoryError) as error:
            if vmprof.IS_PYPY:  # our own collector has said it
                print(f"vmprof: {error}", file=sys.stderr)
        if self._draft and self._pid == os.getpid():  # a forked child leaves this to its parent
            from vmprof import _profile

            try:
                _profile.convert(os.fsencode(self._draft), os.fsencode(self._target))
                os.unlink(self._draft)
            except (OSError, MemoryError, ValueError) as error:
                print(f"vmprof: {error}; the recording is in {self._draft}", file=sys.stderr)

    def _enable(self, path: str) -> None:
        if vmprof.IS_PYPY:
            from vmprof import _pypy

            if self.heap:
                raise ValueError("PyPy's heap cannot be sampled")
            if vmprof.is_enabled():
                raise ValueError("vmprof is already enabled")
            _pypy.enable_path(path, self.period)
        else:
            import _vmprof  # noqa: F401  (loaded now, to keep its import out of the profile)
            from vmprof import _capture

            flags = _capture.FALLING_RATE if self._rate_falls else 0
            flags |= _capture.HEAP if self.heap else 0
            _capture.enable(path, self.period, flags | (0 if self.native else _capture.NO_NATIVE))

    def __call__(self, function: Function) -> Function:
        from vmprof._decorate import decorate

        return decorate(self, function)
