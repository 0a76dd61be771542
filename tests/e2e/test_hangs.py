"""Reports of hangs, and `morgana ps --waves`."""

import ctypes
import json
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from findings import line_of, make, recorded
from harness import BUILD, INSTALL_TIME_LIMIT, MORGANA, ROOT, finish, morgana, start, wait_until

SOON = ("--hang-timeout", 1)
HOST = ("python3", ROOT / "tests" / "e2e" / "programs" / "waiting_host.py")
POLL = line_of("hangs.h", "__hip_atomic_load(flag")


def busy_queues(process):
    return {queue["state"]: queue for queue in process["queues"] if queue["state"] != "idle"}


def test_a_hang_names_what_each_queue_of_each_rank_waits_for(tmp_path):
    outcome = make(tmp_path, "stream_waits_for_ever", flags=(*SOON, "--nproc-per-node", 2), status=124)
    (hang,) = outcome.findings
    assert [process["rank"] for process in hang["processes"]] == hang["ranks"] == [0, 1]
    for process in hang["processes"]:
        queues = busy_queues(process)
        assert process["waits_for_gpu"] and queues["waiting"]["value"] == 1
        (kernel,) = queues["busy"]["kernels"]
        (waves,) = kernel["waves"]
        assert kernel["name"] == "await_flag(int const*, int)"
        assert (waves["state"], waves["value"], waves["site"]["source"]) == ("polling", 41, POLL)
        assert f"1 wave polling {waves['address']}, which holds 41\n" in outcome.stderr
    assert outcome.summary["outcome"] == "timed-out"


def test_ranks_in_one_state_are_shown_once_after_the_odd_one(tmp_path):
    script = 'test "$RANK" = 2 && exec "$0" stream_waits_for_ever; exec "$0" flag_never_set'
    flags = (*SOON, "--nproc-per-node", 5)
    outcome = recorded(tmp_path, "sh", "-c", script, BUILD / "examples" / "mistakes", flags=flags, status=124)
    hang = outcome.only("hang")
    assert re.findall(r"^  (rank \d|ranks .*)", hang["text"], re.MULTILINE) == [
        "rank 2",
        "rank 0",
        "ranks 1, 3-4: in the same state as rank 0",
    ]
    assert [process["rank"] for process in hang["processes"]] == list(range(5))


def test_a_rank_that_has_left_is_named(tmp_path):
    script = 'test "$RANK" = 1 || exec "$0" flag_never_set'
    flags = (*SOON, "--nproc-per-node", 2)
    outcome = recorded(tmp_path, "sh", "-c", script, BUILD / "examples" / "mistakes", flags=flags, status=124)
    assert "\n  rank 1: ended, or with no GPU open" in outcome.only("hang")["text"]


@pytest.mark.conformance
def test_a_worker_that_gets_no_time_is_no_hang(runs):
    """A crowded host can keep one thread off its cores while the others answer. Here a tracer does."""
    seize, interrupt, detach, all_threads = 0x4206, 0x4207, 17, 0x40000000
    run = start(
        MORGANA, "run", "--sdk", "--hang-timeout", 4, BUILD / "examples" / "mistakes", "flag_never_set"
    )
    wait_until(lambda: "polling" in morgana("ps", "--waves").stdout, "the kernel polls")
    [pid] = runs.processes("mistakes")
    threads = Path(f"/proc/{pid}/task").iterdir()
    workers = [int(one.name) for one in threads if (one / "comm").read_text() == "morgana-gpu\n"]
    ptrace = ctypes.CDLL(None).ptrace
    for worker in workers:
        assert ptrace(seize, worker, None, None) == ptrace(interrupt, worker, None, None) == 0
        os.waitpid(worker, all_threads)
    time.sleep(6)
    assert [ptrace(detach, worker, None, None) for worker in workers] == [0] * len(workers)
    assert runs.processes("mistakes") == [pid]
    finish(run, status=124)


def test_the_time_limit_shows_what_the_gpus_were_waiting_for(tmp_path):
    outcome = make(tmp_path, "flag_never_set", flags=("--timeout", 10), status=124)
    assert outcome.only("hang")["message"].startswith("at the time limit, the GPUs had been waiting")


def test_the_time_limit_names_a_kernel_that_is_only_slow_and_prints_the_statistics(tmp_path):
    outcome = make(tmp_path, "endless_loop", flags=("--timeout", 6, "--stats"), status=124)
    assert outcome.findings == []
    assert "at the time limit, these kernels were running:" in outcome.stderr
    assert "pass_time(long long, bool): 0 of 1 workgroup finished, 1 resident" in outcome.stderr
    assert re.search(r"morgana: +1 +[1-9]\d* .*%  pass_time\(", outcome.stderr)


def test_a_check_leaves_streams_to_share_a_queue_and_the_report_names_the_kernel_behind(tmp_path):
    outcome = make(tmp_path, "streams_share_a_queue", flags=(*SOON, "--check", "all", "--stats"), status=124)
    queue = busy_queues(outcome.only("hang")["processes"][0])["busy"]
    assert queue["kernels"][0]["name"] == "await_flag(int const*, int)"
    assert queue["next_kernel"]["name"] == "set_flag(int*, int)"
    assert f"two streams may share queue {queue['queue']} " in outcome.stderr
    launches = dict(re.findall(r"morgana: +(\d+) .*%  (\w+)\(", outcome.stderr))
    waiters, setters = (int(count) for count in launches)
    assert list(launches.values()) == ["await_flag", "set_flag"] and waiters == setters + 1


def run_together(commands, status):
    """These mostly sleep, so they share their seconds."""
    runs = {name: start(MORGANA, "run", "--sdk", *words) for name, words in commands.items()}
    return {name: finish(run, status=status, timeout=300) for name, run in runs.items()}


def test_hosts_that_poll_or_send_heartbeats_do_not_hide_a_hang():
    names = ("heartbeats", "queries_stream", "queries_event_between_sleeps", "yields", "naps")
    commands = {name: (*SOON, "--timeout", 200, "--", *HOST, name) for name in names}
    for name, result in run_together(commands, 124).items():
        assert "morgana: the job hangs" in result.stderr, name


def test_hosts_that_work_or_serve_do_not_hang():
    names = ("computes_between_queries", "sleeps_beside_a_watchdog", "runs_a_command", "loads_slowly")
    commands = {name: ("--hang-timeout", 2, "--", *HOST, name) for name in names}
    commands["serves"] = ("--hang-timeout", 2, "--nproc-per-node", 2, "--", *HOST, "serves")
    run_together(commands, 0)


def test_ranks_that_wait_for_each_other_hang_though_their_gpus_are_idle():
    morgana("sdk", "install", "openmpi-bin", timeout=INSTALL_TIME_LIMIT)
    flags = (*SOON, "--timeout", 200, "--nproc-per-node", 2)
    commands = {
        "in MPI": (*flags, "-l", "mpirun", "--", *HOST, "mpi_barrier"),
        "on a socket": (*flags, "--", *HOST, "sockets"),
    }
    for wait, result in run_together(commands, 124).items():
        assert "morgana: the job hangs" in result.stderr
        assert result.stderr.count(f"the host is waiting {wait}\n") == 2


def test_a_grid_that_does_not_fit_is_explained(tmp_path):
    outcome = make(tmp_path, "grid_too_large", flags=(*SOON, "--profile", "mi210"), status=124)
    # 104 CUs, each with LDS for one workgroup.
    assert "the GPU holds no more of them at once, so the other 9896 cannot start" in outcome.stderr
    assert "104 waves at a barrier" in outcome.stderr


@pytest.mark.parametrize("flags", [(), ("--schedule-seed", 1)], ids=["in order", "shuffled"])
def test_a_wait_in_lds_is_a_hang_too(flags, tmp_path):
    outcome = make(tmp_path, "lds_flag_never_set", flags=(*SOON, *flags), status=124)
    assert "polling LDS at 0x0, which holds 0" in outcome.stderr


@pytest.mark.parametrize("name", ["flag_never_set", "stream_waits_for_ever"], ids=["host", "kernel"])
def test_what_is_slow_does_not_hang(name, tmp_path):
    assert make(tmp_path, name, fixed=True, flags=("--hang-timeout", 2)).findings == []


def test_the_time_for_which_morgana_was_stopped_does_not_count(runs):
    mistake = (BUILD / "examples" / "mistakes", "flag_never_set")
    run = start(MORGANA, "run", "--sdk", "--hang-timeout", 3, "--", *mistake)
    wait_until(lambda: run.poll() or "holds 41" in morgana("ps", "--waves").stdout, "the kernel polls", 60)
    for seconds, number in ((1.5, signal.SIGSTOP), (3.5, signal.SIGCONT)):
        time.sleep(seconds)
        for supervisor in runs.processes("morgana-watch"):
            with suppress(ProcessLookupError):
                os.kill(supervisor, number)
    assert "nothing has progressed for 3 s" in finish(run, status=124).stderr


def test_a_job_whose_output_is_not_read_does_not_hang():
    flags = ("--sdk", *SOON, "--timeout", 8, "--nproc-per-node", 2)
    script = 'test "$RANK" = 1 && exec yes; exec "$0" flag_never_set'
    run = start(MORGANA, "run", *flags, "--", "sh", "-c", script, BUILD / "examples" / "mistakes")
    run.wait(120)
    stderr = finish(run, status=124).stderr
    assert "hang" not in stderr.replace("hangs.h", "") and "been waiting" not in stderr
    assert stderr.endswith("morgana: the run was stopped at its time limit of 8 s\n")


def test_ps_shows_waves_and_a_hang_is_reported_without_being_asked_for(runs, tmp_path):
    flags = ("--sdk", "--in-process", "--record", tmp_path, "--run-id", "live")
    run = start(MORGANA, "run", *flags, "--", BUILD / "examples" / "mistakes", "flag_never_set")
    wait_until(lambda: "which holds 41" in morgana("ps", "--waves").stdout, "the kernel is polling", 60)
    (listed,) = json.loads(morgana("ps", "--waves", "--json").stdout)
    (process,) = listed["waves"]
    assert busy_queues(process)["busy"]["kernels"][0]["waves"][0]["site"]["source"] == POLL

    wait_until(lambda: '"hang"' in (tmp_path / "live" / "findings.json").read_text(), "the hang is found", 90)
    assert run.poll() is None
    run.terminate()
    assert "--hang-timeout would end it" in finish(run, status=128 + signal.SIGTERM).stderr
