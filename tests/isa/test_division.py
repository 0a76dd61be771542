"""The steps of division, each alone and together as compilers use them."""

import floats
import numpy as np
import pytest
from assembler import Program
from floats import F16, F32, F64
from machine import LANES, NEAREST, VCC, Waves, run
from values import TYPES, edge_pairs, generator, sample
from vector import Family, Op

# The power of two by which operands are scaled, and the difference of exponents that calls for it.
SCALING = {F32: (64, 96), F64: (128, 768)}


def scale(env, chosen, denominator, numerator):
    """Only the cases that the manual states clearly: the sequences below judge the rest."""
    format, (step, far) = env.format, SCALING[env.format]
    below, above = format.exponent(env.bits[1]), format.exponent(env.bits[2])
    ordinary = (np.minimum(below, above) > format.fraction_bits + 1) & (
        np.maximum(below, above) < 2 * format.bias - 1
    )
    has_zero = (env.unflushed[1] & format.magnitude == 0) | (env.unflushed[2] & format.magnitude == 0)
    clear = has_zero | ordinary & (above - below > -far) & np.isfinite(chosen) & ~format.is_denormal(
        env.unflushed[0]
    )
    env.leave_open(~clear)
    env.leave_open(has_zero, format.sign | 2 * format.quiet - 1)
    env.open_carry = ~clear
    large = above - below >= far
    result = np.where(large & (chosen == denominator), chosen * 2.0**step, chosen)
    return np.where(has_zero, np.nan, result), has_zero | large


def fma_and_rescale(env, a, b, c):
    format, step = env.format, SCALING[env.format][0]
    env.leave_open(
        env.flushes_sources(format) & np.any([format.is_denormal(x) for x in env.unflushed], axis=0)
    )
    shift = np.where(format.exponent(env.bits[2]) > format.bias, step, -step) * env.before.mask(VCC)
    return np.ldexp(floats.fma(a, b, c, env.rounding), shift)


def fix_up(env, quotient, denominator, numerator):
    format, (_, below, above) = env.format, env.bits
    invalid = (denominator == 0) & (numerator == 0) | np.isinf(denominator) & np.isinf(numerator)
    infinite, zero = (denominator == 0) | np.isinf(numerator), np.isinf(denominator) | (numerator == 0)
    underflows = format.exponent(above) - format.exponent(below) < -format.bias - format.fraction_bits
    underflows &= format is not F16
    special = infinite | zero | np.isnan(numerator) | np.isnan(denominator)
    env.leave_open(~special & (underflows | ~np.isfinite(quotient)) & (env.rounding != NEAREST))
    env.leave_open(~special & ~np.isfinite(quotient) & (format is F16))
    size = np.select([infinite, zero | underflows, np.isnan(quotient)], [np.inf, 0, np.inf], np.abs(quotient))
    bits = env.round(format, size) | (below ^ above) & format.sign
    bits = np.where(invalid | np.isnan(numerator) | np.isnan(denominator), format.default_nan, bits)
    return format.with_first_nan(bits, [(format, above), (format, below)])


FAMILY = Family(
    [
        *(Op(f"v_div_scale_{kind}", f"{kind} " * 4, scale, carries=True) for kind in ("f32", "f64")),
        *(Op(f"v_div_fmas_{kind}", f"{kind} " * 4, fma_and_rescale) for kind in ("f32", "f64")),
        *(Op(f"v_div_fixup_{kind}", f"{kind} " * 4, fix_up) for kind in ("f32", "f64")),
        Op("v_div_fixup_f16", "f16 " * 4, fix_up, selects_halves=True),
        Op("v_div_fixup_legacy_f16", "f16 " * 4, fix_up),
    ]
)


@pytest.mark.parametrize("mnemonic", FAMILY.ops)
def test_step(mnemonic):
    FAMILY.check(mnemonic)


SEQUENCES = {
    "f32": Program("""
        v_div_scale_f32 v6, s[0:1], v2, v2, v0
        v_div_scale_f32 v7, vcc, v0, v2, v0
        v_rcp_f32 v8, v6
        v_fma_f32 v9, -v6, v8, 1.0
        v_fma_f32 v8, v9, v8, v8
        v_mul_f32 v10, v7, v8
        v_fma_f32 v9, -v6, v10, v7
        v_fma_f32 v10, v9, v8, v10
        v_fma_f32 v9, -v6, v10, v7
        v_div_fmas_f32 v10, v9, v8, v10
        v_div_fixup_f32 v4, v10, v2, v0"""),
    "f64": Program("""
        v_div_scale_f64 v[6:7], s[0:1], v[2:3], v[2:3], v[0:1]
        v_div_scale_f64 v[8:9], vcc, v[0:1], v[2:3], v[0:1]
        v_rcp_f64 v[10:11], v[6:7]
        .rept 2
        v_fma_f64 v[12:13], -v[6:7], v[10:11], 1.0
        v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
        .endr
        v_mul_f64 v[4:5], v[8:9], v[10:11]
        v_fma_f64 v[12:13], -v[6:7], v[4:5], v[8:9]
        v_div_fmas_f64 v[4:5], v[12:13], v[10:11], v[4:5]
        v_div_fixup_f64 v[4:5], v[4:5], v[2:3], v[0:1]"""),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequence_is_correctly_rounded(name):
    kind, rng, shape = TYPES[name], generator(name), (1024, LANES)
    format, host = kind.format, f"f{kind.width // 8}"
    numerator, denominator = (sample(kind, shape, rng) for _ in range(2))
    numerator[:16], denominator[:16] = (bits.reshape(16, LANES) for bits in edge_pairs(kind, kind))
    # Quotients near both ends of the range, where the scaling matters.
    for rows, exponent in ((slice(16, 272), -format.bias), (slice(272, 400), format.bias)):
        ratio = np.ldexp(rng.uniform(1, 2, shape).astype(format.wide), exponent + rng.integers(-60, 4, shape))
        with np.errstate(all="ignore"):
            numerator[rows] = format.round(format.value(denominator) * ratio)[rows]
    before = Waves(len(numerator), vgprs=14)
    before.write(0, numerator, kind.dwords)
    before.write(2, denominator, kind.dwords)

    got = run(SEQUENCES[name], before, targets=["gfx950"]).read64(4) & kind.ones
    with np.errstate(all="ignore"):
        wanted = format.round(
            (format.value(numerator).astype(host) / format.value(denominator).astype(host)).astype(
                format.wide
            )
        )
    wrong = (got != wanted) & ~(format.is_nan(got) & format.is_nan(wanted))
    examples = zip(*(bits[wrong][:5].tolist() for bits in (numerator, denominator, got, wanted)), strict=True)
    assert not wrong.any(), [f"{a:#x} / {b:#x} = {c:#x}, not {d:#x}" for a, b, c, d in examples]
