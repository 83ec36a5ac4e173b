import base64
import gzip
import os
import re
import socket
from pathlib import Path

import pytest

import consumers
from harness import FIXTURES, folded, report, run, vmprof
from pyroscope import StandIn, failure

UNSENT = "app.20270101T120000Z.unsent.vmprof"
START = 1_700_000_000  # of every synthetic profile


@pytest.fixture
def server():
    with StandIn() as stand_in:
        stand_in.oldest = START - 1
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
    server.statuses, server.reply = [422], lambda _: "invalid_argument: \033[2Jbad"
    result = push(server.url, synthesize(UNSENT), "junk", "a.folded", status=1)
    assert "HTTP 422: invalid_argument: \\x1b[2Jbad" in result.stderr
    assert result.stdout == "Pushed 1 of 3.\n"
    assert Path(UNSENT).exists()


def total(requests, wall=False):
    chosen = (request for request in requests if request.is_wall == wall)
    return sum(sample.seconds for request in chosen for sample in request.samples)


def test_a_profile_larger_than_the_burst_arrives_whole(server):
    Path("a.folded").write_text("".join(f"f{number:0600} 1000\n" for number in range(9000)))
    push(server.url, "a.folded")
    assert total(server.accepted) == pytest.approx(9)


@pytest.mark.parametrize("status", [422, 429])
def test_the_rate_limit_is_waited_out(server, status):
    server.statuses = [status]
    server.reply = lambda _: failure("resource_exhausted", "push rate limit exceeded")[1]
    push(server.url, synthesize())
    assert total(server.accepted) == seconds_of("in.vmprof")


def test_a_passing_fault_leaves_the_rest_for_later(server):
    later = synthesize(UNSENT.replace("T12", "T13"))
    server.statuses, server.reply = [422], lambda _: failure("unavailable", "no ingester")[1]
    synthesize(UNSENT)
    assert "unavailable: no ingester" in push(server.url, ".", status=1).stderr
    assert not server.accepted
    assert sorted(os.listdir()) == [UNSENT, later]
    assert push(server.url, ".").stdout == "Pushed 2 of 2.\n"


def test_a_long_recording_goes_minute_by_minute_and_its_old_part_is_named(server):
    profile = synthesize("in.vmprof", "samples=200000", "stacks=50", "threads=1", "processes=1")
    push(server.url, profile)
    starts = sorted({request.start for request in server.accepted})
    assert len(starts) == round(report(profile)["wall_seconds"] / 60) > 3
    assert total(server.accepted) == seconds_of(profile)
    assert total(server.accepted, wall=True) == seconds_of(profile, "--wall")
    recent = [request for request in server.accepted if request.start >= starts[2]]
    server.accepted, server.oldest = [], starts[1] + 1
    assert "its first 2 min are too old" in push(server.url, profile, status=1).stderr
    assert [request.body for request in server.accepted] == [request.body for request in recent]


def test_an_old_file_is_called_so_and_can_be_sent_once_the_server_allows(server):
    tag = f"--tag=note={'x' * 1000}"
    server.oldest = START + 3600
    synthesize(UNSENT)
    assert "it is too old for the server" in push(server.url, tag, ".", status=1).stderr
    server.oldest, server.newest = START - 3600, START - 1
    errors = push(server.url, tag, ".", status=1).stderr
    assert "outside of ingestion window" in errors and "too old" not in errors
    server.newest = START + 1
    push(server.url, ".")
    assert total(server.accepted) == seconds_of(UNSENT.replace(".unsent", ""))


@pytest.mark.parametrize(("tags", "kept"), [(22, {"route", "user"}), (23, {"route"}), (24, set())])
def test_labels_that_the_server_has_no_room_for_are_left_out(server, tags, kept):
    options = [f"--tag=t{number}=x" for number in range(tags)]
    errors = push(server.url, *options, synthesize(), "in.vmprof").stderr
    assert errors.count("left out") == (len(kept) < 2)
    samples = [sample for request in server.accepted for sample in request.samples]
    assert {key for sample in samples for key in sample.labels} == {*kept, "thread_state"}
    assert total(server.accepted) / 2 == seconds_of("in.vmprof")


@pytest.mark.parametrize("depth", [1000, 1001, 5000])
def test_a_deep_stack_keeps_its_root_and_its_leaf(server, depth):
    frames = [f"f{number}" for number in range(depth)]
    Path("a.folded").write_text(f"{';'.join(frames)} 1000\n")
    push(server.url, "a.folded")
    [sample] = server.accepted[0].samples
    assert sample.frames == (
        frames if depth == 1000 else [*frames[:499], "[truncated]", *frames[-500:]]
    )


def test_a_link_among_the_pieces_is_not_followed(server):
    os.mkdir("profiles")
    os.symlink(Path(synthesize()).resolve(), Path("profiles", UNSENT))
    assert "symbolic link" in push(server.url, "profiles", status=1).stderr
    assert not server.accepted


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
        server.oldest = START - 1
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
        ([f"--tag=t{number}=x" for number in range(25)], "room for 24 tags"),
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
