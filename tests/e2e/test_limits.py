"""What docs/limits.md promises: quick refusals, and a run that is closed to other users."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import execute, finish, morgana, on_gpu, program

NOBODY = 65534


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ("run --gpus-per-node 65 true", "64"),
        ("run --num-nodes 257 true", "256"),
        ("run --num-nodes 241 --nproc-per-node 17 true", "4096"),
        ("run --vram 4097G true", "4T"),
        ("run --threads 1025 true", "1024"),
        (f"run --run-id {'x' * 81} true", "80"),
        ("run --profile /dev/zero true", "65536"),
        ("profile import /dev/zero", "65536"),
        ("suite /dev/zero", "1048576"),
    ],
)
def test_beyond_a_limit_comes_a_refusal_that_names_it(runs, arguments, limit):
    assert f" {limit}" in morgana(*arguments.split(), status=2).stderr


@pytest.fixture
def open_directory():
    """One that anybody can enter, under a umask that hides nothing."""
    previous = os.umask(0)
    directory = Path(tempfile.mkdtemp())
    directory.chmod(0o755)
    yield directory
    os.umask(previous)
    shutil.rmtree(directory)


def compile_into(cache):
    return on_gpu(program("vector_add"), flags=["--engine", "jit", "--env", f"XDG_CACHE_HOME={cache}"]).stderr


def can_read(path, user):
    return (
        execute("test", "-r", path, user=user, group=user, extra_groups=[], cwd="/", status=None).returncode
        == 0
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_reaches_nothing_of_a_run(runs, open_directory, monkeypatch):
    runs.directory = open_directory
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(open_directory))
    (open_directory / "public").touch()
    assert can_read(open_directory / "public", NOBODY)

    compile_into(open_directory / "cache")
    compiled = list(open_directory.glob("cache/morgana/jit/*"))

    process = runs.start("-c", "exec sleep 600", sleepers=1)
    [daemon] = runs.processes("morgana-node")
    sockets = [path for path in open_directory.rglob("*") if path.is_socket()]
    memory = [path for path in Path(f"/proc/{daemon}/fd").iterdir() if "arena" in os.path.realpath(path)]
    for paths in (compiled, sockets, memory):
        assert paths
        assert [(can_read(path, 0), can_read(path, NOBODY)) for path in paths] == [(True, False)] * len(paths)
    process.terminate()
    finish(process, status=143)


def test_directories_that_others_can_write_to_are_not_used(runs, open_directory):
    (open_directory / "morgana" / "jit").mkdir(parents=True)
    assert "only you" in morgana("run", "true", env={"XDG_RUNTIME_DIR": open_directory}, status=1).stderr
    assert "is not this user's alone" in compile_into(open_directory)
    assert list(open_directory.glob("morgana/jit/*")) == []


def test_a_cache_that_the_umask_left_open_is_closed(open_directory):
    jit = open_directory / "morgana" / "jit"
    jit.parent.mkdir(0o775)
    jit.mkdir(0o755)
    compile_into(open_directory)
    assert list(jit.iterdir())
    assert [path.stat().st_mode & 0o777 for path in (jit.parent, jit)] == [0o755, 0o700]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("theirs", ["morgana", "morgana/jit"])
def test_another_user_cannot_lead_a_cache_elsewhere(open_directory, theirs):
    """They got to a shared XDG_CACHE_HOME first. Trimming the cache would remove the old file."""
    old = open_directory / "documents" / "old"
    old.parent.mkdir(0o700)
    old.touch()
    os.utime(old, (0, 0))
    (open_directory / "morgana").mkdir(0o755)
    (open_directory / "morgana" / "jit").symlink_to(old.parent)
    os.lchown(open_directory / theirs, NOBODY, NOBODY)
    assert "is not this user's alone" in compile_into(open_directory)
    assert list(old.parent.iterdir()) == [old]
