"""--check memory and race find the same in compiled code as in the interpreter."""

import re

import pytest
from harness import BUILD, on_gpu, program
from test_checks import MISTAKES

KERNELS = {"in_order", "wide", "last_bytes", "columns", "gathered", "uniform", "atomic"}
COMPILED = ("--check", "memory", "--engine", "jit")


@pytest.mark.parametrize("check", ["memory", pytest.param("all", marks=pytest.mark.conformance)])
def test_correct_kernels_stay_compiled(check):
    done = on_gpu(program("access_shapes"), "correct", flags=["--check", check, "--engine", "jit", "--stats"])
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


def places_found(*arguments, engine, profile, status):
    """The first line of each finding without its numbers, and the source lines that it names."""
    flags = ("--check", "all", "--threads", 1, "--engine", engine, "--profile", profile)
    done = on_gpu(BUILD / "examples" / "mistakes", *arguments, flags=flags, status=status, timeout=600)
    return {
        (re.sub(r"0x\w+|\d+", "", text.splitlines()[0]), frozenset(re.findall(r"\w+\.h:\d+", text)))
        for text in re.findall(r"^morgana: (.*\n(?:  .*\n)+)", done.stderr, re.MULTILINE)
    }


def compare_engines(names, profile):
    found = places_found(*names, engine="interp", profile=profile, status=1)
    assert len(found) >= len(names)
    assert places_found(*names, engine="jit", profile=profile, status=1) == found
    assert places_found("--fixed", *names, engine="jit", profile=profile, status=0) == set()


def test_a_kernel_with_barriers_stays_compiled():
    flags = ("--check", "all", "--engine", "jit", "--stats")
    done = on_gpu(BUILD / "examples" / "mistakes", "--fixed", "missing_barrier", flags=flags)
    assert re.search(r" 100%  .*reverse<true>", done.stderr), done.stderr


def test_races_are_found_alike():
    compare_engines(["missing_barrier"], "mi350x")


@pytest.mark.conformance
@pytest.mark.parametrize("profile", ["mi350x", "mi210", "strix-halo", "r9700"])
def test_all_mistakes_are_found_alike(profile):
    compare_engines(MISTAKES, profile)
