"""morgana run --trace"""

import os
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, MORGANA, execute, finish, morgana, program, start, wait_until
from traces import MARKUP, Trace, traced

pytestmark = pytest.mark.usefixtures("runs")

MIB = 1 << 20


def test_every_rank_of_every_node_is_in_one_trace():
    trace = traced(program("traced"), "markup", flags=["--num-nodes", 2, "--nproc-per-node", 2])
    ranks = [f"node {rank // 2}, rank {rank}" for rank in range(4)]
    job, *others = (trace.processes[pid] for pid in sorted(trace.processes))
    assert "emulator" in job
    assert others == ["node 0", *ranks[:2], "node 1", *ranks[2:]]
    assert (trace.metadata["version"], trace.metadata["outcome"]) == (1, "passed")
    for rank in ranks:
        [life] = (event for event in trace.of("process") if event["process"] == rank)
        first, second = (event for event in trace.of("kernel") if event["process"] == rank)
        assert [life["name"], first["name"], second["name"]] == ["traced", "void brief<int>()", MARKUP]
        assert life["start"] < first["start"] < first["end"] <= second["start"] < second["end"] < life["end"]
        assert first["track"].startswith("GPU 0 queue ")
        assert first["args"] == {
            "workgroups": "3 x 2 x 1",
            "workgroup_size": "16 x 4 x 1",
            "wave_size": 64,
            "lds_bytes": 256,
            "scratch_bytes": 0,
            "instructions": 6,
        }


def test_copies_and_memory():
    trace = traced(program("traced"), "copies", flags=["--gpus-per-node", 2])
    large = [event for event in trace.of("copy") if event["args"]["bytes"] > MIB]
    assert [(event["name"], event["args"]) for event in sorted(large, key=lambda event: event["start"])] == [
        ("copy host to GPU", {"bytes": 24 * MIB, "from": "host", "to": "GPU 0"}),
        ("copy GPU to GPU", {"bytes": 12 * MIB, "from": "GPU 0", "to": "GPU 1"}),
        ("copy GPU to host", {"bytes": 6 * MIB, "from": "GPU 0", "to": "host"}),
    ]
    first, second = (trace.memory("node 0", f"GPU {gpu} memory") for gpu in range(2))
    peak = first.index(max(first))
    assert first[peak] - first[peak - 1] == first[peak] - first[peak + 1] == 3072 * MIB
    assert 24 * MIB <= max(second) < 3072 * MIB
    assert first[-1] == second[-1] == 0


def test_a_killed_rank_leaves_its_events():
    trace = traced(program("traced"), "killed", status=137)
    kernels = [(event["name"], event["args"].get("unfinished")) for event in trace.of("kernel")]
    assert kernels == [("void brief<int>()", None), ("endless(int volatile*)", True)]
    assert trace.metadata["reason"] == "rank 0 was killed by SIGKILL"


def test_a_fault_is_a_finding_beside_its_kernel():
    trace = traced(program("traced"), "fault", status=134)
    [kernel], [finding] = trace.of("kernel", "stray"), trace.of("finding")
    assert kernel["args"]["unfinished"]
    assert (finding["name"], finding["process"]) == ("memory-fault", "node 0, rank 0")
    assert "stray" in finding["args"]["text"]
    assert kernel["start"] <= finding["start"] <= kernel["end"]


def test_a_killed_morgana_leaves_a_trace(runs):
    process = start(MORGANA, "run", "--trace", "t.json", "sleep", "600")
    wait_until(lambda: runs.processes("sleep"), "the command runs")
    process.kill()
    finish(process, status=-9)
    assert Trace("t.json").metadata["reason"] == "morgana was killed"
    assert not list(Path().glob("t.json?*"))


def test_collectives_are_joined_across_ranks():
    trace = traced(BUILD / "examples/ddp_mlp", flags=["--nproc-per-node", 2, "--env", "DDP_STEPS=3"])
    ranks = {"node 0, rank 0", "node 0, rank 1"}
    calls = Counter(event["process"] for event in trace.of("rccl", "ncclAllReduce"))
    reductions = trace.of("collective", "ncclAllReduce(")
    assert len(reductions) >= 3
    assert calls == dict.fromkeys(ranks, len(reductions))
    following = {id(tail): head for tail, head in trace.arrows("collective")}
    launcher = {id(kernel): call for call, kernel in trace.arrows("launch")}
    assert all("ncclDevKernel" in kernel["name"] for _, kernel in trace.arrows("launch"))
    [joining] = trace.of("collective", "ncclCommInitRank")
    assert joining["end"] == max(call["end"] for call in trace.of("rccl", "ncclCommInitRank"))
    for whole in reductions:
        first = following[id(whole)]
        last = following[id(first)]
        assert {first["process"], last["process"]} == ranks
        assert first["args"]["calls"] == last["args"]["calls"] == whole["name"]
        assert launcher[id(first)]["process"] == first["process"]
        # Neither rank can have the sum before the other has begun.
        assert whole["start"] == first["start"] <= last["start"] < min(first["end"], last["end"])
        assert whole["end"] == max(first["end"], last["end"])
        assert whole["args"]["skew_ns"] == last["start"] - first["start"]
        assert last["process"].endswith(f"rank {whole['args']['last_rank']}")


@pytest.mark.conformance
def test_sends_meet_their_receives():
    command = (BUILD / "examples/collective_mistakes", "--fixed", "send_without_receive")
    arrows = traced(*command, flags=["--nproc-per-node", 2]).arrows("transfer")
    assert arrows
    for pair in arrows:
        assert pair[0]["process"] != pair[1]["process"]
        assert all(any(name in end["args"]["calls"] for end in pair) for name in ("ncclSend", "ncclRecv"))


@pytest.mark.conformance
def test_a_collective_that_a_rank_never_reaches_is_unfinished():
    command = (BUILD / "examples/collective_mistakes", "one_rank_stops_early")
    trace = traced(*command, flags=["--nproc-per-node", 2, "--hang-timeout", 3], status=None)
    [stuck] = (event["args"] for event in trace.of("collective") if event["args"].get("unfinished"))
    assert (stuck["ranks_arrived"], stuck["ranks"]) == (1, 2)


def test_the_tasks_of_a_launcher_share_a_trace():
    def start_task(rank):
        env = {
            "OMPI_COMM_WORLD_RANK": rank,
            "OMPI_COMM_WORLD_LOCAL_RANK": rank,
            "PMIX_NAMESPACE": os.getpid(),
        }
        env |= {"OMPI_COMM_WORLD_SIZE": 2, "OMPI_COMM_WORLD_LOCAL_SIZE": 2}
        flags = ["--sdk", "--trace", "t.json", *(["--record", "records", "--run-id", "x"] * rank)]
        return start(MORGANA, "run", *flags, program("traced"), env=env)

    for task in [start_task(0), start_task(1)]:
        finish(task)
    trace = Trace("t.json")
    assert sorted(event["process"] for event in trace.of("kernel")) == ["node 0, rank 0", "node 0, rank 1"]
    assert trace.metadata["warnings"] == []
    assert not list(Path().glob("t.json?*"))
    assert Path("records/x-task1/summary.json").exists()


def test_a_long_journal_loses_nothing():
    assert len(traced(program("traced"), "launches", 3000).of("kernel", "brief<char>")) == 3000


def test_a_journal_that_cannot_grow_keeps_its_first_events():
    trace = traced("sh", "-c", 'ulimit -f 256; exec "$0" launches 3000', program("traced"))
    assert 1000 < len(trace.of("kernel")) < 3000
    assert not any("unfinished" in event["args"] for event in trace.slices)
    [warning] = trace.metadata["warnings"]
    assert "had no room for its later events" in warning


def with_little_room(kib, *arguments, **options):
    """Runs morgana with a file system of this size at disk/, and copies what is left there to left/."""
    Path("disk").mkdir()
    disk = ("bwrap", "--dev-bind", "/", "/", "--size", kib << 10, "--tmpfs", Path("disk").resolve())
    script = '"$@"; status=$?; cp -r disk left; exit $status'
    return execute(*disk, "sh", "-c", script, "sh", MORGANA, *arguments, **options)


# There is no room for: the summary, a journal, all of the journal, the trace.
@pytest.mark.parametrize(("kib", "status"), [(4, 1), (32, 0), (100, 1), (600, 1)])
def test_a_full_disk_is_named_and_leaves_no_part_of_a_trace(kib, status):
    command = ("run", "--sdk", "--trace", "disk/t.json", program("traced"), "launches", 2000)
    assert "No space left on device" in with_little_room(kib, *command, status=status).stderr
    [left] = Path("left").iterdir()
    if status:
        assert left.read_text() == ""
    else:
        [warning] = Trace(left).metadata["warnings"]
        assert "a process is missing" in warning


def test_a_full_disk_leaves_no_part_of_a_page():
    morgana("run", "--record", ".", "--run-id", "x", "true")
    assert "No space left" in with_little_room(8, "report", "x", "-o", "disk/p.html", status=1).stderr
    assert Path("left/p.html").read_text() == ""


def test_a_journal_that_cannot_be_made_does_not_stop_the_program():
    command = ("env", "MORGANA_EVENTS_DIR=/nowhere", program("traced"))
    assert "cannot write /nowhere/" in morgana("run", "--sdk", "--trace", "t.json", *command).stderr
    assert Trace("t.json").slices == []


def test_no_journal_is_kept_unless_asked_for():
    script = 'echo "${MORGANA_EVENTS_DIR-none}"'
    assert morgana("run", "-c", script, env={"MORGANA_EVENTS_DIR": "outer"}).stdout == "none\n"


@pytest.mark.parametrize(("path", "status"), [("", 2), ("missing/t.json", 1), ("directory", 1)])
def test_a_trace_that_cannot_be_written_stops_the_run_before_it_starts(path, status):
    Path("directory").mkdir()
    assert (path or "--trace") in morgana("run", "--trace", path, "touch", "ran", status=status).stderr
    assert not Path("ran").exists()
