"""Calls that fail as on a GPU, where HIP or RCCL does not say why. They are explained with no check."""

from findings import line_of, make, recorded
from harness import program

TWO_GPUS = ("--gpus-per-node", 2)


def test_a_grid_that_wraps_is_explained_and_runs_as_hip_launched_it(tmp_path):
    outcome = make(tmp_path, "grid_wraps")
    finding = outcome.only("grid-overflow")
    assert f"{(2**24 + 3) * 256} work-items along x" in finding["message"]
    assert finding["note"].endswith("the first 768 work-items")
    assert finding["sites"][0]["source"] == line_of("misuses.h", "1 << 24")
    assert "hipSuccess, and 3 workgroups ran" in outcome.stdout


def test_each_way_to_launch_is_looked_at(tmp_path):
    outcome = recorded(tmp_path, program("checked_memory"), "grids_that_wrap", env={"MORGANA_SYMBOLIZER": ""})
    assert [finding["message"].split("along ")[1][0] for finding in outcome.findings] == ["z", "x", "y"]


def test_a_fault_on_a_peers_memory_names_the_missing_access(tmp_path):
    (finding,) = make(tmp_path, "no_peer_access", flags=TWO_GPUS, status=134).findings
    assert finding["note"] == "it is memory of GPU 0, to which GPU 1 has no peer access"
    assert "hipDeviceEnablePeerAccess" in finding["advice"]


def test_the_twins_have_no_findings(tmp_path):
    assert make(tmp_path, "grid_wraps", "no_peer_access", fixed=True, flags=TWO_GPUS).findings == []


def test_two_ranks_on_one_gpu_are_named(tmp_path):
    flags = ("--nproc-per-node", 2, "--env", "HIP_VISIBLE_DEVICES=1")
    outcome = make(tmp_path, "counts_differ", program="collective_mistakes", flags=flags, status=1)
    (finding,) = outcome.findings
    assert (finding["kind"], finding["ranks"]) == ("ranks-share-gpu", [0, 1])
    assert finding["message"].startswith("ranks 0 and 1 of a communicator have the same GPU")
    assert "invalid usage" in outcome.stderr
