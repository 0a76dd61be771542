"""Conversions among integers, F16, BF16, F32 and F64."""

import numpy as np
import pytest
from floats import BF16, F16, F32, F64
from machine import FP16_OVERFLOW, KEEP_DENORMALS, NEAREST, TO_ZERO
from values import TYPES, signed
from vector import Family, Op


def to_integer(kind, value):
    """Truncates and saturates. A NaN gives 0."""
    return np.clip(np.trunc(np.where(np.isnan(value), 0, value)), *TYPES[kind].limits).astype(np.int64)


def rounded_down(offset):
    def function(env, a):
        env.leave_open(np.isnan(a))
        return to_integer("i32", np.floor(a + offset))

    return function


def normalised(kind):
    def function(_, *sources):
        lowest, highest = TYPES[kind].limits
        parts = [to_integer(kind, np.rint(np.clip(a, -1 if lowest else 0, 1) * highest)) for a in sources]
        return sum((part & 0xFFFF) << 16 * n for n, part in enumerate(parts))

    return function


def integer_pair(kind):
    return lambda _, a, b: to_integer(kind, a) & 0xFFFF | to_integer(kind, b) << 16


def flushes_f32(env):
    """Where it is not known whether BF16 keeps its denormals."""
    return env.mode >> 4 & 3 != KEEP_DENORMALS


def narrowed_pair(format, rounding):
    def function(env, *sources):
        env.leave_open((format is BF16) & (env.mode & FP16_OVERFLOW != 0))
        for bits in env.unflushed if format is BF16 else ():
            env.leave_open(F32.is_denormal(bits) & flushes_f32(env))
        halves = [env.round(format, a, rounding) for a in sources]
        low, high = (
            format.with_first_nan(half, [(F32, bits)]) for half, bits in zip(halves, env.bits, strict=True)
        )
        return low | high << 16

    return function


def insert_byte(env, value, position, old):
    shift = position % 4 * 8
    # The manual does not say how a fraction is rounded.
    env.open |= np.where((value > 0) & (value < 255) & (value != np.trunc(value)), 255 << shift, 0).astype(
        np.uint64
    )
    return old & ~(255 << shift) | to_integer("u8", value) << shift


def narrowed_double(env, a):
    env.leave_open(env.rounding_of(F32) != env.rounding_of(F64))
    return a


def widened_bf16(env, _):
    env.leave_open(BF16.is_signalling(env.bits[0]), F32.quiet)
    env.leave_open(BF16.is_denormal(env.unflushed[0]) & flushes_f32(env))
    return env.bits[0] << 16


def between_integers_and_floats():
    for real, integers in (("f16", ("u16", "i16")), ("f32", ("u32", "i32")), ("f64", ("u32", "i32"))):
        for kind in integers:
            yield Op(f"v_cvt_{real}_{kind}", f"{real} {kind}", lambda env, a: a.astype(env.format.wide))
            yield Op(f"v_cvt_{kind}_{real}", f"{kind} {real}", lambda _, a, kind=kind: to_integer(kind, a))
    for n in range(4):
        yield Op(f"v_cvt_f32_ubyte{n}", "f32 u32", lambda _, a, n=n: (a >> 8 * n & 255) * 1.0)
    for kind in ("u16", "i16"):
        yield Op(f"v_cvt_pk_{kind}_f32", "u32 f32 f32", integer_pair(kind))
        yield Op(f"v_cvt_norm_{kind}_f16", "u16 f16", normalised(kind))
        yield Op(f"v_cvt_pknorm_{kind}_f16", "u32 f16 f16", normalised(kind), selects_halves=True)
        yield Op(f"v_cvt_pknorm_{kind}_f32", "u32 f32 f32", normalised(kind))


FAMILY = Family(
    [
        *between_integers_and_floats(),
        Op("v_cvt_flr_i32_f32", "i32 f32", rounded_down(0)),
        Op("v_cvt_rpi_i32_f32", "i32 f32", rounded_down(0.5)),
        Op("v_cvt_off_f32_i4", "f32 u32", lambda _, a: signed(a, 4) / 16),
        Op("v_cvt_pk_u8_f32", "u32 f32 u32 u32", insert_byte),
        Op("v_cvt_pkaccum_u8_f32", "u32 f32 u32 u32", insert_byte, accumulates=True),
        Op("v_cvt_f16_f32", "f16 f32", lambda _, a: a),
        Op("v_cvt_f32_f16", "f32 f16", lambda _, a: a),
        Op("v_cvt_f64_f32", "f64 f32", lambda _, a: a.astype(F64.wide)),
        Op("v_cvt_f32_f64", "f32 f64", narrowed_double),
        Op("v_cvt_f32_bf16", "f32 bf16", widened_bf16),
        Op("v_cvt_pkrtz_f16_f32", "u32 f32 f32", narrowed_pair(F16, TO_ZERO)),
        Op("v_cvt_pk_f16_f32", "u32 f32 f32", narrowed_pair(F16, NEAREST)),
        Op("v_cvt_pk_bf16_f32", "u32 f32 f32", narrowed_pair(BF16, NEAREST)),
    ]
)


@pytest.mark.parametrize("mnemonic", FAMILY.ops)
def test_conversion(mnemonic):
    FAMILY.check(mnemonic)
