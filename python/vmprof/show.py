"""vmprofshow: a profile as a call tree, a flat list, or source with the hits on each line."""

from __future__ import annotations

import errno
import os
import sys
import warnings

from vmprof import _profile
from vmprof.profiler import read_profile
from vmprof.reader import DamagedProfileWarning, FileReadError
from vmprof.stats import EmptyProfileFile, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from collections.abc import Callable, ItemsView, Sequence
    from typing import TextIO

_PLAIN, _COLOUR, _HTML = range(3)
_MOST_BLANK_LINES = 100_000


def _style() -> int:
    wanted = os.environ.get("FORCE_COLOR") or sys.stdout.isatty()
    return _COLOUR if wanted and not os.environ.get("NO_COLOR") else _PLAIN


def _encode(text: str) -> bytes:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace")


def _printable(text: str) -> str:
    return "\t".join(_profile.printable(_encode(part)) for part in text.split("\t"))


def _names(tree: Node) -> Callable[[int], bytes]:
    return lambda addr: _encode(tree._name_of(addr))


def _checked(name: str, value: float | None, most: int) -> None:
    if value is not None and not 0 <= value <= most:
        raise ValueError(f"{name} must be from 0 to {most}, not {value}")


class AbstractPrinter:
    def show(self, profile: str | os.PathLike[str]) -> bool:
        """Prints a profile. If there is nothing to print, says why on stderr and returns False."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DamagedProfileWarning)
                stats = read_profile(profile)
            if stats.damage:
                print(f"WARNING: {profile}: {stats.damage}", file=sys.stderr)
            tree = stats.get_tree()
        except (OSError, FileReadError) as error:
            cause = getattr(error, "strerror", None) or error
            message = f"Fatal: could not read vmprof profile file '{profile}': {cause}"
        except EmptyProfileFile:
            message = f"No stack trace has been recorded: the profile '{profile}' is empty"
        else:
            if 0 < stats.get_runtime_in_microseconds() < 1e6:
                print("WARNING: the profile covers less than a second", file=sys.stderr)
            self._show(tree)
            return True
        print(message, file=sys.stderr)
        return False

    def _show(self, tree: Node) -> None:
        raise NotImplementedError


class PrettyPrinter(AbstractPrinter):
    def __init__(
        self,
        prune_percent: float | None = None,
        prune_level: int | None = None,
        indent: int | None = None,
    ) -> None:
        _checked("prune_percent", prune_percent, 100)
        _checked("prune_level", prune_level, 1000)
        _checked("indent", indent, 8)
        self._prune_percent = prune_percent or 0.0
        self._prune_level = prune_level or 1000
        self._indent = indent or 2

    def _show(self, tree: Node) -> None:
        self._print_tree(tree)

    def _print_tree(self, tree: Node) -> None:
        style = _HTML if isinstance(self, HTMLPrettyPrinter) else _style()
        limits = self._prune_percent, self._prune_level, self._indent
        _profile.show_tree(tree._place, _names(tree), sys.stdout.write, style, *limits)


class HTMLPrettyPrinter(PrettyPrinter):
    """The tree as nested <details> elements."""


class FlatPrinter(AbstractPrinter):
    def __init__(self, include_callees: bool, no_native: bool, percent_cutoff: float) -> None:
        self.include_callees = include_callees
        self.no_native = no_native
        self.percent_cutoff = percent_cutoff

    def _show(self, tree: Node) -> None:
        choices = self.percent_cutoff, self.include_callees, self.no_native
        _profile.show_flat(tree._place, _names(tree), sys.stdout.write, _style(), *choices)


class LinesPrinter(AbstractPrinter):
    def __init__(self, filter: str | None = None) -> None:
        self.filter = filter

    def _show(self, tree: Node) -> None:
        import linecache

        linecache.checkcache()
        for (filename, first_line, name), hits in self.lines_stat(tree):
            if self.filter is None or self.filter in name or self.filter in filename:
                self.show_func(filename, first_line, name, hits)

    def lines_stat(self, tree: Node) -> ItemsView[tuple[str, int, str], dict[int, float]]:
        """The hits on each line of each (file, first line, name)."""
        functions: dict[tuple[str, int, str], dict[int, float]] = {}
        for addr, line, count in _profile.line_hits(tree._place):
            parts = tree._name_of(addr).split(":", 3)
            if len(parts) == 4 and parts[0] == "py" and parts[2].isdecimal():
                hits = functions.setdefault((parts[3], int(parts[2]), parts[1]), {})
                if count:
                    hits[line] = hits.get(line, 0) + count
        return functions.items()

    def show_func(
        self,
        filename: str,
        start_lineno: int,
        func_name: str,
        timings: dict[int, float],
        stream: TextIO | None = None,
        stripzeros: bool = False,
    ) -> None:
        total = sum(timings.values())
        if stripzeros and not total:
            return
        last_hit = max(timings, default=start_lineno)
        out = [f"Total hits: {total:g} s"]
        source = _source(filename, start_lineno, last_hit if func_name == "<module>" else 0)
        numbers: Sequence[int] = range(start_lineno, start_lineno + len(source or ()))
        if source is None:
            out += ["", f"Could not find file {filename}"]
            out += [f"Showing the hits of {func_name} without its source."]
            count = last_hit - min([start_lineno, *timings]) + 1
            numbers = range(start_lineno, start_lineno + count)
            if count > _MOST_BLANK_LINES:
                numbers = sorted(timings)
        else:
            out += [f"File: {filename}", f"Function: {func_name} at line {start_lineno}"]

        row = "{:>6} {:>8} {:>8}  {}".format
        heading = row("Line #", "Hits", "% Hits", "Line Contents")
        out += ["", heading, "=" * len(heading)]
        for number in numbers:
            hits = timings.get(number, "")
            share = f"{100 * timings[number] / total:5.1f}" if hits else ""
            text = source[number - start_lineno].rstrip("\r\n") if source else ""
            out.append(row(number, str(hits), share, text))
        print(*map(_printable, out), "", sep="\n", file=stream)


def _source(filename: str, first: int, last_at_least: int) -> list[str] | None:
    """The lines of the block that starts at line `first`."""
    import inspect
    import linecache
    import tokenize

    if "\0" in filename or not (os.path.isfile(filename) or filename in linecache.cache):
        return None
    lines = linecache.getlines(filename)[max(first - 1, 0) :]
    try:
        size = len(inspect.getblock(lines))
    except (tokenize.TokenError, SyntaxError):  # it starts inside a statement, or is not Python
        size = len(lines)
    return lines[: max(size, last_at_least - first + 1)]


def _argument_parser() -> argparse.ArgumentParser:
    import argparse

    parser = argparse.ArgumentParser(prog="vmprofshow", description="Prints a profile.")
    parser.add_argument("profile", help="a profile in any format that vmprof reads")
    modes = parser.add_subparsers(dest="mode")

    add = modes.add_parser("tree", help="the call tree").add_argument
    add("--html", action="store_true", help="write a page whose nodes fold")
    add("--prune_percent", type=float, default=0, help="leave out nodes below this percentage")
    add("--prune_level", type=int, help="leave out nodes deeper than this")
    add("--indent", type=int, default=2, help="columns for each level")

    add = modes.add_parser("flat", help="functions by their own time").add_argument
    add("--include-callees", action="store_true", help="add the time of all that they call")
    add("--no-native", action="store_true", help="charge native functions to their callers")
    add("--percent-cutoff", type=float, default=0, help="leave out rows below this percentage")

    add = modes.add_parser("lines", help="source, with the hits on each line").add_argument
    add("--filter", help="show only functions whose name or file contains this")
    return parser


def main() -> None:
    parser = _argument_parser()
    args = parser.parse_args()
    printer: AbstractPrinter
    if args.mode == "lines":
        printer = LinesPrinter(args.filter)
    elif args.mode == "flat":
        printer = FlatPrinter(args.include_callees, args.no_native, args.percent_cutoff)
    elif args.mode == "tree":
        kind = HTMLPrettyPrinter if args.html else PrettyPrinter
        try:
            printer = kind(args.prune_percent, args.prune_level, args.indent)
        except ValueError as error:
            parser.exit(2, f"vmprofshow: {error}\n")
    else:
        parser.exit(1, parser.format_usage())

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        shown = printer.show(args.profile)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
        if error.errno in (errno.EPIPE, errno.EINVAL):  # as under `| head`; Windows says EINVAL
            return
        sys.exit(f"vmprofshow: cannot print: {error.strerror}")
    if not shown:
        sys.exit(1)


if __name__ == "__main__":
    main()
