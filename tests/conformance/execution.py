"""Runs the programs of a suite, and turns what they print into an outcome for each case."""

import os
import re
import select
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness import MORGANA, ROOT, environment, framework_python

GTEST_EVENT = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)")
GTEST_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
SECONDS_TO_STOP = 10
SECONDS_OUTSIDE_CASES = 1200  # rocBLAS alone reads its test data for minutes


@dataclass
class Result:
    case: str
    outcome: str
    seconds: float = 0
    detail: str = ""


class Process:
    """A command whose output is logged and read line by line, and which is stopped when its time is up."""

    def __init__(self, command, seconds, log, **options):
        print(f"$ {shlex.join(map(str, command))}", file=log, flush=True)
        self.child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )
        self.log, self.timed_out = log, False
        self.allow(seconds)

    def allow(self, seconds):
        """Restarts the clock."""
        self.started, self.seconds = time.monotonic(), seconds

    def elapsed(self):
        return time.monotonic() - self.started

    def remaining(self):
        return max(self.seconds - self.elapsed(), 0)

    def chunks(self):
        while self.remaining() and select.select([self.child.stdout], [], [], self.remaining())[0]:
            if not (chunk := os.read(self.child.stdout.fileno(), 1 << 16)):
                return
            yield chunk

    def lines(self):
        """Yields the output, and ends when the process has."""
        unfinished = b""
        try:
            for chunk in self.chunks():
                self.log.write(chunk.decode(errors="replace"))
                self.log.flush()
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from (line.decode(errors="replace") for line in lines)
            yield unfinished.decode(errors="replace")
            self.child.wait(self.remaining())
        except subprocess.TimeoutExpired:
            self.timed_out = True
        finally:
            self.stop()

    def stop(self):
        self.child.terminate()
        try:
            self.child.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()
        self.child.stdout.close()

    def problem(self):
        if self.timed_out:
            return f"still running after {self.seconds:g} s"
        return f"exit status {self.child.returncode}" if self.child.returncode else ""


class Runner:
    """Carries out one run of a suite. Its programs start in a scratch directory, where they may litter."""

    def __init__(self, suite, run, log, scratch, env):
        self.suite, self.run, self.log, self.scratch, self.env = suite, run, log, scratch, env

    def start_on_gpu(self, command):
        words = [word.replace("$ROOT", str(ROOT)) for word in (*self.run.flags, "--", *command)]
        command = [MORGANA, "run", "--sdk", *words]
        seconds = SECONDS_OUTSIDE_CASES if self.run.gtest else self.run.seconds
        return Process(command, seconds, self.log, cwd=self.scratch, env=self.env)

    def run_command(self):
        process = self.start_on_gpu(self.run.command)
        output = "\n".join(process.lines())
        problem = process.problem()
        if not problem and not re.search(self.run.expect, output):
            problem = f"did not print {self.run.expect!r}"
        name = shlex.join([Path(self.run.command[0]).name, *self.run.command[1:]])
        yield Result(name, "failed" if problem else "passed", process.elapsed(), problem)

    def run_pytest(self):
        report = self.scratch / "junit.xml"
        python = [sys.executable]
        if self.run.framework:
            installed = framework_python(self.run.framework, self.env.get("MORGANA_SDK"))
            python = [MORGANA, "run", "--sdk", *self.run.flags, "--", installed]
        command = [*python, "-m", "pytest", "-q", f"--junitxml={report}", *self.run.pytest]
        process = Process(command, self.run.seconds, self.log, cwd=ROOT, env=self.env)
        for _ in process.lines():
            pass
        outcomes = []
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
            tags = {child.tag for child in case}
            outcomes.append(
                "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
            )
            yield Result(
                f"{case.get('classname')}.{case.get('name')}", outcomes[-1], float(case.get("time", 0))
            )
        if process.problem() and "failed" not in outcomes:
            yield Result(shlex.join(["pytest", *self.run.pytest]), "failed", detail=process.problem())

    def list_gtest(self):
        """Returns each enabled case with the parameters printed after its name, and any problem."""
        process = self.start_on_gpu(
            [*self.run.gtest, "--gtest_list_tests", f"--gtest_filter={self.run.filter}"]
        )
        listed, group = {}, None
        for line in process.lines():
            if match := re.fullmatch(r"(\S+\.)(  # .*)?", line):
                group = match[1]
            elif group and (match := re.fullmatch(r"  (\S+)(  # .*)?", line)):
                listed[group + match[1]] = match[2] or ""
        enabled = {name: text for name, text in listed.items() if not re.search(r"(^|[./])DISABLED_", name)}
        return enabled, process.problem()

    def run_gtest_once(self, pending):
        """Runs the cases in one process while it lives, and removes from `pending` those that it tried."""
        flag_file = self.scratch / "gtest-flags"
        flag_file.write_text(f"--gtest_filter={':'.join(pending)}\n")
        process = self.start_on_gpu([*self.run.gtest, "--gtest_color=no", f"--gtest_flagfile={flag_file}"])
        current, declined, outcomes = None, False, []
        for line in process.lines():
            event, name = match.groups() if (match := GTEST_EVENT.search(line)) else (None, None)
            if event == "RUN" and name in pending:
                current, declined = name, False
                del pending[name]
                process.allow(self.run.seconds)
            elif event and event != "RUN" and name == current:
                outcomes.append("skipped" if declined and event == "OK" else GTEST_OUTCOMES[event])
                yield Result(current, outcomes[-1], process.elapsed())
                current = None
                process.allow(SECONDS_OUTSIDE_CASES)
            elif self.run.skipped_if and re.search(self.run.skipped_if, line):
                declined = True

        problem = process.problem()
        if current:
            yield Result(current, "failed", process.elapsed(), problem or "the program ended in it")
        elif not outcomes:
            yield from (
                Result(name, "failed", detail=f"never started: {problem or 'no such case'}")
                for name in pending
            )
            pending.clear()
        elif problem and not (process.child.returncode == 1 and "failed" in outcomes):
            yield Result(Path(self.run.gtest[0]).name, "failed", detail=f"outside any case: {problem}")

    def run_gtest(self):
        listed, problem = self.list_gtest()
        chosen = self.run.choose(listed)
        if problem or not chosen:
            yield Result(
                Path(self.run.gtest[0]).name, "failed", detail=f"listing: {problem or 'no case matches'}"
            )
            return
        yield from (Result(name, "excluded") for name in chosen if self.suite.excludes(name))
        pending = dict.fromkeys(name for name in chosen if not self.suite.excludes(name))
        while pending:
            yield from self.run_gtest_once(pending)


def results_of(suite, run, log, env=None):
    """Yields a Result for each case of a run, as it ends."""
    with tempfile.TemporaryDirectory(prefix="morgana-conformance-") as scratch:
        runner = Runner(suite, run, log, Path(scratch), environment((env or {}) | run.env))
        method = runner.run_gtest if run.gtest else runner.run_command if run.command else runner.run_pytest
        for result in method():
            result.case = f"{run.label}: {result.case}" if run.label else result.case
            yield result
