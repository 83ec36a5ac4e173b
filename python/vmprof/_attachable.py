"""What vmprof-attach.pth imports when VMPROF_ATTACH is set. Loading the library does the rest."""

import contextlib

# Neither PyPy nor an isolated subinterpreter can load it, and neither must complain of that.
with contextlib.suppress(ImportError):
    from vmprof import _capture  # noqa: F401
