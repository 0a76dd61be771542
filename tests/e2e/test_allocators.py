"""--check memory with pools, graphs, IPC and copies. test_checks.py has the mistakes of the examples."""

import pytest
from findings import make, recorded
from harness import ROOT, program

MEMORY = ("--check", "memory")
PROGRAMS = ROOT / "tests" / "e2e" / "programs"
WITHOUT_LINES = {"MORGANA_SYMBOLIZER": ""}


def run(directory, *scenarios, status=1, flags=(), env=WITHOUT_LINES):
    command = (program("checked_memory"), *scenarios)
    return recorded(directory, *command, flags=(*MEMORY, *flags), env=env, status=status)


@pytest.mark.parametrize("uses_virtual_memory", [0, 1])
def test_no_way_to_order_a_free_is_reported(uses_virtual_memory, tmp_path):
    env = {**WITHOUT_LINES, "HIP_MEM_POOL_USE_VM": uses_virtual_memory}
    assert run(tmp_path, "ordered_frees", flags=("--threads", 2), env=env, status=0).findings == []


@pytest.mark.parametrize("scenario", ["kernel_before_free", "kernel_after_free", "kernel_before_plain_free"])
def test_a_free_that_does_not_wait_is_found_whichever_comes_first(scenario, tmp_path):
    (finding,) = run(tmp_path, scenario).findings
    assert finding["kind"] == "unordered-free"
    assert [site["role"] for site in finding["sites"]] == ["in", "allocated at", "freed at"]


@pytest.mark.parametrize("flags", [(), ("--check", "race")])
def test_a_flag_orders_a_free_only_behind_the_kernels_before_it(flags, tmp_path):
    outcome = run(tmp_path, "frees_ordered_by_flags", flags=flags, status=0)
    assert outcome.findings == []
    assert flags or "not checked" not in outcome.stderr
    assert run(tmp_path, "flag_before_kernel", flags=flags).kinds() == ["unordered-free"]


def test_the_memory_of_a_graph_node_is_checked(tmp_path):
    outcome = run(tmp_path, "allocation_node")
    assert outcome.kinds() == ["unwritten-memory", "out-of-bounds"]
    assert outcome.findings[1]["note"].startswith("0 bytes past the end of a 1024-byte allocation of a graph")


def test_a_use_after_a_graphs_free_names_the_allocation(tmp_path):
    fault = run(tmp_path, "freed_by_a_graph", status=134).only("memory-fault")
    assert fault["note"].startswith("0 bytes into a 1024-byte allocation of a graph")
    assert "until its free" in fault["advice"]


def test_pinned_memory_is_kept_from_reuse_after_its_free(tmp_path):
    findings = run(tmp_path, "pinned_memory_freed").findings
    assert {(item["kind"], item["sites"][0]["kernel"]) for item in findings} == {
        ("use-after-free", "increment(int*)")
    }
    assert findings[0]["sites"][-1]["role"] == "freed at"


def test_a_peers_buffer_is_checked_to_the_byte(tmp_path):
    assert run(tmp_path, "peer_within_bounds", status=0).findings == []
    overrun, _ = run(tmp_path, "peer_overrun").findings  # A read and a write.
    assert overrun["note"].startswith("0 bytes past the end of a 1024-byte allocation of another process")
    assert overrun["sites"][-1]["role"] == "opened at"
    (unwritten,) = run(tmp_path, "peer_unwritten").findings
    assert unwritten["note"].startswith("1020 bytes into a 1024-byte allocation of another process")
    assert unwritten["advice"].startswith("two processes share this memory")


def test_each_copy_or_fill_that_is_too_long_is_reported_once(tmp_path):
    outcome = run(tmp_path, "copies_and_fills", "sdma_overrun")
    assert outcome.stderr.index("all have fitted") < outcome.stderr.index("out of bounds")
    assert [finding["message"].split(" at 0x")[0] for finding in outcome.findings] == [
        "hipMemcpyAsync reads 1000 bytes",
        "hipMemcpyPeer writes 1001 bytes",
        "hipMemcpy2D writes 1001 bytes",
        "hipMemsetD16 writes 1002 bytes",
        "hipMemsetD32Async writes 1004 bytes",
        "hipMemset2D writes 1001 bytes",
        "an SDMA packet writes 1025 bytes",
    ]


def test_a_bad_copy_on_every_rank_is_one_finding(tmp_path):
    outcome = make(
        tmp_path, "copy_too_long", flags=(*MEMORY, "--nproc-per-node", 2), env=WITHOUT_LINES, status=1
    )
    assert [(finding["count"], finding["ranks"]) for finding in outcome.findings] == [(2, [0, 1])]


def test_calls_through_ctypes_are_checked(tmp_path):
    script = PROGRAMS / "hip_by_ctypes.py"
    assert recorded(tmp_path, "python3", script, 0, flags=MEMORY).findings == []
    plain, pooled = recorded(tmp_path, "python3", script, 1, flags=MEMORY, status=1).findings
    assert plain["note"].startswith("0 bytes past the end of a 100-byte allocation")
    assert pooled["note"].startswith("0 bytes past the end of a 512-byte allocation")
    assert [site["source"] for site in pooled["sites"]] == ["hip_by_ctypes.py:14", "hip_by_ctypes.py:13"]
