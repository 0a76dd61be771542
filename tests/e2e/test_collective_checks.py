"""--check collectives under real RCCL. tests/unit/test_collectives.c has the cases that need more ranks."""

import json
import signal

import pytest
from findings import line_of, make

PROGRAM = "collective_mistakes"
COMPLETING = ("handled_error", "counts_differ", "types_differ", "operators_differ", "transfer_types_differ")
HANGING = (
    "half_of_a_graph",
    "roots_differ",
    "functions_differ",
    "one_rank_stops_early",
    "send_without_receive",
    "opposite_orders",
)
ONE_NODE = ("--nproc-per-node", 2)
TWO_NODES = ("--num-nodes", 2)


def run(directory, *names, flags=ONE_NODE, **options):
    flags = ("--check", "collectives", "--hang-timeout", 8, "--env", "NCCL_MAX_NCHANNELS=2", *flags)
    return make(directory, *names, program=PROGRAM, flags=flags, timeout=600, **options)


def sides(finding, field):
    return [call[field] for call in finding["calls"]]


@pytest.mark.parametrize("flags", [ONE_NODE, pytest.param(TWO_NODES, marks=pytest.mark.conformance)])
def test_calls_that_differ_and_a_rank_that_stops_early(flags, tmp_path):
    outcome = run(tmp_path, *COMPLETING, "one_rank_stops_early", flags=flags, status=None)
    counts, types, operators = (item for item in outcome.findings if item["kind"] == "collective-mismatch")
    assert counts["message"] == "the ranks' counts differ in collective 2 of communicator 1"
    assert sides(counts, "count") == [409600, 409598]
    assert sides(counts, "source") == 2 * [line_of("main.hip", "own, ncclFloat", PROGRAM)]
    assert sides(types, "type") == ["float32", "int32"]
    assert sides(operators, "operator") == ["sum", "max"]
    assert sides(outcome.only("transfer-mismatch"), "type") == ["float32", "int32"]
    assert (
        outcome.only("missing-collective")["message"] == "rank 1 never called collective 7 of communicator 1"
    )
    assert "rank 1: ncclAllReduce(count 409598, float32, sum) at main.hip:" in outcome.stderr
    assert "for collective 7 of communicator 1: ncclAllReduce(count 32," in outcome.only("hang")["text"]


@pytest.mark.conformance
def test_among_64_ranks_a_stall_and_a_wrong_count_each_fit_a_screen(tmp_path):
    flags = ("--num-nodes", 32, "--nproc-per-node", 2, "--inject", "stall,rank=37,collective=1")
    outcome = run(tmp_path, "counts_differ", flags=flags, status=124)
    mismatch, hang = (outcome.only(kind)["text"].splitlines() for kind in ("collective-mismatch", "hang"))
    assert mismatch[1].startswith("  rank 63: ncclAllReduce(count 409598,")
    assert hang[1].startswith("  rank 37, process")
    assert max(len(mismatch), len(hang)) <= 45


def test_each_replay_of_a_graph_counts_as_its_calls_and_a_capture_does_not(tmp_path):
    flags = (*ONE_NODE, "--hang-timeout", 3, "--trace", tmp_path / "trace.json")
    outcome = run(tmp_path, "graphs_differ", "half_of_a_graph", flags=flags, status=124)
    differing = outcome.only("collective-mismatch")
    assert differing["message"] == "the ranks' counts differ in collective 2 of communicator 1"
    assert sides(differing, "count") == [409600, 409598]
    assert sides(differing, "source") == 2 * [line_of("main.hip", "data, data, values", PROGRAM)]
    missing = outcome.only("missing-collective")
    assert missing["message"] == "rank 1 never called collective 6 of communicator 1"
    queues = outcome.only("hang")["processes"][0]["queues"]
    (stuck,) = (kernel for queue in queues for kernel in queue["kernels"])
    assert [(call["number"], call["count"]) for call in stuck["calls"]] == [(6, 32)]
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    arrivals = {
        (args["number"], args["ranks_arrived"])
        for event in events
        if "skew_ns" in (args := event.get("args", {}))
    }
    assert arrivals == {(0, 2), (1, 2), (2, 2), (3, 2), (4, 2), (5, 2), (6, 1)}


def test_the_twins_have_no_findings(tmp_path):
    names = (*COMPLETING, "graphs_differ", *HANGING)
    outcome = run(tmp_path, *names, fixed=True, flags=(*ONE_NODE, "--hang-timeout", 60))
    assert outcome.findings == []
    assert outcome.stdout.count(" ended\n") == 2 * len(names)


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("name", "kind", "field", "values"),
    [
        ("roots_differ", "collective-mismatch", "root", {0, 1}),
        ("functions_differ", "collective-mismatch", "function", {"ncclAllReduce", "ncclAllGather"}),
        ("send_without_receive", "unmatched-transfer", "peer", {1}),
        ("opposite_orders", "collective-cycle", "communicator", {1, 2}),
    ],
)
def test_a_mistake_that_may_hang(name, kind, field, values, tmp_path):
    outcome = run(tmp_path, name, status=None)
    assert set(outcome.kinds()) - {"hang"} == {kind}
    assert set(sides(outcome.only(kind), field)) == values
    assert outcome.summary["exit_status"] == (124 if "hang" in outcome.kinds() else 1)


@pytest.mark.conformance
def test_a_rank_is_killed_at_a_collective(tmp_path):
    flags = (*ONE_NODE, "--inject", "kill,rank=1,collective=2")
    outcome = run(tmp_path, *COMPLETING, fixed=True, flags=flags, status=128 + signal.SIGKILL)
    assert outcome.kinds() == ["injected"]
    assert "[1] handled_error ended" in outcome.stdout and "counts_differ" not in outcome.stdout


@pytest.mark.conformance
def test_without_the_check_a_hang_names_the_collective(tmp_path):
    flags = (*ONE_NODE, "--hang-timeout", 2, "--inject", "stall,rank=1,collective=2")
    outcome = make(tmp_path, *COMPLETING, fixed=True, program=PROGRAM, flags=flags, status=124, timeout=600)
    assert outcome.kinds() == ["injected", "hang"]
    assert "collective 2 of communicator 1: ncclAllReduce(count 409600," in outcome.only("hang")["text"]


@pytest.mark.conformance
def test_an_injection_counts_a_receive_as_a_collective(tmp_path):
    flags = (*ONE_NODE, "--inject", "kill,rank=1,collective=2")  # A receive, and then an all-reduce.
    outcome = run(tmp_path, "send_without_receive", fixed=True, flags=flags, status=128 + signal.SIGKILL)
    assert outcome.kinds() == ["injected"]
