"""A program whose every possible stack is known, because it first traces itself.

usage: call_graph.py sample SECONDS PERIOD | step STEPPER_LIBRARY | run SECONDS | list

Callees share stack slots under different callers, so a stale link makes a stack that never was.
"""

import contextlib
import json
import os
import sys
import time


def left_leaf():
    return 1


def right_leaf(a=1, b=2):
    return a + b


def left():
    return left_leaf()


def right():
    return right_leaf(b=3)


def inner_leaf():
    return 2


def inner_generator():
    try:
        yield inner_leaf()
        yield inner_leaf()
    except KeyError:
        yield inner_leaf()


def outer_generator():
    yield from inner_generator()


def iterate():
    left_leaf()
    for _ in inner_generator():
        right_leaf()
    return sum(outer_generator())


def throw_into():
    generator = outer_generator()
    next(generator)
    generator.throw(KeyError())
    generator.close()


class Pause:
    def __await__(self):
        yield


async def inner_coroutine():
    await Pause()
    return inner_leaf()


async def outer_coroutine():
    return await inner_coroutine()


def drive_coroutine():
    coroutine = outer_coroutine()
    coroutine.send(None)
    with contextlib.suppress(StopIteration):
        coroutine.send(None)


def raiser():
    raise ValueError


def unwinder():
    raiser()


def catcher():
    try:
        unwinder()
    except ValueError:
        return left_leaf()


def key_leaf():
    return 3


def sort_key(item):
    return key_leaf() - item


def sorter():
    return sorted((1, 2), key=sort_key)


class Thing:
    def __init__(self):
        self.size = right_leaf()

    @property
    def twice(self):
        return 2 * left_leaf()

    def __getitem__(self, index):
        return inner_leaf()

    def __del__(self):
        key_leaf()


def use_thing():
    thing = Thing()
    return thing.twice + thing[0]


# Its frame is too large for what is left of a chunk, so each call maps and unmaps one.
NAMES = ", ".join(f"v{i}" for i in range(2100))
exec(f"def huge_frame(flag):\n if flag: {NAMES} = flag\n return left_leaf()")


def cross_chunk():
    return huge_frame(None)  # noqa: F821


def cycle(with_chunk):
    left()
    right()
    iterate()
    left()
    throw_into()
    drive_coroutine()
    right()
    catcher()
    sorter()
    use_thing()
    if with_chunk:
        cross_chunk()


def trace_stacks():
    """Every stack from `cycle` inwards, as names."""
    stacks = set()

    def note(frame, event, _argument):
        names = []
        while frame and frame.f_code is not trace_stacks.__code__:
            names.append(frame.f_code.co_name)
            frame = frame.f_back
        if event == "call" and names[-1:] == ["cycle"]:
            stacks.add(tuple(reversed(names)))

    sys.setprofile(note)
    cycle(True)
    sys.setprofile(None)
    # Closing or throwing runs the inner generator before the outer one is linked.
    stacks.add(("cycle", "throw_into", "inner_generator"))
    stacks.add(("cycle", "throw_into", "outer_generator", "inner_generator"))
    stacks.add(("cycle", "throw_into", "outer_generator", "inner_generator", "inner_leaf"))
    return sorted(stacks)


def run(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for turn in range(200):
            cycle(turn == 0)


def step(stepper):
    for warm_up in (0, 200):  # as compiled, then as specialised
        for _ in range(warm_up):
            cycle(True)
        stepper.start_stepping()
        cycle(warm_up > 0)
        steps = stepper.stop_stepping()
    return steps


def main(mode, *arguments):
    if mode == "run":
        return run(float(arguments[0]))
    import ctypes

    import vmprof

    steps = None
    if mode == "sample":
        with vmprof.record("out.vmprof", period=float(arguments[1])):
            run(float(arguments[0]))
    elif mode == "step":
        import vmprof._capture  # whose library the stepper needs on Windows

        stepper = ctypes.PyDLL(arguments[0])
        stepper.start_stepping, stepper.stop_stepping  # noqa: B018  (looked up before the recording)
        with vmprof.record("out.vmprof", period=1e-4 if os.name == "nt" else 0.5):
            steps = step(stepper)
    print(json.dumps({"stacks": trace_stacks(), "steps": steps}))


if __name__ == "__main__":
    main(*sys.argv[1:])
