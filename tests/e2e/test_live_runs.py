"""Runs with GPUs in use: `ps`, `exec`, nodes, runs side by side, and a rank that dies in a collective."""

import json
import os
import re
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest
from harness import BUILD, MORGANA, finish, morgana, on_gpu, program, start, wait_until
from runs import by_rank

pytestmark = pytest.mark.usefixtures("runs")
EXAMPLES = BUILD / "examples"
GIB = 1 << 30


def hold_memory(*flags):
    """Starts a run whose rank 0 holds 3 GiB on GPU 1, while the other ranks use no GPU."""
    script = '[ $RANK = 0 ] || exec sleep 600; exec "$HOLDER" runs_a_command_while_holding_memory'
    env = {"HOLDER": program("runtime"), "COMMAND": "exec sleep 600"}
    return start(MORGANA, "run", "--sdk", "--gpus-per-node", 2, *flags, "-c", script, env=env)


def gibibytes_used(run):
    return [[gpu["vram_used_bytes"] // GIB for gpu in node["gpus"]] for node in run["nodes"]]


def stop(*processes):
    for process in processes:
        process.terminate()
        finish(process, status=143)


def test_ps_and_exec_see_each_nodes_own_memory(runs):
    assert morgana("ps").stdout == "No run is live.\n"
    assert "no run is live" in morgana("exec", "true", status=1).stderr
    process = hold_memory("--num-nodes", 2, "--nproc-per-node", 2, "--vram", "8G", "--run-id", "job")
    wait_until(lambda: len(runs.processes("sleep")) == 4, "the memory is held", timeout=120)

    [run] = runs.listing()
    assert [run["run_id"], run["pid"], run["world_size"]] == ["job", process.pid, 4]
    assert gibibytes_used(run) == [[0, 3], [0, 0]]
    assert [[rank["rank"] for rank in node["ranks"]] for node in run["nodes"]] == [[0, 1], [2, 3]]
    [holder] = run["nodes"][0]["processes"]
    assert [holder["rank"], holder["pid"]] == [0, run["nodes"][0]["ranks"][0]["pid"]]
    assert re.search(r"GPU 1: 3\d\d\d of 8192 MiB", morgana("ps").stdout)

    reports = by_rank(morgana("exec", "rocm-smi", "--showmeminfo", "vram", "--json").stdout)
    cards = [json.loads(reports[rank][0])["card1"] for rank in (0, 2)]
    assert [int(card["VRAM Total Used Memory (B)"]) // GIB for card in cards] == [3, 0]
    assert [int(card["VRAM Total Memory (B)"]) for card in cards] == [8 * GIB] * 2

    place = "echo $RANK $WORLD_SIZE $MASTER_PORT; cat; exit 5"
    result = morgana("exec", "-s", "job", "-n", 1, "sh", "-c", place, input="typed", status=5)
    assert result.stdout == f"2 4 {run['master_port']}\ntyped"
    assert "0 to 1" in morgana("exec", "-n", 2, "true", status=2).stderr
    assert runs.listing()[0]["nodes"][0]["ranks"] == run["nodes"][0]["ranks"]
    stop(process)


def test_two_runs_at_once_keep_apart(runs):
    first = hold_memory("--run-id", "a", "--vram", "4G")
    second = hold_memory("--run-id", "b", "--vram", "4G")
    wait_until(lambda: len(runs.processes("sleep")) == 2, "both hold most of their GPU", timeout=120)
    assert len({run["master_port"] for run in runs.listing()}) == 2
    assert "choose from a, b" in morgana("exec", "true", status=1).stderr
    assert "already running" in morgana("run", "--run-id", "a", "true", status=1).stderr
    stop(first)
    assert [(run["run_id"], gibibytes_used(run)) for run in runs.listing()] == [("b", [[0, 3]])]
    stop(second)


def test_the_nodes_stay_up_for_a_command_that_joined(runs):
    process = runs.start("sleep", 600, sleepers=1)
    guest = start(MORGANA, "exec", "sh", "-c", "echo in; read -r _; ls /dev/dri", stdin=-1)
    assert guest.stdout.readline() == "in\n"
    stop(process)
    assert len(runs.processes("morgana-node")) == 1
    assert "renderD128" in finish(guest, input="\n").stdout


def test_a_run_of_a_newer_morgana_is_named_and_left_alone(runs):
    process = runs.start("sleep", 600, sleepers=1)
    [description] = runs.directory.glob("morgana/run-*/run.json")
    description.write_text('{"version": 2, "run_id": "new"}')
    assert runs.listing() == []
    assert "another version of morgana" in morgana("exec", "true", status=1).stderr
    assert description.exists()
    stop(process)


def test_ps_gives_a_version_and_the_time_as_a_summary_does(runs):
    before = int(time.time()) - 1
    process = runs.start("sleep", 600, sleepers=1)
    [run] = runs.listing()
    assert run["version"] == 1
    assert before <= datetime.strptime(run["started"], "%Y-%m-%dT%H:%M:%S%z").timestamp() <= time.time()
    stop(process)


def test_ps_without_a_daemon(runs):
    process = runs.start("--in-process", "sleep", 600, sleepers=1)
    assert runs.listing()[0]["nodes"][0]["gpus"][0]["vram_used_bytes"] is None
    stop(process)


def test_rccl_uses_p2p_inside_a_node_and_sockets_between_nodes():
    records = "50%host 50%peer 100%%"  # Which RCCL would expand in the name of its log.
    flags = ["--num-nodes", 2, "--nproc-per-node", 2, "--record", records, "--run-id", "x"]
    result = on_gpu(
        EXAMPLES / "all_to_all", 4096, 4096, flags=flags, env={"NCCL_MAX_NCHANNELS": 2}, timeout=600
    )
    assert "[0] all_to_all_ok" in result.stdout
    logs = [path.read_text() for path in Path(records, "x/raw").glob("rank-*.rccl-*.log")]
    assert len(logs) == 4
    links = re.findall(r"(\d)\[\w+\] -> (\d)\[\w+\] .*via (P2P|SHM|NET/Socket)", "".join(logs))
    assert {(int(a) // 2 == int(b) // 2, way) for a, b, way in links} == {
        (True, "P2P"),
        (False, "NET/Socket"),
    }


def test_a_rank_killed_inside_a_collective_ends_the_run(runs):
    flags = ["--sdk", "--nproc-per-node", 2, "--env", "DDP_STEPS=100000", "--env", "NCCL_MAX_NCHANNELS=2"]
    process = start(MORGANA, "run", *flags, EXAMPLES / "ddp_mlp")

    def rank_in_collective():
        assert process.poll() is None, finish(process, status=None).stderr
        holders = [holder for run in runs.listing() for holder in run["nodes"][0]["processes"]]
        return next((h for h in holders if h["rank"] == 1 and "ccl" in str(h["kernels"])), None)

    os.kill(
        wait_until(rank_in_collective, "rank 1 runs a kernel of RCCL's", timeout=600)["pid"], signal.SIGKILL
    )
    assert finish(process, status=137).stderr.endswith("morgana: rank 1 was killed by SIGKILL\n")


@pytest.mark.conformance
def test_two_trainings_at_once_get_the_same_losses():
    command = [MORGANA, "run", "--sdk", "--nproc-per-node", 2, EXAMPLES / "ddp_mlp"]
    first, second = (by_rank(finish(run, timeout=900).stdout) for run in [start(*command), start(*command)])
    assert "ddp_mlp_ok" in first[0]
    assert first == second
