"""Keeps the developer's own settings out of the tests."""

import os

import pytest

# MORGANA_SDK and MORGANA_SIMD stay: they choose what the tests run on.
OUTSIDE_SETTINGS = ("SLURM_", "OMPI_COMM_WORLD_", "PMIX_", "PMI_", "ROCSHMEM_", "MORGANA_VERBOSE")


@pytest.fixture(autouse=True)
def without_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)
