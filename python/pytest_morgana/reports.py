"""Carries a test's reports from one process to another."""

from __future__ import annotations

import json
from typing import Literal

import pytest


def encode(config: pytest.Config, report: pytest.TestReport) -> str:
    data = config.hook.pytest_report_to_serializable(config=config, report=report)
    return json.dumps(data, default=repr)


def decode(config: pytest.Config, line: str) -> pytest.TestReport:
    data = json.loads(line)
    for name in ("location", "longrepr"):  # JSON has no tuples.
        if isinstance(data[name], list):
            data[name] = tuple(data[name])
    report: pytest.TestReport = config.hook.pytest_report_from_serializable(config=config, data=data)
    return report


def make(
    nodeid: str,
    location: tuple[str, int | None, str],
    when: Literal["setup", "call", "teardown"],
    failure: str = "",
) -> pytest.TestReport:
    return pytest.TestReport(nodeid, location, {}, "failed" if failure else "passed", failure or None, when)


def announce(config: pytest.Config, reports: list[pytest.TestReport]) -> None:
    """Shows one test's reports as if it had just run."""
    test = {"nodeid": reports[0].nodeid, "location": reports[0].location}
    config.hook.pytest_runtest_logstart(**test)
    for report in reports:
        config.hook.pytest_runtest_logreport(report=report)
    config.hook.pytest_runtest_logfinish(**test)
