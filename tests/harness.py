"""Runs morgana, and tools of the SDK, for the tests: always captured and within a time limit."""

import os
import re
import shlex
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
MORGANA = BUILD / "bin" / "morgana"
TIME_LIMIT = 120
INSTALL_TIME_LIMIT = 3600
BUILD_TIME_LIMIT = 6 * 3600
WITHOUT_CORE = ("sh", "-c", 'ulimit -c 0; exec "$@"', "sh")


def environment(changes=None):
    """This process's environment with `changes` applied. A value of None removes a variable."""
    merged = {**os.environ, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def start(*command, env=None, **options):
    """Starts a command with its output in pipes, for `finish` to collect."""
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    defaults |= {"encoding": "utf-8", "errors": "replace"}
    return subprocess.Popen([str(word) for word in command], env=environment(env), **(defaults | options))


def finish(process, *, status=0, timeout=TIME_LIMIT, input=None):
    """Waits for a process, and fails the test unless it exits with `status` (None accepts any)."""
    try:
        stdout, stderr = process.communicate(input, timeout)
        problem = None if status in (None, process.returncode) else f"exited with {process.returncode}"
    except subprocess.TimeoutExpired as expiry:
        process.kill()
        process.wait()
        stdout, stderr = ((text or b"").decode(errors="replace") for text in (expiry.stdout, expiry.stderr))
        problem = f"was still running after {timeout} s"
    if problem:
        pytest.fail(f"{shlex.join(process.args)}\n{problem}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def execute(*command, status=0, timeout=TIME_LIMIT, input=None, **options):
    """Runs a command to its end. Takes the options of `start` and `finish`."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    return finish(start(*command, **options), status=status, timeout=timeout, input=input)


def morgana(*arguments, **options):
    return execute(MORGANA, *arguments, **options)


def runtime_for(target):
    """The flags that give a target the runtime that it needs."""
    if target != "gfx1250":
        return ()
    if not (directory := os.environ.get("NEWER_ROCM_LIBRARIES")):
        pytest.skip("the SDK's ROCr does not know gfx1250: set NEWER_ROCM_LIBRARIES, as in docs/gfx1250.md")
    return ("--env", f"LD_LIBRARY_PATH={directory}")


def in_sdk(*command, **options):
    """Runs a tool of the SDK, such as llvm-mc, with no GPU."""
    return morgana("sdk", "exec", "--", *command, **options)


def on_gpu(*command, flags=(), **options):
    """Runs a command in the SDK on emulated GPUs. `flags` are those of `morgana run`."""
    return morgana("run", "--sdk", *flags, "--", *command, **options)


def compile_c(path, source, *flags):
    execute("cc", "-x", "c", "-", "-x", "none", "-o", path, *flags, input=source)
    return path


@cache
def framework_python(name, sdk=None):
    """A Python in the SDK that has this framework, which is installed if need be."""
    env = {"MORGANA_SDK": sdk} if sdk else {}
    return execute(ROOT / "tools" / "get-framework", name, env=env, timeout=BUILD_TIME_LIMIT).stdout.strip()


def program(name):
    """The built form of tests/e2e/programs/<name>.hip."""
    path = BUILD / "tests" / name
    assert path.exists(), f"{path} is missing: run `make test-build`"
    return path


def cases_in(name):
    """The names of the CASEs in tests/e2e/programs/<name>/."""
    sources = sorted((ROOT / "tests" / "e2e" / "programs" / name).glob("*.h"))
    text = "".join(path.read_text() for path in sources)
    cases = re.findall(r"^CASE\((\w+)\)", text, re.MULTILINE)
    assert cases, f"{name} has no cases"
    return cases


def wait_until(condition, what, timeout=30):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value
