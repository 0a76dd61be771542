"""Scripted sessions of gdb. The expected values follow from debugged.hip and ranks.hip."""

import os
import pty
import re
import select
from functools import cache

import pytest
from harness import BUILD, MORGANA, ROOT, finish, in_sdk, morgana, on_gpu, start, wait_until
from runs import by_rank

pytestmark = [pytest.mark.conformance, pytest.mark.usefixtures("runs")]

SOURCE = ROOT / "tests/e2e/programs/debugged.hip"
RANKS = ROOT / "tests/gdb/ranks.hip"
TARGETS = {"mi350x": "gfx950", "mi300x": "gfx942", "mi210": "gfx90a", "w7900": "gfx1100", "r9700": "gfx1201"}
ITEMS, GROUPS = 128, 300

on_each_target = pytest.mark.parametrize("profile", TARGETS)


@cache
def built(source, target, *libraries):
    path = BUILD / "conformance" / f"{source.stem}-{target}"
    path.parent.mkdir(exist_ok=True)
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        flags = ("-O3", "-g", f"--offload-arch={target}", f"-I{ROOT}/examples/include")
        in_sdk("hipcc", *flags, source, *libraries, "-o", path)
    return path


def line_of(mark, source=SOURCE):
    (number,) = (
        n for n, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(f"// {mark}")
    )
    return f"{source.name}:{number}"


def scripted(*commands):
    return [word for command in commands for word in ("--gdb-ex", command)]


def debug(case, *commands, profile="mi350x", flags=(), status=0):
    flags = ("--profile", profile, "--timeout", 40, *flags, *scripted(*commands))
    result = on_gpu(built(SOURCE, TARGETS[profile]), case, flags=flags, status=status)
    return result.stdout + result.stderr


def printed(output):
    return re.findall(r"^\$\d+ = (.*)", output, re.MULTILINE)


def scaled_sum(items):
    return 7 * sum(range(1000, 1000 + items))


@on_each_target
def test_a_changed_register_changes_the_result(profile):
    commands = (f"tbreak {line_of('BREAK')} if $v20[0] == 1000", "run", "print $s20", "print $v20[5]")
    output = debug("scale", *commands, "set $v20[0] = 2000", "continue", profile=profile)
    assert printed(output) == ["7", "1005"]
    assert f"first 14000, sum {scaled_sum(ITEMS) + 7000}\n" in output


@on_each_target
def test_each_step_is_one_instruction(profile):
    commands = (f"tbreak {line_of('BREAK')}", "run", "set scheduler-locking on", "x/3i $pc")
    steps = ("stepi", "print/x $pc") * 2
    output = debug("scale", *commands, *steps, "set scheduler-locking off", "continue", profile=profile)
    listed = re.findall(r"^(?:=>|  ) (0x[0-9a-f]+) <", output, re.MULTILINE)
    assert printed(output) == listed[1:3]
    assert f"first 7000, sum {scaled_sum(ITEMS)}\n" in output


@on_each_target
def test_a_fault_stops_its_wave_and_then_reaches_the_program(profile):
    output = debug("gather", "run", "frame", "print $v20[0]", "continue", profile=profile)
    assert "read from an unmapped address" in output
    assert re.search(r"AMDGPU Wave .* \(5,0,0\)/\d", output)
    assert re.search(
        rf"received signal SIGSEGV.*{line_of('FAULT')}.*received signal SIGABRT", output, re.DOTALL
    )
    assert printed(output) == [str(1000 + 5 * ITEMS + 64)]


@on_each_target
def test_a_watchpoint_stops_the_wave_that_writes(profile):
    commands = (
        "tbreak scale",
        "run",
        "thread 1",
        "watch -l ::out[200 * 128 + 3]",
        "continue",
        "delete",
        "continue",
    )
    output = debug("grid", *commands, profile=profile)
    assert re.search(r"AMDGPU Wave .* \(200,0,0\)/0", output)
    assert f"Old value = 0\nNew value = {7 * (1000 + 200 * ITEMS + 3)}\n" in output
    assert f"sum {scaled_sum(ITEMS * GROUPS)}\n" in output


@on_each_target
def test_lds_and_scratch_through_the_debugger_library(profile):
    program = built(ROOT / "tests/gdb/own_debugger.hip", TARGETS[profile], "-lrocm-dbgapi")
    assert (
        on_gpu(program, flags=("--profile", profile, "--timeout", 20)).stdout
        == "read 2009\nread 6902\nwrote 111 222\n"
    )


def test_every_wave_of_a_large_grid_meets_a_breakpoint_once():
    output = debug("grid", f"break {line_of('BREAK')}", "ignore 1 10000", "run", "info breakpoints")
    assert f"already hit {2 * GROUPS} times" in output
    assert f"sum {scaled_sum(ITEMS * GROUPS)}\n" in output


def test_waves_are_threads_and_a_stopped_grid_stays_stopped():
    count = "shell sleep 0.3", "thread 1", "print ::out[299 * 128]"
    output = debug("grid", f"tbreak {line_of('BREAK')}", "run", "info threads", *count)
    assert len(set(re.findall(r"AMDGPU Wave \S+ (\(\d+,0,0\)/[01])", output))) == 128
    assert "morgana-" not in output
    assert printed(output) == ["0"]


def test_a_debug_trap_stops_and_goes_on():
    output = debug("trap", "run", "print $v20[3]", "continue")
    assert "received signal SIGTRAP" in output
    assert printed(output) == ["1003"]
    assert "first 7000," in output


def test_an_assert_stops_its_wave():
    output = debug("fail", "run", "thread")
    assert "assertion `in[0] == 1' failed" in output
    assert re.search(r"received signal SIGABRT.*Current thread is \d+ \(AMDGPU Wave", output, re.DOTALL)


def test_a_fault_in_compiled_code_has_exact_registers():
    output = debug("gather", "run", "print $v20[6]", flags=("--engine", "jit"))
    assert printed(output) == [str(1000 + 5 * ITEMS + 70)]


@pytest.mark.parametrize("engine", ["interp", "jit"])
def test_a_fault_cannot_be_ignored(engine):
    output = debug("gather", "run", "signal 0", "continue", flags=("--engine", engine))
    assert re.findall(r"received signal (\w+)", output) == ["SIGSEGV", "SIGSEGV", "SIGABRT"]
    assert "a wave cannot go on after a memory fault" in output


def test_a_fault_reaches_the_program_when_gdb_detaches():
    output = debug("gather", "run", "detach", "shell sleep 1")
    assert "HSA_STATUS_ERROR_EXCEPTION" in output


def test_kernels_without_a_breakpoint_run_compiled():
    output = debug("grid", "break trap", "run", flags=("--engine", "jit", "--stats"))
    assert re.search(r" 100(\.0)?%.* scale$", output, re.MULTILINE), output


def test_a_finding_stops_at_its_instruction():
    output = debug("overrun", "run", "x/i $pc", "continue", flags=("--check", "memory"), status=1)
    assert re.search(rf"received signal SIGTRAP.*{line_of('OVERRUN')}\n", output, re.DOTALL)
    assert re.search(r"^=> .*global_store_dword", output, re.MULTILINE)
    assert "first 0, sum 0\n" in output


def test_host_breakpoints_do_not_stop_the_gpu():
    functions = ("pthread_mutex_lock", "malloc", "mg_wave_run", "mg_workgroup_run")
    commands = [
        command for n, name in enumerate(functions, 2) for command in (f"break {name}", f"ignore {n} 1000000")
    ]
    output = debug("grid", "tbreak scale", "run", *commands, "continue")
    assert f"sum {scaled_sum(ITEMS * GROUPS)}\n" in output


def test_one_of_two_ranks_changes_the_sum_of_both():
    commands = (f"break {line_of('BREAK', RANKS)}", "run", "shell sleep 3", "set $s20 = 1000", "continue")
    flags = ("--nproc-per-node", 2, "--hang-timeout", 1, "--gdb-rank", 1, *scripted(*commands))
    ranks = by_rank(on_gpu(built(RANKS, "gfx950", "-lrccl"), flags=flags, timeout=600).stdout)
    assert ranks[0] == ["sum 2010"]
    assert "sum 2010" in ranks[1]


def test_attaching_to_a_hung_rank_and_letting_it_go(runs):
    run = start(MORGANA, "run", "--sdk", "--", built(SOURCE, "gfx950"), "spin")
    wait_until(lambda: "on GPU 0: spin" in morgana("ps").stdout, "the kernel runs")
    looked = morgana("exec", *scripted("thread apply all -s print/x $s20")).stdout
    assert re.search(r"AMDGPU Wave .*:\n\$1 = 0x5eed\n", looked)
    morgana("exec", *scripted("set var *::zeros = 42"))
    assert finish(run).stdout == "first 42, sum 42\n"


def test_a_session_at_a_terminal_survives_ctrl_c():
    master, slave = pty.openpty()
    ranks = '[ $RANK = 1 ] && exec "$0" spin; until [ -e done ]; do sleep 0.1; done'
    command = ("run", "--sdk", "--nproc-per-node", 2, "--gdb-rank", 1, "--", "sh", "-c", ranks)
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    run = start("setsid", "-cw", MORGANA, *command, built(SOURCE, "gfx950"), env={"TERM": "dumb"}, **streams)

    def type_and_await(keys, expected):
        os.write(master, keys.encode())
        shown = ""
        while not re.search(expected, shown, re.DOTALL):
            assert select.select([master], [], [], 60)[0], shown
            shown += os.read(master, 4096).decode()

    type_and_await("", r"\(gdb\) ")
    type_and_await("\x03", r"Quit.*\(gdb\) ")
    type_and_await("tbreak spin\nrun\n", r"AMDGPU Wave.*Temporary breakpoint 1.*\(gdb\) ")
    type_and_await("continue\n", "Continuing")
    wait_until(
        lambda: os.tcgetpgrp(master) != os.getsid(os.tcgetpgrp(master)), "the program has the terminal"
    )
    type_and_await("\x03", r"SIGINT.*\(gdb\) ")
    type_and_await(
        "shell touch done\nthread 1\nset var *::zeros = 42\ncontinue\n", "first 42,.*exited normally"
    )
    os.write(master, b"quit\n")
    finish(run)
    os.close(master)
    os.close(slave)


def test_only_traced_threads_are_left_to_end_the_process():
    """With any other, gdb may see its threads go before the process does, and lose it."""
    commands = (
        "break _exit",
        "run",
        "print $_inferior_thread_count",
        "info proc status",
        "continue",
    )
    output = debug("scale", *commands)
    assert re.findall(r"^Threads:\s+(\d+)", output, re.MULTILINE) == printed(output) != []
    assert "exited normally" in output
