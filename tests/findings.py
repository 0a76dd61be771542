"""Runs the example programs of mistakes, and reads what morgana found."""

import json
from dataclasses import dataclass

from harness import BUILD, ROOT, WITHOUT_CORE, in_sdk, morgana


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


def compile_kernels(directory, source, target="gfx950"):
    """Returns a code object. Without HIP's headers it takes a fraction of a second."""
    path = directory / "kernels.co"
    options = ("-O2", "-nogpuinc", "-nogpulib", f"--offload-arch={target}", "--offload-device-only")
    in_sdk("clang++", *options, "--no-gpu-bundle-output", "-x", "hip", "-", "-o", path, input=source)
    return path


def run_kernels(directory, code_object, kernels, buffer, threads=64, **options):
    """Runs a workgroup of each on a copy of `buffer`. Returns (kernel, finding) pairs, and the copies."""
    given, left = directory / "given", directory / "left"
    given.write_bytes(buffer)
    command = (BUILD / "tests" / "run_kernels", code_object, given, left, 1, threads, *kernels)
    outcome = recorded(directory, *command, env={"MORGANA_SYMBOLIZER": ""}, **options)
    return [(finding["sites"][0]["kernel"], finding) for finding in outcome.findings], left.read_bytes()


def line_of(file, text, program="mistakes"):
    """The place of the first line that has `text`, as a report gives it."""
    lines = (ROOT / "examples" / program / file).read_text().splitlines()
    return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"
