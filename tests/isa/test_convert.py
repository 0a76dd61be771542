"""Conversions to and from the small floats. Values and rounding to nearest come from ml_dtypes."""

import itertools
from dataclasses import dataclass, replace
from functools import cache, cached_property

import machine
import ml_dtypes
import numpy as np
import pytest
from assembler import ARCHITECTURES, Program
from elements import BITS, codes_of, dtype_of, pack, run_of
from machine import FP16_OVERFLOW, Waves, check, mode

WIDE, EIGHT, SIX = ("f32", "f16", "bf16"), ("fp8", "bf8"), ("fp6", "bf6")
UNSCALED = [
    f"v_cvt_{form}".format(x) for x in EIGHT for form in ("f32_{}", "pk_f32_{}", "pk_{}_f32", "sr_{}_f32")
]
SCALED = [
    "v_cvt_scalef32_" + form.format(w=wide, n=narrow)
    for forms, wides, narrows in (
        ("pk_{w}_{n} pk_{n}_{w} sr_{n}_{w}", WIDE, EIGHT),
        ("{w}_{n}", WIDE[:2], EIGHT),
        ("pk_{w}_{n} pk_{n}_{w} sr_pk_{n}_{w}", WIDE, ["fp4"]),
        ("pk32_{w}_{n} sr_pk32_{n}_{w}", WIDE, SIX),
        ("pk32_{n}_{w}", WIDE[1:], SIX),
        ("2xpk16_{n}_{w}", WIDE[:1], SIX),
    )
    for form, wide, narrow in itertools.product(forms.split(), wides, narrows)
]
TARGETS_OF = dict.fromkeys(UNSCALED, ("gfx942", "gfx950", "gfx1201w64"))
TARGETS_OF |= dict.fromkeys([*SCALED, "v_cvt_sr_f16_f32", "v_cvt_sr_bf16_f32"], ("gfx950",))

ON_GFX1250 = [
    f"v_cvt_{form}".format(x) for x in EIGHT for form in ("f16_{}", "pk_f16_{}", "pk_{}_f16", "sr_{}_f16")
]
ON_GFX1250 += ["v_cvt_sr_pk_f16_f32", "v_cvt_sr_pk_bf16_f32"] + [
    "v_cvt_" + form.format(w=wide, n=narrow, k=16 if narrow in SIX else 8)
    for form in ("scale_pk{k}_{w}_{n}", "scalef32_pk{k}_{n}_{w}", "scalef32_sr_pk{k}_{n}_{w}")
    for wide, narrow in itertools.product(WIDE, (*EIGHT, *SIX, "fp4"))
]
TARGETS_OF |= dict.fromkeys(ON_GFX1250, ("gfx1250",))

SOURCES, RANDOM, SCALE = (2, 20), 36, 37
NAN_CODES = {"f32": 0x7FC00000, "f16": 0x7E00, "bf16": 0x7FC0, "fp8": 0x7F, "bf8": 0x7E}


@dataclass(frozen=True)
class Case:
    mnemonic: str
    target: str
    part: int = 0  # The byte or half that holds a source, or a result, of less than a register.
    high_result: bool = False  # For the conversions that have both.
    modifiers: str = "{}"
    dst: int = 40
    scale: str = f"v{SCALE}"
    scale_sel: int = 0

    def __post_init__(self):
        assert self.program

    @cached_property
    def facts(self):
        *words, to, source = self.mnemonic.split("_")[2:]
        counts = {"pk": 2, "pk8": 8, "pk16": 16, "pk32": 32, "2xpk16": 32}
        count = max(counts.get(word, 1) for word in words or [""])
        two_sources = source == "f32" and (
            "2xpk16" in words or ("pk" in words and ("sr" not in words or to in WIDE))
        )
        return to, source, count, 2 if two_sources else 1, "sr" in words, "scale" in self.mnemonic

    @property
    def widths(self):
        """Of one source and of the result, in bits."""
        to, source, count, sources, *_ = self.facts
        return BITS[source] * count // sources, BITS[to] * count

    @property
    def widens(self):
        return BITS[self.facts[0]] > BITS[self.facts[1]]

    def gfx12_text(self, result, operands):
        """Operands name their halves, and byte_sel a byte."""
        source_bits, result_bits = self.widths
        source_part, result_part = (self.part, self.high_result) if self.widens else (0, self.part)
        result += (".l", ".h")[result_part % 2] * (result_bits == 16)
        operands[0] += (".l", ".h")[source_part % 2] * (source_bits == 16)
        byte = f" byte_sel:{self.part}" * (8 in self.widths)
        return (
            f"{self.mnemonic}_e64 {result}, {', '.join(operands)}{byte}"
            + f" scale_sel:{self.scale_sel}" * bool(self.scale_sel)
        )

    @cached_property
    def program(self):
        _, _, _, sources, stochastic, scaled = self.facts
        source_bits, result_bits = self.widths
        operands = [
            self.modifiers.format(run_of(first, -(-source_bits // 32))) for first in SOURCES[:sources]
        ]
        operands += [f"v{RANDOM}"] * stochastic + [self.scale] * scaled
        result = run_of(self.dst, -(-result_bits // 32))
        if ARCHITECTURES[self.target].gfx12:
            return Program(self.gfx12_text(result, operands), [self.target])
        text = f"{self.mnemonic} {result}, {', '.join(operands)}"
        low, high, padding = self.part % 2, self.part // 2, [0] * len(operands)
        if self.widens:
            op_sel = [low, high, int(self.high_result)]
        else:
            op_sel = [0, 0, low, high] if result_bits == 8 else [*padding, low]
        if self.widens and not scaled:
            text += f" src0_sel:{'BYTE' if source_bits == 8 else 'WORD'}_{self.part}" * bool(self.part)
        elif any(op_sel):
            text += f" op_sel:{op_sel}".replace(", ", ",")
        return Program(text, [self.target])


@cache
def magnitudes(dtype):
    """The finite non-negative values in the order of their codes, then the one that would come next."""
    limits = ml_dtypes.finfo(dtype)
    with np.errstate(invalid="ignore"):
        values = np.arange(2 ** (limits.bits - 1), dtype=f"u{dtype.itemsize}").view(dtype).astype(np.float64)
    values = values[np.isfinite(values)]
    return np.append(values, 2 * values[-1] - values[-2])


def source_values(rng, size, case, factors):
    """Any codes of a small type. Of a wide one: the result's values, the ties between them, and any bits."""
    to, source = case.facts[:2]
    dtype = dtype_of(source, case.target)
    any_bits = rng.integers(0, 2 ** BITS[source], size).astype(f"u{dtype.itemsize}")
    if case.widens:
        return any_bits.view(dtype)
    grid = magnitudes(dtype_of(to, case.target))
    step = np.where(rng.random(size) < 0.1, -2, rng.integers(0, len(grid) - 1, size))
    fraction = rng.choice([0, 0.5, 0.5, rng.random(), 1], size) + rng.choice([0, 0, 1], size) * rng.random(
        size
    )
    near = (grid[step] + fraction * (grid[step + 1] - grid[step])) * rng.choice([-1, 1], size) * factors
    near = np.where(rng.random(size) < 0.03, rng.choice([np.inf, -np.inf, np.nan, 0.0, -0.0], size), near)
    codes = codes_of(near.astype(np.float32).astype(dtype)) + rng.choice([0, 0, 1, -1], size)
    return np.where(rng.random(size) < 0.1, any_bits, codes).astype(any_bits.dtype).view(dtype)


def round_stochastically(size, random, dtype, source_dtype):
    """Goes up if the distance from the value below, cut to the source's precision, and the random fraction
    make a whole step."""
    grid = magnitudes(dtype)
    below = (np.searchsorted(grid, np.nan_to_num(size), side="right") - 1).clip(0, len(grid) - 2)
    dropped = ml_dtypes.finfo(source_dtype).nmant - ml_dtypes.finfo(dtype).nmant
    distance = np.floor((size - grid[below]) / (grid[below + 1] - grid[below]) * 2**dropped)
    return grid[below + (distance + (random >> (32 - dropped)) >= 2**dropped)]


def result_codes(case, values, factors, random, saturate):
    to, source, _, _, stochastic, _ = case.facts
    dtype = dtype_of(to, case.target)
    size = abs(values) * factors if case.widens else abs(values) / factors
    is_nan = np.isnan(size) | np.isinf(values) & (saturate and to in EIGHT and "pk8" in case.mnemonic)
    if stochastic:
        size = round_stochastically(size, random, dtype, dtype_of(source, case.target))
    if saturate and to != "f32":
        keeps = np.isinf(values) & (BITS[to] == 16)
        size = np.where(keeps, np.inf, size.clip(0, float(ml_dtypes.finfo(dtype).max)))
    # The formats that have no NaN saturate, and give their largest value for a NaN too.
    size = np.where(is_nan, np.inf, size).astype(np.float32)
    codes = codes_of(np.copysign(size, values).astype(np.float32).astype(dtype))
    if to not in NAN_CODES or "fnuz" in dtype.name:
        return np.where(is_nan & ("fnuz" in dtype.name), 0x80, codes).astype(codes.dtype)
    return np.where(is_nan, NAN_CODES[to] | np.signbit(values) << (BITS[to] - 1), codes).astype(codes.dtype)


def random_sequence(seeds, count, target):
    """Each element takes the next value of v_prng_b32. On gfx1250 two share one, the low half first."""
    sequence = [seeds]
    while len(sequence) < count:
        sequence.append(sequence[-1] << 1 ^ (sequence[-1] >> 31) * 197)
    if target == "gfx1250" and count > 1:
        sequence = [half for bits in sequence for half in (bits << 16, bits >> 16 << 16)][:count]
    return np.stack(sequence, axis=-1)


# By scale_sel: the first of the 16 lanes that hold the scales, and the byte for each half of the wave.
NARROW_SCALES = [(first, *pair) for pair in ((0, 1), (2, 3), (0, 2), (1, 3)) for first in (0, 16)]
BYTE_SCALES = [(first, byte, byte) for byte in (0, 2, 1, 3) for first in (0, 16)]
BYTE_SCALES += [(0, 0, 1), (0, 0, 1), (16, 2, 3), (16, 2, 3)]


def share_scales(case, before, exponents):
    """Returns the exponent that each lane gets."""
    first, low, high = (BYTE_SCALES if case.facts[1] in EIGHT else NARROW_SCALES)[case.scale_sel]
    held = before.vgpr[:, SCALE, first : first + 16]
    for byte, lanes in ((high, slice(16, 32)), (low, slice(0, 16))):
        held[:] = set_field(held, exponents[:, lanes], 8, byte)
    return exponents[:, machine.LANE % (16 if low == high else 32)]


def set_field(registers, value, bits, part):
    mask = np.uint32((2**bits - 1) << bits * part)
    return registers & ~mask | value << bits * part


def try_case(case, saturate=False, waves=4):
    to, source, count, sources, _, scaled = case.facts
    source_bits, result_bits = case.widths
    rng = np.random.default_rng(3)
    before = Waves(waves, vgprs=72, architecture=ARCHITECTURES[case.target])
    before.exec = [*[machine.ALL_LANES] * (waves - 1), 0x0F0F_0000_8421_FFFE]
    before.mode = mode(machine.TO_ZERO, machine.UP, flags=FP16_OVERFLOW * saturate)

    factors = np.ones((waves, 64, 1))
    if scaled and case.scale.startswith("v"):
        usual, extreme = (
            rng.integers(118, 137, (waves, 64)),
            rng.choice([0, 1, 2, 253, 254, 255], (waves, 64)),
        )
        exponents = np.where(rng.random((waves, 64)) < 0.8, usual, extreme)
        before.vgpr[:, SCALE] = before.vgpr[:, SCALE] & 0x807FFFFF | exponents << 23
        if "_scale_" in case.mnemonic:
            exponents = share_scales(case, before, exponents)
        factors = np.where(exponents == 255, np.nan, 2.0 ** (exponents - 127))[..., None]
    elif scaled:
        factors *= float(case.scale)

    with np.errstate(all="ignore"):
        held = source_values(rng, (waves, 64, count), case, np.nan_to_num(factors, nan=1))
        for n, first in enumerate(SOURCES[:sources]):
            packed = pack(codes_of(held)[..., n::sources], BITS[source])
            if source_bits < 32:
                packed = set_field(before.vgpr[:, first, None], packed, source_bits, case.part * case.widens)
            before.vgpr[:, first : first + packed.shape[1]] = packed
        negative = codes_of(held) >> (BITS[source] - 1) == 1
        values = np.copysign(held.astype(np.float32).astype(np.float64), np.where(negative, -1, 1))
        values = {"{}": values, "-{}": -values, "|{}|": abs(values), "-|{}|": -abs(values)}[case.modifiers]
        random = random_sequence(before.vgpr[:, RANDOM], count, case.target)
        codes = result_codes(case, values, factors, random, saturate)

    packed = pack(codes, BITS[to])
    if result_bits < 32:
        part = int(case.high_result) if case.widens else case.part
        packed = set_field(before.vgpr[:, case.dst, None], packed, result_bits, part)
    expected = before.copy()
    for n in range(packed.shape[1]):
        expected.write(case.dst + n, packed[:, n])
    check(case.program, before, expected)


def variants(case):
    source_bits, result_bits = case.widths
    part_bits = source_bits if case.widens else result_bits
    yield from (replace(case, part=part) for part in range(1, 32 // part_bits))
    yield replace(case, dst=SOURCES[0])
    if case.widens and result_bits == 16:
        yield replace(case, part=1, high_result=True)
    if case.facts[1] == "f32" and source_bits == 32:
        yield from (replace(case, modifiers=modifiers) for modifiers in ("-{}", "|{}|", "-|{}|"))
    if "scalef32" in case.mnemonic:
        yield replace(case, scale="4.0")
    if "_scale_" in case.mnemonic and case.facts[0] == "f16":
        places = BYTE_SCALES if case.facts[1] in EIGHT else NARROW_SCALES
        yield from (replace(case, scale_sel=n) for n in range(1, len(places)))


CASES = {name: [Case(name, target) for target in targets] for name, targets in TARGETS_OF.items()}
VARIANTS = {
    name: [each for case in cases if case.target != "gfx950" or len(cases) == 1 for each in variants(case)]
    for name, cases in CASES.items()
}


@pytest.mark.parametrize("mnemonic", CASES)
def test_values(mnemonic):
    for case, saturate in itertools.product(CASES[mnemonic], (False, True)):
        try_case(case, saturate, waves=max(4, 64 // case.facts[2]))


@pytest.mark.parametrize("mnemonic", CASES)
def test_selectors_modifiers_and_operands(mnemonic):
    for case in VARIANTS[mnemonic]:
        try_case(case, waves=2)


MIRRORED = Program("v_cvt_f32_fp8_dpp v0, v0 row_mirror bank_mask:0x7", ["gfx950"])


def test_dpp():
    before = Waves(vgprs=1)
    before.vgpr[0, 0] = machine.LANE + 1
    values = before.vgpr[:, 0, machine.LANE ^ 15].astype(np.uint8).view(ml_dtypes.float8_e4m3fn)
    expected = before.copy()
    expected.write(0, codes_of(values.astype(np.float32)), where=machine.LANE % 16 < 12)
    check(MIRRORED, before, expected)
