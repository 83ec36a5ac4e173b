"""Lets the tests, which run on Linux, start the programs of a build for Windows."""

import os
import shlex
from pathlib import Path


def launcher(program, wine):
    """A script that runs `program`, named like it but for ".exe".

    Among its arguments, other such scripts give way to their programs.
    """
    script = Path(program).with_suffix("")
    text = f"""#!/bin/sh
[ -z "$PYTHONPATH" ] || PYTHONPATH=$(echo "$PYTHONPATH" | sed 's|:/|;/|g')
for word; do
    shift
    [ -f "$word.exe" ] && set -- "$@" "$word.exe" || set -- "$@" "$word"
done
export PYTHONUTF8=1
exec {shlex.quote(wine)} {shlex.quote(str(program))} "$@"
"""
    if not script.exists() or script.read_text() != text:
        draft = script.with_suffix(f".{os.getpid()}")
        draft.write_text(text)
        draft.chmod(0o755)
        draft.replace(script)
    return script
