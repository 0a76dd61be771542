"""Runs the C tests through ctest and the Python tests through pytest, and prints one total."""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
JOBS = str(min(len(os.sched_getaffinity(0)), 4))
OWN_FAULT_HANDLER = "handle_segv=0:handle_sigbus=0"  # The device handles those signals, and tests check how.
RUN_THROUGH_HIP = ("test_differential.py", "test_math_library.py")  # So they would test the plain build.
CMOCKA_TOTAL = re.compile(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (?:\S+: )?(\d+) test\(s\)", re.MULTILINE)


def count_case(case: ElementTree.Element) -> Counter[str]:
    """Counts one JUnit test case. A cmocka program stands for all the tests that it ran."""
    counts: Counter[str] = Counter()
    for outcome, number in CMOCKA_TOTAL.findall(case.findtext("system-out", "")):
        counts[outcome.lower()] += int(number)
    if case.find("failure") is not None or case.find("error") is not None:
        counts["failed"] = max(counts["failed"], 1)
    elif case.find("skipped") is not None:
        counts["skipped"] += 1
    elif not counts:
        counts["passed"] = 1
    return counts


def run_suite(command: list[str], report: Path, env: dict[str, str]) -> Counter[str]:
    """Runs a command that writes a JUnit report. If it fails, so does at least one test."""
    report.unlink(missing_ok=True)
    status = subprocess.run(command, cwd=ROOT, env=os.environ | env, check=False).returncode
    counts: Counter[str] = Counter()
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            counts += count_case(case)
    if status != 0:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def ctest(build: Path, *selection: str, **env: str) -> Counter[str]:
    report = build / "junit-ctest.xml"
    command = ["ctest", "--test-dir", str(build), "-j", JOBS, "--output-on-failure", "--no-tests=error"]
    command += ["--timeout", "600", "--output-junit", str(report)]
    command += ["--test-output-size-passed", "100000000", "--test-output-size-failed", "100000000"]
    return run_suite([*command, *selection], report, env)


def pytest(build: Path, *selection: str, **env: str) -> Counter[str]:
    report = build / "junit-pytest.xml"
    command = [sys.executable, "-m", "pytest", "-q", "-n", JOBS, "--dist=worksteal", f"--junitxml={report}"]
    return run_suite([*command, *selection], report, env)


def under_sanitizers() -> Counter[str]:
    address, thread = BUILD / "address", BUILD / "thread"
    counts = ctest(address, ASAN_OPTIONS=OWN_FAULT_HANDLER)
    # Python is not built with ASan, and frees little at its exit.
    runtime = subprocess.check_output([os.environ.get("CC", "cc"), "-print-file-name=libasan.so"], text=True)
    counts += pytest(
        address,
        "tests/isa",
        *(f"--ignore=tests/isa/{name}" for name in RUN_THROUGH_HIP),
        "--capture=sys",
        WAVE_RUNNER_BUILD=str(address),
        LD_PRELOAD=runtime.strip(),
        ASAN_OPTIONS="detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16",
    )
    options = OWN_FAULT_HANDLER + ":halt_on_error=1:die_after_fork=0"
    return counts + ctest(thread, "-R", "queue|node|daemon", TSAN_OPTIONS=options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sanitizers", action="store_true", help="run the builds of `make sanitize`")
    counts = under_sanitizers() if parser.parse_args().sanitizers else ctest(BUILD) + pytest(BUILD)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
