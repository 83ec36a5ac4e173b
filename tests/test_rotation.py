import contextlib
import gzip
import os
import subprocess
from pathlib import Path

import pytest

import consumers
from chance import margin
from harness import (
    ENVIRONMENT,
    FIXTURES,
    VMPROF,
    WINDOWS,
    folded,
    report,
    run,
    vmprof,
    wait_until,
    write_script,
)
from pyroscope import StandIn

SERVICE = """
    import os, subprocess, sys, time
    from pathlib import Path
    def serve():
        while not os.path.exists("stop"):
            sum(range(20000))
    if hasattr(os, "fork"):
        child = os.fork()
    else:
        child = not sys.argv[1:] and subprocess.Popen([sys.executable, __file__, "child"])
    serve()
    if not child:
        Path("child_cpu").write_text(str(time.process_time()))
        sys.exit()
    os.wait() if hasattr(os, "fork") else child.wait()
    cpu = time.process_time() + float(Path("child_cpu").read_text())
    print(cpu, "VMPROF_PUSH_CREDENTIALS" in os.environ)
"""


def pieces(pattern="*"):
    return sorted(Path("profiles").glob(f"app.2{pattern}.vmprof"))


@contextlib.contextmanager
def service(python, *flags, env=None):
    """Runs until the block ends. Then the process has `cpu`, `saw_secret` and `errors`."""
    os.makedirs("profiles", exist_ok=True)
    command = [VMPROF, "record", "-o", "profiles/app.vmprof", *flags]
    process = subprocess.Popen(
        [*command, "--", python.executable, write_script(SERVICE)],
        env={**ENVIRONMENT, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        yield process
    finally:
        Path("stop").touch()
        output, process.errors = process.communicate(timeout=60)
    assert process.returncode == 0, process.errors
    process.cpu, process.saw_secret = float(output.split()[0]), output.split()[1] == "True"


def cpu_sent(server):
    bodies = [each for each in server.accepted if b"thread_state" not in gzip.decompress(each.body)]
    tables = [consumers.pprof_functions(request.saved()) for request in bodies]
    return sum(own for table in tables for own, _ in table.values()) / 1e9


def cpu_on_disk():
    return pytest.approx(sum(seconds for _, seconds in folded("profiles")), abs=1e-4)


def test_pieces_stand_alone_and_add_up_to_the_run(python):
    with service(python, "--rotate", "1") as process:
        wait_until(lambda: len(pieces()) >= 3)
    assert not process.errors
    assert sorted(Path("profiles").iterdir()) == pieces()
    assert "serve" in {function["name"] for function in report(pieces()[1])["functions"]}
    whole = report("profiles")
    assert whole["complete"]
    exiting = 0.3 if WINDOWS else 0.1  # comes after the program has read its clock
    assert whole["cpu_seconds"] == pytest.approx(process.cpu, abs=margin(process.cpu) + exiting)


def test_the_cap_deletes_old_pieces_only_and_sent_ones_first(python):
    os.mkdir("profiles")
    old = [f"app.2020010{day}T000000Z{'.unsent' * (day == 1)}.vmprof" for day in range(1, 6)]
    others = ["app.notes.vmprof", "web.20200101T000000Z.vmprof", "app.20200101T000000Z.vmprof.gz"]
    for name in old + others:
        Path("profiles", name).write_bytes(bytes(300_000))
    with service(python, "--max-disk", "1M"):
        pass
    assert [path.name for path in pieces()[:-1]] == [old[0], old[4]]
    assert all(Path("profiles", name).exists() for name in others)


def test_a_file_that_fills_its_share_of_the_cap_is_rotated_early(python):
    os.mkdir("profiles")
    old = Path("profiles/app.20200101T000000Z.vmprof")
    old.write_bytes(bytes(48 * 1024))
    with service(python, "--max-disk", "64K", "--rotate", "1000", "-p", "0.0002"):
        wait_until(lambda: not old.exists())
    assert len(pieces()) >= 2
    assert pieces()[0].stat().st_size >= 8 * 1024
    assert sum(path.stat().st_size for path in pieces()) <= 64 * 1024


def test_what_a_killed_run_left_becomes_a_piece(python):
    os.mkdir("profiles")
    run(FIXTURES / "synthesize", "profiles/app.vmprof")
    left = Path("profiles/app.vmprof").read_bytes()
    with service(python, "--rotate", "60"):
        pass
    assert [path.read_bytes() == left for path in pieces()] == [True, False]


def test_pushing_survives_an_outage_and_keeps_its_secret(python):
    with StandIn() as server:
        server.statuses = [503]
        flags = ["--push", server.url, "--service", "shop", "--rotate", "1"]
        with service(python, *flags, env={"VMPROF_PUSH_CREDENTIALS": "me:sesame"}) as process:
            wait_until(lambda: len(server.accepted) >= 3)
            for name in ("cmdline", "environ"):
                assert b"sesame" not in Path(f"/proc/{process.pid}/{name}").read_bytes()
        vmprof("push", "--server", server.url, "--service", "shop", "profiles")  # if time ran out
    assert not process.saw_secret
    assert process.errors.count("HTTP 503") == 1
    assert "Authorization" in server.accepted[0].headers
    assert not pieces("*unsent*")
    assert cpu_sent(server) == cpu_on_disk()


def test_a_hung_server_holds_up_nothing_and_loses_nothing(python):
    with StandIn() as hung:
        hung.awake.clear()
        with service(python, "--push", hung.url, "--service", "shop", "--rotate", "1") as process:
            wait_until(lambda: len(pieces()) >= 3)
    assert f"unsent files stay on disk ({len(pieces())})" in process.errors
    assert pieces("*unsent") == pieces()
    with StandIn() as server:
        vmprof("push", "--server", server.url, "--service", "shop", "profiles")
    assert cpu_sent(server) == cpu_on_disk()


def test_the_exit_status_passes_through(python):
    vmprof("record", "--rotate", "5", "--", python.executable, "-c", "exit(7)", status=7)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rotate 0", "--rotate takes a number"),
        ("--max-disk 5", "--max-disk takes a size"),
        ("--max-disk 5Gigs", "--max-disk takes a size"),
        ("--rotate 5 -o a.folded", "only a .vmprof file"),
        ("--service shop", "--service needs --push"),
        ("--push nowhere --service shop", "must begin with"),
    ],
)
def test_bad_settings_stop_before_the_command_runs(flags, cause):
    result = vmprof("record", *flags.split(), "--", "touch", "ran", status=None)
    [line] = result.stderr.splitlines()
    assert result.returncode
    assert cause in line
    assert not os.listdir()
