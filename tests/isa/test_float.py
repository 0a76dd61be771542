"""Vector floating-point arithmetic whose results are exact: F16, F32, F64, packed and mixed."""

from functools import reduce

import floats
import numpy as np
import pytest
from floats import F16, F32, F64
from machine import FLUSH_BOTH, FP16_OVERFLOW, KEEP_DENORMALS, TO_ZERO
from vector import Family, Op


def add(env, a, b):
    return floats.add(a, b, env.rounding)


def difference(minuend, subtrahend):
    def function(env, *sources):
        env.bits[subtrahend] = env.bits[subtrahend] ^ env.format.sign  # A NaN there is negated too.
        env.leave_open(np.isnan(sources[0]) & np.isnan(sources[1]), env.format.sign | env.format.quiet - 1)
        return add(env, sources[minuend], -sources[subtrahend])

    return function


def multiply(_, a, b):
    return floats.multiply(a, b)


def legacy_multiply(_, a, b):
    return np.where((a == 0) | (b == 0), 0.0, floats.multiply(a, b))


def fma(env, a, b, c):
    return floats.fma(a, b, c, env.rounding)


def unfused(product):
    def function(env, a, b, c):
        exact = product(env, a, b)
        rounded = env.format.value(env.round(env.format, exact))
        # Neither which of two NaNs wins is known, nor whether FP16_OVFL acts on the product.
        two_nans = (np.isnan(rounded) | np.isnan(a) | np.isnan(b)) & np.isnan(c)
        env.leave_open(two_nans, env.format.sign | env.format.quiet - 1)
        env.leave_open((env.format is F16) & (np.abs(exact) > 65504) & (env.mode & FP16_OVERFLOW != 0))
        return add(env, rounded, c)

    return function


def chosen(env, bits):
    """A source that is passed on as the result."""
    env.leave_open(
        sum(env.format.is_nan(source) for source in env.bits) > 1, env.format.sign | env.format.quiet - 1
    )
    return env.format.flush(bits, env.flushes_results(env.format))


def extreme_of(env, sources, largest):
    return reduce(lambda a, b: floats.extreme(env.format, a, b, largest, env.ieee), sources)


def extreme(largest):
    return lambda env, *_: chosen(env, extreme_of(env, env.bits, largest))


def propagating_extreme(largest):
    """IEEE 754-2019's minimum and maximum, in which any NaN wins."""

    def function(env, *values):
        result = env.format.value(extreme_of(env, env.bits, largest))
        return np.where(np.isnan(values).any(axis=0), np.nan, result)

    return function


def signalling_first(*largest):
    """The same, taking one more source for each flag. A signalling NaN wins over a quiet one."""

    def function(env, *_):
        format, result = env.format, env.bits[0]
        for bits, is_maximum in zip(env.bits[1:], largest, strict=True):
            nans = [
                format.is_signalling(result),
                format.is_signalling(bits),
                format.is_nan(result),
                format.is_nan(bits),
            ]
            quieted = [each | format.quiet for each in (result, bits)]
            result = np.select(nans, quieted * 2, floats.extreme(format, result, bits, is_maximum))
        return format.flush(result, env.flushes_results(format))

    return function


def of_numbers(function):
    """IEEE 754-2019's minimumNumber and the like, in which a signalling NaN loses too."""

    def on_quiet_sources(env, *values):
        env.bits = [bits | env.format.is_nan(bits) * np.uint64(env.format.quiet) for bits in env.bits]
        return function(env, *values)

    return on_quiet_sources


def extreme_then_other(largest):
    def function(env, *_):
        first = extreme_of(env, env.bits[:2], largest)
        return chosen(env, extreme_of(env, [first, env.bits[2]], not largest))

    return function


def legacy_fma(env, a, b, c):
    has_zero = (a == 0) | (b == 0)
    env.leave_open(has_zero & ((c == 0) | np.isnan(c)))
    return np.where(has_zero, c, fma(env, a, b, c))


def lighting_product(env, a, b, c):
    lowest = -F32.value(F32.infinity - 1)
    env.leave_open((a == 0) | (b == 0))
    return np.where((b > lowest) & (c > 0), floats.multiply(a, b), lowest)


def median(env, a, b, c):
    greatest = env.format.value(extreme_of(env, env.bits, largest=True))
    without = [extreme_of(env, env.bits[:n] + env.bits[n + 1 :], largest=True) for n in range(3)]
    middle = np.where(greatest == a, without[0], np.where(greatest == b, without[1], without[2]))
    any_nan = np.isnan(a) | np.isnan(b) | np.isnan(c)
    return chosen(env, np.where(any_nan, extreme_of(env, env.bits, largest=False), middle))


def fraction(env, a):
    below_one = env.format.value(env.format.one - 1)
    return np.minimum(add(env, a, -np.floor(a)), below_one)


def scale(_, a, exponent):
    limit = 3000 if a.dtype == np.longdouble else 400
    return np.ldexp(a, np.clip(exponent, -limit, limit))


def binary_exponent(_, a):
    return np.where(np.isfinite(a), np.frexp(a)[1], 0).astype(np.int64)


def common(kind):
    """What all three widths have."""
    one, two = f"{kind} {kind}", f"{kind} {kind} {kind}"
    integer = "i16" if kind == "f16" else "i32"
    yield Op(f"v_add_{kind}", two, add)
    yield Op(f"v_mul_{kind}", two, multiply)
    yield Op(f"v_fma_{kind}", f"{two} {kind}", fma, selects_halves=kind == "f16")
    yield Op(f"v_min_{kind}", two, extreme(largest=False))
    yield Op(f"v_max_{kind}", two, extreme(largest=True))
    yield Op(f"v_fract_{kind}", one, fraction)
    yield Op(f"v_ldexp_{kind}", f"{one} {integer}", scale, integer_constants=kind == "f16")
    yield Op(f"v_frexp_mant_{kind}", one, lambda _, a: np.frexp(a)[0])
    yield Op(f"v_frexp_exp_{integer}_{kind}", f"{integer} {kind}", binary_exponent)
    for name, function in {"trunc": np.trunc, "ceil": np.ceil, "floor": np.floor, "rndne": np.rint}.items():
        yield Op(f"v_{name}_{kind}", one, lambda _, a, function=function: function(a))


def narrow(kind):
    """What F32 and F16 have."""
    two, three = f"{kind} " * 3, f"{kind} " * 4
    halves = {"selects_halves": kind == "f16"}
    yield Op(f"v_sub_{kind}", two, difference(0, 1))
    yield Op(f"v_subrev_{kind}", two, difference(1, 0))
    yield Op(f"v_min3_{kind}", three, extreme(largest=False), **halves)
    yield Op(f"v_max3_{kind}", three, extreme(largest=True), **halves)
    yield Op(f"v_med3_{kind}", three, median, **halves)
    yield Op(f"v_maxmin_{kind}", three, extreme_then_other(largest=True))
    yield Op(f"v_minmax_{kind}", three, extreme_then_other(largest=False))
    yield Op(f"v_fmac_{kind}", three, fma, accumulates=True)
    yield Op(f"v_fmamk_{kind}", three, fma, literal_source=1)
    yield Op(f"v_fmaak_{kind}", three, fma, literal_source=2)
    mad, flushing = unfused(multiply), {"denormals": FLUSH_BOTH}
    yield Op(f"v_mad_{kind}", three, mad, **halves, **flushing)
    yield Op(f"v_mad_legacy_{kind}", three, unfused(legacy_multiply) if kind == "f32" else mad, **flushing)
    yield Op(f"v_mac_{kind}", three, mad, accumulates=True, **flushing)
    yield Op(f"v_madmk_{kind}", three, mad, literal_source=1, **flushing)
    yield Op(f"v_madak_{kind}", three, mad, literal_source=2, **flushing)
    yield Op(f"v_pk_add_{kind}", two, add, packed=True)
    yield Op(f"v_pk_mul_{kind}", two, multiply, packed=True)
    yield Op(f"v_pk_fma_{kind}", three, fma, packed=True)


def gfx12_extremes(kind):
    two, three = f"{kind} " * 3, f"{kind} " * 4
    for name, other, largest in (("min", "max", False), ("max", "min", True)):
        number, any_nan = of_numbers(extreme(largest)), signalling_first(largest)
        yield Op(f"v_{name}_num_{kind}", two, number)
        yield Op(f"v_{name}imum_{kind}", two, any_nan)
        if kind != "f64":
            yield Op(f"v_{name}3_num_{kind}", three, number)
            yield Op(f"v_{name}imum3_{kind}", three, propagating_extreme(largest))
            yield Op(f"v_{name}{other}_num_{kind}", three, of_numbers(extreme_then_other(largest)))
            yield Op(f"v_{name}imum{other}imum_{kind}", three, signalling_first(largest, not largest))
        if kind == "f16":
            yield Op(f"v_pk_{name}_num_f16", two, number, packed=True)
            yield Op(f"v_pk_{name}imum_f16", two, any_nan, packed=True)
    if kind != "f64":
        yield Op(f"v_med3_num_{kind}", three, of_numbers(median))


def gfx1250_halves():
    two, three, mixed = "bf16 " * 3, "bf16 " * 4, {"mixed": True, "half": "bf16"}
    packed = {"packed": True, "denormals": KEEP_DENORMALS}
    yield from (Op(f"v_pk_{name}_bf16", two, f, **packed) for name, f in (("add", add), ("mul", multiply)))
    yield Op("v_pk_fma_bf16", three, fma, **packed)
    for name, largest in (("min", False), ("max", True)):
        yield Op(f"v_pk_{name}_num_bf16", two, of_numbers(extreme(largest)), **packed)
        yield Op(f"v_pk_{name}3_num_f16", THREE_F16, of_numbers(extreme(largest)), packed=True)
    yield Op("v_fma_mix_f32_bf16", THREE_F32, fma, **mixed)
    for name in ("lo", "hi"):
        yield Op(f"v_fma_mix{name}_bf16", "bf16 f32 f32 f32", fma, high_half=name == "hi", **mixed)


def cube(of_z, of_y, of_x):
    """Chooses by the axis along which (x, y, z) is longest."""

    def function(env, x, y, z):
        env.leave_open(np.any([F32.is_nan(bits) | F32.is_denormal(bits) for bits in env.unflushed], axis=0))
        along_z, along_y = (abs(z) >= abs(x)) & (abs(z) >= abs(y)), abs(y) >= abs(x)
        return np.where(along_z, of_z(x, y, z), np.where(along_y, of_y(x, y, z), of_x(x, y, z)))

    return function


def negated_if(condition, value):
    return np.where(condition, -value, value)


CUBES = {
    "id": cube(lambda x, y, z: 4.0 + (z < 0), lambda x, y, z: 2.0 + (y < 0), lambda x, y, z: 0.0 + (x < 0)),
    "sc": cube(
        lambda x, y, z: negated_if(z < 0, x), lambda x, y, z: x, lambda x, y, z: negated_if(x >= 0, z)
    ),
    "tc": cube(lambda x, y, z: -y, lambda x, y, z: negated_if(y < 0, z), lambda x, y, z: -y),
    "ma": cube(lambda x, y, z: 2 * z, lambda x, y, z: 2 * y, lambda x, y, z: 2 * x),
}


def two_over_pi(bits):
    """floor(2 / pi * 2**bits), by Machin's formula."""
    one = 1 << bits + 64

    def arctangent_of_inverse(n):
        return sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(bits // 4 + 32))

    return (2 * one << bits) // (16 * arctangent_of_inverse(5) - 4 * arctangent_of_inverse(239))


def segment_of_two_over_pi(env, _, segment):
    known = 1200
    table, exponent = two_over_pi(known), F64.exponent(env.bits[0])
    skipped = segment % 32 * 53 + np.maximum(exponent - 1077, 0)
    digits = (table << skipped.astype(object) >> known - 53) % 2**53
    value = np.ldexp(digits.astype(np.int64).astype(np.longdouble), 128 * (exponent >= 1968) - 53 - skipped)
    env.leave_open((skipped + 53 > known) | (exponent == 2047))
    return env.round(F64, value, TO_ZERO)


def pack_halves(env, *_):
    for shift, bits in zip((0, 16), env.unflushed, strict=True):
        flushes = env.flushes_sources(F16) | env.flushes_results(F16)
        env.leave_open(F16.is_signalling(bits) | F16.is_denormal(bits) & flushes, 0xFFFF << shift)
    return env.unflushed[0] | env.unflushed[1] << 16


def mixed_to_half(env, a, b, c):
    env.leave_open(env.rounding_of(F16) != env.rounding_of(F32))
    return fma(env, a, b, c)


THREE_F16, THREE_F32 = "f16 " * 4, "f32 " * 4
FAMILY = Family(
    [
        *common("f16"),
        *common("f32"),
        *common("f64"),
        *narrow("f16"),
        *narrow("f32"),
        *(op for kind in ("f16", "f32", "f64") for op in gfx12_extremes(kind)),
        *(Op(f"v_cube{name}_f32", THREE_F32, function) for name, function in CUBES.items()),
        *gfx1250_halves(),
        Op("v_fmac_f64", "f64 " * 4, fma, accumulates=True),
        Op("v_fma_dx9_zero_f32", THREE_F32, legacy_fma),
        Op("v_fmac_dx9_zero_f32", THREE_F32, legacy_fma, accumulates=True),
        Op("v_mullit_f32", THREE_F32, lighting_product),
        Op("v_fma_legacy_f16", THREE_F16, fma),
        Op("v_mul_legacy_f32", "f32 f32 f32", legacy_multiply),
        Op("v_trig_preop_f64", "f64 f64 u32", segment_of_two_over_pi),
        Op("v_pack_b32_f16", "u32 f16 f16", pack_halves, selects_halves=True),
        Op("v_pk_fmac_f16", THREE_F16, fma, packed=True, accumulates=True),
        Op("v_pk_min_f16", "f16 f16 f16", extreme(largest=False), packed=True),
        Op("v_pk_max_f16", "f16 f16 f16", extreme(largest=True), packed=True),
        Op("v_pk_minimum3_f16", THREE_F16, propagating_extreme(largest=False), packed=True),
        Op("v_pk_maximum3_f16", THREE_F16, propagating_extreme(largest=True), packed=True),
        Op("v_fma_mix_f32", THREE_F32, fma, mixed=True),
        Op("v_fma_mixlo_f16", "f16 f32 f32 f32", mixed_to_half, mixed=True),
        Op("v_fma_mixhi_f16", "f16 f32 f32 f32", mixed_to_half, mixed=True, high_half=True),
    ]
)


@pytest.mark.parametrize("mnemonic", FAMILY.ops)
def test_arithmetic(mnemonic):
    FAMILY.check(mnemonic)
