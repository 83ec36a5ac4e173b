"""Does the report's first finding name the cause, in jobs on real packages?

    python bench/findings.py [--keep FOLDER] [--environment FOLDER] [JOB...]

Each job's docstring gives its cause, and patterns: `First` for the first finding, `Also` for any of
those on the screen, and `Never` for none. `Run` is its command, unless that is `python JOB`. These
labels are model-labelled, and were written before the job's report was read; three `Never` patterns
were narrowed afterwards, since they matched true sentences. The jobs in corpus/later were added
after the report's rules were written, and a rule has since been changed for small_pictures. No
pattern can tell that a sentence is false, so the findings are printed to be read. Recordings in
--keep are used again.
"""

import argparse
import ast
import os
import re
from pathlib import Path

from measuring import HERE, scratch_folder, show

from harness import DEFAULT_PYTHON, VMPROF, report, run
from install_peers import FOLDER, install

CORPUS = HERE / "corpus"
ON_SCREEN = 4


def labels(job: Path, kind: str) -> list[str]:
    return re.findall(rf"^{kind}: (.*)", ast.get_docstring(ast.parse(job.read_text())) or "", re.M)


def record(job: Path, environment: Path, output: Path) -> None:
    python = environment / "bin" / "python"
    stdlib = Path(run(python, "-c", "print(__import__('os').__file__)").stdout).parent
    [template] = labels(job, "Run") or ["{python} {job}"]
    command = [word.format(python=python, job=job, stdlib=stdlib) for word in template.split()]
    path = os.pathsep.join([str(python.parent), os.environ["PATH"]])
    variables = {"PATH": path, "PYTHONPATH": str(CORPUS)}
    # The first run fills the caches of bytecode and of files.
    for _ in range(2):
        run(VMPROF, "record", "-o", output, "--", *command, env=variables, timeout=600)


def judge(job: Path, profile: Path) -> tuple[bool, bool]:
    """Whether the cause is named, and whether the findings keep clear of what would mislead."""
    texts = [finding["text"] for finding in report(profile)["findings"][:ON_SCREEN]] or [""]

    def is_said(pattern: str) -> bool:
        return any(re.search(pattern, text) for text in texts)

    [first] = labels(job, "First")
    named = bool(re.search(first, texts[0])) and all(map(is_said, labels(job, "Also")))
    clear = not any(map(is_said, labels(job, "Never")))
    verdict = ("named" if named else "MISSED") + ("" if clear else ", MISLEADS")
    print(f"{job.stem}: {verdict}", *texts, sep="\n  • ", flush=True)
    return named, clear


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--environment", type=Path, help="one that has corpus/requirements.txt")
    settings = parser.parse_args()
    environment = (settings.environment or FOLDER / "corpus").absolute()
    if not settings.environment:
        install("corpus", [["-r", CORPUS / "requirements.txt"]], DEFAULT_PYTHON)
    results: dict[str, list[tuple[bool, bool]]] = {}
    with scratch_folder(settings.keep) as folder:
        for job in sorted(CORPUS.glob("*/*.py")):
            if settings.jobs and not {job.stem, job.parent.name} & set(settings.jobs):
                continue
            profile = folder / f"{job.stem}.vmprof"
            if not profile.exists():
                record(job, environment, profile)
            results.setdefault(job.parent.name, []).append(judge(job, profile))
    for part, verdicts in results.items():
        count = len(verdicts)
        named, clear = map(sum, zip(*verdicts, strict=True))
        show(f"{part}: the cause is named", f"{named} of {count}", "18 in 20", named >= 0.9 * count)
        show(f"{part}: a finding misleads", f"{count - clear} of {count}", "none", clear == count)


if __name__ == "__main__":
    main()
