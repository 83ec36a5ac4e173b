"""The options of `python -m vmprof`, and the original's summary."""

from __future__ import annotations

import vmprof

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from collections.abc import Sequence
    from typing import Any

    from vmprof.stats import Stats

# name: (short form, type, default, what its value is called, help)
_OPTIONS: dict[str, tuple[str, type, Any, str, str]] = {
    "output": ("-o", str, None, "FILE", "keep the profile, in the format of the name's ending"),
    "web": ("", bool, False, "", "show the profile in a browser; nothing is uploaded"),
    "period": ("-p", float, vmprof.DEFAULT_PERIOD, "SECONDS", "CPU time between samples"),
    "no-native": ("-n", bool, False, "", "leave native frames out"),
    "heap": ("", bool, False, "", "also sample allocations"),
    "mem": ("", bool, False, "", "add resident memory to a classic profile"),
    "lines": ("", bool, False, "", "add line numbers to a classic profile"),
    "jitlog": ("", bool, False, "", "on PyPy, also write the JIT's log to FILE.jit"),
    "config": ("", str, None, "FILE", "take defaults from the [global] section of an INI file"),
    "web-url": ("", str, None, "URL", "ignored"),
    "web-auth": ("", str, None, "TOKEN", "ignored"),
}
_EXCLUSIVE = ("output", "web")


def _attribute(name: str) -> str:
    return name.replace("-", "_")


def build_argparser() -> argparse.ArgumentParser:
    import argparse

    parser = argparse.ArgumentParser(
        prog="python -m vmprof",
        description="Runs a Python program and, without -o, prints where its time went.",
    )
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module")
    parser.add_argument("program", help="a script, or with -m a module")
    parser.add_argument("args", nargs=argparse.REMAINDER, help="its arguments")
    exclusive = parser.add_mutually_exclusive_group()
    for name, (short, kind, default, value, summary) in _OPTIONS.items():
        flags = filter(None, (short, f"--{name}"))
        add = (exclusive if name in _EXCLUSIVE else parser).add_argument
        if kind is bool:
            add(*flags, action="store_true", help=summary)
        else:
            add(*flags, type=kind, default=default, metavar=value, help=summary)
    return parser


def _parse_plain(argv: Sequence[str]) -> dict[str, Any] | None:
    """What parse_args() would give for an ordinary command line; None for any other.

    Importing argparse takes longer than all the rest of our start.
    """
    names = {flag: name for name, row in _OPTIONS.items() for flag in (row[0], f"--{name}") if flag}
    found = {_attribute(name): row[2] for name, row in _OPTIONS.items()} | {"module": False}
    words = iter(argv)
    for word in words:
        if not word.startswith("-"):
            unusual = found["config"] or all(found[name] for name in _EXCLUSIVE)
            return None if unusual else found | {"program": word, "args": list(words)}
        if word == "-m":
            found["module"] = True
        elif word not in names:
            return None
        elif (kind := _OPTIONS[names[word]][1]) is bool:
            found[_attribute(names[word])] = True
        elif (value := next(words, "-")).startswith("-"):
            return None
        else:
            try:
                found[_attribute(names[word])] = kind(value)
            except ValueError:
                return None
    return None


def _apply_config(args: argparse.Namespace) -> None:
    import configparser

    config = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    with open(args.config, encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            config.read_file(file)
        except configparser.Error as error:
            raise ValueError(" ".join(str(error).split())) from None
    destination_given = any(getattr(args, name) for name in _EXCLUSIVE)
    for name, (_, kind, default, _, _) in _OPTIONS.items():
        given = (
            destination_given if name in _EXCLUSIVE else getattr(args, _attribute(name)) != default
        )
        if given or name == "config" or not config.has_option("global", name):
            continue
        value = config.getboolean("global", name) if kind is bool else kind(config["global"][name])
        setattr(args, _attribute(name), value)


def parse_args(argv: Sequence[str]) -> argparse.Namespace:
    parser = build_argparser()
    args = parser.parse_args(argv)
    # argparse swallows a "--" that follows the program, though it is the program's.
    start = len(argv) - len(args.args)
    if start > 1 and list(argv[start - 2 : start]) == [args.program, "--"]:
        args.args.insert(0, "--")
    if args.config:
        try:
            _apply_config(args)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            parser.exit(2, f"vmprof: cannot read {args.config}: {cause}\n")
    return args


def show(stats: Stats) -> None:
    """Prints each function's inclusive count, as a percentage of the largest."""
    rows = []
    for name, count in sorted(stats.top_profile(), key=lambda row: -row[1]):
        parts = name.split(":", 3)
        python = len(parts) == 4 and parts[0] == "py"
        rows.append((count, parts[1], f" {parts[3]}:{parts[2]}") if python else (count, name, ""))
    if not rows:
        print("No stats: the profile has no samples")
        return
    width = max(len(name) for _, name, _ in rows) + 1
    print(" vmprof output:")
    print(f" {'%:':7} {'name:':{width}} location:")
    for count, name, place in rows:
        share = f"{100 * count / rows[0][0]:.1f}%"
        print(f" {'<0.1%' if share == '0.0%' else share:7} {name:{width}}{place}")
