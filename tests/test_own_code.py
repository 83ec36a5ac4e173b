"""The report answers in the user's own code. These are small versions of bench/corpus."""

import os
import re
from pathlib import Path

import pytest

from harness import report, vmprof, write_script

SPIN = """
import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass
"""


def install(name, source):
    path = Path("env/site-packages", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_script(source, path)


def record(python, *arguments):
    install("busy.py", SPIN)
    python.record(*arguments, env={"PYTHONPATH": os.path.abspath("env/site-packages")})
    return report("out.vmprof")


def texts(summary):
    return [finding["text"] for finding in summary["findings"]]


def folded_report(stacks, *flags):
    """Frames are written `name file:line`, and files that begin with / are a package's."""
    lines = (
        re.sub(r" (\S+:\d+|\S+\.so)", r" (\1)", stack).replace("(/", "(/site-packages/")
        + f" {share}0000\n"
        for stack, share in stacks.items()
    )
    Path("in.folded").write_text("".join(lines))
    return vmprof("report", *flags, "in.folded", env={"COLUMNS": "120"}).stdout


def test_each_costly_line_is_named_with_its_call():
    apply = "main app.py:5;DataFrame.apply /pandas/core/frame.py:9;"
    apply += "Apply._run /pandas/core/apply.py:1"
    text = folded_report(
        {
            "main app.py:4;dispatch _numpy.so;svd /numpy/linalg.py:1;dgesdd blas.so": 39,
            apply: 20,
            f"{apply};<lambda> app.py:5": 15,
            **{f"main app.py:6;step{i} app.py:{10 + i}": 2 for i in range(13)},
        }
    )
    assert "39% of the CPU time goes to main (app.py:4), most of it in svd › dgesdd" in text
    assert "35% of the CPU time goes to main (app.py:5), most of it in DataFrame.apply" in text
    rows = text.split("Your code")[1].split("\n\n")[0].splitlines()[2:]
    assert len(rows) == 11 and rows[-1].split()[3:] == ["[5", "other", "lines]"]
    assert sum(float(row.split("%")[0]) for row in rows) == 100


def test_a_row_names_the_work_behind_an_operator_or_a_lazy_import():
    text = folded_report(
        {
            "main app.py:4;dispatch _numpy.so;dgemm blas.so": 60,
            "main app.py:5;__getattr__ /numpy/__init__.py:7;[import numpy.random]": 40,
        }
    )
    product, lazy = text.split("Your code")[1].split("\n\n")[0].splitlines()[2:]
    assert product.endswith(" dgemm") and lazy.endswith(" [import numpy.random]")


def test_a_call_that_many_lines_make_is_named():
    logs = "Logger.info /log.py:1;Handler.emit /log.py:9"
    stacks = {f"main app.py:2;step{i} app.py:{10 + i};{logs}": 4 for i in range(12)}
    stacks |= {f"main app.py:2;step{i} app.py:{30 + i}": 4 for i in range(13)}
    assert "• 48% of the CPU time goes to Logger.info (log.py), under" in folded_report(stacks)


def test_the_library_call_that_dominates_is_found_under_a_framework():
    page = "main app.py:9;Client.get /web/test.py:1;wrap.<locals>.inner /web/core.py:1;"
    page += "Template.render /web/template/base.py:1;Node.render /web/template/base.py:2"
    lookup = f"{page};Related.__get__ /web/db/related.py:1;Related.fetch /web/db/related.py:2"
    stacks = {page: 25, f"{lookup};compile /web/db/sql.py:1": 40, f"{lookup};step sqlite.so": 35}
    assert "Client.get › Related.__get__ (web/db/related.py" in folded_report(stacks)
    by_total = folded_report(stacks, "--total").split("Hot functions")[1].split("\n\n")[0]
    assert "Related.__get__" in by_total and "inner" not in by_total


def test_a_middleware_and_a_decorator_are_skipped_but_a_costly_call_is_not(python):
    install("web.py", "import busy\ndef handle(request):\n    busy.spin(0.45)")
    source = """
        import busy, web
        def logged(function):
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper
        class Middleware:
            inner = staticmethod(web.handle)
            def __call__(self, request):
                return self.inner(request)
        class Task:
            def __call__(self, seconds):
                return busy.spin(seconds)
        logged(Middleware())(1)
        Task()(0.15)
        """
    summary = record(python, write_script(source))
    assert [line["source"] for line in summary["own_lines"][:2]] == [
        "logged(Middleware())(1)",
        "return busy.spin(seconds)",
    ]
    assert summary["own_lines"][0]["calls"][0]["name"] == "handle"
    assert sum(line["seconds"] for line in summary["own_lines"]) == pytest.approx(
        summary["view_seconds"], abs=1e-3
    )
    # One sample gives a row to any line, such as the one that defines the wrapper.
    text = vmprof("report", "out.vmprof").stdout
    assert not re.search(r"<locals>\.wrapper|Middleware\.__call__|function\(|inner\(", text), text


@pytest.mark.parametrize("command", [["-m", "linter"], ["env/bin/lint"]])
def test_an_installed_programs_package_is_the_users_code(python, command):
    install("linter/__init__.py", "import busy\nbusy.spin(0.05)\ndef main():\n    check()\n")
    with open("env/site-packages/linter/__init__.py", "a") as source:
        source.write("def check():\n    busy.spin(0.3)\n")
    install("linter/__main__.py", "import linter\nlinter.main()")
    Path("env/bin").mkdir()
    write_script("from linter import main\nmain()", "env/bin/lint")
    summary = record(python, *command)
    assert summary["own_lines"][0]["name"] == "check"
    assert "goes to check (linter/__init__.py:6) `busy.spin(0.3)`" in " ".join(texts(summary))


def test_the_server_that_hosts_the_users_code_is_passed_over():
    host = "<module> env/bin/serve:8;run /server/main.py:1"
    stacks = {
        "<module> env/bin/serve:3;[import server]": 5,
        f"{host};view app.py:2": 15,
        f"{host};App.handle /web/app.py:4;render /web/pages.py:1": 80,
    }
    assert "goes to render (web/pages.py), under App.handle (web/app.py:4)" in folded_report(stacks)


def test_forked_workers_do_not_belong_to_the_line_that_forked_them(python):
    source = """
        import busy, multiprocessing
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(busy.spin, [0.25, 0.25])
        """
    summary = record(python, write_script(source))
    assert summary["own_lines"][0]["name"] == "spin"
    assert any("goes to spin (busy.py:" in text for text in texts(summary))


def test_a_function_that_was_sent_to_a_worker_has_its_source(python):
    source = """
        import os, time
        def crunch():
            return sum(range(30_000_000))
        crunch.__code__ = crunch.__code__.replace(co_filename="<dynamic-code>")
        os.wait() if os.fork() else crunch()
        """
    line = record(python, write_script(source))["own_lines"][0]
    assert (Path(line["file"]).name, line["source"]) == ("app.py", "return sum(range(30_000_000))")


def test_garbage_collection_and_shutdown_are_blamed_on_no_line():
    text = folded_report(
        {
            "main app.py:2;load app.py:7": 20,
            "main app.py:2;load app.py:7;[garbage collection]": 30,
            "main app.py:3;gc_collect python.so;[garbage collection]": 16,
            "[interpreter shutdown];[garbage collection]": 34,
        }
    )
    findings = [" ".join(part.split()) for part in text.split("\n\n")[1].split("•")[1:]]
    assert [finding[:45] for finding in findings] == [
        "Interpreter shutdown takes 34% of the CPU tim",
        "Garbage collection takes 30% of the CPU time.",
        "20% of the CPU time goes to load (app.py:7).",
        "16% of the CPU time goes to main (app.py:3), ",
    ]
    assert "load" not in findings[1]


def test_the_function_that_sets_off_many_collections_is_named(python):
    source = """
        def build():
            return [[[i]] for i in range(300_000)]
        __import__("gc").set_threshold(100, 1)
        kept = build()
        """
    findings = record(python, write_script(source))["findings"]
    [text] = [finding["text"] for finding in findings if finding["id"] == "garbage_collection"]
    assert "made under build (app.py:2)" in text


def test_a_slow_start_is_a_tree_of_imports():
    plots = "<module> app.py:1;[import plots];<module> /plots/__init__.py:1;[import plots.core]"
    stacks = {
        plots: 15,
        f"{plots};<module> /plots/core.py:1;[import arrays]": 45,
        "<module> app.py:2;[import tables]": 30,
        "<module> app.py:3": 10,
    }
    text = folded_report(stacks)
    assert "• Imports take 90% of the CPU time (900 ms): plots 600 ms, tables 300 ms.\n" in text
    tree = text.split("\nImports")[1].split("\n\n")[0].splitlines()[2:]
    assert [row.split("ms  ")[1] for row in tree] == ["plots", "  arrays", "tables"]


def test_work_that_a_module_does_as_it_is_imported_comes_before_the_import():
    build = "<module> app.py:1;[import table];<module> table.py:9;build table.py:3"
    assert (
        "• 80% of the CPU time goes to build (table.py:3)"
        in folded_report({build: 80, "<module> app.py:1;[import json]": 20})
        .split("\n\n")[1]
        .splitlines()[0]
    )
