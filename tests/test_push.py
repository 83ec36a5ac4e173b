import base64
import gzip
import os
import re
import socket
from pathlib import Path

import pytest

import consumers
from harness import FIXTURES, folded, run, vmprof
from pyroscope import StandIn

UNSENT = "app.20270101T120000Z.unsent.vmprof"


@pytest.fixture
def server():
    with StandIn() as stand_in:
        yield stand_in


def synthesize(name="in.vmprof", *settings):
    run(FIXTURES / "synthesize", name, *settings)
    return name


def push(url, *arguments, **options):
    return vmprof("push", "--server", url, "--service", "shop", *arguments, **options)


def seconds_in(requests):
    functions = (consumers.pprof_functions(request.saved()) for request in requests)
    return sum(own for table in functions for own, _ in table.values()) / 1e9


def seconds_of(profile, *flags):
    return pytest.approx(sum(seconds for _, seconds in folded(profile, *flags)))


def test_cpu_and_wall_time_arrive_apart(server):
    profile = synthesize()
    push(f"{server.url}/base/", "--tag", "region=eu west&1", "--tag=v=2", "--tenant=t1", profile)
    cpu, wall = server.accepted
    assert cpu.path == "/base/ingest"
    assert cpu.query == {
        "format": "pprof",
        "spyName": "vmprof",
        "name": "shop{region=eu west&1,v=2}",
        "from": "1700000000",
        "until": "1700000004",
    }
    assert cpu.headers["X-Scope-OrgID"] == "t1"
    assert "Authorization" not in cpu.headers
    assert b"wall" not in gzip.decompress(cpu.body)
    assert seconds_in([cpu]) == seconds_of(profile)
    assert seconds_in([wall]) == seconds_of(profile, "--wall")


def test_labels_take_the_form_that_the_server_demands(server):
    push(server.url, synthesize("in.vmprof", "hostile=1", "waits=0"))
    tags = consumers.pprof(server.accepted[0].saved(), "-tags")
    keys = re.findall(r"^ *(.*): Total", tags, re.M)
    assert len(keys) > 2
    assert all(re.fullmatch(r"(route|user)\w*", key, re.ASCII) for key in keys)


def test_a_large_profile_goes_in_parts_and_resumes_where_it_failed(server):
    synthesize(UNSENT, "samples=30000", "stacks=30000", "waits=0")
    server.statuses = [200, 503]
    assert "HTTP 503" in push(server.url, ".", status=1).stderr
    assert os.listdir() == [UNSENT.replace("unsent", "unsent1")]
    push(server.url, ".")
    [sent] = os.listdir()
    assert sent == UNSENT.replace(".unsent", "")
    assert "No file there is marked as unsent" in push(server.url, ".").stdout
    cpu = [request for request in server.accepted if b"wall" not in gzip.decompress(request.body)]
    assert len(cpu) > 1
    assert seconds_in(cpu) == seconds_of(sent)


def test_a_refused_file_does_not_hold_up_the_others(server):
    Path("a.folded").write_text("main 1000\n")
    Path("junk").write_bytes(b"\1\2\3")
    server.statuses, server.reply = [422], lambda _: "too \033[2Jold"
    result = push(server.url, synthesize(UNSENT), "junk", "a.folded", status=1)
    assert "HTTP 422: too \\x1b[2Jold" in result.stderr
    assert result.stdout == "Pushed 1 of 3.\n"
    assert Path(UNSENT).exists()


def test_a_dead_server_gets_one_line_and_the_file_stays():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        [line] = push(url, synthesize(UNSENT), synthesize(), status=1).stderr.splitlines()
    assert "connect" in line
    assert Path(UNSENT).exists()


def test_credentials_come_from_the_environment_or_a_file(server):
    Path("a.folded").write_text("main 1000\n")
    Path("key").write_bytes(b"\xef\xbb\xbfBearer sesame\r\n")
    env = {"VMPROF_PUSH_CREDENTIALS": "me:open sesame"}
    push(server.url, "a.folded", env=env)
    push(server.url, "--credentials", "key", "a.folded", env=env)
    assert [request.headers["Authorization"] for request in server.accepted] == [
        "Basic " + base64.b64encode(b"me:open sesame").decode(),
        "Bearer sesame",
    ]


@pytest.mark.parametrize("status", [307, 400, 401, 500])
@pytest.mark.parametrize("secret", ["me:sesame", "Bearer sesame"])
def test_credentials_are_neither_quoted_nor_redirected(server, status, secret):
    server.statuses, server.reply = [status], lambda request: request.headers["Authorization"]
    result = push(server.url, synthesize(), env={"VMPROF_PUSH_CREDENTIALS": secret}, status=1)
    assert f"HTTP {status}" in result.stderr
    assert not re.search("sesame|Basic", result.stderr)
    assert not server.accepted


def test_tls_checks_the_certificate():
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
    request += "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    run(consumers.program("openssl"), *request.split())
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("ca.pem").read_text())
    with StandIn("both.pem") as server:
        assert "certificate" in push(server.url, synthesize(), status=1).stderr
        assert not server.accepted
        push(server.url, "--ca-file", "ca.pem", "in.vmprof")
        assert len(server.accepted) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--server", "http://me:sesame@{}"], "process list"),
        (["--server", "{}"], "must begin with https://"),
        (["--server", "http://{}/?key=sesame"], "and no more"),
        (["--service", "a,b"], "--service takes"),
        (["--tag", "a=b,c=d"], "--tag takes"),
        (["--tag", "__name__=x"], "--tag takes"),
        (["--tenant", "a\r\nX: y"], "--tenant takes"),
        (["--credentials", "me:sesame"], "cannot read the file"),
        (["--credentials", "in.vmprof"], "must be one line"),
    ],
)
def test_bad_settings_get_one_line_and_send_nothing(server, words, cause):
    words = [word.format(f"127.0.0.1:{server.server_port}") for word in words]
    [line] = push(server.url, *words, synthesize(), status=1).stderr.splitlines()
    assert cause in line
    assert "sesame" not in line
    assert not server.accepted
