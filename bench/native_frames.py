"""Times the native unwinder and symbol look-ups. Run it with a Python that has numpy."""

import os
import platform
import subprocess
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VMPROF_BUILD", ROOT / "build" / "release"))


def libraries() -> list[str]:
    """Each library to time, followed by one of its functions."""
    found = ["libc.so.6", "qsort", "libz.so.1", "deflate"]
    for path in list(Path(sysconfig.get_config_var("LIBDIR")).glob("libpython3.*.so.1.0"))[:1]:
        found += [str(path), "PyList_Sort"]
    for path in Path(sysconfig.get_path("platlib")).glob("numpy.libs/libscipy_openblas64*"):
        found += [str(path), "scipy_cblas_dgemm64_"]
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/native_frames"
        includes = [f"-I{ROOT}/src", f"-I{ROOT}/src/unwind/{platform.machine()}"]
        inputs = [str(ROOT / "bench" / "native_frames.c"), str(BUILD / "libvmprof.a"), "-ldl"]
        subprocess.run(
            ["cc", "-O2", "-D_GNU_SOURCE", *includes, *inputs, "-o", program], check=True
        )
        subprocess.run([program, *libraries()], check=True, timeout=60)


if __name__ == "__main__":
    main()
