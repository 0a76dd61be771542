"""The benchmark runs, checks its results and reports them. How fast is not a test's business."""

import json
import sys

import pytest
from harness import ROOT, execute, on_gpu


def test_every_kernel_agrees_with_plain_c():
    command = ["env", "BENCH_SECONDS=1", ROOT / "build" / "bench" / "kernels"]
    lines = on_gpu(*command, timeout=600).stdout.splitlines()
    assert sum("plain C" in json.loads(line)["seconds"] for line in lines) == 21


@pytest.mark.conformance
def test_table_and_json_agree(tmp_path):
    execute("make", "-C", ROOT, "bench-programs", timeout=1800)
    options = "--only kernels --workloads vector-add scan --cores 1 --warm-up 0 --json"
    table = execute(
        sys.executable, ROOT / "bench" / "bench.py", *options.split(), tmp_path / "bench.json"
    ).stdout
    first, second, mean = json.loads((tmp_path / "bench.json").read_text())["figures"]
    assert mean["value"] ** 2 == pytest.approx(first["value"] * second["value"])
    (row,) = (line for line in table.splitlines() if first["name"] in line)
    assert f"{first['value'] / first['baselines']['PoCL']:.2f}" in row
