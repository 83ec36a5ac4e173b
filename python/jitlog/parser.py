"""vmprof-firefox-converter imports this to start, but calls it only to show machine code."""

from typing import NoReturn


def parse_jitlog(filename: str) -> NoReturn:
    raise NotImplementedError(
        f"vmprof-next does not parse JIT logs: read {filename} with the original vmprof, "
        "in an environment of its own"
    )
