import json
import random
from collections import Counter
from pathlib import Path

import pytest

from harness import FIXTURES, report, run, vmprof

COSTS = {"parse": 6000, "render": 5000, "query": 4000, "encode": 3000, "log": 1999, "tick": 1}


def write_run(name, costs=COSTS, *, scale=1.0, folder="/srv/app", line=10, seed=None):
    """Folded stacks in milliseconds; with a seed, as a random sampler would have counted them."""
    counts = {function: round(cost * scale) for function, cost in costs.items()}
    if seed is not None:
        draw = random.Random(seed).choices
        counts = Counter(draw(list(counts), list(counts.values()), k=sum(counts.values())))
    Path(name).write_text(
        "".join(
            f"main ({folder}/app.py:1);{function} ({folder}/app.py:{line}) {count * 1000}\n"
            for function, count in counts.items()
        )
    )
    return name


def diff(*arguments, **options):
    return json.loads(vmprof("diff", "--json", *arguments, **options).stdout)


def changed(result):
    own = ((row["name"], row["self"]["verdict"]) for row in result["functions"])
    return [pair for pair in own if pair[1] != "noise"]


@pytest.mark.core
def test_functions_match_when_lines_and_paths_move():
    before = write_run("a")
    after = write_run("b", {**COSTS, "query": 6000}, folder="/opt/v2/lib", line=99)
    result = diff(before, after)
    assert changed(result) == [("query", "slower")]
    assert len(result["functions"]) == 7
    own = result["functions"][0]["self"]
    assert (own["before_seconds"], own["after_seconds"], own["change_seconds"]) == (4, 6, 2)
    assert own["before_share"] == 0.2
    assert vmprof("diff", before, after).stdout.startswith("query got slower by 50%: +2.000 s")


def test_namesakes_in_different_folders_stay_apart():
    line = "run ({}/{}/util.py:1) {}000\n".format
    rest = "a (x.py:1) 2000000\nb (x.py:5) 2001000\n"
    Path("a").write_text(line("/v1", "web", 2000) + line("/v1", "db", 2000) + rest)
    Path("b").write_text(line("/v2", "web", 2000) + line("/v2", "db", 4000) + rest)
    result = diff("a", "b")
    assert changed(result) == [("run", "slower")]
    assert result["functions"][0]["file"] == "/v2/db/util.py"
    assert len(result["functions"]) == 4


def test_native_functions_match_across_library_versions():
    Path("a").write_text("deflate (libz.so.1.2) 1000000\n")
    Path("b").write_text("deflate (libz.so.1.3) 1000000\n")
    assert len(diff("a", "b")["functions"]) == 1


def test_sampling_noise_and_a_slower_machine_raise_few_alarms():
    alarms = 0
    for seed in range(20):
        after = write_run("b", scale=1 + (seed - 10) / 100, seed=seed + 100)
        alarms += bool(changed(diff(write_run("a", seed=seed), after)))
    assert alarms <= 1


def test_a_regression_shows_through_a_faster_machine():
    after = write_run("b", {**COSTS, "parse": 7800}, scale=0.85, seed=2)
    assert changed(diff(write_run("a", seed=1), after)) == [("parse", "slower")]


def test_a_change_spread_over_callees_is_found_in_their_caller():
    for name, cost in [("a", 40), ("b", 60)]:
        lines = [f"walk (a.py:1);visit{i} (a.py:2) {cost + i % 2}000\n" for i in range(50)]
        Path(write_run(name)).write_text(Path(name).read_text() + "".join(lines))
    result = diff("a", "b")
    assert not changed(result)
    assert result["functions"][0]["name"] == "walk"
    assert result["functions"][0]["total"]["verdict"] == "slower"


def test_several_runs_tell_an_erratic_function_from_a_changed_one():
    def side(name, logs, query):
        return [
            write_run(f"{name}{i}", {**COSTS, "log": log, "query": query})
            for i, log in enumerate(logs)
        ]

    before, after = side("a", [1000, 3000, 2000], 4000), side("b", [3500, 1500, 2600], 4800)
    assert ("log", "slower") in changed(diff(before[0], after[0]))
    assert changed(diff(*before, "vs", *after)) == [("query", "slower")]


def test_several_steady_runs_show_that_everything_got_slower():
    before = [write_run(f"a{i}", seed=i) for i in range(10)]
    after = [write_run(f"b{i}", scale=1.1, seed=i + 10) for i in range(10)]
    assert diff(before[0], after[0])["whole"]["verdict"] == "noise"
    result = diff("--fail-above", "5", *before, "vs", *after, status=3)
    assert result["whole"]["verdict"] == "slower"
    assert result["slowdown_percent"] == pytest.approx(10)


def test_fail_above_counts_the_net_change():
    before, slower = write_run("a"), write_run("b", {**COSTS, "query": 6000})
    assert "10.0% slower" in vmprof("diff", "--fail-above", "9", before, slower, status=3).stderr
    vmprof("diff", "--fail-above", "11", before, slower)
    vmprof("diff", "--fail-above", "0", slower, before)
    Path("renamed").write_text(Path(before).read_text().replace("query", "fetch"))
    renamed = diff("--fail-above", "1", before, "renamed")
    assert sorted(changed(renamed)) == [("fetch", "slower"), ("query", "faster")]


def test_shares_compare_recordings_of_different_lengths():
    before, longer = write_run("a"), write_run("b", {**COSTS, "log": 3000}, scale=6)
    assert diff(before, longer)["whole"]["verdict"] == "slower"
    assert changed(diff("--shares", before, longer)) == [("log", "slower")]


def test_hostile_names_stay_text():
    for seed in (1, 2):
        run(FIXTURES / "synthesize", f"{seed}.vmprof", "hostile=1", f"seed={seed}")
    text = vmprof("diff", "-n", "99", "1.vmprof", "2.vmprof", "-o", "diff.html").stdout
    assert "\\x1b[2J" in text
    assert "\033" not in text.encode().decode()
    assert "<script>alert" not in Path("diff.html").read_text()
    assert any("\033" in row["name"] for row in diff("1.vmprof", "2.vmprof")["functions"])


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("a", 2, "BEFORE AFTER"),
        ("a a a", 2, "BEFORE AFTER"),
        ("a vs", 2, "BEFORE AFTER"),
        ("a a --fail-above five", 2, "--fail-above takes a number"),
        ("a a -o a", 2, "name it *.html"),
        ("a missing -o old.html", 1, "cannot read missing"),
        ("a empty --fail-above 5", 1, "empty has no samples"),
    ],
)
def test_bad_input_gets_one_line(words, status, cause):
    write_run("a")
    Path("empty").touch()
    Path("old.html").write_text("precious")
    [line] = vmprof("diff", *words.split(), status=status).stderr.splitlines()
    assert cause in line
    assert Path("old.html").read_text() == "precious"


def write_stacks(name, stacks):
    """Each stack is names of the user's functions, then any of a library's, with milliseconds."""
    library = "/env/site-packages/lib.py"
    frame = lambda name: f"{name} ({library if name.startswith('lib') else '/app.py'}:1)"  # noqa: E731
    lines = (f"{';'.join(map(frame, stack.split()))} {ms}000\n" for stack, ms in stacks.items())
    Path(name).write_text("".join(lines))
    return name


def spread(caller, ms, callees=40):
    return {f"{caller} lib_inner{i}": ms // callees + i % 2 for i in range(callees)}


def test_the_largest_change_in_the_users_code_leads_with_its_cause_and_a_regression_beside_it():
    steady = {"main save": 900, "main check": 1001}
    before = {**steady, **spread("main load lib_apply", 8000), "main tiny": 400}
    after = {**steady, **spread("main load lib_apply", 800), "main tiny": 40}
    before["main solve lib_dot lib_matmul"], after["main solve lib_dot lib_matmul"] = 1000, 2000
    sides = write_stacks("a", before), write_stacks("b", after)
    rows = [row for row in diff(*sides)["functions"] if row["attributed"]["verdict"] != "noise"]
    assert [(row["name"], row.get("cause")) for row in rows] == [
        ("load", "lib_apply"),
        ("solve", "lib_dot"),
        ("tiny", None),
    ]
    text = vmprof("diff", "--top", "1", *sides).stdout
    first = " ".join(text.partition("\nCPU time")[0].split())
    assert first.startswith("load got faster by 90%: -7.200 s")
    assert "calls of lib_apply. But solve got slower by 100%" in first
    assert "solve  app.py" in text
    assert "machine" not in text


def test_many_functions_under_one_call_are_no_shift_of_the_machine():
    before = {**spread("main load", 16000), "main save": 4000}
    after = {**spread("main load", 20400), "main save": 4000}
    result = diff(write_stacks("a", before), write_stacks("b", after))
    assert result["drift"] == 1
    verdicts = {row["name"]: row["attributed"]["verdict"] for row in result["functions"]}
    assert (verdicts["load"], verdicts["save"]) == ("slower", "noise")


def test_a_shared_shift_is_explained():
    text = vmprof("diff", write_run("a"), write_run("b", scale=1.12)).stdout
    assert "Most functions took about 12% longer, as on a busier machine" in text


def test_groups_have_rows_and_the_margins_are_those_of_the_report():
    for name, seed in ("a", 1), ("b", 2):
        run(FIXTURES / "synthesize", f"{name}.vmprof", f"seed={seed}")
    text = vmprof("diff", "--group-by", "thread", "a.vmprof", "b.vmprof").stdout
    rows = text.partition("\nGroups\n")[2].partition("\n\n")[0].splitlines()[1:]
    assert rows
    assert all("[thread" in row and float(row.split()[3]) * float(row.split()[4]) for row in rows)

    compared = diff("a.vmprof", "a.vmprof")["functions"]
    once = Counter(row["name"] for row in compared)
    margins = {row["name"]: row["total"]["margin_seconds"] for row in compared}
    hot = [row for row in report("a.vmprof")["functions"][:20] if once[row["name"]] == 1]
    assert hot
    for row in hot:
        assert margins[row["name"]] == pytest.approx(2**0.5 * row["margin_seconds"], abs=2e-6)
