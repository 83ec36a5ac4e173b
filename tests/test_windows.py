"""What is particular to Windows. The other files run there too, but for the skips of wine.py."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import wine
from harness import (
    BUILD,
    FIXTURES,
    ROOT,
    VMPROF,
    WINDOWS,
    WINE,
    folded,
    report,
    run,
    vmprof,
    write_script,
)
from install_peers import CACHE
from installed import names, share, vm_frames
from pyroscope import StandIn

pytestmark = pytest.mark.skipif(not WINDOWS, reason="is for `make test-windows`")
DLL_FOLDER = {"WINEPATH": str(VMPROF.parent)}
WORK = """
def work():
    total = 0
    for i in range(3_000_000):
        total += i
"""


def test_a_thousand_recordings_amid_threads_that_allocate_and_load():
    run(FIXTURES / "restless_static", 1000, timeout=600)
    owners = {"allocate": "allocating", "load_library": "loading", "start_thread": "spawning"}
    stacks = folded("out.vmprof", "--wall")
    for stack, _ in stacks:
        frames = names(stack)
        jobs = [name for name in frames if name in owners.values()]
        if "work" in frames:
            assert frames[frames.index("work") + 1] == jobs[0]
            assert {owners.get(name, jobs[0]) for name in frames} == {jobs[0]}, stack
        else:
            assert not jobs, stack
    assert all(share(stacks, job) > 0.05 for job in owners.values())


@pytest.mark.parametrize("library", ["static", "shared"])
@pytest.mark.core
def test_a_program_with_the_library_is_recorded(library):
    vmprof("record", "-o", "out.vmprof", "--", FIXTURES / f"first_{library}", env=DLL_FOLDER)
    assert share(folded("out.vmprof"), lambda stack: "fib (fib.my:2)" in stack) > 0.5
    assert report("out.vmprof")["complete"]


@pytest.mark.core
def test_safe_points_on_a_second_thread():
    vmprof("record", "-o", "out.vmprof", "--", FIXTURES / "safe_points_shared", env=DLL_FOLDER)
    stacks = folded("out.vmprof")
    heavy = share(stacks, lambda stack: vm_frames(stack, ".toy") == [("root", 7), ("heavy", 5)])
    assert heavy > 0.3


def test_a_file_that_is_no_program_is_named():
    Path("old.vmprof").write_text("kept")
    Path("notes.txt").write_text("no program")
    result = vmprof("record", "-o", "old.vmprof", "--", "./notes.txt", status=126)
    assert "cannot run ./notes.txt" in result.stderr
    assert Path("old.vmprof").read_text() == "kept"


def test_a_python_without_the_extension_is_told_what_to_install(python):
    shutil.copytree(VMPROF.parent, "other", ignore=shutil.ignore_patterns("*.pyd"))
    other = wine.launcher(Path("other/vmprof.exe").resolve(), WINE)
    command = [python.executable, "-c", "print('ran')"]
    result = run(other, "record", "--", *command, env={"PYTHONPATH": ""})
    assert result.stdout == "ran\n"
    assert "vmprof-next is not installed for" in result.stderr


def test_an_output_that_fails_is_reported_once_and_the_program_runs_on(python):
    script = write_script("""
        import os, vmprof
        from work import spin
        reader, writer = os.pipe()
        vmprof.enable(writer)
        os.close(reader)
        spin(0.6)
        print("done")
    """)
    result = python(script)
    assert result.stdout == "done\n"
    assert result.stderr.count("runs on") == 1


def test_recordings_leave_no_handle_behind(python):
    script = write_script("""
        import ctypes, threading, vmprof
        def record():
            with vmprof.record("out.vmprof"):
                thread = threading.Thread(target=sum, args=[range(100_000)])
                thread.start()
                thread.join()
        def count_handles():
            ask, flags = ctypes.windll.kernel32.GetHandleInformation, ctypes.c_ulong()
            return sum(bool(ask(handle, ctypes.byref(flags))) for handle in range(4, 2000, 4))
        record()
        before = count_handles()
        for _ in range(30):
            record()
        print(count_handles() - before)
    """)
    assert int(python(script).stdout) < 5


@pytest.mark.parametrize("command", [["cmd", "/c", "exit"], [None, "-I", "-c", "pass"]])
@pytest.mark.core
def test_what_cannot_be_entered_keeps_its_status_and_the_old_profile(python, command):
    Path("out.vmprof").write_text("kept")
    command = [word or python.executable for word in command]
    result = vmprof("record", "-o", "out.vmprof", "--", *command)
    assert result.stderr == "vmprof: nothing was recorded\n"
    assert Path("out.vmprof").read_text() == "kept"


def test_shares_of_threads_with_unequal_work(python):
    script = write_script("""
        import json, threading, time, zlib
        data = bytes(range(256)) * 2000
        used = {}
        def until(name, seconds, step):
            while time.thread_time() < seconds:
                step()
            used[name] = time.thread_time()
        def in_python(): until("in_python", 1.5, lambda: sum(i * i for i in range(100_000)))
        def in_native(): until("in_native", 1.0, lambda: zlib.compress(data * 8))
        def in_bursts():
            until("in_bursts", 0.5, lambda: (zlib.compress(data * 4), time.sleep(0.01)))
        threads = [threading.Thread(target=f) for f in (in_python, in_native, in_bursts)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print(json.dumps(used))
    """)
    used = json.loads(python.record(script).stdout)
    stacks = [(stack, time) for stack, time in folded("out.vmprof") if "until" in names(stack)]
    for name, seconds in used.items():
        assert share(stacks, name) == pytest.approx(seconds / sum(used.values()), abs=0.05)
    assert share(stacks, "deflate") > 0.3
    assert share(stacks, "[unknown frames]") == 0


def test_names_and_lines_come_from_a_pdb(python):
    source = """\
        static __attribute__((noinline)) void hidden(void) {
            for (volatile long i = 0; i < 1000000000; i++) {}
        }
        __declspec(dllexport) int entry(void) { hidden(); return 1; }
    """
    zig = run(ROOT / "scripts" / "install-zig", CACHE, timeout=600).stdout.strip()
    run(zig, "cc", "-target", "x86_64-windows-gnu", "-O1", "-g", "-c", write_script(source, "a.c"))
    run(zig, "lld-link", "-dll", "-noentry", "-nodefaultlib", "-debug", "a.obj")
    python.record("-c", "import ctypes; ctypes.CDLL('./a.dll').entry()")
    functions = {each["name"]: each for each in report("out.vmprof")["functions"]}
    assert functions["hidden"]["file"].endswith("a.c")
    assert functions["entry"]["line"] == 4


@pytest.mark.core
def test_children_and_unicode_paths(python):
    folder = Path("größe 日本語")
    folder.mkdir()
    source = f"""{WORK}
if __name__ == "__main__":
    import multiprocessing, sys, vmprof
    print(sys.argv[1:] == ['a "b" c\\\\', "", "ñ"])
    child = multiprocessing.Process(target=work)
    child.start()
    child.join()
    print(vmprof.get_profile_path())
"""
    script, output = write_script(source, folder / "ä.py"), folder / "résultat.vmprof"
    result = python.record(script, 'a "b" c\\', "", "ñ", output=output)
    assert result.stdout.split("\n")[0] == "True"
    assert "日本語\\résultat.vmprof" in result.stdout
    assert any("日本語\\ä.py" in stack[-1] for stack, _ in folded(output) if "work" in names(stack))
    python("-c", f"import vmprof; vmprof.read_profile({str(output)!r})")


@pytest.mark.parametrize(("ending", "status"), [("os._exit(3)", 3), ("sys.exit(4)", 4)])
@pytest.mark.core
def test_ending_amid_running_threads(python, ending, status):
    source = f"""{WORK}
import _thread, os, sys, zlib
def forever():
    while True:
        zlib.compress(bytes(1 << 20))
_thread.start_new_thread(forever, ())
work()
{ending}
"""
    python.record(write_script(source), status=status)
    assert report("out.vmprof")["complete"]
    assert share(folded("out.vmprof"), "work") > 0


def test_the_wheel_installs_and_records(python):
    builder = [ROOT / "scripts" / "build-windows-wheel", sys.executable]
    tag = python.name.replace("cpython3.", "cp3")
    run(*builder, f"{python.executable}.exe", tag, BUILD / "wheel", timeout=900)
    [wheel] = (BUILD / "wheel").glob("*-win_amd64.whl")
    clean = {"PYTHONPATH": ""}
    own_python = python.make_environment("env")
    python("-m", "pip", "--python", own_python, "install", "--no-index", wheel, env=clean)
    own_vmprof = wine.launcher(own_python.with_name("vmprof.exe"), WINE)
    script = write_script(f"{WORK}work()")
    assert "work" in run(own_python, "-m", "vmprof", script, env=clean).stdout
    run(own_python, "-m", "vmprof", "-o", "out.prof", script, env=clean)
    show = own_python.with_name("vmprofshow.exe")
    assert "work" in run(WINE, show, "out.prof", "tree", env=clean).stdout
    run(own_vmprof, "record", "--", own_python, script, env=clean)
    assert share(folded("profile.vmprof"), "work") > 0.3


@pytest.mark.core
@pytest.mark.parametrize("command", ["attach", "dump"])
def test_attaching_is_refused_by_name(command):
    assert "attaching to a running process" in vmprof(command, 4, status=1).stderr
    assert not list(Path().iterdir())


def test_the_page_of_web_is_named(python):
    result = python("-m", "vmprof", "--web", write_script(f"{WORK}work()"))
    [page] = re.findall(r"[A-Z]:\\.*\.html", result.stdout + result.stderr)
    python("-c", f"import os; assert os.path.getsize({page!r}) > 10_000; os.remove({page!r})")


def test_a_push_without_libcurl_is_refused_by_name():
    run(FIXTURES / "synthesize", "in.vmprof")
    with StandIn() as server:
        result = vmprof("push", "--server", server.url, "--service", "shop", "in.vmprof", status=1)
    assert "pushing needs libcurl" in result.stderr


def test_a_vm_is_built_against_the_installed_library():
    run("cmake", "--install", BUILD, "--prefix", "prefix")
    write_script(
        f"""
        cmake_minimum_required(VERSION 3.18)
        project(first C)
        find_package(vmprof 1 REQUIRED)
        foreach(library vmprof static)
          add_executable(first_${{library}} {ROOT}/examples/first.c)
          target_link_libraries(first_${{library}} PRIVATE vmprof::${{library}})
          add_custom_command(TARGET first_${{library}} POST_BUILD
                             COMMAND cp $<TARGET_FILE:vmprof::${{library}}> .)
        endforeach()
        """,
        "CMakeLists.txt",
    )
    toolchain = ROOT / "cmake" / "toolchains" / "windows-x86_64.cmake"
    run("cmake", "-B", "out", "--toolchain", toolchain, f"-DCMAKE_PREFIX_PATH={Path.cwd()}/prefix")
    run("cmake", "--build", "out")
    for program in ("out/first_vmprof.exe", "out/first_static.exe"):
        vmprof("record", "--", Path(program).resolve())
        assert share(folded("profile.vmprof"), "fib") > 0.5


@pytest.mark.core
def test_nothing_that_takes_a_lock_is_called_while_a_thread_is_suspended():
    safe = {
        *("memcpy", "memmove", "memset", "memcmp", "memchr", "strlen", "strnlen", "strcmp"),
        *("GetCurrentProcess", "GetCurrentThreadId", "RtlCaptureContext", "_tls_used"),
        *("SuspendThread", "GetThreadContext", "ResumeThread", "VirtualQuery", "ReadProcessMemory"),
        "___chkstk_ms",  # the compiler's own, which touches the pages of a large frame
        # Made for it, in files that also do other things.
        *("vp_modules_find", "vp_images_enter", "vp_images_find", "vp_images_leave"),
        *("vp_monotonic_ns", "vp_process_id", "vp_clock_charge", "vp_thread_cpu_ns"),
        *("vp_py_find_lock_holder", "vp_modules_find_in", "vp_clock_rearm", "vp_clocks_set_period"),
        # Called only before a thread is suspended, or after it is resumed.
        *("vp_known_get", "vp_known_lock", "vp_known_unlock", "vp_system_function"),
        *("vp_wait_on", "vp_wake_all", "_errno", "vp_signals_hold", "vp_signals_release"),
        # An interrupt calls these only for a collector in another process.
        *("vp_clock_start", "vp_clock_stop"),
    }
    marks = ("/* Runs in the signal handler. */", "/* Runs while a thread is suspended. */")
    defined, wanted = set(), {}
    objects = (BUILD / "CMakeFiles").glob("*.dir/src/**/*.c.obj")
    marked = {path for path in ROOT.glob("src/**/*.c") if path.read_text().startswith(marks)}
    symbols = run("x86_64-w64-mingw32-nm", "-gPA", *objects).stdout
    for file, name, kind in re.findall(r"\.dir/(.*)\.obj: (\S+) (\w)", symbols):
        if kind in "BDR" or (ROOT / file in marked and kind != "U"):
            defined.add(name)
        elif ROOT / file in marked:
            wanted[name.removeprefix("__imp_")] = file
    assert "vp_hold" in defined
    assert {name: file for name, file in wanted.items() if name not in safe | defined} == {}


@pytest.mark.core
def test_the_sources_use_nothing_that_mingw_has_and_msvc_lacks():
    """Beyond what the build refuses by -Wpedantic."""
    lacking = re.compile(
        r"\b(__attribute__|__builtin_\w+|__atomic_\w+|__typeof__|__int128|__asm__|__thread)\b"
        r"|\b(ssize_t|pid_t|mode_t|max_align_t|PATH_MAX|strn?casecmp|strtok_r|S_IS[A-Z]+)\b"
        r"|\[static |#include <(unistd|pthread|strings|dirent|getopt|libgen|sys/time)\.h>"
    )
    with_both_spellings = {"compiler.h", "sections.h", "vmprof.h"}
    used = run("ninja", "-C", BUILD, "-t", "deps").stdout.split()
    files = {Path(word) for word in used if word.startswith(f"{ROOT}/src/")}
    files = [file for file in files if file.exists() and file.name not in with_both_spellings]
    assert len(files) > 200
    assert [(f.name, found[0]) for f in files if (found := lacking.search(f.read_text()))] == []
