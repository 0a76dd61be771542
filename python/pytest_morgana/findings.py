"""Fails the setup, the call or the teardown of a test, or the import of a module, that has had a finding."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .monitor import runner_of_worker, take_findings


def add_to_failure(report: pytest.TestReport | pytest.CollectReport, text: str) -> None:
    """Unlike the report's own sections, this reaches JUnit."""
    if report.failed and hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("morgana", text)  # type: ignore[union-attr]
    else:
        report.longrepr = f"{text}\n\n{report.longrepr}" if report.failed and report.longrepr else text
        report.outcome = "failed"


class Findings:
    def __init__(self, runner: int) -> None:
        self.runner = runner

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        text = take_findings(self.runner)
        # As an exception of the test's own, it is what `xfail` expects.
        if text and (not call.excinfo or call.excinfo.errisinstance(pytest.skip.Exception)):
            try:
                pytest.fail(text, pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        report = (yield).get_result()
        is_expected = report.skipped and hasattr(report, "wasxfail")
        if text and not is_expected and text.splitlines()[0] not in report.longreprtext:
            add_to_failure(report, text)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if text := take_findings(self.runner):
            add_to_failure(report, text)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_handlecrashitem(self, report: Any) -> None:
        if text := take_findings(runner_of_worker(self.runner, report.node.gateway.id)):
            add_to_failure(report, text)
