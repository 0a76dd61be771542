"""--gdb and its kin, with a script in gdb's place. tests/gdb has the real one."""

import pytest
from harness import morgana
from runs import by_rank, write_script

pytestmark = pytest.mark.usefixtures("runs")

OPENING = ["-q", "-iex", "set breakpoint pending on"]


@pytest.fixture
def gdb(tmp_path):
    return {"MORGANA_GDB": write_script(tmp_path / "gdb", "printf '%s\\n' \"$@\"")}


def test_commands_reach_gdb_whole_and_in_order(gdb):
    result = morgana("run", "--gdb-ex", "break 'a b'", "--gdb-ex", "run", "--", "echo", "-x", env=gdb)
    expected = [*OPENING, "-batch", "-ex", "break 'a b'", "-ex", "run", "--args", "echo", "-x"]
    assert result.stdout.splitlines() == expected


def test_only_the_chosen_rank_is_debugged(gdb):
    flags = ("--nproc-per-node", 3, "--gdb-rank", 1, "--gdb-ex", "run")
    ranks = by_rank(morgana("run", *flags, "--", "echo", "plain", env=gdb).stdout)
    assert (ranks[0], ranks[2]) == (["plain"], ["plain"])
    assert ranks[1][-4:] == ["-return-child-result", "--args", "echo", "plain"]


def test_a_script_is_started_by_a_program_that_gdb_can_load(gdb, tmp_path):
    script = write_script(tmp_path / "train", "true")
    shown = morgana("run", "--gdb", "--", script, env=gdb).stdout
    assert shown.splitlines() == [*OPENING, "--args", "/usr/bin/env", str(script)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--nproc-per-node", 2, "--gdb-rank", 2), "the job's ranks are 0 to 1"),
        (("-l", "mpirun", "-n", 2, "--gdb"), "mpirun gives its ranks no terminal"),
    ],
)
def test_what_cannot_be_debugged_is_refused(flags, message, gdb):
    assert message in morgana("run", *flags, "--", "true", env=gdb, status=2).stderr


def test_a_missing_gdb_names_the_remedies(tmp_path):
    env = {"MORGANA_GDB": None, "PATH": tmp_path, "ROCM_PATH": tmp_path}
    assert "or use --sdk" in morgana("run", "--gdb", "--", "/bin/true", env=env, status=1).stderr


def test_exec_attaches_to_the_process_of_a_rank(gdb, runs):
    run = runs.start("--nproc-per-node", 2, "--", "sleep", 60, sleepers=2)
    (listing,) = runs.listing()
    pid = listing["nodes"][0]["ranks"][1]["pid"]
    assert morgana("exec", "--gdb-rank", 1, env=gdb).stdout.splitlines() == [*OPENING, "-p", str(pid)]
    assert "no live process of rank 2" in morgana("exec", "--gdb-rank", 2, env=gdb, status=2).stderr
    run.terminate()
    run.communicate()
