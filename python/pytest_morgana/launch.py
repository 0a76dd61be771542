"""Starts this pytest again under `morgana run`."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import sysconfig
from typing import NoReturn

import pytest

from . import monitor

LAUNCHED_VARIABLE = "MORGANA_PYTEST_LAUNCHED"
FIRST_PATH = sys.path[0]  # Before pytest adds to it.


def find_morgana() -> str:
    """The one that was installed with the plugin, even if its environment is not active."""
    found = shutil.which("morgana", path=sysconfig.get_path("scripts")) or shutil.which("morgana")
    if not found:
        raise pytest.UsageError("the command `morgana` is neither beside this Python nor on the PATH")
    return found


def split_options(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise pytest.UsageError(f"cannot read the options for morgana, {text!r}: {error}") from None


def run_options(config: pytest.Config) -> list[str]:
    options = config.known_args_namespace
    profile = [] if options.morgana is None else ["--profile", options.morgana]
    return profile + split_options(options.morgana_options)


def pytest_command(config: pytest.Config) -> list[str]:
    """`python -m pytest` can import from the working directory and `pytest` cannot, so the path is kept."""
    program = f"import sys; sys.path[0] = {FIRST_PATH!r}; import pytest; sys.exit(pytest.main())"
    return [sys.executable, "-c", program, *map(os.fspath, config.invocation_params.args)]


def has_happened() -> bool:
    """It takes the variable, which a pytest that a test starts must not inherit."""
    return bool(os.environ.pop(LAUNCHED_VARIABLE, None)) or bool(monitor.XDIST_WORKER)


def replace_process(config: pytest.Config) -> NoReturn:
    command = [find_morgana(), "run", *run_options(config), "--env", f"{LAUNCHED_VARIABLE}=1"]
    sys.stdout.flush()
    sys.stderr.flush()
    os.execv(command[0], [*command, "--", *pytest_command(config)])
