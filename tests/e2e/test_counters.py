"""`morgana run --counters`, and what `morgana report` makes of counters."""

import json
import os
import random
from pathlib import Path

import pytest
from harness import BUILD, MORGANA, ROOT, finish, morgana, on_gpu, program, start
from traces import Page, Trace

pytestmark = pytest.mark.usefixtures("runs")

SOURCE = (ROOT / "tests/e2e/programs/counted.hip").read_text().splitlines()
RECORD = ("--record", ".", "--run-id", "x")


def line_with(text):
    [number] = (number for number, line in enumerate(SOURCE, 1) if text in line)
    return number


class Counters(dict):
    """A file of counters. Its kernels are found by a part of their names."""

    def __init__(self, path):
        super().__init__(json.loads(Path(path).read_text()))

    def of(self, name):
        [kernel] = (kernel for kernel in self["kernels"] if name in kernel["name"])
        return kernel


def count(*arguments, flags=(), path="c.json"):
    on_gpu(program("counted"), *arguments, flags=("--counters", path, *flags))
    return Counters(path)


def picked(kernel, **expected):
    assert {key: kernel[key] for key in expected} == expected


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    """The counters also have the run's `directory` and its `output`."""
    directory = tmp_path_factory.mktemp("patterns")
    flags = ("--counters", directory / "c.json", "--record", directory, "--run-id", "x")
    output = on_gpu(program("counted"), "patterns", flags=flags).stderr
    counters = Counters(directory / "c.json")
    counters.directory, counters.output = directory, output
    return counters


def test_a_column_of_a_tile_is_a_bank_conflict_unless_padded(patterns):
    plain, padded = patterns.of("transpose<0>"), patterns.of("transpose<1>")
    # Each half of a wave reads 32 dwords of one bank.
    picked(plain, lds_bank_conflicts=256 * 256 // 32 * 31, bytes_read=4 << 16, bytes_written=4 << 16, flops=0)
    picked(padded, lds_bank_conflicts=0, lds_bytes_read=4 << 16, lds_bytes_written=4 << 16, sampled=False)
    [line] = (line for line in plain["lines"] if "lds_bank_conflicts" in line)
    assert line["text"] == SOURCE[line_with("Reads a column") - 1]
    [instruction] = (row for row in plain["assembly"] if "lds_bank_conflicts" in row)
    assert instruction["text"].startswith("ds_read_b32")
    assert f"counted.hip:{line['line']}: 32-way bank conflict; pad the row" in patterns.output
    assert "bank-conflict" not in [piece["kind"] for piece in padded["advice"]]


def test_a_strided_load_touches_a_line_for_each_lane(patterns):
    gather = patterns.of("gather")
    picked(gather, bytes_read=4 * 4096, cache_lines_read=4096, cache_lines_written=4096 // 32)
    picked(gather["advice"][0], kind="uncoalesced", line=line_with("Is strided"))
    assert "64 cache lines for 256 bytes" in gather["advice"][0]["text"]


def test_lines_that_fit_in_l1_are_fetched_once_for_all_waves(patterns):
    picked(patterns.of("reread"), cache_lines_read=512 * 20, l2_read_requests=128)


def test_a_copy_makes_the_requests_that_real_chips_count(patterns):
    """The figures are those of rocprofiler-compute's vcopy on MI300X and MI350."""
    copy = patterns.of("copy(")
    picked(copy, l2_read_requests=65536, l2_write_requests=131072, active_lanes=1, fill=1, advice=[])
    assert copy["mix"]["vector_memory"] == 32768
    assert (
        copy["instructions"] == sum(copy["mix"].values()) == sum(r["instructions"] for r in copy["assembly"])
    )
    picked(copy, memory_bytes=16 << 20, bound="memory")
    assert copy["roofline_ns"] == pytest.approx((16 << 20) / 8000, rel=0.03)  # 8 TB/s
    assert copy["predicted_ns"] > copy["roofline_ns"]
    assert 0 < copy["accuracy"]["median_error"] <= 0.4


def test_an_indexed_array_lives_in_scratch(patterns):
    indexed = patterns.of("indexed")
    picked(indexed, scratch_bytes_written=64 * 1024, scratch_bytes_read=256, spill_bytes=0, bytes_written=256)
    picked(indexed["advice"][0], kind="scratch", line=line_with("Picks from the table"))


def test_matrix_operations_and_occupancy(patterns):
    product = patterns.of("product")
    picked(product, matrix_operations=2 * 16**3, flops_by_type={"f16": 2 * 16**3}, lds_bytes=40 << 10)
    picked(product["occupancy"], limit="lds", workgroups_per_cu=160 // 40, waves_per_simd=1)


def test_the_record_has_the_same_counters(patterns):
    morgana("report", patterns.directory / "x", "--counters", "again.json", "-o", "page.html")
    assert Counters("again.json") == patterns == Page("page.html").run["counters"]


def test_a_sample_of_a_large_grid_repeats_and_is_close():
    elements = 6_000_001
    counters = count("large", elements, flags=("--engine", "interp", "--threads", 1))
    axpy, uneven = counters.of("axpy"), counters.of("uneven")
    picked(axpy, sampled=True, flops=2 * elements, bytes_read=8 * elements, bytes_written=4 * elements)
    assert uneven["counted_workgroups"] < uneven["workgroups"] / 2
    assert uneven["bytes_read"] == pytest.approx(256 * sum(i % 61 for i in range(16384)), rel=0.01)
    assert count("large", elements, flags=("--engine", "jit", "--threads", 3)) == counters


@pytest.mark.conformance
def test_every_workgroup_can_be_counted():
    uneven = count("large", flags=["--count-all"]).of("uneven")
    picked(uneven, sampled=False, bytes_read=256 * sum(i % 61 for i in range(16384)))


def test_many_launches_are_sampled_and_make_steps():
    counters = count("steps", 300)
    axpy, gather = counters.of("axpy"), counters.of("gather")
    picked(axpy, launches=300, flops=300 * 2000, bytes_read=300 * 8000, bound="launch")
    assert axpy["counted_launches"] < 100
    step = counters["timeline"]["step"]
    picked(step, count=300, launches=2)
    assert 300 * step["ns"] == pytest.approx(axpy["predicted_ns"] + gather["predicted_ns"], rel=0.02)


def test_steps_that_take_turns_on_two_streams():
    timeline = count("turns")["timeline"]
    picked(timeline["step"], count=20, launches=2)
    assert 20 * timeline["step"]["ns"] == pytest.approx(timeline["total_ns"], rel=0.15)


def test_traffic_to_the_host_and_to_a_peer():
    picked(count("others", flags=("--gpus-per-node", 2)).of("gather"), host_bytes=1024, peer_bytes=1024)


def test_the_replay_keeps_the_order_of_streams():
    count("streams", 1, flags=RECORD)
    morgana("report", "x", "--predicted-trace", "t.json")
    slices = [event for event in json.loads(Path("t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    [first], [second] = ([s for s in slices if name in s["name"]] for name in ("indexed", "product"))
    assert first["tid"] != second["tid"]
    assert second["ts"] == pytest.approx(first["ts"] + first["dur"])


@pytest.mark.conformance
def test_collectives_get_times_and_hold_all_their_ranks():
    flags = (
        "--nproc-per-node",
        2,
        "--env",
        "DDP_STEPS=5",
        "--counters",
        "c.json",
        "--trace",
        "t.json",
        *RECORD,
    )
    on_gpu(BUILD / "examples/ddp_mlp", flags=flags)
    counters = Counters("c.json")
    reductions = Trace("t.json").of("collective", "ncclAllReduce(")
    assert sum(row["calls"] for row in counters["collectives"] if "AllReduce" in row["name"]) == len(
        reductions
    )
    assert all(row["predicted_ns"] > row["roofline_ns"] for row in counters["collectives"])
    picked(counters.of("nccl"), waits_for_others=True, predicted_ns=None)
    timeline = counters["timeline"]
    assert timeline["communication_ns"] == pytest.approx(
        sum(r["predicted_ns"] for r in counters["collectives"]), abs=9
    )
    assert (
        timeline["total_ns"]
        >= timeline["compute_ns"] + timeline["communication_ns"] - timeline["hidden_ns"] - 2
    )
    morgana("report", "x", "--predicted-trace", "p.json")
    ends = {}
    for event in json.loads(Path("p.json").read_text())["traceEvents"]:
        if event.get("cat") == "collective":
            ends.setdefault(event["pid"], []).append(event["ts"] + event["dur"])
    one, other = ends.values()
    assert one == other


@pytest.mark.conformance
def test_the_tasks_of_a_launcher_share_their_counters():
    def start_task(rank):
        env = {f"OMPI_COMM_WORLD_{key}": rank for key in ("RANK", "LOCAL_RANK")}
        env |= {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_LOCAL_SIZE": 2, "PMIX_NAMESPACE": os.getpid()}
        return start(MORGANA, "run", "--sdk", "--counters", "c.json", program("counted"), "gather", env=env)

    for task in [start_task(0), start_task(1)]:
        finish(task)
    picked(Counters("c.json").of("gather"), launches=2, bytes_read=2 * 4 * 4096)


def test_a_comparison_fails_on_a_regression_only():
    count("gather", 1, path="old.json")
    count("gather", 32, path="new.json")
    assert morgana("report", "--compare", "old.json", "old.json").stdout.startswith("0 count(s) changed")
    result = json.loads(morgana("report", "--json", "--compare", "old.json", "new.json", status=1).stdout)
    picked(result["changes"][0], field="cache_lines_read", old=128, new=4096, regression=True)
    assert "-96.9%" in morgana("report", "--compare", "new.json", "old.json").stdout
    morgana("report", "--compare", "--tolerance", "3200%", "old.json", "new.json")
    saved = Path("old.json").read_text()
    Path("saved.json").write_bytes(b"\xef\xbb\xbf" + saved.replace("\n", "\r\n").encode())
    morgana("report", "--compare", "old.json", "saved.json")
    Path("renamed.json").write_text(Path("new.json").read_text().replace("gather", "other"))
    assert "(all kernels)" in morgana("report", "--compare", "old.json", "renamed.json", status=1).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "new.json"),
        ("[1]", "has no counters"),
        ('{"version": 1, "kernels": [{"name": 3}]}', "has no counters"),
        ('{"version": 2, "kernels": []}', "has version 2"),
        ('{"version": 1, "kernels": []}', "the new run has no kernels"),
        ('{"version": 1, "kernels": [], "profile": "w7900"}', "two profiles"),
    ],
)
def test_what_cannot_be_compared_is_refused(patterns, text, message):
    Path("new.json").write_text(text)
    assert message in morgana("report", "--compare", patterns.directory / "x", "new.json", status=1).stderr


def test_mistakes_in_the_options():
    assert "needs --counters" in morgana("run", "--count-all", "true", status=2).stderr
    assert "--weak-memory" in morgana("run", "--counters", "c.json", "--weak-memory", "true", status=2).stderr
    assert "cannot write" in morgana("run", "--counters", "no/c.json", "true", status=1).stderr
    assert "both" in morgana("run", "--counters", "c.json", "--trace", "./c.json", "true", status=1).stderr
    assert "OLD and NEW" in morgana("report", "--compare", "c.json", status=2).stderr
    assert "percentage" in morgana("report", "--compare", "--tolerance", "-1", "a", "b", status=2).stderr
    assert "no kernel ran" in morgana("run", "--counters", "c.json", *RECORD, "true").stderr
    assert "no counters" in morgana("report", "x", "--counters", "d.json", status=1).stderr


def test_damaged_counts_do_not_stop_a_report():
    count("steps", 3, flags=RECORD)
    [journal] = Path("x/events").glob("*.journal")
    whole, chance = journal.read_bytes(), random.Random(1)
    used = len(whole.rstrip(b"\0"))
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[chance.randrange(128, used)] = chance.choice([0, 1, 127, 255])
        journal.write_bytes(damaged)
        morgana("report", "x", "--predicted-trace", "t.json", status=None, env={"MORGANA_SYMBOLIZER": ""})
        assert Page("x/report.html").run["counters"]["version"] == 1
        Path("x/report.html").unlink()
