"""Installs and runs conformance suites, and prints how many cases of each passed, failed and were skipped."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from conformance.execution import results_of
from conformance.suite import SUITES, load
from harness import BUILD, MORGANA, environment

REPORT_VERSION = 1
OUTCOMES = ("passed", "failed", "skipped", "excluded")


def sdk_settings(suite):
    """Another release of ROCm gets an SDK of its own, beside the usual one."""
    if not suite.rocm:
        return {}
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return {"MORGANA_SDK": cache / "morgana" / f"sdk-{suite.rocm}"}


def install(suite):
    release = ["--rocm", suite.rocm] if suite.rocm else []
    command = [MORGANA, "sdk", "install", *release, *suite.packages]
    if subprocess.run(command, env=environment(sdk_settings(suite)), check=False).returncode != 0:
        sys.exit(f"conformance: cannot install what {suite.name} needs")


def run_suite(suite, directory):
    """Leaves the programs' output in NAME.log and the results in NAME.json. Returns a row of the table."""
    started, results = time.monotonic(), []
    log_path = directory / f"{suite.name}.log"
    print(f"{suite.title} (output in {log_path})", flush=True)
    with log_path.open("w") as log:
        for run in suite.runs:
            for result in results_of(suite, run, log, sdk_settings(suite)):
                results.append(result)
                if result.outcome == "failed":
                    print(
                        f"  FAILED {result.case}", f"({result.detail})" if result.detail else "", flush=True
                    )
    report = {"version": REPORT_VERSION, "suite": suite.name, "results": [asdict(one) for one in results]}
    (directory / f"{suite.name}.json").write_text(json.dumps(report, indent=1) + "\n")
    return suite, Counter(result.outcome for result in results), time.monotonic() - started


def print_table(rows):
    print(f"\n| suite | what runs | {' | '.join(OUTCOMES)} | minutes |\n| --- | --- |{' ---: |' * 5}")
    for suite, counts, seconds in rows:
        title = suite.title.replace("|", "\\|")
        numbers = " | ".join(str(counts[outcome]) for outcome in OUTCOMES)
        print(f"| `{suite.name}` | {title} | {numbers} | {seconds / 60:.1f} |")
    for suite, _, _ in rows:
        for exclusion in suite.exclusions:
            print(f"\n{suite.name} excludes `{exclusion.cases}`: {exclusion.reason}")


def main():
    known = {path.stem: path for path in sorted(SUITES.glob("*.json"))}
    parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(known)}, or a JSON file")
    parser.add_argument("--output", type=Path, default=BUILD / "conformance", metavar="DIR")
    options = parser.parse_args()
    for name in options.suites:
        if name not in known and not name.endswith(".json"):
            parser.error(f"unknown suite '{name}' (choose from {', '.join(known)})")
    try:
        suites = [load(known.get(name) or Path(name)) for name in options.suites or known]
    except ValueError as error:
        parser.error(str(error))

    for suite in suites:
        install(suite)
    options.output.mkdir(parents=True, exist_ok=True)
    rows = [run_suite(suite, options.output) for suite in suites]
    print_table(rows)
    return 1 if any(counts["failed"] or not counts["passed"] for _, counts, _ in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
