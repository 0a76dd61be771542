"""Starts the benchmark's programs."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PROGRAMS = BUILD / "bench"
MORGANA = BUILD / "bin" / "morgana"
CORES = sorted(os.sched_getaffinity(0))
THREAD_COUNTS = ("MORGANA_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POCL_CPU_MAX_CU_COUNT")
TIME_LIMIT = 900


@dataclass
class Run:
    output: str
    errors: str
    started: float
    seconds: float
    cpu_seconds: float
    largest_process_bytes: int


def execute(words: list[str], cores: int, directory: Path = ROOT) -> Run:
    """Confined to some cores, with as many threads. Its failure ends the benchmark."""
    threads = dict.fromkeys(THREAD_COUNTS, str(cores)) | {"OMP_WAIT_POLICY": "passive"}
    started = time.monotonic()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            cwd=directory,
            env=os.environ | threads,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        messages = errors.read()
        if process.returncode != 0:
            sys.exit(f"{output}{messages}bench: {shlex.join(words)} exited with {process.returncode}")
    seconds = time.monotonic() - started
    return Run(output, messages, started, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def run(flags: str, *command: str | Path, cores: int = len(CORES)) -> Run:
    words = [MORGANA, "run", "--sdk", "--timeout", TIME_LIMIT, *shlex.split(flags), "--", *command]
    return execute([str(word) for word in words], cores)


@contextmanager
def empty_caches(*settings: str) -> Iterator[list[str]]:
    """The start of a `morgana run` that begins with no fat binaries unpacked and no code compiled.

    `settings` are NAME=VALUE, and may choose the SDK."""
    # The daemon fills the cache of fat binaries, so the variable has to be morgana's own.
    sdk = json.loads(execute(["env", *settings, str(MORGANA), "sdk", "status", "--json"], 1).output)[
        "directory"
    ]
    with tempfile.TemporaryDirectory() as cache:
        variables = [f"XDG_CACHE_HOME={cache}", f"MORGANA_SDK={sdk}"]
        yield ["env", *variables, str(MORGANA), "run", "--sdk", "--timeout", str(TIME_LIMIT)]
