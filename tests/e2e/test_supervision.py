"""Signals reach a run's whole process tree, and (as the `runs` fixture checks) nothing outlives the run."""

import fcntl
import json
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import MORGANA, finish, morgana, start, wait_until
from runs import write_script

# A child, a grandchild in a session of its own, and an orphan.
TREE = "sleep 600 & setsid sh -c 'sleep 600 & wait' & (setsid sleep 600 &); wait"

# Writes down each signal that it gets, as does a grandchild in another session, and ends a while after.
WITNESS = """
import os, signal, sys, time
name = "rank"
if os.fork() == 0:
    os.setsid()
    name = "grandchild"
path = name + os.environ["RANK"]
heard = []
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
    signal.signal(number, lambda number, frame: heard.append(number))
open(path + ".ready", "w").close()
while not set(heard) - {signal.SIGUSR1}:
    time.sleep(0.01)
    if heard:
        open(path + ".notified", "w").close()
time.sleep(0.3)
open(path + ".heard", "w").write(" ".join(signal.Signals(number).name for number in heard))
if name == "rank":
    os.wait()
"""


def await_files(pattern, count):
    wait_until(lambda: len(list(Path().glob(pattern))) == count, f"there are {count} of {pattern}")


def heard():
    return {path.stem: path.read_text() for path in Path().glob("*.heard")}


def start_on_terminal(*arguments):
    """Starts morgana as the foreground job of a new terminal, and returns the terminal's other end too."""
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    process = start(MORGANA, "run", *arguments, start_new_session=True, preexec_fn=take_terminal, **streams)
    os.close(terminal)
    return process, keyboard


def expect(keyboard, text):
    seen = b""
    while text not in seen:
        assert select.select([keyboard], [], [], 30)[0], f"{text} never came, only {seen}"
        seen += os.read(keyboard, 4096)


@pytest.mark.parametrize("flags", [[], ["--sdk"]])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_whole_tree_once(runs, number, flags):
    # The SDK hides the host's Python, but has its own for rocm-smi.
    python = "python3" if flags else sys.executable
    process = start(MORGANA, "run", *flags, "--nproc-per-node", 2, python, "-c", WITNESS)
    await_files("*.ready", 4)
    process.send_signal(number)
    finish(process, status=0)
    assert heard() == dict.fromkeys(("rank0", "rank1", "grandchild0", "grandchild1"), number.name)


def test_ctrl_c_reaches_the_whole_tree_once(runs):
    process, keyboard = start_on_terminal("--nproc-per-node", 2, sys.executable, "-c", WITNESS)
    await_files("*.ready", 4)
    os.write(keyboard, b"\x03")
    finish(process, status=0)
    assert heard() == dict.fromkeys(("rank0", "rank1", "grandchild0", "grandchild1"), "SIGINT")


def test_one_process_has_the_terminal_and_can_survive_ctrl_c(runs):
    process, keyboard = start_on_terminal(sys.executable, "-q", "-i", "-c", "import time")
    # Python would sleep through a signal that came just before one long sleep.
    os.write(keyboard, b"print('a' + 'sleep'); [time.sleep(0.1) for _ in range(6000)]\n")
    expect(keyboard, b"asleep")
    os.write(keyboard, b"\x03")
    expect(keyboard, b"KeyboardInterrupt")
    os.write(keyboard, b"raise SystemExit(6 * 7)\n")
    finish(process, status=42)


def test_usr1_goes_to_the_ranks_and_stops_nothing(runs):
    process = start(MORGANA, "run", sys.executable, "-c", WITNESS)
    await_files("*.ready", 2)
    process.send_signal(signal.SIGUSR1)
    await_files("*.notified", 1)
    process.terminate()
    finish(process, status=0)
    assert heard() == {"rank0": "SIGUSR1 SIGTERM", "grandchild0": "SIGTERM"}


def test_nohup_is_respected(runs):
    process = start("nohup", MORGANA, "run", sys.executable, "-c", WITNESS)
    await_files("*.ready", 2)
    process.send_signal(signal.SIGHUP)
    process.terminate()
    finish(process, status=0)
    assert heard() == {"rank0": "SIGTERM", "grandchild0": "SIGTERM"}


@pytest.mark.parametrize("repeat", [False, True])
def test_a_workload_that_ignores_signals_is_killed(runs, repeat):
    process = runs.start("-c", "trap '' TERM; " + TREE, sleepers=3)
    process.terminate()
    if repeat:  # Otherwise it has 10 s of grace.
        wait_until(lambda: process.terminate() or process.poll(), "a repeated signal ends the run", 9)
    finish(process, status=137)


def test_a_stopped_rank_still_gets_the_signal(runs):
    process = runs.start("sleep", 600, sleepers=1)
    os.kill(runs.processes("sleep")[0], signal.SIGSTOP)
    process.terminate()
    finish(process, status=143)


def test_a_run_can_be_stopped_while_nobody_reads_its_output(runs):
    process = start(MORGANA, "run", "--nproc-per-node", 2, "yes")
    select.select([process.stdout], [], [], 30)
    wait_until(lambda: process.terminate() or process.poll(), "the run ends")
    assert process.returncode == 143


def test_what_a_finished_workload_leaves_running_is_stopped(runs):
    stubborn = write_script(Path("stubborn"), "trap '' TERM; touch ready; exec sleep 600")
    morgana("run", "-c", f"(setsid ./{stubborn} &); until [ -e ready ]; do sleep 0.01; done")
    assert runs.leftovers() == []


@pytest.mark.parametrize("flags", [[], ["--sdk"]])
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_outlives_a_killed_morgana(runs, kill, flags):
    process = runs.start(*flags, "--num-nodes", 2, "-c", TREE, sleepers=6, start_new_session=True)
    kill(process.pid, signal.SIGKILL)
    finish(process, status=-signal.SIGKILL)
    wait_until(lambda: not runs.leftovers(), "all is gone")


@pytest.mark.parametrize(
    ("victim", "message"), [("morgana-watch", "supervisor died"), ("morgana-node", "daemon of node 0 died")]
)
def test_the_death_of_a_part_of_morgana_ends_the_run(runs, victim, message):
    process = runs.start("-c", TREE, sleepers=3)
    os.kill(runs.processes(victim)[0], signal.SIGKILL)
    assert message in finish(process, status=1).stderr
    wait_until(lambda: not runs.leftovers(), "all is gone")


def test_the_next_command_clears_up_after_both_parts_were_killed(runs):
    # Linux hangs up on a whole process group that is orphaned while one of it is stopped.
    process = runs.start("sleep", 600, sleepers=1, preexec_fn=os.setpgrp)
    supervisor = runs.processes("morgana-watch")[0]
    process.send_signal(signal.SIGSTOP)
    os.kill(supervisor, signal.SIGKILL)
    process.kill()
    finish(process, status=-signal.SIGKILL)
    wait_until(lambda: not runs.processes(), "the rank and the daemon have gone")
    assert runs.listing() == []


def start_unread(script, *flags, **options):
    """Two ranks whose output fits their own pipes, but not the one to the test."""
    command = ("sh", "-c", f"seq 9000; {script}")
    return start(MORGANA, "run", "--nproc-per-node", 2, *flags, *command, **options)


@pytest.mark.parametrize("stderr", [subprocess.PIPE, subprocess.STDOUT], ids=["apart", "together"])
def test_a_run_whose_output_is_cut_off_has_not_passed(runs, stderr):
    process = start_unread("touch done$RANK", stderr=stderr)
    await_files("done*", 2)
    process.terminate()
    process.wait(60)
    assert finish(process, status=128 + signal.SIGTERM).stdout.count("\n") < 2 * 9000


def test_the_time_limit_ends_the_wait_for_a_reader_and_stderr_is_still_delivered(runs):
    process = start_unread("echo last words >&2; touch done$RANK", "--timeout", 4)
    process.wait(60)
    stderr = finish(process, status=124).stderr
    assert "morgana: the run was stopped" in stderr
    assert stderr.count("last words") >= len(list(Path().glob("done*")))


def test_ctrl_c_while_the_ranks_are_started_reaches_the_later_ones(runs):
    """Rank 0 holds up the supervisor. A rank that missed the signal would be killed after its grace."""
    script = (
        "trap 'exit 0' INT; [ $RANK != 0 ] || { kill -STOP $PPID; touch held; }; while :; do sleep 1; done"
    )
    flags = ["--nproc-per-node", 48, "--gpus-per-node", 1, "--record", ".", "--run-id", "x"]
    process, keyboard = start_on_terminal(*flags, "-c", "trap '' TERM; " + script)
    await_files("held", 1)
    os.write(keyboard, b"\x03")
    expect(keyboard, b"^C")
    os.kill(runs.processes("morgana-watch")[0], signal.SIGCONT)
    finish(process, status=None)
    ranks = json.loads(Path("x/summary.json").read_text())["ranks"]
    assert "SIGKILL" not in {rank["signal"] for rank in ranks}


@pytest.mark.parametrize("with_supervisor", [False, True], ids=["ctrl-z", "scontrol suspend"])
def test_paused_time_does_not_count_against_the_time_limit(runs, with_supervisor):
    """The rank pauses the run itself, and then needs a few samples of the clock to finish."""
    script = f"kill -STOP {'$PPID' * with_supervisor} 0; sleep 0.3"
    process = start(MORGANA, "run", "--timeout", 3, "-c", script, preexec_fn=os.setpgrp)
    os.waitpid(process.pid, os.WUNTRACED)
    time.sleep(3.2)
    for pid in runs.processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
    finish(process, status=0)
