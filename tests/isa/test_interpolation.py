"""v_interp_*, which pixel shaders use and a compute wave can run: an FMA with sources from other lanes."""

import numpy as np
import pytest
from assembler import RDNA32, WAVE32, Program
from machine import LANE, Waves, check
from values import exec_masks, generator

# The operands, the lanes of each four that the first and the last come from, and which of them are halves.
FORMS = {
    "v_interp_p10_f32": ("v3, -v0, v1, v2", 1, 0, ""),
    "v_interp_p2_f32": ("v3, -v0, v1, v2", 2, None, ""),
    "v_interp_p10_f16_f32": ("v3, -v0.h, v1, v2.h", 1, 0, "02"),
    "v_interp_p2_f16_f32": ("v3.h, -v0.h, v1, v2", 2, None, "03"),
    "v_interp_p10_rtz_f16_f32": ("v3, -v0.h, v1, v2.h", 1, 0, "02"),
    "v_interp_p2_rtz_f16_f32": ("v3.h, -v0.h, v1, v2", 2, None, "03"),
}


def rounded(exact, kind, to_zero):
    nearest = exact.astype(kind)
    return np.where(to_zero & (abs(nearest) > abs(exact)), np.nextafter(nearest, kind(0)), nearest)


def as_bits(values):
    return (
        values.view(np.uint32)
        if values.dtype == np.float32
        else values.view(np.uint16).astype(np.uint32) << 16
    )


@pytest.mark.parametrize("mnemonic", FORMS)
def test_interpolation(mnemonic):
    operands, first_lane, last_lane, halves = FORMS[mnemonic]
    rng = generator(mnemonic)
    before = Waves(16, vgprs=4, architecture=RDNA32)
    before.exec = exec_masks(len(before), rng)
    kinds = [np.float16 if str(n) in halves else np.float32 for n in range(4)]
    # With so few bits, F64 holds the result exactly.
    values = [(rng.integers(-(2**20), 2**20, (16, 64)) / 2**16).astype(kind) for kind in kinds[:3]]
    for n, value in enumerate(values):
        before.vgpr[:, n] = as_bits(value)
    a, b, c = (value.astype(np.float64) for value in values)
    exact = -a[:, (LANE & ~3) + first_lane] * b + (c if last_lane is None else c[:, LANE & ~3])

    expected = before.copy()
    kept = before.vgpr[:, 3] & 0xFFFF if "3" in halves else 0
    expected.write(3, as_bits(rounded(exact, kinds[3], "rtz" in mnemonic)) | kept)
    check(Program(f"{mnemonic} {operands}", WAVE32), before, expected)
