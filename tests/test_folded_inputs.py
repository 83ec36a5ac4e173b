"""Folded stacks in the spellings of other profilers."""

from pathlib import Path

import pytest

from harness import folded, report, vmprof

AUSTIN = """\
# austin: 3.7.0
# interval: 1000
# mode: {}

P70;T0:70;/srv/shop.py:<module>:30;/srv/shop.py:Cart.total:11 {}
P70;T0:70;/srv/shop.py:<module>:30;/srv/shop.py:Cart.total:12 {}
P70;T0:71;C:\\my shop\\stock.py:refill:5 {}

# duration: 7000
"""


def saved(text):
    Path("in").write_text(text)
    return "in"


def own_times(summary):
    return {
        (row["kind"], row["name"], row["file"] or row.get("module")): round(
            row["self_seconds"] * 1e6
        )
        for row in summary["functions"]
        if row["self_seconds"]
    }


def threads(summary):
    return {(row["pid"], row["tid"]): round(row["cpu_seconds"] * 1e6) for row in summary["threads"]}


@pytest.mark.parametrize(("mode", "words"), [("wall", "wall time"), ("cpu", "CPU time")])
def test_austin_gives_functions_lines_and_threads(mode, words):
    summary = report(saved(AUSTIN.format(mode, 3000, 3000, 4000)))
    assert summary["view"] == mode
    assert own_times(summary) == {
        ("python", "Cart.total", "/srv/shop.py"): 6000,
        ("python", "refill", "C:\\my shop\\stock.py"): 4000,
    }
    assert {row["line"] for row in summary["lines"]} == {5, 11, 12}
    assert threads(summary) == {(70, 70): 6000, (70, 71): 4000}
    text = vmprof("report", "in").stdout
    assert f"ms of {words}" in text.splitlines()[0]
    assert ("CPU" in text) == (mode == "cpu")


def test_austins_full_mode_tells_running_from_waiting():
    saved(AUSTIN.format("full", "3000,0,4096", "2000,0,-8192", "4000,1,0"))
    assert report("in")["cpu_seconds"] == 0.005
    assert report("in")["state_seconds"]["blocked"] == 0.004


def test_austins_special_frames():
    summary = report(saved("P7;T0:7;:INVALID: 1\nP7;T0:7;a.py:f:-1;:GC: 2\nP7;T0:7 4\n"))
    assert threads(summary) == {(7, 7): 7}
    assert sorted(stack for stack, _ in folded("in")) == [
        ["[no stack]"],
        ["[unknown frames]"],
        ["f (a.py:0)", "[garbage collection]"],
    ]


def test_py_spy_gives_processes_threads_and_native_frames():
    parent = 'process 70:"python -c import shop; shop.run()"'
    summary = report(
        saved(
            f"{parent};thread (70): MainThread;<module> (gunicorn:8) 1\n"
            f"{parent};thread (70): MainThread 2\n"
            f"{parent};thread (0x7F00);_load (<frozen importlib._bootstrap>) 4\n"
            f'{parent};process 80:"worker";thread (81): pool 1;f (a.py:3);sum (loops.c:9) 8\n'
            f'{parent};process 80:"worker";thread (81): pool 1;f (a.py:3);read (libc.so.6) 16\n'
        )
    )
    assert (
        own_times(summary).items()
        >= {
            ("python", "<module>", "gunicorn"): 1,
            ("python", "_load", "<frozen importlib._bootstrap>"): 4,
            ("native", "sum", "loops.c"): 8,
            ("native", "read", "libc.so.6"): 16,
        }.items()
    )
    assert not [row for row in summary["functions"] if row["name"].startswith(("thread", "proc"))]
    assert threads(summary) == {(70, 70): 3, (70, 0x7F00): 4, (80, 81): 24}
    assert report("in", "--thread", "^pool 1$")["cpu_seconds"] == 24e-6
    assert {row["pid"]: row["command"] for row in summary["processes"]} == {
        70: "python -c import shop; shop.run()",
        80: "worker",
    }
    assert "only their shares hold" in summary["trust"]


def test_stackcollapse_perf_gives_kinds_of_frame():
    summary = report(
        saved(
            "web-app-70/71;main;py::Cart.total:/srv/shop.py 1\n"
            "web-app-70/71;main;read;vfs_read_[k] 2\n"
            "web-app-70/71;main;[libz.so.1] 4\n"
            "web-app-70/72;Shop.pay_[j] 8\n"
            "web-app-70/72;main;py::detail::cast_[i] 16\n"
        )
    )
    assert own_times(summary) == {
        ("python", "Cart.total", "/srv/shop.py"): 1,
        ("native", "vfs_read", "[kernel]"): 2,
        ("native", "[libz.so.1]", None): 4,
        ("jit", "Shop.pay", None): 8,
        ("native", "py::detail::cast", None): 16,
    }
    assert threads(summary) == {(70, 71): 7, (70, 72): 24}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("main;pay 10 30\nmain;refund 40 0\n", "two counts, as in a diff"),
        (AUSTIN.format("memory", 4096, -4096, 0), "memory profile of Austin"),
    ],
    ids=["diff", "memory"],
)
def test_counts_that_are_no_times_are_refused_by_name(text, cause):
    assert cause in vmprof("report", saved(text), status=1).stderr


def test_a_name_may_end_in_a_number():
    assert folded(saved("main;stage 2 30\nmain 5\n"))[-1] == (["main", "stage 2"], 30e-6)
