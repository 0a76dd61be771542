"""Builds litmus tests, runs them under `--check race` or `--weak-memory`, and judges the results."""

import hashlib
import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from findings import recorded
from harness import BUILD, ROOT, in_sdk, morgana
from litmus.generator import MEMORIES, PLACEMENTS, PROGRAMS, Program, Verdict, source
from litmus.reasons import RADEONS, reason_for_miss

HERE = Path(__file__).resolve().parent
PROFILES = ("mi210", "mi350x", "w7900", "r9700")
FALSE_ALARM = "FALSE ALARM"
TOOLS = {
    "race": ("--check", "race", "--error-exitcode", 0),
    "weak": ("--weak-memory", "--env", "LITMUS_GIVE_UP=1"),
}


@cache
def device(profile):
    return json.loads((ROOT / "profiles" / f"{profile}.json").read_text())


def settings(profile):
    """Each placement with each memory. IPC cannot share host memory, and only some GPUs have several XCDs."""
    placements = [name for name in PLACEMENTS if name != "one_xcd" or device(profile)["xccs"] > 1]
    return [(p, m) for p in placements for m in MEMORIES if (p, m) != ("ranks", "host")]


@cache
def build(profile, programs):
    """The executable, which is kept in build/litmus for as long as its sources stay the same."""
    target, text = device(profile)["target"], source(programs)
    digest = hashlib.sha256((text + (HERE / "runner.h").read_text()).encode()).hexdigest()[:8]
    path = BUILD / "litmus" / f"{target}-{digest}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(text)
        draft.replace(path.with_suffix(".hip"))
        flags = ("-std=c++17", "-O2", "-gline-tables-only", f"-I{HERE}", f"-I{ROOT / 'examples' / 'include'}")
        in_sdk(
            "hipcc", *flags, f"--offload-arch={target}", path.with_suffix(".hip"), "-o", draft, timeout=900
        )
        draft.replace(path)
    return path


@cache
def same_code(executable, programs):
    """For each program, those that the compiler gave the same instructions."""
    listing = re.split(r"^\w+ (\w+):$", morgana("disasm", executable).stdout, flags=re.MULTILINE)
    code = {
        name: re.sub(r"(?m)^ *\w+:", "", body).strip()
        for name, body in zip(listing[1::2], listing[2::2], strict=True)
    }
    by_code = defaultdict(list)
    for program in programs:
        by_code[code[program.name]].append(program)
    return {program: by_code[code[program.name]] for program in programs}


@dataclass
class Trial:
    tool: str
    profile: str
    placement: str
    memory: str
    program: Program
    verdict: Verdict
    evidence: str  # What the tool showed, if anything.
    twins: list

    def __str__(self):
        return f"{self.profile} {self.placement} {self.memory} {self.program.name}"

    @property
    def is_false_alarm(self):
        """Relaxed atomics may give a program a result that it did not count on, but they are no race."""
        return bool(self.evidence) and not (self.verdict.races if self.tool == "race" else self.verdict.fault)

    @property
    def result(self):
        if self.is_false_alarm:
            return FALSE_ALARM
        if not self.verdict.fault:
            return "correct, and passed"
        return "faulty, and caught" if self.evidence else f"faulty, and missed: {reason_for_miss(self)}"


def run(tool, profile, placement, memory, programs=tuple(PROGRAMS)):
    executable = build(profile, programs)
    flags = (*TOOLS[tool], "--profile", profile, "--gpus-per-node", 2, "--timeout", 600)
    # Without it, HIP gives coarse-grained memory in place of fine-grained on GPUs that have no XGMI.
    flags += ("--env", "HSA_FORCE_FINE_GRAIN_PCIE=1")
    flags += ("--nproc-per-node", 2) * (placement == "ranks")
    needs_luck = placement == "ranks" or (placement == "waves" and profile in RADEONS)
    rounds = 1 if tool == "race" else 8 if needs_luck else 3
    with tempfile.TemporaryDirectory() as directory:
        env = {"XDG_RUNTIME_DIR": directory}  # Other live runs may have the same name.
        outcome = recorded(
            Path(directory), executable, placement, memory, rounds, flags=flags, env=env, timeout=660
        )
    counts = {name: rest for name, *rest in re.findall(r"(\w+) (\d+) (\d+)$", outcome.stdout, re.MULTILINE)}
    assert set(counts) == {program.name for program in programs}, outcome.stdout

    evidence = {}
    for name, (forbidden, unseen) in counts.items():
        if tool == "weak" and (forbidden, unseen) != ("0", "0"):
            evidence[name] = f"{forbidden} forbidden outcomes, and {unseen} flags that never came"
    for finding in outcome.findings:
        kernels = {site["kernel"] for site in finding["sites"] if site.get("kernel")}
        assert tool == "race" and len(kernels) == 1 and kernels <= set(counts), finding["text"]
        evidence[kernels.pop()] = finding["text"]

    twins = same_code(executable, programs)
    return [
        Trial(
            tool,
            profile,
            placement,
            memory,
            p,
            p.verdict(placement, memory),
            evidence.get(p.name, ""),
            twins[p],
        )
        for p in programs
    ]


def summary(trials):
    counts = Counter(trial.result for trial in trials)
    return "".join(f"{count:6} {result}\n" for result, count in sorted(counts.items()))
