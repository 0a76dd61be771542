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
from elements import BITS, E5M3, codes_of, dtype_of, pack, run_of
from machine import LANES, Waves, assert_same

A, B, C, D, INDICES = 0, 16, 32, 48, 64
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
ON_GFX1250 += [
    f"{scale}f32_{shape}"
    for scale in ("", "scale_", "scale16_")
    for shape in ("16x16x128_f8f6f4", "32x16x128_f4")
]
SPARSE_ON_GFX1250 = [name.format(64) for name in (*NAMESAKES[:4], "bf16f32_16x16x{}_bf16")]
SPARSE_ON_GFX1250 += ["i32_16x16x128_iu8"]
SPARSE_ON_GFX1250 += [
    name.format(128).replace("f32", result) for name in EIGHT_BIT for result in ("f32", "f16")
]
SCALES = (66, 68)
SCALE_VALUES = [  # By format, and then by code.
    np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(np.float64),
    E5M3,
    np.arange(127, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float64),
]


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
    scale_format: int = 0
    scalar_scales: bool = False  # A has one from s0, and B none.

    def __post_init__(self):
        assert self.program

    @property
    def is_sparse(self):
        return "swmmac" in self.mnemonic

    @cached_property
    def types(self):
        """Of A, B, D and C."""
        result, sources = re.search(
            r"([^_]+)_\d+x16x\d+_(\w+)", self.mnemonic.removesuffix("_gfx12")
        ).groups()
        sources = self.formats if sources == "f8f6f4" else sources.replace("f4", "fp4").split("_")
        return sources[0], sources[-1], *(("bf16", "f32") if result == "bf16f32" else (result, result))

    @property
    def halves(self):
        """Each has 16 rows of A, C and D, in registers of its own."""
        return 2 if "32x16x" in self.mnemonic else 1

    @property
    def scale_dwords(self):
        return ("scale" in self.mnemonic) + ("scale16" in self.mnemonic)

    @cached_property
    def layouts(self):
        depth, lanes = int(re.search(r"x16x(\d+)", self.mnemonic)[1]), self.architecture.lanes
        stretch = 1 + self.is_sparse
        a, b, d, c = (WIDTHS[kind] for kind in self.types)
        runs = {bits: 8 if self.architecture == GFX1250 else 64 // bits for bits in (a, b)}
        if self.mnemonic.endswith("f4"):
            runs = {8: 16, 6: 32, 4: 32}
        a_run, b_run = (min(runs[bits], depth // stretch // 2) for bits in (a, b))
        return (
            Layout(depth // stretch, a, a_run, lanes),
            Layout(depth, b, b_run * stretch, lanes),
            Layout(16, d, 8, lanes),
            Layout(16, c, 8, lanes),
        )

    @cached_property
    def program(self):
        a, b, d, c = (layout.dwords for layout in self.layouts)
        a, d, c = (self.halves * dwords for dwords in (a, c if self.is_sparse else d, c))
        last = run_of(C, c) if self.c is None else self.c
        if self.is_sparse:
            last = run_of(INDICES, -(-self.layouts[0].in_lane // 16))
        text = self.mnemonic.removesuffix("_gfx12")
        text += f" {run_of(self.d, d)}, {run_of(A, a)}, {run_of(B, b)}, {last}"
        if self.scale_dwords and self.scalar_scales:
            text += f", {run_of(0, self.scale_dwords, 's')}, 0"
        elif self.scale_dwords:
            text += "".join(f", {run_of(first, self.scale_dwords)}" for first in SCALES)
        if "f8f6f4" in self.mnemonic:
            text += " matrix_a_fmt:MATRIX_FMT_{} matrix_b_fmt:MATRIX_FMT_{}".format(
                *map(str.upper, self.formats)
            )
        if self.scale_dwords:
            text += " matrix_a_scale:{} matrix_b_scale:{}".format(*self.scale_rows)
            text += f" matrix_a_scale_fmt:{self.scale_format} matrix_b_scale_fmt:{self.scale_format}"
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
        yield from (replace(case, formats=pair) for pair in (("fp6", "bf8"), ("fp4", "bf6")))
    if case.scale_dwords:
        yield from (replace(case, formats=("fp4", "fp4"), scale_format=n, scale_rows=(0, 1)) for n in (1, 2))
        yield replace(case, scalar_scales=True)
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


CASES |= {
    name: list(variants(Case(name, GFX1250)))
    for kind, names in (("wmma", ON_GFX1250), ("swmmac", SPARSE_ON_GFX1250))
    for name in (f"v_{kind}_{each}" for each in names)
}


def random_factor(case, n, rng):
    """The codes of A (0) or B (1), and their values."""
    kind, shape = case.types[n], (WAVES, 16, case.layouts[n].count)
    if kind.startswith("iu"):
        count = 2 ** WIDTHS[kind]
        codes = rng.integers(0, count, shape, np.uint8)
        return codes, codes.astype(np.float64) - count * case.neg[n] * (codes >= count // 2)
    values = rng.standard_normal(shape).astype(dtype_of(kind, None))
    if not case.is_sparse and WIDTHS[kind] >= 8:
        values[1, 2 + n, 2 + n] = (np.inf, np.nan)[n]
    signs = np.resize([(-1) ** case.neg[n], (-1) ** case.neg_hi[n]], shape)
    return codes_of(values), values.astype(np.float64) * signs


def spread(case, before, a, rng):
    """Gives each two elements of a sparse A two of four places."""
    chosen = np.sort(rng.random((WAVES, 16, a.shape[2] // 2, 4)).argsort()[..., :2]).reshape(a.shape)
    lanes, positions = case.layouts[0].places
    for k, position in enumerate(positions + case.index_key * case.layouts[0].in_lane):
        indices, shift = before.vgpr[:, INDICES + position // 16], position % 16 * 2
        indices[:, lanes[:, k]] = indices[:, lanes[:, k]] & ~np.uint32(3 << shift) | chosen[..., k] << shift
    whole = np.zeros((WAVES, 16, 2 * a.shape[2]))
    np.put_along_axis(whole, np.arange(a.shape[2]) // 2 * 4 + chosen, a, axis=2)
    return whole


def scaled(case, before, n, row, values, rng):
    """A row's scales are the bytes of one lane, each for an equal share of k."""
    if not case.scale_dwords:
        return values
    if case.scalar_scales:
        before.sgpr[:, 0] = 0x1234_5682
        return values * (8, 1)[n]
    table = SCALE_VALUES[case.scale_format]
    usual = np.flatnonzero((table > 2**-4) & (table < 2**4))
    codes = rng.choice(usual, (WAVES, 16, 4 * case.scale_dwords)).astype(np.uint8)
    before.vgpr[:, SCALES[n] : SCALES[n] + case.scale_dwords, 16 * row : 16 * row + 16] = pack(codes, 8)
    return values * table[codes].repeat(32 // case.scale_dwords, axis=2)


def fill_half(case, before, half, rng):
    """Returns the values of its A, and of its C by [wave, column, row]."""
    a_layout, *_, c_layout = case.layouts
    codes, a = random_factor(case, 0, rng)
    a_layout.write(before, A + half * a_layout.dwords, codes)
    a = spread(case, before, a, rng) if case.is_sparse else a
    a = scaled(case, before, 0, half if case.halves == 2 else case.scale_rows[0], a, rng)

    shape, extremes = (WAVES, 16, 16), [-(2**31) + 9, 2**31 - 9, 12345]
    c = rng.choice(extremes, shape) if case.types[3] == "i32" else rng.standard_normal(shape)
    c = c.astype(dtype_of(case.types[3], None))
    c_layout.write(before, (case.d if case.is_sparse else C) + half * c_layout.dwords, codes_of(c))
    c = c.astype(np.float64) if case.c is None else np.full(shape, case.c)
    return a, (abs(c) if case.neg_hi[2] else c) * (-1) ** case.neg[2]


def is_right(case, codes, terms, c):
    dtype = dtype_of(case.types[2], None)
    got, wanted = codes.view(dtype).astype(np.float64), c + terms.sum(axis=-1)
    if case.types[2] == "i32":
        return got == (wanted.clip(-(2**31), 2**31 - 1) if case.clamp else (wanted + 2**31) % 2**32 - 2**31)
    limits, size = ml_dtypes.finfo(dtype), abs(c) + abs(terms).sum(axis=-1)
    bound = size * 2.0**-20 + (abs(wanted) * float(limits.eps) + float(limits.smallest_subnormal)) / 2
    right = np.where(np.isfinite(wanted), abs(got - wanted) <= bound, got == wanted)
    return right | np.isnan(wanted) & np.isnan(got)


def try_case(case, rng):
    before = Waves(WAVES, vgprs=SCALES[1] + 2, architecture=case.architecture)
    before.mode = machine.mode(machine.DOWN, machine.UP, machine.FLUSH_BOTH, machine.FLUSH_BOTH)
    codes, b = random_factor(case, 1, rng)
    case.layouts[1].write(before, B, codes)
    b = scaled(case, before, 1, case.scale_rows[1], b, rng)
    halves = [fill_half(case, before, half, rng) for half in range(case.halves)]

    after, expected, layout = machine.run(case.program, before), before.copy(), case.layouts[2]
    for half, (a, c) in enumerate(halves):
        got = layout.read(after, case.d + half * layout.dwords)
        layout.write(expected, case.d + half * layout.dwords, got)
        assert is_right(case, got, b[:, :, None] * a[:, None], c).all(), case.program
    assert_same(after, expected, before, case.program)


@pytest.mark.parametrize(
    ("overflow_mode", "wanted"), [(0, 0xFC00_FC00), (machine.FP16_OVERFLOW, 0xFBFF_FBFF)]
)
def test_fp16_ovfl_keeps_a_result_of_gfx1250_finite(overflow_mode, wanted):
    before = Waves(vgprs=D + 4, architecture=GFX1250)
    before.mode = machine.mode(flags=overflow_mode)
    before.vgpr[:, A : A + 8], before.vgpr[:, B : B + 8] = 0x5C00_5C00, 0xDC00_DC00  # 256 and -256
    after = machine.run(Case("v_wmma_f16_16x16x32_f16", GFX1250, c=0).program, before)
    assert (after.vgpr[:, D : D + 4, :32] == wanted).all()


def test_small_terms_of_a_long_product_are_not_lost_in_the_addend():
    before = Waves(vgprs=32, architecture=GFX1250)
    before.vgpr[:, :8], before.vgpr[:, 8:16] = np.float32(2**24).view(np.uint32), 0x3800_3800  # Halves
    code = Program("v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[8:15], v[0:7]", GFX1250.targets)
    assert (machine.run(code, before).vgpr[:, :8, :32].view(np.float32) == 2**24 + 8).all()


@pytest.mark.parametrize("mnemonic", CASES)
def test_product(mnemonic):
    rng = np.random.default_rng(6)
    with np.errstate(invalid="ignore"):
        for case in CASES[mnemonic]:
            try_case(case, rng)
