"""The collective contracts example."""

import csv
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, execute, on_gpu

CONTRACTS = 15
# The example writes only its own names, unquoted, so they must mean nothing in CSV or Markdown.
PLAIN_NAME = r"[a-zA-Z][a-zA-Z0-9 -]*"


def test_native_program_on_two_ranks(tmp_path):
    on_gpu(BUILD / "examples" / "contracts", tmp_path, flags=["--nproc-per-node", 2])
    for rank in range(2):
        rows = list(csv.reader((tmp_path / f"rank{rank}.csv").read_text().splitlines()))
        assert [(program, verdict) for program, _, verdict in rows] == CONTRACTS * [("native", "pass")]
        assert [name for _, name, _ in rows if not re.fullmatch(PLAIN_NAME, name)] == []


@pytest.mark.conformance
def test_both_launchers_on_four_ranks(tmp_path):
    run_id = f"test-{tmp_path.parent.name}"
    lines = execute(ROOT / "examples/contracts/run", "--run-id", run_id, timeout=1200).stdout.splitlines()
    record = Path(lines[-1].removeprefix("run_dir="))
    assert record.name == run_id
    assert lines[-2] == f"{CONTRACTS} of {CONTRACTS} contracts hold"
    for rank in range(4):
        rows = csv.DictReader((record / "artifacts" / f"rank{rank}.csv").read_text().splitlines())
        expected = CONTRACTS * [("native", "pass")] + CONTRACTS * [("python", "pass")]
        assert [(row["program"], row["verdict"]) for row in rows] == expected
    shutil.rmtree(record)
