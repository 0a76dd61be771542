"""Fixtures for all tests."""

import os
import signal

import pytest
from runs import Runs

# MORGANA_SDK and MORGANA_SIMD stay: they choose what the tests run on.
OUTSIDE_SETTINGS = ("SLURM_", "OMPI_COMM_WORLD_", "PMIX_", "PMI_", "ROCSHMEM_", "MORGANA_VERBOSE")
OUTSIDE_SETTINGS += ("MORGANA_SUPPRESSIONS",)
OUTSIDE_SETTINGS += ("MORGANA_CHECK", "MORGANA_INJECT", "MORGANA_SCHEDULE_SEED", "MORGANA_SYMBOLIZER")
OUTSIDE_SETTINGS += (
    "MORGANA_WEAK_MEMORY",
    "MORGANA_GDB",
)


def pytest_configure():
    """Under nohup or a script's `&` these are ignored, which programs inherit. A handler is not inherited."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True, scope="session")
def own_live_runs(tmp_path_factory):
    """Live runs need different names, and tests that run at once cannot know each other's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))
        yield


@pytest.fixture(autouse=True)
def without_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def with_a_patient_jit(monkeypatch):
    """Most tests' kernels never run long enough to pay for their compilation."""
    monkeypatch.setenv("MORGANA_JIT_AFTER_MS", "1000")


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Gives the test its own directory and live runs, and fails it if a run leaves anything."""
    own = Runs(tmp_path / "runtime")
    own.directory.mkdir()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(own.directory))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    yield own
    leftovers = own.leftovers()
    own.kill_all()
    assert not leftovers
