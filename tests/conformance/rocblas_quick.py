"""Runs rocblas-test on a sample of the quick cases in its data file. Passes its arguments on.

The program reads the whole file, 890 MB, once for each of its 200 or so groups of tests, whatever the filter.
"""

import os
import sys
import zlib
from collections import defaultdict
from pathlib import Path

PROGRAM = "/usr/libexec/rocm/librocblas5-tests/rocblas-test"
DATA = Path("/usr/share/librocblas5-tests/data/rocblas_gtest.data")
SAMPLE = Path("rocblas_sample.data")
RECORDS_FOR_EACH_TEST = 24

# The file starts with one record between two marks. A record starts with its function, test and category.
OPENING_MARK, CLOSING_MARK = b"rocBLAS\0", b"ROCblas\0"
FUNCTION_AND_TEST, CATEGORY = slice(0, 128), 128


def write_sample():
    with DATA.open("rb") as data:
        start = data.read(1 << 16)
        record_size = start.index(CLOSING_MARK) - len(OPENING_MARK)
        header = start[: data.seek(len(OPENING_MARK) + record_size + len(CLOSING_MARK))]
        tests = defaultdict(list)
        while record := data.read(record_size):
            if record.startswith(b"quick\0", CATEGORY):
                tests[record[FUNCTION_AND_TEST]].append(record)
    samples = (sorted(records, key=zlib.crc32)[:RECORDS_FOR_EACH_TEST] for records in tests.values())
    SAMPLE.write_bytes(header + b"".join(record for sample in samples for record in sample))


def expand_flag_file(argument):
    """The program obeys only a filter that is on its command line."""
    option, _, path = argument.partition("=")
    return Path(path).read_text().strip() if option == "--gtest_flagfile" else argument


if __name__ == "__main__":
    if not SAMPLE.exists():
        write_sample()
    os.execv(PROGRAM, [PROGRAM, "--data", SAMPLE, *map(expand_flag_file, sys.argv[1:])])
