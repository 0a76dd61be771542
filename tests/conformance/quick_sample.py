"""Runs rocblas-test or rocsparse-test on a sample of the quick cases in its data file.

    quick_sample.py rocblas|rocsparse [ARGUMENT...]

Each program reads its whole file, hundreds of MB, once for each of its groups of tests, whatever the filter.
"""

import os
import struct
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

RECORDS_FOR_EACH_TEST = 24
NAME_BYTES = 64


@dataclass
class Library:
    """Its data file starts with one record between two marks. Records name a function, test and category."""

    program: str
    data: str
    closing_mark: bytes  # The opening one is as long.
    names_offset: int
    options: tuple[str, ...] = ()
    is_wanted: Callable[[bytes], bool] = lambda record: True


def is_small_sparse_problem(record):
    """A record starts with M, N and K, which are -1 where unused or where the matrix comes from a file."""
    sizes = struct.unpack_from("3i", record)
    return 0 not in sizes[:2] and 16 <= max(sizes) <= 600


LIBRARIES = {
    "rocblas": Library(
        "/usr/libexec/rocm/librocblas5-tests/rocblas-test",
        "/usr/share/librocblas5-tests/data/rocblas_gtest.data",
        closing_mark=b"ROCblas\0",
        names_offset=0,
        options=("--data", "rocblas_gtest.data"),
    ),
    "rocsparse": Library(
        "/usr/libexec/rocm/librocsparse1-tests/rocsparse-test",
        "/usr/share/librocsparse1-tests/data/rocsparse_test.data",
        closing_mark=b"ROCsparse\0",
        names_offset=565,
        is_wanted=is_small_sparse_problem,
    ),
}


def write_sample(library, path):
    mark, category = library.closing_mark, library.names_offset + 2 * NAME_BYTES
    with Path(library.data).open("rb") as data:
        start = data.read(1 << 16)
        record_size = start.index(mark) - len(mark)
        header = start[: data.seek(record_size + 2 * len(mark))]
        tests = defaultdict(list)
        while record := data.read(record_size):
            if record.startswith(b"quick\0", category) and library.is_wanted(record):
                tests[record[library.names_offset : category]].append(record)
    samples = (sorted(records, key=zlib.crc32)[:RECORDS_FOR_EACH_TEST] for records in tests.values())
    path.write_bytes(header + b"".join(record for sample in samples for record in sample))


def expand_flag_file(argument):
    """The programs obey only a filter that is on their command line."""
    option, _, path = argument.partition("=")
    return Path(path).read_text().strip() if option == "--gtest_flagfile" else argument


if __name__ == "__main__":
    library = LIBRARIES[sys.argv[1]]
    sample = Path(Path(library.data).name)
    if not sample.exists():
        write_sample(library, sample)
    os.environ["ROCSPARSE_CLIENTS_TEST_DATA_DIR"] = (
        "./"  # rocsparse-test takes the file after --data for YAML.
    )
    os.execv(library.program, [library.program, *library.options, *map(expand_flag_file, sys.argv[2:])])
