"""Keeps the books on which instructions are tested.

A test claims an instruction through a parameter named `mnemonic`, or with `@pytest.mark.executes("a b c")`.
It fails if it then does not run that instruction, and test_coverage.py fails for one that no test claims.
"""

from pathlib import Path

import machine
import pytest

HERE = Path(__file__).parent
_claims_by_file = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "executes(mnemonics): the instructions that the test checks")


def _claims(item):
    claims = {name for mark in item.iter_markers("executes") for name in mark.args[0].split()}
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return claims | {parameters["mnemonic"]} if "mnemonic" in parameters else claims


def pytest_itemcollected(item):
    _claims_by_file.setdefault(item.path, set()).update(_claims(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    machine.executed.clear()
    result = yield
    assert _claims(item) <= machine.executed, "the test claims instructions that it did not run"
    return result


@pytest.fixture
def claimed():
    """The instructions that any test claims."""
    if not set(HERE.glob("test_*.py")) <= set(_claims_by_file):
        pytest.skip("only some of the instruction tests were collected")
    return set().union(*_claims_by_file.values())
