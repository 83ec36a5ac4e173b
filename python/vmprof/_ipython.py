"""%vmprof and %%vmprof, once `%load_ext vmprof` has been run."""

from __future__ import annotations

import ast
import base64
import gzip
import html
import linecache
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import CO_COROUTINE
from pathlib import Path
from types import CodeType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import display

import _vmprof  # noqa: F401  (loaded now, to keep its import out of the profile)
import vmprof
from vmprof import _capture, _command, _profile

# The shell's own frames, which lie under every cell.
SHELL = [
    r"[/\\](IPython|ipykernel|traitlets)[/\\]",
    r"vmprof[/\\]_ipython\.py",
    "^<frozen runpy>",
    "^builtin_(exec|eval)",
]
KERNEL = [r"[/\\](tornado[/\\]|ipykernel_launcher)"]
# A kernel runs each cell as a task of its own event loop, which matters only if the cell awaits.
LOOP = [
    r"[/\\]asyncio[/\\](base_)?events\.py",
    r"^(\[task |context_run$|gen_send|task_(step|wakeup)|TaskStepMethWrapper)",
]
# What IPython makes of a line or a cell with our magic.
MAGIC_CALL = re.compile(r"get_ipython\(\)\.run_(?:line|cell)_magic\(('vmprof', .*)\)$")
# A notebook keeps a page for each cell, so that is stored compressed.
UNPACKER = """<script>
const packed = new Blob([Uint8Array.from(atob("%s"), (letter) => letter.charCodeAt(0))]);
new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text().then((page) => {
  document.open();
  document.write(page);
  document.close();
});
</script>"""


def _is_the_shells(thread: threading.Thread) -> bool:
    """A kernel marks its own threads, for debuggers to leave alone."""
    return getattr(thread, "pydev_do_not_trace", False) or thread.name.startswith("IPython")


@magics_class
class ProfilerMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        if self._is_kernel():
            shell.input_transformers_post.append(self._await_where_needed)

    @no_var_expand
    @line_cell_magic
    def vmprof(self, line: str, cell: str | None = None) -> Any:
        """Profiles a statement or a cell, and shows the viewer.

        %vmprof [-o FILE] [-p SECONDS] [--wall] [--heap] statement
        %%vmprof [-o FILE] [-p SECONDS] [--wall] [--heap]

        -o FILE     also keep the profile; the ending picks the format
        -p SECONDS  CPU time between samples
        --wall      begin with wall time, waiting included
        --heap      also sample allocations, and begin with what was held at the peak
        """
        options, source = self._parse(line, cell)
        if "o" in options:
            options["o"] = options["o"].strip("'\"")
            try:
                _profile.check_output(os.fsencode(options["o"]))
            except OSError as error:
                raise UsageError(error.strerror) from None
        codes = self._compile(source)
        if any(code.co_flags & CO_COROUTINE for code in codes):
            running = self._run_awaiting(codes, options)
            return running if self._is_kernel() else self.shell.loop_runner(running)
        with self._profiling(options, awaits=False):
            self._evaluate(codes[0])
            return self._evaluate(codes[1])

    async def _run_awaiting(self, codes: list[CodeType], options: dict[str, str]) -> Any:
        with self._profiling(options, awaits=True):
            for code in codes:
                value = self._evaluate(code)
                if code.co_flags & CO_COROUTINE:
                    value = await value
            return value

    def _evaluate(self, code: CodeType) -> Any:
        return eval(code, self.shell.user_global_ns, self.shell.user_ns)

    def _await_where_needed(self, lines: list[str]) -> list[str]:
        """A kernel's loop is running already, so its cell has to await the magic's coroutine."""

        def replace(call: re.Match[str]) -> str:
            try:
                source = self._parse(*ast.literal_eval(call[1])[1:])[1]
            except (UsageError, SyntaxError, ValueError):
                return call[0]
            awaits = self.shell.should_run_async(source, transformed_cell=source)
            return f"await {call[0]}" if awaits else call[0]

        return [MAGIC_CALL.sub(replace, line) for line in lines]

    def _parse(self, line: str, cell: str | None = None) -> tuple[dict[str, str], str]:
        options, rest = self.parse_options(
            line, "o:p:", "wall", "heap", posix=False, preserve_non_opts=True
        )
        if bool(cell) == bool(rest.strip()):
            raise UsageError("give a statement after %vmprof, or a cell under %%vmprof")
        # The magic is the first of the lines that the user sees.
        return options, self.shell.transform_cell(f"# %%vmprof\n{cell}" if cell else rest)

    def _compile(self, source: str) -> list[CodeType]:
        """All but a last expression, and that."""
        compiler = self.shell.compile
        name = compiler.cache(source, len(self.shell.history_manager.input_hist_raw) - 1)
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if self.shell.autoawait else 0):
            tree = self.shell.transform_ast(compiler.ast_parse(source, name))
            ends_in_value = tree.body and isinstance(tree.body[-1], ast.Expr)
            last = ast.Expression(tree.body.pop().value) if ends_in_value else "None"
            return [compiler(tree, name, "exec"), compiler(last, name, "eval")]

    def _is_kernel(self) -> bool:
        return hasattr(self.shell, "kernel")

    @contextmanager
    def _profiling(self, options: dict[str, str], awaits: bool) -> Iterator[None]:
        # Any cell that does not await blocks the kernel's loop, which is no fault of the cell's.
        flags = _capture.NO_LOOPS if self._is_kernel() and not awaits else 0
        flags |= 0 if "p" in options else _capture.FALLING_RATE
        flags |= _capture.HEAP if "heap" in options else 0
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "recorded.vmprof")
            try:
                _capture.enable(path, float(options.get("p", vmprof.DEFAULT_PERIOD)), flags)
            except (OSError, ValueError) as error:
                raise UsageError(str(error)) from None
            try:
                for thread in filter(_is_the_shells, threading.enumerate()):
                    _capture.watch_thread(thread.ident or 0, False)
                yield
            finally:  # a cell that was interrupted for being slow is the one most worth seeing
                vmprof.disable()
                self._show(self._name_cells(path), options, awaits)

    def _name_cells(self, recorded: Path) -> Path:
        """A copy of the profile in which each cell is a file called In[N], for its source."""
        moves = b""
        for index, name in enumerate(list(linecache.cache)):
            if title := self.shell.compile.format_code_name(name):
                file = Path(recorded.parent, str(index), title[1])
                file.parent.mkdir()
                file.write_text("".join(linecache.getlines(name)), "utf-8", "replace")
                moves += os.fsencode(f"{name}\0{file}\0")
        path = recorded.with_name("cell.vmprof")
        _profile.convert(os.fsencode(recorded), os.fsencode(path), moves)
        return path

    def _show(self, path: Path, options: dict[str, str], awaits: bool) -> None:
        if "o" in options:
            print(_command.output_of("convert", str(path), "-o", options["o"]), end="")
        hidden = SHELL + KERNEL + ([] if awaits else LOOP) if self._is_kernel() else SHELL
        shown = [str(path), "--hide", "|".join(hidden)]
        shown += ["--wall"] if "wall" in options else ["--peak"] if "heap" in options else []
        report = _command.output_of("report", *shown)
        if not self._is_kernel():
            print(report, _command.output_of("view", *shown), sep="\n", end="")
            return
        page = _command.output_of("view", *shown, "--no-library-source", "-o", "-")
        packed = base64.b64encode(gzip.compress(page.encode())).decode()
        frame = (
            f'<iframe title="Profile" sandbox="allow-scripts" '
            f'srcdoc="{html.escape(UNPACKER % packed)}" '
            'style="width: 100%; height: 900px; border: 0"></iframe>'
        )
        display({"text/html": frame, "text/plain": report}, raw=True)
