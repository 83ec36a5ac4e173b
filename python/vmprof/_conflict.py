"""The distributions vmprof and vmprof-next install over each other, and pip does not notice."""

import os

MESSAGE = (
    "both vmprof and vmprof-next are installed, and they overwrite each other's files: "
    "remove the original with `pip uninstall vmprof`, then install vmprof-next again"
)


def warn_of_original() -> None:
    try:
        neighbours = os.listdir(os.path.dirname(os.path.dirname(__file__)))
    except OSError:  # a zip file or a frozen program
        return
    if any(name.startswith("vmprof-0.") and name.endswith("-info") for name in neighbours):
        import warnings

        warnings.warn(MESSAGE, RuntimeWarning, stacklevel=3)
