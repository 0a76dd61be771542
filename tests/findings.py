"""Runs the example programs of mistakes, and reads what morgana found."""

import json
from dataclasses import dataclass

from harness import BUILD, ROOT, WITHOUT_CORE, morgana


@dataclass
class Outcome:
    stdout: str
    stderr: str
    findings: list
    summary: dict

    def kinds(self):
        return [finding["kind"] for finding in self.findings]

    def only(self, kind):
        (finding,) = (finding for finding in self.findings if finding["kind"] == kind)
        return finding


def recorded(directory, *command, flags=(), sdk=True, **options):
    """Runs a command on emulated GPUs, with a new record under `directory`."""
    name = f"run{len(list(directory.glob('run*')))}"
    flags = ("--threads", 1, *flags, "--record", directory, "--run-id", name)
    done = morgana("run", *["--sdk"] * sdk, *flags, "--", *WITHOUT_CORE, *command, **options)
    document = json.loads((directory / name / "findings.json").read_text())
    assert document["version"] == 1
    summary = json.loads((directory / name / "summary.json").read_text())
    return Outcome(done.stdout, done.stderr, document["findings"], summary)


def make(directory, *names, fixed=False, program="mistakes", **options):
    return recorded(directory, BUILD / "examples" / program, *(["--fixed"] * fixed), *names, **options)


def line_of(file, text, program="mistakes"):
    """The place of the first line that has `text`, as a report gives it."""
    lines = (ROOT / "examples" / program / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"
