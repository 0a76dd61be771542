"""Runs a test that has the marker `morgana` in a run of its own, with a pytest on each rank."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.skipping import evaluate_xfail_marks

from . import launch, monitor, reports
from .findings import add_to_failure

TEST_VARIABLE = "MORGANA_PYTEST_TEST"
HANG_SECONDS = 10
FLAGS = {
    "profile": "--profile",
    "ranks": "--nproc-per-node",
    "gpus": "--gpus-per-node",
    "nodes": "--num-nodes",
    "check": "--check",
}


def name_of(item: pytest.Item) -> str:
    """Unlike the item's id, which xdist may add a group to, it is the same in every process."""
    return f"{item.parent and item.parent.nodeid}::{item.name}"


def options_of(item: pytest.Item) -> list[str]:
    """Each argument comes from the nearest marker that has it."""
    settings: dict[str, Any] = {}
    for marker in item.iter_markers("morgana"):
        if len(marker.args) > 1 or not marker.kwargs.keys() <= {*FLAGS, "options"}:
            raise pytest.UsageError(
                f"the marker `morgana` takes a profile, and by name {', '.join(FLAGS)}, options"
            )
        settings = {**dict(zip(["profile"], marker.args, strict=False)), **marker.kwargs, **settings}
    words = launch.split_options(str(settings.pop("options", None) or ""))
    for name, value in settings.items():
        if value is not None:
            words += [FLAGS[name], ",".join(value) if isinstance(value, (list, tuple)) else str(value)]
    return words


def outer_profile() -> list[str]:
    """That of the `morgana run` around this pytest, as the default."""
    if not monitor.is_present():
        return []
    listing = subprocess.run([launch.find_morgana(), "ps", "--json"], capture_output=True, check=True).stdout
    runs = [run for run in json.loads(listing) if run["run_id"] == os.environ.get("MORGANA_RUN_ID")]
    return ["--profile", runs[0]["profile"]] if runs else []


def run_ranks(item: pytest.Item, directory: Path) -> subprocess.CompletedProcess[str]:
    options = launch.run_options(item.config) + options_of(item)
    command = [launch.find_morgana(), "run", *([] if "--profile" in options else outer_profile())]
    command += ["--hang-timeout", str(HANG_SECONDS), *options]
    command += ["--record", str(directory), "--run-id", directory.name]
    command += ["--env", f"{TEST_VARIABLE}={json.dumps([str(item.path), name_of(item), str(directory)])}"]
    return subprocess.run(
        [*command, "--", *launch.pytest_command(item.config)],
        cwd=item.config.invocation_params.dir,
        env={name: value for name, value in os.environ.items() if name != monitor.RUNNER_VARIABLE},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def summarize_rank(config: pytest.Config, path: Path) -> pytest.TestReport | None:
    """The first report that has not passed, or else that of the call."""
    all_reports = [reports.decode(config, line) for line in path.read_text().split("\n")[:-1]]
    telling = [report for report in all_reports if report.failed]
    telling += [report for report in all_reports if report.skipped or report.when == "call"][-1:]
    return telling[0] if telling else None


def judge(item: pytest.Item, directory: Path) -> pytest.TestReport:
    run = run_ranks(item, directory)
    paths = sorted(directory.glob("*.reports"), key=lambda path: int(path.stem))
    ranks = {path.stem: report for path in paths if (report := summarize_rank(item.config, path))}
    failed = [rank for rank, report in ranks.items() if report.failed]
    rank = next(iter(failed or ranks), None)
    report = reports.make(item.nodeid, item.location, "call") if rank is None else ranks[rank]
    report.nodeid, report.when = item.nodeid, "call"
    if failed and (directory / "several-ranks").exists():
        add_to_failure(
            report, f"this is rank {rank}'s failure; the ranks that failed are {', '.join(failed)}"
        )

    record = directory / directory.name / "findings.json"
    problem = monitor.describe(json.loads(record.read_text())["findings"]) if record.exists() else ""
    if not problem and not failed and (run.returncode or rank is None):
        problem = f"`morgana run` exited with {run.returncode}:\n{run.stdout}"
    elif problem and (reason := expected_failure(directory)) is not None:
        report.outcome, report.wasxfail = "skipped", reason
        return report
    if problem:
        vars(report).pop("wasxfail", None)
        add_to_failure(report, problem)
    return report


def expected_failure(directory: Path) -> str | None:
    path = directory / "xfail"
    return path.read_text() if path.exists() else None


class MarkedTests:
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not item.get_closest_marker("morgana"):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        item.ihook.pytest_runtest_logreport(report=reports.make(item.nodeid, item.location, "setup"))
        with tempfile.TemporaryDirectory(prefix="pytest-morgana-") as directory:
            try:
                report = judge(item, Path(directory))
            except pytest.UsageError as error:
                report = reports.make(item.nodeid, item.location, "call", str(error))
        item.ihook.pytest_runtest_logreport(report=report)

        # The fixtures that earlier tests have kept for this one.
        teardown = pytest.CallInfo.from_call(
            lambda: item.session._setupstate.teardown_exact(nextitem), "teardown"
        )
        item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, teardown))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True


class Rank:
    """The other side. It has its parent's command line, but runs one test and keeps no results of its own."""

    def __init__(self, path: str, name: str, directory: str) -> None:
        self.path, self.name, self.directory = path, name, Path(directory)
        self.rank = os.environ["RANK"]
        # The reports do not show this, since a failure can end the other ranks before they have any.
        if os.environ["WORLD_SIZE"] != "1":
            (self.directory / "several-ranks").touch()

    @classmethod
    def from_environment(cls) -> Rank | None:
        test = os.environ.pop(TEST_VARIABLE, None)
        return cls(*json.loads(test)) if test else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        self.config = config
        config.args = [self.path]
        for name in (
            "xmlpath",
            "log_file",
            "numprocesses",
            "usepdb",
            "lf",
            "stepwise",
            "cacheclear",
            "distload",
        ):
            setattr(config.option, name, None)
        config.option.dist, config.option.tx = "no", []
        config.option.basetemp = self.directory / f"rank-{self.rank}"
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        chosen = [item for item in items if name_of(item) == self.name]
        yield
        items[:] = chosen

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """A finding is judged by the parent, which must know whether one is expected."""
        if not self.config.option.runxfail and (xfail := evaluate_xfail_marks(item)):
            (self.directory / "xfail").write_text(xfail.reason)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        with (self.directory / f"{self.rank}.reports").open("a") as file:
            print(reports.encode(self.config, report), file=file)
