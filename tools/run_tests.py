"""Runs the C tests through ctest and the Python tests through pytest, and prints one total."""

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


def run_suite(command: list[str], report: Path) -> Counter[str]:
    """Runs a command that writes a JUnit report. If it fails, so does at least one test."""
    report.unlink(missing_ok=True)
    status = subprocess.run(command, cwd=ROOT, check=False).returncode
    counts: Counter[str] = Counter()
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            counts += count_case(case)
    if status != 0:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> int:
    native, python = BUILD / "junit-ctest.xml", BUILD / "junit-pytest.xml"
    ctest = ["ctest", "--test-dir", str(BUILD), "-j", JOBS, "--output-on-failure", "--no-tests=error"]
    ctest += ["--timeout", "600", "--output-junit", str(native)]
    ctest += ["--test-output-size-passed", "100000000", "--test-output-size-failed", "100000000"]
    pytest = [sys.executable, "-m", "pytest", "-q", "-n", JOBS, "--dist=worksteal", f"--junitxml={python}"]

    counts = run_suite(ctest, native) + run_suite(pytest, python)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
