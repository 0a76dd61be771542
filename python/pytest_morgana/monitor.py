"""Asks the run's monitor what the tests have caused. src/monitor/tests.h is the other side."""

from __future__ import annotations

import json
import os
import socket
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

MONITOR_VARIABLE = "MORGANA_MONITOR"
RUNNER_VARIABLE = "MORGANA_TEST_RUNNER"
TAKE_FINDINGS = 256
HEADER = struct.Struct("=IIiIQ")  # version, kind, rank, runner, time

# Tests may change the environment.
ADDRESS = os.environ.get(MONITOR_VARIABLE)
# A pytest that a worker's test starts inherits the variable too, but not the program that execnet has sent.
XDIST_WORKER = os.environ.get("PYTEST_XDIST_WORKER") if hasattr(sys.modules["__main__"], "serve") else None


def is_present() -> bool:
    return bool(ADDRESS)


def runner_of_worker(controller: int, worker: str) -> int:
    """The controller must know it too, for a worker that has died. It is above any process's id."""
    return zlib.crc32(f"{controller} {worker}".encode()) | 1 << 31


def become_runner() -> int:
    """Makes this process's findings, and those of the processes that it starts, its own."""
    runner = os.getpid()
    if XDIST_WORKER:
        runner = runner_of_worker(int(os.environ.get(RUNNER_VARIABLE, runner)), XDIST_WORKER)
    os.environ[RUNNER_VARIABLE] = str(runner)
    return runner


def describe(findings: list[dict[str, Any]]) -> str:
    """The reports of those that fail a test."""
    return "\n".join(
        f"morgana: {finding['text']}"
        + ("\n  (this is the report of the first time, in another test)" * finding.get("taken_before", False))
        for finding in findings
        if not finding["suppressed"] and finding["kind"] != "injected"
    )


def take_findings(runner: int) -> str:
    """The reports of what that runner's processes have had since the last call."""
    assert ADDRESS
    address = Path(ADDRESS)
    directory = os.open(address.parent, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.settimeout(None)
            # A socket's address holds 108 bytes, and the directory's path may be longer.
            connection.connect(f"/proc/self/fd/{directory}/{address.name}")
            connection.send(HEADER.pack(0, TAKE_FINDINGS, -1, runner, 0))
            _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    finally:
        os.close(directory)
    if not descriptors:
        raise RuntimeError(
            "morgana did not answer the plugin: is it older? `-p no:morgana` turns the plugin off"
        )
    with os.fdopen(descriptors[0], "rb") as answer:
        return describe(json.load(answer)["findings"])
