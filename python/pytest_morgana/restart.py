"""Lets a session outlive a GPU fault, at which ROCr aborts, and a hang, at which morgana kills the process.

The tests run in a child, which keeps a journal of its reports. If it dies in a test, another child repeats
the reports, fails that test, and runs the rest."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import IO

import pytest

from . import monitor, reports

STARTS, ENDS, DIES = "starts ", "ends", "dies "
REQUESTS_TO_STOP = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE}
# The terminal and morgana send INT to the child too, and a second would cut its teardown short.
PASSED_ON = {signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
PR_SET_PDEATHSIG = 1


def read_lines(file: IO[str]) -> list[str]:
    """Without a last line that was cut short."""
    file.seek(0)
    return file.read().split("\n")[:-1]


class Journal:
    def __init__(self, file: IO[str]) -> None:
        self.file = file
        self.earlier = read_lines(file)
        self.is_in_test = False
        self.pid = os.getpid()

    def write(self, line: str) -> None:
        if os.getpid() == self.pid:  # A test may fork.
            print(line, file=self.file, flush=True)

    def pytest_configure(self, config: pytest.Config) -> None:
        self.config = config

    def earlier_tests(self) -> list[list[pytest.TestReport]]:
        tests: list[list[pytest.TestReport]] = []
        for line in filter(None, self.earlier):
            if line.startswith(STARTS):
                nodeid, location = json.loads(line[len(STARTS) :])
                tests.append([])
            elif line.startswith(DIES):
                failure = json.loads(line[len(DIES) :])
                if any(report.when == "call" for report in tests[-1]):
                    tests[-1].append(reports.make(nodeid, tuple(location), "teardown", failure))
                else:
                    tests[-1].append(reports.make(nodeid, tuple(location), "call", failure))
                    tests[-1].append(reports.make(nodeid, tuple(location), "teardown"))
            elif line != ENDS:
                tests[-1].append(reports.decode(self.config, line))
        return [test for test in tests if test]

    @property
    def cannot_go_on(self) -> bool:
        """A new process cannot take a dead rank's place among its peers."""
        return bool(self.earlier) and os.environ.get("WORLD_SIZE", "1") != "1"

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool | None:
        return self.cannot_go_on or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        tests = self.earlier_tests()
        for test in tests:
            reports.announce(self.config, test)
        if self.cannot_go_on:
            session.shouldfail = "this rank has died, so the remaining tests were not run"
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if tests:  # pytest would take their failures for errors of collection.
            self.config.option.continue_on_collection_errors = True
        done = {test[0].nodeid for test in tests}
        session.items[:] = [item for item in session.items if item.nodeid not in done]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        self.write(STARTS + json.dumps([item.nodeid, item.location]))
        self.is_in_test = True
        yield
        self.is_in_test = False
        self.write(ENDS)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.is_in_test:
            self.write(reports.encode(self.config, report))


def has_opened_gpu() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text().startswith("morgana-"):
                return True
    return False


def wait_for(child: int) -> int:
    while True:
        number = signal.sigwait({signal.SIGCHLD} | PASSED_ON)
        if number != signal.SIGCHLD:
            os.kill(child, number)
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            return os.waitstatus_to_exitcode(status)


def supervise(runner: int) -> Journal | None:
    """Returns in each child. It starts none if the GPU is open already, since a fork would lose it."""
    if has_opened_gpu():
        return None
    file = tempfile.TemporaryFile("a+", encoding="utf-8")  # noqa: SIM115
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, REQUESTS_TO_STOP | PASSED_ON | {signal.SIGCHLD})
    while True:
        sys.stdout.flush()
        sys.stderr.flush()
        if not (child := os.fork()):
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            return Journal(file)
        status = wait_for(child)
        lines = read_lines(file) if status < 0 else []
        is_in_test = lines and lines[-1] != ENDS and not lines[-1].startswith(DIES)
        if not is_in_test or -status in REQUESTS_TO_STOP:
            break
        death = f"the test's process was ended by a signal: {signal.strsignal(-status)}"
        failure = "\n".join(filter(None, [monitor.take_findings(runner), death]))
        file.truncate(sum(len(line) + 1 for line in lines))
        print(DIES + json.dumps(failure), file=file, flush=True)
        print(f"\nmorgana: {death}; a new one takes over", file=sys.stderr)
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    os._exit(status)
