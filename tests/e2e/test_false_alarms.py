"""All checks on programs that are right."""

import pytest
from findings import recorded
from harness import BUILD, program

ALL = ("--check", "all")


@pytest.mark.parametrize("profile", ["mi350x", "mi210"])
def test_idioms_that_only_look_wrong(profile, tmp_path):
    outcome = recorded(tmp_path, program("idioms"), flags=(*ALL, "--profile", profile))
    assert (outcome.findings, outcome.stdout.count(" ok\n")) == ([], 8)


@pytest.mark.parametrize(
    "scenario",
    ["read_before_a_neighbours_write", "read_after_a_neighbours_write", "read_of_a_neighbours_whole_lines"],
)
def test_races_beside_them_are_still_found(scenario, tmp_path):
    assert recorded(tmp_path, program("idioms"), scenario, flags=ALL, status=1).kinds() == ["workgroup-race"]


def test_an_unwritten_value_that_does_decide_is_still_found(tmp_path):
    outcome = recorded(tmp_path, program("idioms"), "unwritten_value_that_decides", flags=ALL, status=1)
    assert outcome.kinds() == ["unwritten-lds"]


@pytest.mark.conformance
@pytest.mark.parametrize("nodes", [1, 2])
def test_the_mlp_example(nodes, tmp_path):
    flags = (*ALL, "--num-nodes", nodes, "--nproc-per-node", 2 // nodes, "--env", "DDP_STEPS=10")
    outcome = recorded(tmp_path, BUILD / "examples" / "ddp_mlp", flags=flags, timeout=900)
    assert outcome.findings == [] and "ddp_mlp_ok" in outcome.stdout


@pytest.mark.conformance
def test_streams_graphs_peers_and_shared_memory(tmp_path):
    outcome = recorded(tmp_path, program("runtime"), flags=(*ALL, "--gpus-per-node", 2), timeout=900)
    assert outcome.findings == [] and "ipc_event_orders_two_processes ok" in outcome.stdout


@pytest.mark.conformance
def test_the_contracts(tmp_path):
    flags = (*ALL, "--nproc-per-node", 2)
    assert (
        recorded(tmp_path, BUILD / "examples" / "contracts", tmp_path, flags=flags, timeout=900).findings
        == []
    )
    assert (tmp_path / "rank1.csv").read_text().count(",pass") == 15
