"""RDNA's WMMA against matrix products in higher precision."""

import itertools

import machine
import ml_dtypes
import numpy as np
import pytest
from assembler import RDNA32, RDNA64, Program
from elements import codes_of, dtype_of, pack, run_of
from machine import LANE, Waves, assert_same

A, B, C, D = 0, 8, 16, 24
SOURCE_BITS = {"f16": 16, "bf16": 16, "iu8": 8, "iu4": 4}
FLOAT_TYPES = [("f32", "f16"), ("f32", "bf16"), ("f16", "f16"), ("bf16", "bf16")]
INTEGER_TYPES = [("i32", "iu8"), ("i32", "iu4")]


class Case:
    """`neg` and `neg_hi` have a bit for each of A, B and C."""

    def __init__(
        self, types, architecture, d=D, c=None, neg=(0, 0, 0), neg_hi=(0, 0, 0), high=0, clamp=False
    ):
        self.result, self.source = types
        self.architecture, self.d, self.c, self.neg, self.neg_hi = architecture, d, c, neg, neg_hi
        self.high, self.clamp = high, clamp
        self.dwords = 256 // architecture.lanes
        factors = [run_of(first, SOURCE_BITS[self.source] // 2) for first in (A, B)]
        text = f"{name_of(types)} {run_of(d, self.dwords)}, {', '.join(factors)}, "
        text += run_of(C, self.dwords) if c is None else str(c)
        for field, bits in (("op_sel", (0, 0, high)), ("neg_lo", neg), ("neg_hi", neg_hi)):
            text += f" {field}:{list(bits)}" * any(bits)
        self.program = Program(text + " clamp" * clamp, architecture.targets)


def name_of(types):
    return "v_wmma_{}_16x16x16_{}".format(*types)


def float_cases(types, architecture):
    yield from (Case(types, architecture, d=d) for d in (D, C))
    yield Case(types, architecture, c=-2.0)
    yield Case(types, architecture, neg=(1, 0, 1), neg_hi=(0, 1, 0))
    yield Case(types, architecture, neg=(0, 1, 1), neg_hi=(1, 1, 1))
    if types[0] != "f32":
        yield Case(types, architecture, high=1)


def integer_cases(types, architecture):
    for a_is_signed, b_is_signed, clamp in itertools.product((0, 1), repeat=3):
        yield Case(types, architecture, neg=(a_is_signed, b_is_signed, 0), clamp=clamp)
    yield Case(types, architecture, d=C, c=-3)


def over(all_types, cases_of):
    table = {name_of(types): [*cases_of(types, RDNA32), *cases_of(types, RDNA64)] for types in all_types}
    return pytest.mark.parametrize(("mnemonic", "cases"), table.items(), ids=table)


def result_layout(case):
    """(register, lane) of each [row, column]: rows fill the lanes, 16 to a row, then the next register."""
    return np.divmod(np.arange(256).reshape(16, 16), case.architecture.lanes)


def run(case, a, b, c):
    """Takes codes [wave, row or column, k] and [wave, row, column], and gives those of D."""
    before = Waves(len(a), vgprs=32, architecture=case.architecture)
    before.mode = machine.mode(machine.DOWN, machine.UP, machine.FLUSH_BOTH, machine.FLUSH_BOTH)
    for first, codes in ((A, a), (B, b)):
        packed = pack(codes[:, LANE % 16], SOURCE_BITS[case.source])
        before.vgpr[:, first : first + packed.shape[1]] = packed
    register, lane = result_layout(case)

    def halves(waves):
        return waves.vgpr.view(c.dtype).reshape(*waves.vgpr.shape, -1)[..., case.high]

    halves(before)[:, C + register, lane] = c
    after = machine.run(case.program, before)
    d = halves(after)[:, case.d + register, lane]
    expected = before.copy()
    halves(expected)[:, case.d + register, lane] = d
    assert_same(after, expected, before, case.program)
    return d


@over(FLOAT_TYPES, float_cases)
def test_float_products(mnemonic, cases):
    rng = np.random.default_rng(4)
    for case in cases:
        source, result = dtype_of(case.source, None), dtype_of(case.result, None)
        a, b, c = (rng.standard_normal((3, 16, 16)).astype(dtype) for dtype in (source, source, result))
        a[1, 2, 3], b[1, 4, 5], c[1, 6, 7] = np.inf, np.nan, -np.inf
        a[2], c[2] = a[2] * ml_dtypes.finfo(source).smallest_normal, 0
        got = run(case, codes_of(a), codes_of(b), codes_of(c)).view(result).astype(np.float64)

        a, b = (
            x.astype(np.float64) * np.tile([(-1) ** case.neg[n], (-1) ** case.neg_hi[n]], 8)
            for n, x in enumerate((a, b))
        )
        c = c.astype(np.float64) if case.c is None else np.full(c.shape, case.c)
        c = (abs(c) if case.neg_hi[2] else c) * (-1) ** case.neg[2]
        limits = ml_dtypes.finfo(result)
        with np.errstate(invalid="ignore"):
            terms = a[:, :, None] * b[:, None]
            wanted, size = c + terms.sum(axis=-1), abs(c) + abs(terms).sum(axis=-1)
            bound = (
                size * 2.0**-20
                + 2.0**-146
                + (abs(wanted) * float(limits.eps) + float(limits.smallest_subnormal)) / 2
            )
            right = np.where(np.isfinite(wanted), abs(got - wanted) <= bound, got == wanted)
        assert (right | np.isnan(wanted) & np.isnan(got)).all(), case.program


@over(INTEGER_TYPES, integer_cases)
def test_integer_products(mnemonic, cases):
    rng = np.random.default_rng(5)
    for case in cases:
        count = 2 ** SOURCE_BITS[case.source]
        a, b = rng.integers(0, count, (2, 2, 16, 16), np.uint8)
        c = rng.choice([-(2**31) + 9, 2**31 - 9, 0, 12345], (2, 16, 16)).astype(np.int32)
        got = run(case, a, b, codes_of(c)).view(np.int32)

        a, b = (x.astype(np.int64) - count * case.neg[n] * (x >= count // 2) for n, x in enumerate((a, b)))
        wanted = a @ b.transpose(0, 2, 1) + (c if case.c is None else case.c)
        wanted = wanted.clip(-(2**31), 2**31 - 1) if case.clamp else wanted.astype(np.int32)
        np.testing.assert_array_equal(got, wanted, str(case.program))
