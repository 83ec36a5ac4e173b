"""python -m vmprof: hands over to `vmprof record`, which runs the program in a fresh interpreter.

So `__main__`, sys.argv, sys.path, tracebacks, signals and the exit status are plain python's.
"""

from __future__ import annotations

import os
import sys

import vmprof
from vmprof import _command, cli

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


def _fail(message: str, status: int = 2) -> NoReturn:
    print(f"vmprof: {message}", file=sys.stderr)
    sys.exit(status)


def _interpreter_flags() -> list[str]:
    if not hasattr(sys, "orig_argv"):
        import subprocess

        derived: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        return derived
    words: list[str] = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if words[-1:] == ["vmprof"]:
        words[-2:] = ["".join(words[-2:])]
    if not (words and words[-1].startswith("-") and words[-1].endswith("mvmprof")):
        return []  # another program runs us, and the flags were meant for that
    joined = words.pop().removesuffix("mvmprof")  # such as the -B of -Bm
    return words if joined == "-" else [*words, joined]


def _is_runnable(module: str) -> bool:
    """Looks without importing, so that no package's code runs twice."""
    import importlib.util
    from importlib.machinery import PathFinder

    top, *parts = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
        for part in [*parts, "__main__"]:
            if not spec or spec.submodule_search_locations is None:
                return bool(spec) and part == "__main__"
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
            if not spec and parts:  # a package can change its own path
                return bool(importlib.util.find_spec(module)) and part != "__main__"
        return bool(spec)
    except (ImportError, ValueError):
        return False


def _check_program(program: str, is_module: bool) -> None:
    if is_module:
        if not _is_runnable(program):
            _fail(f"no module named {program!r} that can be run", 1)
    elif program != "-":
        try:
            os.stat(program)
        except OSError as error:
            _fail(f"cannot open {program!r}: {error.strerror}")
        if not os.access(program, os.R_OK):
            _fail(f"cannot open {program!r}: Permission denied")


def _record_flags(args: dict[str, Any]) -> list[str]:
    # The parser's default is that very object, and a period that was typed is another.
    flags = [] if args["period"] is vmprof.DEFAULT_PERIOD else ["-p", repr(args["period"])]
    flags += [
        f"--{name}" for name in ("no-native", "heap", "lines", "mem") if args[cli._attribute(name)]
    ]
    if args["output"]:
        return [*flags, "-o", args["output"], "--classic", "--quiet"]
    return [*flags, "--view" if args["web"] else "--summary"]


def _become(command: str, arguments: list[str]) -> NoReturn:
    if os.name != "nt":
        os.execv(command, ["vmprof", *arguments])
    # On Windows, exec starts a new process and has this one return to the shell at once.
    import signal
    import subprocess

    for name in ("SIGINT", "SIGBREAK"):  # the program hears of them for itself
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    status = subprocess.call([command, *arguments], close_fds=False)
    sys.exit(status - 2**32 if status >= 2**31 else status)


def main() -> NoReturn:
    args = cli._parse_plain(sys.argv[1:]) or vars(cli.parse_args(sys.argv[1:]))
    try:
        vmprof._check_period(args["period"])
    except ValueError as error:
        _fail(str(error).partition(": ")[2])
    _check_program(args["program"], args["module"])

    if args["jitlog"] and vmprof.IS_PYPY:
        os.environ["VMPROF_JITLOG"] = os.path.abspath(f"{args['output'] or 'profile'}.jit")
    if sys.flags.utf8_mode and os.environ.get("LC_CTYPE") == "C.UTF-8":
        _undo_locale_coercion()
    program = ["-m" if args["module"] else "--", args["program"]]
    if not args["module"] and (args["program"] == "-" or not args["program"].startswith("-")):
        del program[0]
    python = [sys.executable, *_interpreter_flags(), *program, *args["args"]]
    try:
        _become(_command.PATH, ["record", *_record_flags(args), "--", *python])
    except OSError as error:
        _fail(f"cannot run {_command.PATH}: {error.strerror}", 1)


def _undo_locale_coercion() -> None:
    """In the C locale Python turns on UTF-8 mode and sets LC_CTYPE, which would keep it off."""
    if (
        "utf8" not in sys._xoptions
        and "PYTHONUTF8" not in os.environ
        and sys.version_info < (3, 15)
    ):
        os.environ["LC_CTYPE"] = "C"


if __name__ == "__main__":
    main()
