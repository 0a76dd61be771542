"""--check memory finds the same in compiled code as in the interpreter."""

import re

import pytest
from findings import recorded
from harness import on_gpu, program

KERNELS = {"in_order", "wide", "last_bytes", "columns", "gathered", "uniform", "atomic"}
COMPILED = ("--check", "memory", "--engine", "jit")


def test_correct_kernels_stay_compiled():
    done = on_gpu(program("access_shapes"), "correct", flags=[*COMPILED, "--stats"])
    rows = re.findall(r"^morgana: +\d+ +\d+ +[\d.]+ +(\d+)%  (\w+)$", done.stderr, re.MULTILINE)
    shares = {kernel: share for share, kernel in rows}
    assert {kernel: shares[kernel] for kernel in KERNELS} == dict.fromkeys(KERNELS, "100")


@pytest.mark.parametrize(
    ("mistake", "kind", "spared"),
    [("unwritten", "unwritten-memory", set()), ("short", "out-of-bounds", {"uniform"})],
)
def test_one_wrong_word_is_found_however_it_is_read(mistake, kind, spared, tmp_path):
    """Scalar loads may run on to a multiple of 16 bytes, since compilers widen them."""
    outcome = recorded(tmp_path, program("access_shapes"), mistake, flags=COMPILED, status=1)
    found = {(finding["kind"], finding["sites"][0]["kernel"]) for finding in outcome.findings}
    assert found == {(kind, kernel) for kernel in KERNELS - spared}
