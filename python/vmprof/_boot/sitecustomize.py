"""Starts recording in an interpreter that `vmprof record` cannot enter from C.

This folder is put first on PYTHONPATH. The program finds no trace of that, and its own
sitecustomize still runs.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

FOLDER = os.path.dirname(__file__)


def leave_the_path() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    sys.path_importer_cache.pop(FOLDER, None)
    first, *others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    # Without the preloaded library, as on Windows and macOS, nothing else leads to the children.
    if os.path.abspath(first) != FOLDER or "libvmprof" not in os.environ.get("LD_PRELOAD", ""):
        return
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    else:
        del os.environ["PYTHONPATH"]


def load_privately(name: str) -> "ModuleType":
    """A module of our package, which need not be installed for this interpreter."""
    from importlib.machinery import SourceFileLoader

    module = type(sys)(f"vmprof.{name}")
    path = os.path.join(os.path.dirname(FOLDER), f"{name}.py")
    SourceFileLoader(module.__name__, path).exec_module(module)
    return module


def join_as_cpython() -> None:
    """With the extension module beside us, or else the one installed for this interpreter."""
    from _frozen_importlib_external import PathFinder  # the public name would load modules

    folders = [os.path.dirname(FOLDER), *(os.path.join(entry, "vmprof") for entry in sys.path)]
    spec = PathFinder.find_spec("vmprof._capture", folders)
    for folder in folders:
        sys.path_importer_cache.pop(folder, None)
    module = spec and spec.loader and spec.loader.create_module(spec)
    if not (spec and spec.loader and module):
        raise ImportError(f"vmprof-next is not installed for {sys.executable}")
    spec.loader.exec_module(module)
    module.join_run()


leave_the_path()
try:
    if sys.implementation.name == "cpython":
        join_as_cpython()
    else:
        load_privately("_pypy").join_run(os.environ["VMPROF_RECORD"])
except Exception as error:
    print(f"vmprof: cannot record this process: {error}", file=sys.stderr)

# If there is none, the ImportError tells `site` so, as it would have without us.
del sys.modules[__name__]
__import__("sitecustomize")
