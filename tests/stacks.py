"""Questions that tests ask of a profile's stacks."""

from harness import folded


def is_python(frame):
    place = frame.rpartition(" (")[2].rstrip(")")
    return place.rpartition(":")[2].isdigit() and ":" in place


def name_of(frame):
    return frame.rpartition(" (")[0] or frame


def named_stacks(profile="out.vmprof", *flags):
    """Each stack as (names from root to leaf, seconds)."""
    return [([name_of(f) for f in frames], seconds) for frames, seconds in folded(profile, *flags)]


def seconds_in(stacks, *names):
    """The time of the stacks that have these frames, in this order."""

    def has_all(frames):
        rest = iter(frames)
        return all(name in rest for name in names)

    return sum(seconds for frames, seconds in stacks if has_all(frames))


def impossible_stacks(profile, possible):
    return impossible_among(folded(profile), possible)


def impossible_among(stacks, possible):
    """The stacks of programs/call_graph.py that never existed, and the time of all its stacks."""
    possible = {tuple(stack) for stack in possible}
    inner_names = {name for stack in possible for name in stack}
    impossible, total = {}, 0
    for frames, seconds in stacks:
        names = [name_of(f).rpartition(".")[2] for f in frames if is_python(f)]
        if not inner_names & set(names) - {"__init__", "__enter__", "__exit__"}:
            continue
        total += seconds
        inner = tuple(names[names.index("cycle") :]) if "cycle" in names else ()
        sound = names[:2] == ["<module>", "main"] and inner in possible
        sorts = [i for i, f in enumerate(frames) if "sort" in f and not is_python(f)]
        for place in sorts:  # native frames lie between their caller and their callback
            before = [name_of(f) for f in frames[:place] if is_python(f)]
            sound = sound and before[-1] == "sorter"
        if not sound:
            impossible[";".join(frames)] = seconds
    return impossible, total
