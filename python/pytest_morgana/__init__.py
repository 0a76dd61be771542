"""The plugin for pytest: a finding or a hang fails the test that caused it. See docs/pytest.md."""

from __future__ import annotations

import os
from collections.abc import Generator

import pytest

from . import launch, monitor
from .findings import Findings
from .marker import MarkedTests, Rank
from .restart import supervise


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("morgana", "emulated AMD GPUs")
    group.addoption("--morgana", metavar="PROFILE", help="run the tests on this GPU, such as mi300x")
    group.addoption(
        "--morgana-options",
        metavar="OPTIONS",
        default="",
        help="further options of `morgana run`, as in --morgana-options='--check all'",
    )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """This comes before output is captured, and before a conftest.py can open the GPU."""
    plugins = early_config.pluginmanager
    options = early_config.known_args_namespace
    rank = Rank.from_environment()
    if rank:
        plugins.register(rank)
    else:
        if (options.morgana is not None or options.morgana_options) and not launch.has_happened():
            launch.replace_process(early_config)
        plugins.register(MarkedTests())
        if monitor.is_present():
            runner = monitor.become_runner()
            plugins.register(Findings(runner))
            # xdist replaces a worker that has died by itself.
            journal = None if monitor.XDIST_WORKER or options.help else supervise(runner)
            if journal:
                plugins.register(journal)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "morgana(profile=None, ranks=1, gpus=None, nodes=1, check=None, options=''): "
        "run the test in a `morgana run` of its own, once on each rank",
    )


def pytest_report_header() -> list[str]:
    checks = os.environ.get("MORGANA_CHECK")
    return [f"morgana: checks: {checks or 'none'}"] if monitor.is_present() else []
