"""Runs litmus tests and counts the results: PYTHONPATH=tests build/venv/bin/python -m litmus --help"""

import argparse
import re
import sys

from litmus.generator import MEMORIES, PLACEMENTS
from litmus.trials import FALSE_ALARM, PROFILES, TOOLS, run, settings, summary


def main():
    parser = argparse.ArgumentParser(
        prog="litmus", description="Runs the litmus tests, and counts their results."
    )
    parser.add_argument("tool", choices=TOOLS, help="--check race, or --weak-memory")
    parser.add_argument("--profile", nargs="+", default=PROFILES)
    parser.add_argument("--placement", nargs="+", choices=PLACEMENTS, default=PLACEMENTS)
    parser.add_argument("--memory", nargs="+", choices=MEMORIES, default=MEMORIES)
    parser.add_argument("--list", default="FALSE", metavar="REGEX", help="name the cases with such a result")
    parser.add_argument("--evidence", action="store_true", help="show what the tool said of those cases")
    options = parser.parse_args()

    has_failed = False
    for profile in options.profile:
        trials = []
        for placement, memory in settings(profile):
            if placement in options.placement and memory in options.memory:
                trials += run(options.tool, profile, placement, memory)
        for trial in trials:
            if re.search(options.list, trial.result):
                print(f"{trial}: {trial.result}", *[f"\n{trial.evidence}"] * options.evidence)
        print(f"{profile}: {len(trials)} cases\n{summary(trials)}", flush=True)
        has_failed |= any(trial.result == FALSE_ALARM for trial in trials)
    return has_failed


sys.exit(main())
