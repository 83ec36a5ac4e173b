"""Runs the steps of a program that step_programs.py generated, and writes their true times.

Each step reads the clocks once, as its last act, and is charged all the time since the reading
before. The reading thus lies inside the step's frame, where a profiler sees it too. What follows it
goes to the next step, which passes as much on, so even steps of 10 µs get their true shares.

Usage: PROGRAM CPU_SECONDS [GATE]. With a GATE, it makes the file `ready` and waits for that file.
"""

import asyncio
import functools
import hashlib
import io
import itertools
import json
import mmap
import os
import pathlib
import queue
import random
import select
import signal
import socket
import struct
import sys
import threading
import time
import traceback
from time import perf_counter, thread_time

# A program that mostly waits ends after this many times its CPU budget in wall time.
PATIENCE = 3
# The test for the end belongs to no step, so it is made only after this much work.
BATCH_SECONDS = 0.01
# A sleep cannot be shorter than the kernel's timer slack and a wake-up.
SHORTEST_SLEEP = 1e-4
DELAY = struct.Struct("d")
# Helper processes end when the program closes these.
lifelines = []


def fork(function, *arguments):
    if child := os.fork():
        return child
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def join(child):
    assert not os.waitpid(child, 0)[1]


def start_helper(function, lifeline, *arguments):
    def help_out():
        for inherited in lifelines:
            inherited.close()
        function(*arguments)

    lifelines.append(lifeline)
    fork(help_out)


def spin_until(end):
    while perf_counter() < end:
        pass


# Each action takes its length in seconds, prepares, and returns a function that acts once.


def count(times):
    for _ in itertools.repeat(None, times):
        pass


@functools.cache
def units_a_second(work):
    """Work is a fixed amount, and not a fixed time, so that it takes longer when it is held up."""
    units = 1000
    while True:
        start = thread_time()
        work(units)
        if (seconds := thread_time() - start) > 0.005:
            return units / seconds
        units *= 2


def sized(work, seconds):
    return functools.partial(work, max(1, round(seconds * units_a_second(work))))


def compute(seconds):
    return sized(count, seconds)


def kernel(seconds):
    return sized(os.urandom, seconds)


def derive_key(rounds):
    hashlib.pbkdf2_hmac("sha256", b"", b"", rounds)


def native(seconds):
    """It computes without the GIL."""
    return sized(derive_key, seconds)


def sleep(seconds):
    return functools.partial(time.sleep, seconds)


def delay(seconds):
    if seconds < SHORTEST_SLEEP:
        spin_until(perf_counter() + seconds)
    else:
        time.sleep(seconds)


def lock(seconds):
    """Another thread releases the lock after that long."""
    held, requests = threading.Lock(), queue.SimpleQueue()
    held.acquire()

    def release_on_request():
        while True:
            delay(requests.get())
            held.release()

    threading.Thread(target=release_on_request, daemon=True).start()
    return lambda: (requests.put(seconds), held.acquire())


def answer(requests, replies):
    while request := os.read(requests, DELAY.size):
        delay(*DELAY.unpack(request))
        os.write(replies, b"!")


def pipe(seconds, waiter=lambda _replies: int):
    """A round trip to another process, which answers after that long."""
    (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
    start_helper(answer, io.FileIO(requests, "w"), their_requests, their_replies)
    request, wait = DELAY.pack(seconds), waiter(replies)
    return lambda: (os.write(requests, request), wait(), os.read(replies, 1))


def selected(seconds):
    return pipe(seconds, lambda replies: functools.partial(select.select, [replies], [], []))


def epoll(seconds):
    def waiter(replies):
        poller = select.epoll()
        poller.register(replies, select.EPOLLIN)
        return poller.poll

    return pipe(seconds, waiter)


def query(seconds):
    """The same round trip on a socket."""
    ours, theirs = socket.socketpair()
    start_helper(answer, ours, theirs.fileno(), theirs.fileno())
    request = DELAY.pack(seconds)
    return lambda: (ours.send(request), ours.recv(1))


def child(seconds):
    command = ["sleep", f"{seconds:f}"]
    return lambda: join(os.posix_spawnp(command[0], command, os.environ))


def sleep_to_beat(period):
    return lambda: time.sleep(-perf_counter() % period)


def spin_to_beat(period):
    return lambda: spin_until((perf_counter() // period + 1) * period)


def suspend(seconds):
    return functools.partial(asyncio.sleep, seconds)


class Lane:
    """One line of steps that follow each other. Its totals are shared with forked children."""

    def __init__(self, steps):
        self.functions = [function for function, _, _ in steps]
        self.actions = [globals()[action](seconds) for _, action, seconds in steps]
        self.cpu_totals, self.wall_totals = (
            memoryview(mmap.mmap(-1, 8 * len(steps))).cast("d") for _ in range(2)
        )
        self.rounds_in_batch = max(1, int(BATCH_SECONDS / sum(seconds for _, _, seconds in steps)))

    def begin(self):
        self.cpu, self.wall = thread_time(), perf_counter()

    def lap(self, step):
        # The kernel may switch threads as it reads the CPU clock. That wait is in this step's
        # frame, so the wall clock is read second.
        cpu, wall = thread_time(), perf_counter()
        self.cpu_totals[step] += cpu - self.cpu
        self.wall_totals[step] += wall - self.wall
        self.cpu, self.wall = cpu, wall

    def run(self, rounds=1):
        functions = self.functions * rounds
        self.begin()
        for function in functions:
            function(self)


# Each shape runs the lanes until `unfinished` returns false.


def one_thread(lanes, unfinished):
    (lane,) = lanes
    while unfinished():
        lane.run(lane.rounds_in_batch)


def run_threads(function, argument_lists):
    started = [threading.Thread(target=function, args=arguments) for arguments in argument_lists]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def run_processes(function, argument_lists):
    for process in [fork(function, *arguments) for arguments in argument_lists]:
        join(process)


def threads(lanes, unfinished):
    run_threads(one_thread, [([lane], unfinished) for lane in lanes])


def processes(lanes, unfinished):
    run_processes(one_thread, [([lane], unfinished) for lane in lanes])


def brief_threads(lanes, unfinished):
    while unfinished():
        run_threads(Lane.run, [[lane] for lane in lanes])


def brief_processes(lanes, unfinished):
    while unfinished():
        run_processes(Lane.run, [[lane] for lane in lanes])


def tasks(lanes, unfinished):
    async def serve(lane):
        while unfinished():
            lane.begin()
            for step, function in enumerate(lane.functions):
                if suspension := function(lane):
                    await suspension
                    # The thread's CPU time went to other tasks meanwhile.
                    lane.cpu_totals[step] = 0

    async def serve_all():
        await asyncio.gather(*map(serve, lanes))

    asyncio.run(serve_all())


# Each disturbance is a helper process that lasts until its lifeline can be read.


def stop_parent(lifeline):
    parent, chance = os.getppid(), random.Random(1)
    while not select.select([lifeline], [], [], chance.uniform(0.002, 0.02))[0]:
        os.kill(parent, signal.SIGSTOP)
        time.sleep(chance.uniform(0.002, 0.02))
        os.kill(parent, signal.SIGCONT)


def compete(lifeline):
    core = [max(os.sched_getaffinity(0))]
    for process in 0, os.getppid():
        os.sched_setaffinity(process, core)
    while not select.select([lifeline], [], [], 0)[0]:
        count(1_000_000)


def await_profiler(gate):
    pathlib.Path("ready").touch()
    while not os.path.exists(gate):
        count(100_000)
        time.sleep(0.002)


def main(steps, shape, width, disturbances):
    budget, gate = float(sys.argv[1]), sys.argv[2:]
    lanes = [Lane(steps) for _ in range(width)]
    if gate:
        await_profiler(*gate)
    for name in disturbances:
        theirs, ours = os.pipe()
        start_helper(globals()[name], io.FileIO(ours, "w"), theirs)
    start, cpu_before = perf_counter(), time.process_time()

    def unfinished():
        used = sum(sum(lane.cpu_totals) for lane in lanes)
        return used < budget and perf_counter() - start < PATIENCE * budget

    globals()[shape](lanes, unfinished)
    truth = {
        "pid": os.getpid(),
        "run_seconds": perf_counter() - start,
        "process_cpu_seconds": time.process_time() - cpu_before,
        "cpu": [sum(lane.cpu_totals[step] for lane in lanes) for step in range(len(steps))],
        "wall": [sum(lane.wall_totals[step] for lane in lanes) for step in range(len(steps))],
    }
    with open("truth.json", "w") as file:
        json.dump(truth, file)
    for lifeline in lifelines:
        lifeline.close()
    for _ in lifelines:
        os.wait()
