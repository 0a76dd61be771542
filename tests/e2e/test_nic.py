"""The NIC, through the SDK's libibverbs, on one host."""

import json
import re

import pytest
from findings import recorded
from harness import BUILD, cases_in, morgana, on_gpu, program
from runs import by_rank
from traces import traced

ONE_NODE = ("--nics-per-node", 2)
TWO_NODES = ("--num-nodes", 2, "--nics-per-node", 1)
EXAMPLE = BUILD / "examples" / "rdma_from_kernel"
MIB = 1 << 20

# Each scenario checks its own completions. These are the status and the reason in its finding.
FAILURES = {
    "writes_with_its_own_key": ("REM_ACCESS", "is in another protection domain"),
    "writes_with_an_old_key": ("REM_ACCESS", "no region has the key"),
    "writes_past_a_region": ("REM_ACCESS", "end 1 byte past the 3145728-byte region"),
    "reads_before_a_region": ("REM_ACCESS", "start 4 bytes before the 3145728-byte region"),
    "writes_to_a_region_for_reading": ("REM_ACCESS", "registered without IBV_ACCESS_REMOTE_WRITE"),
    "writes_to_a_queue_pair_for_reading": ("REM_INV_REQ", "access flags lack IBV_ACCESS_REMOTE_WRITE"),
    "adds_at_an_odd_address": ("REM_INV_REQ", "is not a multiple of 8"),
    "writes_to_unmapped_memory": ("REM_ACCESS", "the program has unmapped the region's memory"),
    "sends_from_past_its_region": ("LOC_PROT", "end 4 bytes past the 3145728-byte region"),
    "sends_more_than_the_receive_holds": ("REM_INV_REQ", "receive 0, it has room for 10 bytes"),
    "receives_into_a_region_for_reading": ("REM_OP", "registered without IBV_ACCESS_LOCAL_WRITE"),
    "sends_before_the_receive_without_retries": ("RNR_RETRY_EXC", "the peer has posted no receive"),
    "starts_from_another_psn": ("RETRY_EXC", "must be this queue pair's sq_psn"),
    "posts_an_unknown_opcode": ("LOC_QP_OP", "opcode 0x25 is not implemented"),
}


def verbs(*scenarios, flags=TWO_NODES, **options):
    return on_gpu(program("verbs"), *scenarios, flags=flags, **options)


def test_transfers_events_and_objects():
    result = verbs(flags=ONE_NODE)
    assert sorted(result.stdout.splitlines()) == sorted(f"{name} ok" for name in cases_in("verbs"))
    assert "morgana" not in result.stderr


def test_a_closed_device_gives_back_its_descriptors():
    verbs("closes_a_device_with_its_objects", flags=(*ONE_NODE, "--in-process"))


@pytest.mark.parametrize("scenario", FAILURES)
def test_a_bad_request_gets_the_hardwares_status_and_a_finding(tmp_path, scenario):
    outcome = recorded(tmp_path, program("verbs"), scenario, flags=ONE_NODE)
    status, reason = FAILURES[scenario]
    assert outcome.kinds() == ["failed-work-request"]
    assert re.search(
        rf"rank 0: work request \d.* fails with IBV_WC_{status}_ERR\n  .*{reason}", outcome.stderr
    )


def test_an_overrun_of_a_completion_queue_is_a_finding(tmp_path):
    outcome = recorded(tmp_path, program("verbs"), "overruns_a_completion_queue", flags=ONE_NODE)
    assert (
        outcome.only("completion-overrun")["message"]
        == "a completion queue of 4 entries on mlx5_0 has overrun"
    )


def test_what_is_not_implemented_says_so():
    assert verbs("asks_for_what_is_not_implemented", flags=ONE_NODE).stderr.splitlines() == [
        "morgana: a UD queue pair is not implemented",
        "morgana: ibv_alloc_mw is not implemented",
    ]


def test_the_trace_shows_each_ranks_transfers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    transfers = traced(program("verbs"), "exchanges_with_a_peer", flags=TWO_NODES).of("copy")
    for peer in (0, 1):
        sent = [event for event in transfers if event["track"] == f"NIC 0 to node {peer}"]
        totals = {
            name: sum(event["args"]["bytes"] for event in sent if event["name"] == f"RDMA {name}")
            for name in ("send", "write", "read", "atomic")
        }
        assert totals == {"send": 5 * MIB, "write": MIB, "read": MIB, "atomic": 800}
        assert {event["args"]["peer_rank"] for event in sent} == {peer}


def test_a_peer_that_has_ended_is_named():
    stderr = verbs("writes_to_a_peer_that_has_ended").stderr
    assert re.search(r"rank 0: work request \d+ \(RDMA write of 8 bytes to .*IBV_WC_RETRY_EXC_ERR", stderr)
    assert "the peer's process has ended" in stderr
    assert "of rank 1, on mlx5_0 of node 1" in stderr


def test_ranks_can_end_as_soon_as_they_have_posted():
    assert verbs("ends_as_soon_as_it_has_the_peers_word").stderr == ""


def test_a_hang_names_the_queue_pair_and_what_it_waits_for(tmp_path):
    flags = (*TWO_NODES, "--hang-timeout", 1)
    outcome = recorded(tmp_path, program("verbs"), "sends_with_no_receive", flags=flags, status=None)
    wait = "work request 0 (send of 24 bytes) waits: the peer has posted no receive"
    assert f"(RTS), to queue pair 0x4001 of rank 1, on mlx5_0 of node 1\n      {wait}" in outcome.stderr
    waits = {each["rank"]: each["queue_pairs"][0]["wait"] for each in outcome.only("hang")["processes"]}
    assert waits == {0: wait, 1: None}


@pytest.mark.parametrize(
    ("fields", "lines"),
    [
        ("", ["success", "transport retry counter exceeded", "Work Request Flushed Error", "port error"]),
        (",seconds=1", ["success", "success", "success", "port error", "port active"]),
    ],
)
def test_a_link_can_be_taken_down(fields, lines):
    result = verbs(
        "writes_across_a_failing_link", flags=(*TWO_NODES, "--inject", f"link-down,request=2{fields}")
    )
    assert by_rank(result.stdout)[0][:-1] == lines
    assert "rank 0: injected at request 2: the link goes down" in result.stderr


def test_a_kernel_writes_to_another_node():
    assert by_rank(on_gpu(EXAMPLE, flags=TWO_NODES).stdout) == {
        rank: [f"rank {rank} received 20 messages of 4096 words"] for rank in (0, 1)
    }


@pytest.mark.parametrize(
    ("mistake", "kinds"), [([], []), (["no-fence"], ["missing-release"]), (["late-wait"], ["nic-race"])]
)
def test_the_race_check_follows_a_kernels_transfers(tmp_path, mistake, kinds):
    outcome = recorded(tmp_path, EXAMPLE, *mistake, flags=(*TWO_NODES, "--check", "race"), status=len(kinds))
    assert sorted(set(outcome.kinds())) == kinds


def test_a_kernels_overrun_is_explained():
    stderr = on_gpu(EXAMPLE, "overrun", flags=TWO_NODES, status=1).stderr
    assert "end 8 bytes past the 49168-byte region" in stderr


def test_on_one_host_the_nic_has_only_unix_sockets_in_a_private_directory():
    script = """
import ctypes, glob, os
verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
assert verbs.ibv_open_device(ctypes.c_void_p(verbs.ibv_get_device_list(None)[0]))
links = {os.readlink(path) for path in glob.glob("/proc/self/fd/*") if os.path.islink(path)}
unix = {f"socket:[{line.split()[6]}]" for line in open("/proc/net/unix")}
fabric = os.environ["MORGANA_NODE_DIR"] + "/fabric"
only_unix = {link for link in links if "socket" in link} <= unix
print(only_unix, oct(os.stat(fabric).st_mode), os.path.exists(fabric + "/gateway"))
"""
    assert by_rank(on_gpu("python3", "-c", script, flags=TWO_NODES).stdout) == {
        rank: ["True 0o40700 False"] for rank in (0, 1)
    }


def test_the_number_of_nics_comes_from_the_option_the_profile_or_the_suite(tmp_path):
    count = "ls /dev/infiniband | wc -l"
    profile = tmp_path / "pod.json"
    profile.write_text('{"version": 1, "base": "mi300x", "nics_per_node": 3}')
    assert morgana("run", "--profile", profile, "-c", count).stdout == "3\n"
    assert morgana("run", "--profile", profile, "--nics-per-node", 1, "-c", count).stdout == "1\n"
    suite = tmp_path / "suite.json"
    test = {"name": "nics", "nics_per_node": 2, "command": f'test "$({count})" = 2'}
    suite.write_text(json.dumps({"version": 1, "tests": [test]}))
    morgana("suite", suite, cwd=tmp_path)
