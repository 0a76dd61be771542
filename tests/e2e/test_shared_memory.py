"""A run leaves nothing in /dev/shm, and RCCL works where that is small."""

import signal
import sys
from pathlib import Path

import pytest
from harness import BUILD, MORGANA, execute, finish, morgana, start, wait_until
from test_doctor import build

pytestmark = pytest.mark.usefixtures("runs")

# What RCCL does for each segment.
SEGMENT = """
import ctypes, mmap, os, signal, time
def segment(size):
    path = ctypes.create_string_buffer(b"/dev/shm/nccl-XXXXXX")
    file = ctypes.CDLL(None).mkstemp(path)
    os.posix_fallocate(file, 0, size)
    return path.value.decode(), mmap.mmap(file, size)
"""


def with_shm_of(mib):
    return ["bwrap", "--dev-bind", "/", "/", "--size", mib << 20, "--tmpfs", "/dev/shm"]


def is_there(path):
    return Path(path).is_symlink() or Path(path).exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_segments_of_an_interrupted_run_are_removed_and_no_others(runs, number):
    script = SEGMENT + "print(segment(4096)[0], segment(4096)[0], flush=True); time.sleep(600)"
    first, second = (start(MORGANA, "run", sys.executable, "-c", script) for _ in range(2))
    (own, reused), others = (process.stdout.readline().split() for process in (first, second))
    Path(reused).rename(f"{reused}~")
    Path(reused).touch()
    Path(f"{reused}~").unlink()
    first.send_signal(number)
    finish(first, status=None)
    wait_until(lambda: len(runs.listing()) == 1, "the first run has ended")
    assert [is_there(path) for path in (own, reused, *others)] == [False, True, True, True]
    Path(reused).unlink()
    second.terminate()
    finish(second, status=143)
    assert not any(map(is_there, others))


def test_hips_events_are_removed_but_not_what_the_program_names_alike():
    source = (
        "int shm_open(const char *, int, int); int make(char *name) { return shm_open(name, 0102, 0600); }"
    )
    script = """
import ctypes, os, sys
for number, library in enumerate(sys.argv[1:]):
    name = f"/hip_{os.getpid()}_{number}"
    assert ctypes.CDLL(library).make(name.encode()) >= 0
    print("/dev/shm" + name)
"""
    libraries = [build(name, source) for name in ("libamdhip64.so", "libown.so")]
    hips, own = morgana("run", sys.executable, "-c", script, *libraries).stdout.split()
    assert [is_there(hips), is_there(own)] == [False, True]
    Path(own).unlink()


def test_segments_can_be_shared_though_dev_shm_is_too_small_for_them():
    script = """
path, memory = segment(20 << 20)
memory[-5:] = b"hello"
os.system(f"tail -c 5 {path}")
"""
    command = [MORGANA, "run", sys.executable, "-c", SEGMENT + script]
    assert execute(*with_shm_of(8), "sh", "-c", '"$@"; ls /dev/shm', "sh", *command).stdout == "hello"


@pytest.mark.conformance
def test_rccl_on_two_nodes_of_two_ranks_with_dockers_dev_shm():
    flags = ["--sdk", "--num-nodes", 2, "--nproc-per-node", 2, "--env", "DDP_STEPS=10"]
    result = execute(*with_shm_of(64), MORGANA, "run", *flags, BUILD / "examples/ddp_mlp", timeout=900)
    assert "ddp_mlp_ok" in result.stdout


@pytest.mark.conformance
def test_a_killed_rank_of_rccl_leaves_nothing():
    """The first listing is made while the run lasts."""
    wait = "until ls /dev/shm/nccl-* 2>/dev/null; do sleep 0.05; done"
    rank = f"'{BUILD}/examples/ddp_mlp' & {wait}; kill -KILL $! $$"
    command = [MORGANA, "run", "--sdk", "--nproc-per-node", 2, "-c", rank]
    result = execute(
        *with_shm_of(4096), "sh", "-c", '"$@"; echo after; ls /dev/shm', "sh", *command, timeout=600
    )
    during, after = result.stdout.split("after\n")
    assert "nccl-" in during
    assert "nccl-" not in after
