"""The hooks on RCCL's and HIP's functions, as a program reaches them that finds those with dlsym."""

import json
import shutil
import sys

import pytest
from findings import recorded
from harness import ROOT, execute, morgana

PROGRAMS = ROOT / "tests" / "e2e" / "programs"
SCRIPT = PROGRAMS / "rccl_by_ctypes.py"
CHECKED = ("--nproc-per-node", 2, "--check", "collectives")
BLOCKING = pytest.mark.parametrize("env", [{}, {"NCCL_COMM_BLOCKING": 0}], ids=["blocking", "not blocking"])


@pytest.fixture(scope="module")
def mock_rccl(tmp_path_factory):
    library = tmp_path_factory.mktemp("mock") / "librccl.so.1"
    execute("cc", "-O2", "-shared", "-fPIC", PROGRAMS / "mock_rccl.c", "-o", library)
    return library


def mismatches(findings):
    """Each as the two ranks' calls, by the first rank's count."""
    calls = (finding["calls"] for finding in findings if finding["kind"].endswith("-mismatch"))
    described = ([(call["function"], call["count"], call["operator"]) for call in pair] for pair in calls)
    return sorted(described, key=lambda pair: (pair[0][1], pair[0][0]))


def all_reduces(*counts):
    return [[("ncclAllReduce", count, "sum"), ("ncclAllReduce", count, "max")] for count in counts]


def run_mock(directory, library, *steps, env=None):
    flags = (*CHECKED, "--record", directory, "--run-id", "run")
    done = morgana(
        "run", *flags, "--", sys.executable, SCRIPT, library, *steps, cwd=directory, env=env, status=1
    )
    return done.stdout, json.loads((directory / "run" / "findings.json").read_text())["findings"]


@BLOCKING
def test_calls_through_ctypes_are_compared_also_on_split_communicators(env, mock_rccl, tmp_path):
    stdout, findings = run_mock(tmp_path, mock_rccl, "all_reduce", "splits", env=env)
    assert mismatches(findings) == all_reduces(1, 2, 3)
    assert [finding["calls"][0]["communicator"] for finding in findings] == [1, 2, 3]
    assert sorted(stdout.splitlines()) == ["[0] 3", "[1] 3"]


def test_both_spellings_of_all_to_all_are_one_collective(mock_rccl, tmp_path):
    stdout, findings = run_mock(tmp_path, mock_rccl, "all_to_all")
    assert mismatches(findings) == [
        [("ncclSend", 1, None), ("ncclRecv", 2, None)],
        [("ncclAllToAll", 4, None), ("ncclAllToAll", 5, None)],
    ]
    assert len(findings) == 2 and sorted(stdout.splitlines()) == ["[0] 2", "[1] 2"]


def test_old_and_new_ranks_of_a_grown_communicator_are_compared(mock_rccl, tmp_path):
    _, findings = run_mock(tmp_path, mock_rccl, "grow")
    assert mismatches(findings) == all_reduces(6) and len(findings) == 1


def test_captured_calls_are_followed_through_clones_updates_and_child_graphs(mock_rccl, tmp_path):
    outcome = recorded(
        tmp_path, "python3", SCRIPT, mock_rccl, "graphs", flags=CHECKED, cwd=tmp_path, status=1
    )
    # The four are folded, since they come from the same two lines and differ only in their operators.
    (finding,) = outcome.findings
    assert mismatches([finding]) == all_reduces(7) and finding["count"] == 4


@pytest.mark.conformance
@BLOCKING
def test_the_same_with_the_real_rccl(env, tmp_path):
    command = ("python3", SCRIPT, "librccl.so.1", "all_reduce", "splits")
    env = {"NCCL_MAX_NCHANNELS": 2, **env}
    outcome = recorded(tmp_path, *command, flags=CHECKED, cwd=tmp_path, env=env, status=1, timeout=900)
    assert mismatches(outcome.findings) == all_reduces(1, 2, 3) and len(outcome.findings) == 3


def run_python(script, *arguments):
    return morgana("run", "--", sys.executable, "-c", f"import ctypes, sys\n{script}", *arguments).stdout


def test_dlsym_finds_a_hook_only_where_it_would_find_the_function(mock_rccl):
    script = """
names = ("ncclAlltoAll", "ncclBcast", "hipMalloc", "MPI_Barrier")
print([name for name in names if hasattr(ctypes.CDLL(None), name)])
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
print([name for name in names if hasattr(ctypes.CDLL(None), name)])
print([name for name in names if hasattr(library, name)])
"""
    assert run_python(script, mock_rccl) == "[]\n['ncclAlltoAll']\n['ncclAlltoAll']\n"


def test_each_of_two_copies_of_a_library_gets_its_own_calls(mock_rccl, tmp_path):
    script = """
copies = [ctypes.CDLL(path) for path in sys.argv[1:]]
for copy in (*copies, copies[1]):
    copy.ncclAllReduce(None, None, 0, 0, 0, None, None)
print([copy.mock_count_calls() for copy in copies])
"""
    assert run_python(script, mock_rccl, shutil.copy(mock_rccl, tmp_path)) == "[1, 2]\n"


def test_dlsym_keeps_its_meaning_for_other_libraries(tmp_path):
    source = """
#define _GNU_SOURCE
#include <dlfcn.h>
int getpid(void) { return 7; }
int is_found_locally(void) { return dlsym(RTLD_DEFAULT, "is_found_locally") == is_found_locally; }
int finds_next(void) { int (*next)(void) = dlsym(RTLD_NEXT, "getpid"); return next && next() != 7; }
int fails(void) { return !dlsym(RTLD_DEFAULT, "ncclAllReduce") && dlerror() && !dlerror(); }
"""
    execute("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libplugin.so", input=source)
    script = "lib = ctypes.CDLL(sys.argv[1]); print(lib.is_found_locally(), lib.finds_next(), lib.fails())"
    assert run_python(script, tmp_path / "libplugin.so") == "1 1 1\n"
