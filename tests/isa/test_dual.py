"""VOPD, two vector instructions as one. Each half must do what it does alone, on the sources from before."""

import re

import numpy as np
import pytest
from assembler import GFX1250, RDNA4_32, RDNA32, Program
from machine import LANES, Waves, check, run
from values import TYPES, exec_masks, generator, sample
from vector import MODES

PATTERNS = dict.fromkeys(("add_f32", "sub_f32", "subrev_f32", "mul_f32", "mul_dx9_zero_f32"), "{0}, {1}")
PATTERNS |= dict.fromkeys(("min_f32", "max_f32", "fmac_f32", "cndmask_b32"), "{0}, {1}")
PATTERNS |= dict.fromkeys(("dot2acc_f32_f16", "dot2acc_f32_bf16"), "{0}, {1}")
PATTERNS |= {"mov_b32": "{0}", "fmaak_f32": "{0}, {1}, 0x40490fdb", "fmamk_f32": "{0}, 0x40490fdb, {1}"}
FIRST = list(PATTERNS)
PATTERNS |= dict.fromkeys(("add_nc_u32", "lshlrev_b32", "and_b32"), "{0}, {1}")

# The destination and the sources of each half. In the first two, each reads what the other writes.
OPERANDS = [
    (("v0", "v1", "v2"), ("v1", "v0", "v5")),
    (("v3", "v6", "v4"), ("v4", "v5", "v3")),
    (("v2", "2.0", "v2"), ("v7", "s3", "v1")),
]


def half(name, operands):
    return f"{name} {operands[0]}, {PATTERNS[name].format(*operands[1:])}"


def alone(name, operands):
    """A constant fills both halves of an accumulating dot product's source."""
    if name.startswith("dot2acc"):
        operands = [each.replace("2.0", "0x40004000") for each in operands]
        return "v_{0} {1}, {2}, {3}, {1}".format(name.replace("acc", ""), *operands)
    return f"v_{half(name, operands)}"


def trials():
    for turn, second in enumerate(PATTERNS):
        for operands, first in zip(OPERANDS, np.roll(FIRST, -turn)[:3].tolist(), strict=True):
            pair = list(zip((first, second), operands, strict=True))
            texts = [" :: ".join(f"v_dual_{half(*each)}" for each in pair), *(alone(*each) for each in pair)]
            destinations = [int(each[0][1:]) for each in operands]
            marks = [pytest.mark.executes(f"v_{first.replace('acc', 'c')}", on="RDNA RDNA4")] * (
                "dot" in first
            )
            renamed = [re.sub("(min|max)_f32", r"\1_num_f32", text) for text in texts]
            programs = [
                [Program(text, on.targets) for text in each]
                for each, on in ((texts, RDNA32), (renamed, RDNA4_32))
            ]
            yield pytest.param(programs, destinations, id=texts[0], marks=marks)


def check_halves(dual, halves, destinations):
    rng = generator(dual.text)
    before = Waves(9, vgprs=8, architecture=dual.architecture)
    before.vgpr = sample(TYPES["f32"], (9, 8, LANES), rng)
    before.exec, before.mode = exec_masks(9, rng), rng.choice(MODES, 9)
    expected = before.copy()
    for program, register in zip(halves, destinations, strict=True):
        expected.vgpr[:, register] = run(program, before, targets=program.targets[-1:]).vgpr[:, register]
    check(dual, before, expected)


@pytest.mark.parametrize(("programs", "destinations"), list(trials()))
def test_both_halves(programs, destinations):
    for dual, *halves in programs:
        check_halves(dual, halves, destinations)


# What only gfx1250 can pair. The registers of each half are written out, and one reads the other's result.
LONG_PAIRS = [
    ("fma_f32 v0, -v1, v2, -v3", "sub_nc_u32 v1, v0, v5"),
    ("cndmask_b32 v0, v1, -v2, s4", "max_i32 v4, s0, v0"),
    ("fma_f64 v[0:1], v[2:3], -v[4:5], v[6:7]", "ashrrev_i32 v2, v1, v3"),
    ("add_f64 v[0:1], -v[2:3], v[4:5]", "bitop2_b32 v3, v1, v7 bitop3:0x14"),
    ("mul_f64 v[0:1], 2.0, v[4:5]", "min_i32 v5, v1, v7"),
    ("max_num_f64 v[0:1], v[2:3], v[4:5]", "lshrrev_b32 v7, v1, v6"),
    ("min_num_f64 v[0:1], v[2:3], v[4:5]", "fmac_f32 v6, -v1, v3"),
]


@pytest.mark.parametrize("pair", LONG_PAIRS, ids=str)
def test_three_sources_and_negation(pair):
    texts = [" :: ".join(f"v_dual_{each}" for each in pair), *(f"v_{each}" for each in pair)]
    texts[2] = texts[2].replace("bitop2", "bitop3").replace(" bitop3:", ", 0 bitop3:")
    dual, *halves = (Program(text, GFX1250.targets) for text in texts)
    check_halves(dual, halves, [[0, 1] if "f64" in pair[0] else 0, int(pair[1].split()[1][1])])
