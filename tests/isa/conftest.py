"""Records which instructions are tested.

A test claims an instruction through a parameter named `mnemonic`, or with `@pytest.mark.executes("a b c")`.
The claim holds for each generation that has the instruction, or for those in the mark's `on`. A test fails
if it does not run what it claims, and test_coverage.py fails for an instruction that no test claims.

With MORGANA_ENGINE=jit, each test's first program also runs compiled, on one of the back ends.
"""

import os
import zlib
from pathlib import Path

import machine
import pytest
from assembler import GENERATIONS

HERE = Path(__file__).parent
_claims_by_file = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "executes(mnemonics, on): the instructions that the test checks")


def _claims(item):
    marks = list(item.iter_markers("executes"))
    names = [name for mark in marks for text in mark.args for name in text.split()]
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    names += [parameters["mnemonic"]] if "mnemonic" in parameters else []
    generations = [name for mark in marks for name in mark.kwargs.get("on", "").split()] or GENERATIONS
    return {(name, generation) for name in names for generation in generations}


def pytest_itemcollected(item):
    _claims_by_file.setdefault(item.path, set()).update(_claims(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    machine.executed.clear()
    if os.environ.get("MORGANA_ENGINE") == "jit":
        backends = machine.host_backends()
        machine.backends_to_compile[:] = [backends[zlib.crc32(item.name.encode()) % len(backends)]]
    result = yield
    unmet = _claims(item) & machine.in_need_of_tests() - machine.executed
    assert not unmet, f"the test claims {sorted(unmet)}, which it did not run"
    return result


@pytest.fixture
def claimed():
    """The instructions that any test claims."""
    if not set(HERE.glob("test_*.py")) <= set(_claims_by_file):
        pytest.skip("only some of the instruction tests were collected")
    return set().union(*_claims_by_file.values())
