"""Prints all that Stats and vmprofshow find in each profile, under whichever vmprof is there."""

import contextlib
import io
import json
import sys

import vmprof
import vmprof.show

COMMANDS = [
    "tree",
    "tree --prune_percent 4 --indent 3",
    "tree --prune_level 2",
    "tree --html",
    "flat",
    "flat --no-native --percent-cutoff 1.5",
    "flat --include-callees",
    "lines --filter app.py",
]


def typed(ids):
    return [f"{type(id).__name__} {id}" for id in ids]


def describe_node(node):
    children = [describe_node(child) for child in node.children.values()]
    lines = list(node.lines.items())
    return [typed([node.addr]), repr(node), node.self_count, lines, node.meta, children]


def shown(path, command):
    sys.argv[1:] = [path, *command.split()]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        vmprof.show.main()
    return output.getvalue().splitlines()


def describe(path):
    stats = vmprof.read_profile(path)
    tree = stats.get_tree()
    found = {
        "tree": describe_node(tree),
        "json": tree.as_json(),
        "cumulative": tree.cumulative_meta(),
        "functions": typed(stats.functions),
        "top": stats.top_profile(),
        "under": [stats.function_profile(id) for id in list(stats.functions)[:6]],
        "names": list(stats.adr_dict.items()),
        "info": [[stats.get_name(id), stats.get_addr_info(id)] for id in stats.functions],
        "found": list(stats.find_addrs_containing_name("f1")),
        "facts": [stats.interp, stats.meta, stats.profile_lines, stats.profile_memory],
        "times": [str(stats.start_time), str(stats.end_time), stats.get_runtime_in_microseconds()],
        "samples": [[typed(trace), *rest] for trace, *rest in stats.profiles],
        "display": stats.display(0),
        "tree of the list": describe_node(stats.get_tree()),
    }
    if hasattr(stats, "lost_time"):
        found["weights"] = [stats.n_samples, stats.expected_samples, round(stats.lost_time, 6)]
        found["lost"] = stats.get_lost_fraction()
    return found | {command: shown(path, command) for command in COMMANDS}


print(json.dumps({path: describe(path) for path in sys.argv[1:]}))
