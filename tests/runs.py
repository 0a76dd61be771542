"""Looks at the runs that a test starts, and at what they leave behind."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

from harness import MORGANA, morgana, start, wait_until


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


class Runs:
    """The runs under one XDG_RUNTIME_DIR. Their processes are known by having inherited that variable."""

    def __init__(self, directory):
        self.directory = directory

    def processes(self, name=None):
        mark = f"XDG_RUNTIME_DIR={self.directory}".encode()
        pids = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
        pids = [pid for pid in pids if mark in read_proc(pid, "environ")]
        return [pid for pid in pids if name in (None, read_proc(pid, "comm").decode().strip())]

    def leftovers(self):
        return self.processes() + list(self.directory.glob("**/morgana/*"))

    def listing(self):
        return json.loads(morgana("ps", "--json").stdout)

    def start(self, *arguments, sleepers, **options):
        """Starts `morgana run`, and waits until that many `sleep` processes exist."""
        process = start(MORGANA, "run", *arguments, **options)
        wait_until(lambda: len(self.processes("sleep")) >= sleepers, "the workload is running")
        self.listing()  # It returns once the daemons serve.
        return process

    def kill_all(self):
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def by_rank(output):
    """The lines of each rank in prefixed output, and under None those without a prefix."""
    lines = {}
    for line in output.splitlines():
        prefix, _, rest = line.partition("] ")
        rank = int(prefix[1:]) if line.startswith("[") and prefix[1:].isdigit() else None
        lines.setdefault(rank, []).append(line if rank is None else rest)
    return lines


def variables(lines):
    """What `env` printed."""
    return dict(line.split("=", 1) for line in lines if "=" in line)


def environments(*arguments, **options):
    """The environment of each rank of a run with several."""
    ranks = by_rank(morgana("run", *arguments, "--", "env", **options).stdout)
    return [variables(ranks[rank]) for rank in range(len(ranks))]


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
