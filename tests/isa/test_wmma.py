"""GFX12's WMMA and SWMMAC against matrix products in higher precision."""

import itertools
import re
from dataclasses import dataclass, replace
from functools import cached_property

import machine
import ml_dtypes
import numpy as np
import pytest
from assembler import GFX1250, RDNA4_32, RDNA4_64, Architecture, Program
from elements import BITS, codes_of, dtype_of, pack, run_of
from machine import LANES, Waves, assert_same

A, B, C, D, INDICES = 0, 16, 32, 40, 48
WAVES = 3
WIDTHS = BITS | {"iu8": 8, "iu4": 4}

EIGHT_BIT = [f"f32_16x16x{{}}_{a}_{b}" for a, b in itertools.product(("fp8", "bf8"), repeat=2)]
NAMESAKES = ["f32_16x16x{}_f16", "f32_16x16x{}_bf16", "f16_16x16x{}_f16", "bf16_16x16x{}_bf16"]
NAMESAKES += ["i32_16x16x{}_iu8", "i32_16x16x{}_iu4"]
MNEMONICS = [f"v_wmma_{name.format(16)}_gfx12" for name in NAMESAKES]
MNEMONICS += [f"v_wmma_{name.format(16)}" for name in EIGHT_BIT] + ["v_wmma_i32_16x16x32_iu4"]
MNEMONICS += [f"v_swmmac_{name.format(32)}" for name in NAMESAKES + EIGHT_BIT] + ["v_swmmac_i32_16x16x64_iu4"]

ON_GFX1250 = [name.format(32) for name in NAMESAKES[:4]] + [
    "bf16f32_16x16x32_bf16",
    "f32_16x16x4_f32",
    "i32_16x16x64_iu8",
]
ON_GFX1250 += [
    name.format(k).replace("f32", result)
    for name in EIGHT_BIT
    for k in (64, 128)
    for result in ("f32", "f16")
]
ON_GFX1250 += [f"{scale}f32_16x16x128_f8f6f4" for scale in ("", "scale_", "scale16_")]
SCALES = (50, 52)


@dataclass(frozen=True)
class Layout:
    """Of a matrix that has 16 rows or columns of `count` elements, each in lanes that are 16 apart."""

    count: int
    bits: int
    run: int  # Elements that are neighbours in one lane.
    lanes: int

    @property
    def in_lane(self):
        return max(16 * self.count // self.lanes, 32 // self.bits)

    @property
    def dwords(self):
        return self.in_lane * self.bits // 32

    @property
    def places(self):
        """The lane of each [row or column, element], and its position there."""
        k = np.arange(self.count)
        position = k // (2 * self.run) * self.run + k % self.run
        quarter = k // self.run % 2 + 2 * (position // self.in_lane)
        return np.arange(16)[:, None] + 16 * quarter, position % self.in_lane

    def write(self, waves, first, codes):
        held = np.zeros((len(codes), LANES, self.in_lane), codes.dtype)
        held[(..., *self.places)] = codes
        waves.vgpr[:, first : first + self.dwords, : self.lanes] = pack(held, self.bits)[..., : self.lanes]

    def read(self, waves, first):
        words = np.ascontiguousarray(waves.vgpr[:, first : first + self.dwords].transpose(0, 2, 1))
        return words.view(f"u{self.bits // 8}")[(..., *self.places)]


@dataclass(frozen=True)
class Case:
    """`neg` and `neg_hi` have a bit for each of A, B and C."""

    mnemonic: str
    architecture: Architecture
    d: int = D
    c: float | None = None
    neg: tuple = (0, 0, 0)
    neg_hi: tuple = (0, 0, 0)
    clamp: bool = False
    index_key: int = 0
    formats: tuple = ("fp8", "fp8")
    scale_rows: tuple = (0, 0)
    e4m3_scales: bool = False

    def __post_init__(self):
        assert self.program

    @property
    def is_sparse(self):
        return "swmmac" in self.mnemonic

    @cached_property
    def types(self):
        """Of A, B, D and C."""
        result, sources = re.search(r"([^_]+)_16x16x\d+_(\w+)", self.mnemonic.removesuffix("_gfx12")).groups()
        sources = self.formats if sources == "f8f6f4" else sources.split("_")
        return sources[0], sources[-1], *(("bf16", "f32") if result == "bf16f32" else (result, result))

    @property
    def scale_dwords(self):
        return ("scale" in self.mnemonic) + ("scale16" in self.mnemonic)

    @cached_property
    def layouts(self):
        depth, lanes = int(re.search(r"16x16x(\d+)", self.mnemonic)[1]), self.architecture.lanes
        stretch, run_bits = 1 + self.is_sparse, 128 if self.architecture == GFX1250 else 64
        a, b, d, c = (WIDTHS[kind] for kind in self.types)
        a_run, b_run = (min(run_bits // bits, depth // stretch // 2) for bits in (a, b))
        return (
            Layout(depth // stretch, a, a_run, lanes),
            Layout(depth, b, b_run * stretch, lanes),
            Layout(16, d, 8, lanes),
            Layout(16, c, 8, lanes),
        )

    @cached_property
    def program(self):
        a, b, d, c = (layout.dwords for layout in self.layouts)
        last = f"v{INDICES}" if self.is_sparse else run_of(C, c) if self.c is None else self.c
        text = self.mnemonic.removesuffix("_gfx12")
        text += f" {run_of(self.d, d)}, {run_of(A, a)}, {run_of(B, b)}, {last}"
        text += "".join(f", {run_of(first, self.scale_dwords)}" for first in SCALES if self.scale_dwords)
        if "f8f6f4" in self.mnemonic:
            text += " matrix_a_fmt:MATRIX_FMT_{} matrix_b_fmt:MATRIX_FMT_{}".format(
                *map(str.upper, self.formats)
            )
        if self.scale_dwords:
            text += " matrix_a_scale:{} matrix_b_scale:{}".format(*self.scale_rows)
            text += " matrix_a_scale_fmt:2 matrix_b_scale_fmt:2" * self.e4m3_scales
        text += f" index_key:{self.index_key}" * bool(self.index_key)
        for field, bits in (("neg_lo", self.neg), ("neg_hi", self.neg_hi)):
            text += f" {field}:{list(bits)}" * any(bits)
        return Program(text + " clamp" * self.clamp, self.architecture.targets)


def variants(case):
    yield case
    dense = int(not case.is_sparse)
    if case.is_sparse:
        yield from (replace(case, index_key=key) for key in range(1, 16 // case.layouts[0].in_lane))
    else:
        yield from (replace(case, d=C), replace(case, c=-3 if case.types[2] == "i32" else -2.0))
    if "f8f6f4" in case.mnemonic:
        yield from (
            replace(case, formats=("bf8", "fp4"), scale_rows=(1, 0)),
            replace(case, formats=("fp4", "fp8"), scale_rows=(0, 1)),
        )
        yield replace(case, formats=("fp4", "fp4"), e4m3_scales=True)
    if case.types[2] == "i32":
        yield from (
            replace(case, neg=(a, b, 0), clamp=a == b) for a, b in itertools.product((0, 1), repeat=2)
        )
    elif WIDTHS[case.types[0]] == 16:
        yield replace(case, neg=(1, 0, dense), neg_hi=(0, 1, 0))
        yield replace(case, neg=(0, 1, dense), neg_hi=(1, 1, dense))
    elif dense:
        yield replace(case, neg=(0, 0, 1), neg_hi=(0, 0, 1))


CASES = {
    name: [each for on in (RDNA4_32, RDNA4_64) for each in variants(Case(name, on))] for name in MNEMONICS
}


CASES |= {f"v_wmma_{name}": list(variants(Case(f"v_wmma_{name}", GFX1250))) for name in ON_GFX1250}


def random_factor(case, n, rng):
    """The codes of A (0) or B (1), and their values."""
    kind, shape = case.types[n], (WAVES, 16, case.layouts[n].count)
    if kind.startswith("iu"):
        count = 2 ** WIDTHS[kind]
        codes = rng.integers(0, count, shape, np.uint8)
        return codes, codes.astype(np.float64) - count * case.neg[n] * (codes >= count // 2)
    values = rng.standard_normal(shape).astype(dtype_of(kind, None))
    if not case.is_sparse and kind != "fp4":
        values[1, 2 + n, 2 + n] = (np.inf, np.nan)[n]
    signs = np.resize([(-1) ** case.neg[n], (-1) ** case.neg_hi[n]], shape)
    return codes_of(values), values.astype(np.float64) * signs


def spread(case, before, a, rng):
    """Gives each two elements of a sparse A two of four places."""
    chosen = np.sort(rng.random((WAVES, 16, a.shape[2] // 2, 4)).argsort()[..., :2]).reshape(a.shape)
    lanes, positions = case.layouts[0].places
    for k, position in enumerate(positions + case.index_key * case.layouts[0].in_lane):
        others = before.vgpr[:, INDICES, lanes[:, k]] & ~np.uint32(3 << 2 * position)
        before.vgpr[:, INDICES, lanes[:, k]] = others | chosen[..., k] << 2 * position
    whole = np.zeros((WAVES, 16, 2 * a.shape[2]))
    np.put_along_axis(whole, np.arange(a.shape[2]) // 2 * 4 + chosen, a, axis=2)
    return whole


def scaled(case, before, n, values, rng):
    """A row's scales are the bytes of one lane, each for an equal share of k."""
    dtype = ml_dtypes.float8_e4m3fn if case.e4m3_scales else ml_dtypes.float8_e8m0fnu
    scales = (2.0 ** rng.uniform(-4, 4, (WAVES, 16, 4 * case.scale_dwords))).astype(dtype)
    lanes = slice(16 * case.scale_rows[n], 16 * case.scale_rows[n] + 16)
    before.vgpr[:, SCALES[n] : SCALES[n] + case.scale_dwords, lanes] = pack(codes_of(scales), 8)
    return values * scales.astype(np.float64).repeat(32 // case.scale_dwords, axis=2)


def try_case(case, rng):
    before = Waves(WAVES, vgprs=SCALES[1] + 2, architecture=case.architecture)
    before.mode = machine.mode(machine.DOWN, machine.UP, machine.FLUSH_BOTH, machine.FLUSH_BOTH)
    (a_codes, a), (b_codes, b) = (random_factor(case, n, rng) for n in range(2))
    dtype, is_integer = dtype_of(case.types[2], None), case.types[2] == "i32"
    shape = (WAVES, 16, 16)  # [wave, column, row]
    c = (
        rng.choice([-(2**31) + 9, 2**31 - 9, 12345], shape) if is_integer else rng.standard_normal(shape)
    ).astype(dtype_of(case.types[3], None))
    for layout, first, codes in zip(
        (*case.layouts[:2], case.layouts[3]),
        (A, B, case.d if case.is_sparse else C),
        (a_codes, b_codes, codes_of(c)),
        strict=True,
    ):
        layout.write(before, first, codes)
    a = spread(case, before, a, rng) if case.is_sparse else a
    if case.scale_dwords:
        a, b = (scaled(case, before, n, values, rng) for n, values in enumerate((a, b)))

    after, expected = machine.run(case.program, before), before.copy()
    got = case.layouts[2].read(after, case.d)
    case.layouts[2].write(expected, case.d, got)
    assert_same(after, expected, before, case.program)

    c = c.astype(np.float64) if case.c is None else np.full(shape, case.c)
    c = (abs(c) if case.neg_hi[2] else c) * (-1) ** case.neg[2]
    terms = b[:, :, None] * a[:, None]
    got, wanted = got.view(dtype).astype(np.float64), c + terms.sum(axis=-1)
    if is_integer:
        right = got == (wanted.clip(-(2**31), 2**31 - 1) if case.clamp else (wanted + 2**31) % 2**32 - 2**31)
    else:
        limits, size = ml_dtypes.finfo(dtype), abs(c) + abs(terms).sum(axis=-1)
        bound = size * 2.0**-20 + (abs(wanted) * float(limits.eps) + float(limits.smallest_subnormal)) / 2
        right = np.where(np.isfinite(wanted), abs(got - wanted) <= bound, got == wanted)
    assert (right | np.isnan(wanted) & np.isnan(got)).all(), case.program


@pytest.mark.parametrize("mnemonic", CASES)
def test_product(mnemonic):
    rng = np.random.default_rng(6)
    with np.errstate(invalid="ignore"):
        for case in CASES[mnemonic]:
            try_case(case, rng)
