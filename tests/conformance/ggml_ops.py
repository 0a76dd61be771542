"""Gives ggml's test-backend-ops, which holds the GPU's operators against the CPU's, googletest's interface.

A case is named OPERATOR.HASH, and the listing has its parameters. Only small ones are listed.
"""

import math
import re
import subprocess
import sys
import zlib
from collections import defaultdict
from pathlib import Path
from statistics import median_low

PROGRAM = ["stdbuf", "-oL", "/usr/libexec/x86_64-linux-gnu/ggml/test-backend-ops", "-b", "ROCm0"]
VERDICT = re.compile(r"  (\w+)\((\S*)\): (?:\x1b\[[\d;]+m)?(\w+)")
OUTCOMES = {"OK": "OK", "not": "SKIPPED"}
ALWAYS_SMALL = 1 << 20
CASES_FOR_EACH_PROCESS = 200  # they are named in one argument, whose length Linux limits


def name_of(operator, parameters):
    return f"{operator}.{zlib.crc32(parameters.encode()):08x}"


def supported_cases():
    """The operator and the parameters of each case by its name, in the order in which they run."""
    listing = subprocess.check_output([*PROGRAM, "support"], text=True)
    return {
        name_of(operator, parameters): (operator, parameters)
        for operator, parameters, verdict in VERDICT.findall(listing)
        if verdict == "SUPPORTED"
    }


def size_of(parameters):
    """The product of a case's integers, which are mostly the extents of its tensors."""
    return math.prod(max(int(number), 1) for number in re.findall(r"(?<=[=\[,])\d+(?![.\d])", parameters))


def list_small(cases):
    """Those up to a fixed size, and at least the smaller half for each operator."""
    by_operator = defaultdict(list)
    for operator, parameters in cases.values():
        by_operator[operator].append(parameters)
    for operator, variants in by_operator.items():
        limit = max(ALWAYS_SMALL, median_low(map(size_of, variants)))
        print(f"{operator}.")
        for parameters in variants:
            if size_of(parameters) <= limit:
                print(f"  {name_of(operator, parameters).partition('.')[2]}  # {parameters}")


def run(cases):
    """Returns whether all passed. The program names a case only at its end, which starts the next."""
    wanted = ",".join(f"{operator}({parameters})" for operator, parameters in cases.values())
    waiting, outcomes = list(cases), []
    print("[ RUN      ]", waiting[0], flush=True)
    with subprocess.Popen([*PROGRAM, "test", "-o", wanted], stdout=subprocess.PIPE, text=True) as program:
        for line in program.stdout:
            print(line, end="")
            if (match := VERDICT.search(line)) and waiting and name_of(match[1], match[2]) == waiting[0]:
                outcomes.append(OUTCOMES.get(match[3], "FAILED"))
                print(f"[ {outcomes[-1]:>8} ]", waiting.pop(0), flush=True)
                if waiting:
                    print("[ RUN      ]", waiting[0], flush=True)
    if waiting or (program.returncode != 0 and "FAILED" not in outcomes):
        print(f"test-backend-ops ended with status {program.returncode}")
        sys.exit(2)
    return "FAILED" not in outcomes


def main():
    options = dict(word.partition("=")[::2] for word in sys.argv[1:])
    cases = supported_cases()
    if "--gtest_list_tests" in options:
        list_small(cases)
        return 0
    wanted = set(Path(options["--gtest_flagfile"]).read_text().strip().partition("=")[2].split(":"))
    chosen = [item for item in cases.items() if item[0] in wanted]
    starts = range(0, len(chosen), CASES_FOR_EACH_PROCESS)
    passed = [run(dict(chosen[start : start + CASES_FOR_EACH_PROCESS])) for start in starts]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
