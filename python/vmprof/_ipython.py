"""%vmprof and %%vmprof, once `%load_ext vmprof` has been run."""

from __future__ import annotations

import ast
import html
import linecache
import os
import tempfile
from pathlib import Path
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
# A kernel runs each cell as a task of its own event loop.
KERNEL = [
    r"[/\\](tornado[/\\]|asyncio[/\\](base_)?events\.py|ipykernel_launcher)",
    r"^(\[task |context_run$|gen_send|task_(step|wakeup)|TaskStepMethWrapper)",
]


@magics_class
class ProfilerMagics(Magics):
    @no_var_expand
    @line_cell_magic
    def vmprof(self, line: str, cell: str | None = None) -> Any:
        """Profiles a statement or a cell, and shows the viewer.

        %vmprof [-o FILE] [-p SECONDS] [--wall] statement
        %%vmprof [-o FILE] [-p SECONDS] [--wall]

        -o FILE     also keep the profile; the ending picks the format
        -p SECONDS  CPU time between samples
        --wall      begin with wall time, waiting included
        """
        options, rest = self.parse_options(
            line, "o:p:", "wall", posix=False, preserve_non_opts=True
        )
        if bool(cell) == bool(rest.strip()):
            raise UsageError("give a statement after %vmprof, or a cell under %%vmprof")
        if "o" in options:
            options["o"] = options["o"].strip("'\"")
            try:
                _profile.check_output(os.fsencode(options["o"]))
            except OSError as error:
                raise UsageError(error.strerror) from None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cell.vmprof")
            statements, value = self._compile(cell or rest, Path(folder))
            self._enable(path, options.get("p"))
            try:
                exec(statements, self.shell.user_global_ns, self.shell.user_ns)
                return eval(value, self.shell.user_global_ns, self.shell.user_ns)
            finally:  # a cell that was interrupted for being slow is the one most worth seeing
                vmprof.disable()
                self._show(path, options)

    def _is_kernel(self) -> bool:
        return hasattr(self.shell, "kernel")

    def _enable(self, path: Path, period: str | None) -> None:
        flags = _capture.NO_LOOPS if self._is_kernel() else 0
        flags |= _capture.FALLING_RATE if period is None else 0
        try:
            _capture.enable(path, vmprof.DEFAULT_PERIOD if period is None else float(period), flags)
        except (OSError, ValueError) as error:
            raise UsageError(str(error)) from None

    def _compile(self, cell: str, folder: Path) -> tuple[Any, Any]:
        """All but a last expression, and that. The source is a file, for the viewer to show."""
        source = self.shell.transform_cell(cell)
        file = folder / "cell.py"
        file.write_text(source, encoding="utf-8")
        name = str(file)
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        tree = self.shell.transform_ast(self.shell.compile.ast_parse(source, name))
        ends_in_value = tree.body and isinstance(tree.body[-1], ast.Expr)
        last = ast.Expression(tree.body.pop().value) if ends_in_value else "None"
        return self.shell.compile(tree, name, "exec"), self.shell.compile(last, name, "eval")

    def _show(self, path: Path, options: dict[str, str]) -> None:
        if "o" in options:
            print(_command.output_of("convert", str(path), "-o", options["o"]), end="")
        shown = [str(path), "--hide", "|".join(SHELL + KERNEL if self._is_kernel() else SHELL)]
        shown += ["--wall"] if "wall" in options else []
        report = _command.output_of("report", *shown)
        if not self._is_kernel():
            print(report, _command.output_of("view", *shown), sep="\n", end="")
            return
        page = html.escape(_command.output_of("view", *shown, "-o", "-"))
        frame = (
            f'<iframe title="Profile" sandbox="allow-scripts" srcdoc="{page}" '
            'style="width: 100%; height: 900px; border: 0"></iframe>'
        )
        display({"text/html": frame, "text/plain": report}, raw=True)
