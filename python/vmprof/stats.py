"""Views of what the aggregator in C finds. Python objects are made only for what is looked at."""

from __future__ import annotations

from functools import cached_property

from vmprof import _profile
from vmprof.reader import _CLASSES, AssemblerCode, JittedCode, NativeCode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from datetime import datetime
    from typing import Any

    from vmprof.reader import LogReaderState

__all__ = ["AssemblerCode", "EmptyProfileFile", "JittedCode", "NativeCode", "Node", "Stats"]


class EmptyProfileFile(Exception):
    """No sample has a frame."""


class Stats:
    """A profile. Each count is a sum of weights, which are 1 except in classic version 7."""

    _parsed: _profile.File

    def __init__(
        self,
        profiles: list[Any],
        adr_dict: dict[int, str] | None = None,
        jit_frames: object = None,
        interp: str | None = None,
        meta: dict[str, str] | None = None,
        start_time: datetime | None = None,
        end_time: datetime | None = None,
        state: LogReaderState | None = None,
    ) -> None:
        self.profiles = profiles
        self.adr_dict = adr_dict
        self.jit_frames = set() if jit_frames is None else jit_frames
        self.interp = "pypy" if interp is None else interp
        self.meta = meta or {}
        self.start_time, self.end_time = start_time, end_time
        self.profile_lines = bool(state and state.profile_lines)
        self.profile_memory = bool(state and state.profile_memory)
        self.lost_time = state.lost_time if state else 0.0
        self.damage = state.damage if state else None
        self.n_samples = len(profiles)
        self.functions, self.expected_samples = _profile.count(self._file(), _CLASSES)

    @classmethod
    def _of_file(cls, parsed: _profile.File, state: LogReaderState) -> Stats:
        names = dict(sorted(state.virtual_ips))
        stats = cls(
            [], names, {}, state.interp_name, state.meta, state.start_time, state.end_time, state
        )
        del stats.profiles, stats.functions
        stats._parsed = parsed
        stats.n_samples, stats.expected_samples = state.n_samples, state.expected_samples
        return stats

    @cached_property
    def profiles(self) -> list[_profile.Sample]:
        """(trace, weight, thread id, resident KiB) for each sample. Traces are outermost first."""
        return _profile.samples(self._parsed, _CLASSES)

    @cached_property
    def functions(self) -> dict[int, float]:
        """The inclusive count of each id."""
        return _profile.count(self._parsed, _CLASSES)[0]

    def _file(self) -> _profile.File:
        if "profiles" in vars(self):  # whoever has seen the list may have changed it
            return _profile.from_samples(self.profiles, self.profile_lines, _CLASSES)
        return self._parsed

    def __getstate__(self) -> dict[str, object]:
        state = {**vars(self), "profiles": self.profiles, "functions": self.functions}
        state.pop("_parsed", None)
        return state

    def _get_name(self, addr: int) -> str:
        return str(addr) if self.adr_dict is None else self.adr_dict.get(addr, "<unknown code>")

    def get_addr_info(self, addr: int) -> tuple[str, str, str, str] | None:
        """The language, name, first line and file of an id."""
        name = self.adr_dict and self.adr_dict.get(addr)
        if not name:
            return None
        language, symbol, line, file = [*name.split(":", 3), "", "0", "-"][:4]
        return language, symbol, line, file

    def get_name(self, addr: int) -> str:
        info = self.get_addr_info(addr)
        return info[1] if info else "unknown"

    def find_addrs_containing_name(self, part: str) -> Iterator[int]:
        return (addr for addr in self.adr_dict or () if part in self.get_name(addr))

    def get_runtime_in_microseconds(self) -> float:
        if self.start_time is None or self.end_time is None:
            return 0
        return (self.end_time - self.start_time).total_seconds() * 1e6

    def get_lost_fraction(self) -> float:
        """The share of periods that have no sample of their own, going by timestamps."""
        return 1.0 - self.n_samples / self.expected_samples if self.expected_samples else 0.0

    def getargv(self) -> str:
        return self.meta.get("argv", "")

    def getmeta(self, key: str, default: Any) -> Any:
        return self.meta.get(key, default)

    def display(self, no: int) -> list[str]:
        return [self._get_name(addr) for addr in self.profiles[no][0]]

    def generate_top(self) -> None:
        self.functions = _profile.count(self._file(), _CLASSES)[0]

    def top_profile(self) -> list[tuple[str, float]]:
        """The full name and inclusive count of each id, unsorted."""
        return [(self._get_name(addr), count) for addr, count in self.functions.items()]

    def function_profile(self, top_function: int) -> tuple[list[tuple[int, float]], float]:
        """The counts of all that runs under an id, in ascending order, and that id's own."""
        counts, total = _profile.count(self._file(), _CLASSES, top_function)
        return sorted(counts.items(), key=lambda item: item[1]), total

    def get_top(self, profiles: list[Any]) -> Node:
        """A root without children: the first frame that any sample has."""
        for trace, *_ in profiles:
            if trace:
                return Node(trace[0], self._get_name(trace[0]), self.expected_samples)
        raise EmptyProfileFile

    def get_tree(self) -> Node:
        """The calls of all threads, from the program's own module down."""
        built = _profile.build_tree(self._file(), _CLASSES)
        if built is None:
            raise EmptyProfileFile
        return self.filter_top(Node._of_tree(*built, self._get_name))

    def filter_top(self, top: Node) -> Node:
        node = top
        while not node.name.startswith("py:<module>") or "vmprof/__main__.py" in node.name:
            if not node.children:
                return top
            node = max(node.children.values(), key=lambda child: child.count)
        return node


class Node:
    """A function, as called along one path."""

    flat = False
    _place: _profile.Place
    _name_of: Callable[[int], str]

    def __init__(
        self, addr: int, name: str, count: float = 1, children: dict[int, Node] | None = None
    ) -> None:
        self.addr, self.name, self.count = addr, name, count
        self.children = {} if children is None else children
        self.lines: dict[int, float] = {}
        self.meta: dict[str, float] = {}
        self.jitcodes: dict[int, float] = {}

    @classmethod
    def _of_tree(
        cls, tree: _profile.Tree, call: _profile.Call, name_of: Callable[[int], str]
    ) -> Node:
        node = cls.__new__(cls)
        index, node.addr, node.count = call
        node.name, node._place, node._name_of = name_of(node.addr), (tree, index), name_of
        return node

    def _expand(self) -> None:
        calls, lines, jit, native = _profile.expand(self._place, _CLASSES)
        tree, name_of, known = self._place[0], self._name_of, vars(self)
        known.setdefault("children", {c[1]: self._of_tree(tree, c, name_of) for c in calls})
        known.setdefault("lines", lines)
        known.setdefault("meta", {k: n for k, n in (("jit", jit), ("native", native)) if n})
        known.setdefault("jitcodes", {})

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name in ("children", "lines", "meta", "jitcodes"):
                self._expand()
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, object]:
        if "_place" in vars(self):
            self._expand()
        return {k: v for k, v in vars(self).items() if k not in ("_place", "_name_of")}

    def __getitem__(self, item: int | str) -> Node:
        """The child of that id, or the first whose full name contains that text."""
        if isinstance(item, int):
            return self.children[item]
        for child in self.children.values():
            if item in child.name:
                return child
        raise KeyError(item)

    def get_self_count(self) -> float:
        return self.count - sum(child.count for child in self.children.values())

    @property
    def self_count(self) -> float:
        return self.get_self_count()

    def add_child(self, addr: int, name: str, count: float = 1) -> Node:
        child = self.children.setdefault(addr, Node(addr, name, 0))
        child.count += count
        return child

    def walk(self, callback: Callable[[Node], object]) -> None:
        pending = [self]
        while pending:
            node = pending.pop()
            callback(node)
            pending.extend(reversed(node.children.values()))

    def cumulative_meta(self, d: dict[str, float] | None = None) -> dict[str, float]:
        sums = {} if d is None else d
        self.walk(lambda node: sums.update({k: sums.get(k, 0) + n for k, n in node.meta.items()}))
        return sums

    def _serialize(self) -> list[object]:
        children = [child._serialize() for child in self.children.values()]
        return [self.name, str(self.addr), self.count, self.meta, children]

    def as_json(self) -> str:
        import json

        return json.dumps(self._serialize())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and all(
            getattr(self, key) == getattr(other, key)
            for key in ("name", "addr", "count", "children")
        )

    def __repr__(self) -> str:
        def shown(count: float) -> str:
            return f"{count:.{0 if count == int(count) else 1}f}"

        children = (f"({shown(c.count)}, {c.name})" for _, c in sorted(self.children.items()))
        return f"<Node: {self.name} ({shown(self.count)}) [{', '.join(children)}]>"
