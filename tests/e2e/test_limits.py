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
        ("run --vram 4097G true", "4"),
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

    flags = ["--engine", "jit", "--env", f"XDG_CACHE_HOME={open_directory}/cache"]
    on_gpu(program("vector_add"), flags=flags)
    compiled = list(open_directory.glob("cache/morgana/jit/*"))

    process = runs.start("-c", "exec sleep 600", sleepers=1)
    [daemon] = runs.processes("morgana-node")
    sockets = [path for path in open_directory.rglob("*") if path.is_socket()]
    memory = [path for path in Path(f"/proc/{daemon}/fd").iterdir() if "arena" in str(path.readlink())]
    for paths in (compiled, sockets, memory):
        assert paths
        assert [(can_read(path, 0), can_read(path, NOBODY)) for path in paths] == [(True, False)] * len(paths)
    process.terminate()
    finish(process, status=143)


def test_directories_that_others_can_write_to_are_not_used(runs, open_directory):
    (open_directory / "morgana" / "jit").mkdir(parents=True)
    assert "only you" in morgana("run", "true", env={"XDG_RUNTIME_DIR": open_directory}, status=1).stderr
    on_gpu(
        program("vector_add"),
        flags=["--engine", "jit", "--env", f"XDG_CACHE_HOME={open_directory}"],
        status=None,
    )
    assert list(open_directory.glob("morgana/jit/*")) == []
