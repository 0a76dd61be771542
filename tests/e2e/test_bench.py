"""The benchmark runs, checks its results and reports them. How fast is not a test's business."""

import json
import sys

from harness import ROOT, execute


def test_table_and_json_agree(tmp_path):
    options = [
        "--only",
        "kernels",
        "--workloads",
        "vector-add",
        "--cores",
        1,
        "--json",
        tmp_path / "bench.json",
    ]
    table = execute(sys.executable, ROOT / "bench" / "bench.py", *options).stdout
    (figure,) = json.loads((tmp_path / "bench.json").read_text())["figures"]
    (row,) = (line for line in table.splitlines() if figure["name"] in line)
    assert row.split("|")[-2].strip() == f"{figure['value'] / figure['baselines']['plain C']:.1f}"
