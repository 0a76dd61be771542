"""docs/isa.md is current, and accounts for every instruction that llvm-mc knows."""

import runpy
from types import SimpleNamespace

import machine_code
import pytest
from harness import ROOT

page = SimpleNamespace(**runpy.run_path(ROOT / "tools" / "isa_page.py"))
ROWS = page.read_rows()


def test_the_page_is_current():
    text = page.PAGE.read_text()
    assert text.count("made by tools/isa_page.py -->\n|") == 3
    assert page.render(text) == text, "run tools/isa_page.py"


@pytest.mark.parametrize("target", page.TARGETS)
def test_each_mnemonic_of_llvm_mc_is_implemented_or_has_a_reason(target):
    known = machine_code.mnemonics(target)
    running, missing = (page.mnemonics_of(ROWS, target, missing=state) for state in (False, True))
    undecoded = {mnemonic for mnemonic in known if page.matches(mnemonic, page.UNDECODED)}
    assert running | missing == known - undecoded
    assert {mnemonic for mnemonic in known if page.matches(mnemonic, page.MISSING)} == missing


def test_each_pattern_names_an_instruction():
    mnemonics = {mnemonic for row in ROWS for mnemonic in row.mnemonics.values()}
    for pattern in " ".join(page.APPROXIMATE | page.MISSING).split():
        assert any(page.matches(mnemonic, [pattern]) for mnemonic in mnemonics), pattern
