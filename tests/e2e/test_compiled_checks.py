"""--check memory finds the same in compiled code as in the interpreter."""

import re

import pytest
from harness import on_gpu, program

KERNELS = {"in_order", "wide", "last_bytes", "columns", "gathered", "uniform", "atomic"}
COMPILED = ("--check", "memory", "--engine", "jit")


def test_correct_kernels_stay_compiled():
    done = on_gpu(program("access_shapes"), "correct", flags=[*COMPILED, "--stats"])
    rows = re.findall(r"^morgana: +\d+ +\d+ +[\d.]+ +(\d+)%  (\w+)$", done.stderr, re.MULTILINE)
    shares = {kernel: share for share, kernel in rows}
    assert {kernel: shares[kernel] for kernel in KERNELS} == dict.fromkeys(KERNELS, "100")


@pytest.mark.parametrize(
    ("mistake", "words", "spared"),
    [("unwritten", "which nothing has written", set()), ("short", "out of bounds", {"uniform"})],
)
def test_one_wrong_word_is_found_however_it_is_read(mistake, words, spared):
    """Scalar loads may run on to a multiple of 16 bytes, since compilers widen them."""
    done = on_gpu(program("access_shapes"), mistake, flags=COMPILED, status=1)
    assert set(re.findall(rf"{words}\n.* in (\w+)", done.stderr)) == KERNELS - spared
