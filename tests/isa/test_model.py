"""The reference model's own foundations: its arithmetic, and that its forms are real instructions."""

import re
from fractions import Fraction

import floats
import forms
import machine
import numpy as np
import pytest
import vector
from machine import DOWN, NEAREST, UP
from values import TYPES, generator, sample
from vector import Op


def exactly(format, bits):
    return Fraction(*format.value(bits)[()].as_integer_ratio())


def is_rounded(format, exact, bits, rounding):
    """Whether finite `bits` are the rounding of a fraction, judged by their neighbour on its other side."""
    got = exactly(format, bits)
    neighbour = bits + 1 if abs(exact) > abs(got) else bits - 1
    if got == exact or neighbour & format.magnitude == format.infinity:
        return True
    other = exactly(format, neighbour)
    if not min(got, other) < exact < max(got, other):
        return False
    if rounding == NEAREST:
        return (abs(got - exact), bits & 1) < (abs(other - exact), neighbour & 1)
    return {UP: got > exact, DOWN: got < exact}.get(rounding, abs(got) < abs(exact))


@pytest.mark.parametrize("rounding", floats.ROUNDINGS)
@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_fused_multiply_add_agrees_with_fractions(name, rounding):
    format = TYPES[name].format
    a, b, c = sample(TYPES[name], (3, 400), generator(name, rounding))
    c[::2] = format.round(-floats.multiply(format.value(a), format.value(b)))[::2]
    result = format.round(floats.fma(*map(format.value, (a, b, c)), rounding), rounding)
    rows = [
        row
        for row in zip(a, b, c, result, strict=True)
        if all(x & format.magnitude < format.infinity for x in row)
    ]
    assert len(rows) > 200
    for x, y, z, bits in rows:
        assert is_rounded(
            format, exactly(format, x) * exactly(format, y) + exactly(format, z), bits, rounding
        )


def test_long_double_has_room_for_rounding_to_odd():
    assert np.finfo(np.longdouble).nmant == 63


def test_every_form_is_accepted_for_an_instruction_that_has_them_all():
    """Forms that llvm-mc refuses are left out, which must not hide a mistake in their spelling."""
    ops = [
        Op("v_add_f32", "f32 f32 f32", None),
        Op("v_add_f16", "f16 f16 f16", None),
        Op("v_add_u32", "u32 u32 u32", None, saturates=True),
        Op("v_add_co_u32", "u32 u32 u32", None, carries=True, saturates=True),
        Op("v_fma_f64", "f64 f64 f64 f64", None),
        Op("v_fma_f16", "f16 f16 f16 f16", None, selects_halves=True),
        Op("v_pk_fma_f16", "f16 f16 f16 f16", None, packed=True),
        Op("v_pk_fma_f32", "f32 f32 f32 f32", None, packed=True),
        Op("v_fma_mix_f32", "f32 f32 f32 f32", None, mixed=True),
    ]
    programs = [vector.program_of(op, form) for op in ops for form in forms.variations(op)]
    refused = [program for program in programs if not program.targets]
    # RDNA has no packed F32, no DPP on packed or 64-bit operands, and no short v_add_co_u32.
    absent = r"v_pk_fma_f32|(v_pk_fma_f16|v_fma_f64)_e64_dpp|v_add_co_u32_(e32|dpp)"
    assert [p.errors for p in refused if not (p.architecture.rdna and re.match(absent, p.text))] == []


@pytest.mark.parametrize("backend", machine.BACKENDS)
def test_back_end_is_among_those_compared(backend):
    if backend != "portable" and (reason := machine.refusal(backend)):
        pytest.skip(reason)
    assert backend in machine.host_backends()
