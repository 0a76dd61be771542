"""These tests need the SDK's gdb, which takes a quarter of an hour to build."""

import pytest
from harness import BUILD_TIME_LIMIT, morgana


@pytest.fixture(scope="session", autouse=True)
def gdb_in_sdk():
    morgana("sdk", "install", "--gdb", "dejagnu", timeout=BUILD_TIME_LIMIT)
