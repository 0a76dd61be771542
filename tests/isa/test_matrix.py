"""MFMA and SMFMAC against matrix products in higher precision."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import machine
import numpy as np
import pytest
from assembler import Program
from elements import BITS, codes_of, dtype_of, pack, run_of
from machine import FP16_OVERFLOW, LANE, Waves, assert_same, mode
from matrix_layout import TARGETS_OF, place, result_layout, shape_of, source_layout, spelled_for

FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
B_LANES = (LANE, LANE % 32, LANE % 32 + 32, (LANE + 16) % 64, *(LANE % 16 + 16 * n for n in range(4)))
INDICES, SCALE_A, SCALE_B = 90, 91, 92
F32_MAX = float(np.finfo(np.float32).max)


def small_integers(rng, size, dtype):
    """Their sums are exact in any order."""
    return rng.integers(-4, 5, size).astype(np.float32).astype(dtype)


def ordinary(rng, size, dtype):
    if dtype.kind == "i":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)
    return rng.standard_normal(size).clip(-5, 5).astype(dtype)


def with_specials(rng, size, dtype):
    """Few enough infinities, NaNs and negative zeros for most results to be without them."""
    values = ordinary(rng, size, dtype)
    if dtype.kind != "i":
        special = rng.choice([np.inf, -np.inf, np.nan, -np.nan, 0.0, -0.0], size).astype(dtype)
        np.copyto(values, special, where=rng.random(size) < 0.1 / size[-1])
    return values


@dataclass(frozen=True)
class Case:
    """One instruction as written. Registers are (file, number)."""

    mnemonic: str
    target: str
    a: tuple = ("v", 2)
    b: tuple = ("a", 12)
    c: tuple | float = ("v", 20)
    d: tuple = ("v", 56)
    cbsz: int = 0
    abid: int = 0
    blgp: int = 0
    scale_bytes: tuple = (0, 0)

    def __post_init__(self):
        assert self.program

    def __str__(self):
        return f"{self.target}: {self.program}"

    @cached_property
    def shape(self):
        shape = shape_of(self.mnemonic)
        any_format = "f8f6f4" in self.mnemonic
        return shape._replace(a=FORMATS[self.cbsz], b=FORMATS[self.blgp]) if any_format else shape

    @property
    def stored_depth(self):
        return self.shape.depth // (2 if self.shape.sparse else 1)

    @cached_property
    def program(self):
        shape = self.shape

        def name(register, element, count):
            return run_of(register[1], count * shape.edge * shape.blocks * BITS[element] // 2048, register[0])

        c = name(self.c, shape.result, shape.edge) if isinstance(self.c, tuple) else self.c
        text = f"{spelled_for(self.mnemonic, self.target)} {name(self.d, shape.result, shape.edge)}, "
        text += f"{name(self.a, shape.a, self.stored_depth)}, {name(self.b, shape.b, shape.depth)}, "
        text += f"v{INDICES}" if shape.sparse else f"{c}"
        if "scale" in self.mnemonic:
            x, y = self.scale_bytes
            text += f", v{SCALE_A}, v{SCALE_B} op_sel:[{x % 2},{y % 2},0] op_sel_hi:[{x // 2},{y // 2},0]"
        text += "".join(f" {field}:{value}" for field in ("cbsz", "abid") if (value := getattr(self, field)))
        if self.blgp:
            negation = f" neg:[{self.blgp & 1},{self.blgp >> 1 & 1},{self.blgp >> 2}]"
            text += negation if shape.result == "f64" else f" blgp:{self.blgp}"
        return Program(text, [self.target])


def registers(waves, register, count):
    return (waves.vgpr if register[0] == "v" else waves.acc)[:, register[1] : register[1] + count]


def store(waves, register, held, element):
    packed = pack(codes_of(held), BITS[element])
    registers(waves, register, packed.shape[1])[:] = packed


class Trial:
    """Data for a case, the waves that hold it, and the factors that the instruction should see in them."""

    def __init__(self, case, make=ordinary, make_c=None, scales=(120, 135), count=2):
        self.case, shape = case, case.shape
        self.rng = np.random.default_rng(1)
        self.waves = Waves(count, vgprs=96, accs=96)
        self.waves.exec = self.rng.integers(0, 2**64, count, np.uint64)
        self.waves.mode = mode(round32=machine.DOWN, round64=machine.UP)

        size = (count, shape.blocks, shape.edge, shape.edge)
        c = (make_c or make)(self.rng, size, dtype_of(shape.result, case.target))
        if isinstance(case.c, tuple):
            store(
                self.waves, case.d if shape.sparse else case.c, place(c, result_layout(shape)), shape.result
            )
        else:
            c[:] = case.c
        self.c = c.astype(np.longdouble)

        broadcasts = shape.result != "f64" and not shape.sparse and "f8f6f4" not in case.mnemonic
        group = 64 >> case.cbsz
        a_lanes, b_lanes = (
            (LANE % group + group * case.abid, B_LANES[case.blgp]) if broadcasts else (LANE, LANE)
        )
        self.a = self._source(case.a, shape.a, case.stored_depth, make, a_lanes)
        self.b = self._source(case.b, shape.b, shape.depth, make, b_lanes)
        if shape.result == "f64":
            self.a, self.b, self.c = (
                -x if case.blgp >> n & 1 else x for n, x in enumerate((self.a, self.b, self.c))
            )
        if "scale" in case.mnemonic:
            self.a *= self._scales(SCALE_A, case.scale_bytes[0], scales)
            self.b *= self._scales(SCALE_B, case.scale_bytes[1], scales)
        self.b = self._sparse_columns() if shape.sparse else self.b[:, :, None]

    def _source(self, register, element, depth, make, lanes):
        shape = self.case.shape
        lane, item = layout = source_layout(shape, element, depth)
        held = place(
            make(self.rng, (len(self.waves), *lane.shape), dtype_of(element, self.case.target)), layout
        )
        store(self.waves, register, held, element)
        if element == "xf32":
            held = (codes_of(held) & 0xFFFFE000).view(np.float32)
        return held[:, lanes[lane], item].astype(np.float64).astype(np.longdouble)

    def _scales(self, register, byte, exponent_range):
        exponents = self.rng.integers(*exponent_range, (len(self.waves), 64))
        self.waves.vgpr[:, register].view(np.uint8)[:, byte::4] = exponents
        _, outer, k = np.indices((1, self.case.shape.edge, self.case.shape.depth))
        return np.where(exponents == 255, np.nan, 2.0 ** (exponents - 127))[
            :, outer + self.case.shape.edge * (k // 32)
        ]

    def _sparse_columns(self):
        """B as each row of A sees it: [wave, block, row, column, stored k]."""
        case = self.case
        lane, item = source_layout(case.shape, case.shape.a, case.stored_depth)
        pairs = np.array(list(itertools.combinations(range(4), 2)), np.uint8)
        indices = self.rng.choice(pairs, (len(self.waves), 64, 8)).reshape(-1, 64, 16)
        self.waves.vgpr[:, INDICES] = pack(indices, 2)[:, 0]
        first = 0 if case.cbsz else case.abid * (item.max() + 1)
        k = np.arange(case.stored_depth) // 2 * 4 + indices[:, lane, first + item]
        return np.take_along_axis(self.b[:, :, None], k[:, :, :, None], axis=-1)

    def sums(self):
        """The exact results, and the sums of the sizes of their terms."""
        with np.errstate(invalid="ignore"):
            terms = self.a[:, :, :, None] * self.b
            return self.c + terms.sum(axis=-1), abs(self.c) + abs(terms).sum(axis=-1)

    def results(self):
        """D as [wave, block, row, column]. All else must be as it was."""
        shape = self.case.shape
        after = machine.run(self.case.program, self.waves)
        dwords = shape.blocks * shape.edge**2 * BITS[shape.result] // 2048
        d = registers(after, self.case.d, dwords)
        expected = self.waves.copy()
        registers(expected, self.case.d, dwords)[:] = d
        assert_same(after, expected, self.waves, self.case)
        lane, item = result_layout(shape)
        return np.ascontiguousarray(d.transpose(0, 2, 1)).view(dtype_of(shape.result, None))[:, lane, item]

    def check(self, exact=False):
        """Floats may be off by one rounding for each term."""
        got, (wanted, size) = self.results(), self.sums()
        if got.dtype.kind == "i":
            np.testing.assert_array_equal(got, wanted.astype(np.int64).astype(np.int32), str(self.case))
            return
        limits = np.finfo(got.dtype)
        bound = 0 if exact else self.case.stored_depth * (size * limits.eps + limits.smallest_subnormal) / 2
        with np.errstate(invalid="ignore", over="ignore"):
            rounded = wanted.astype(got.dtype)
            right = np.where(np.isfinite(rounded), abs(got - wanted) <= bound, got == rounded)
        default_nan = codes_of(-np.array(np.nan, got.dtype))
        right |= np.isnan(wanted) & (codes_of(got) == default_nan)
        assert right.all(), f"{self.case}: {got[~right][:4]}, expected {wanted[~right][:4]}"


def cases_of(mnemonic, **fields):
    return [Case(mnemonic, target, **fields) for target in TARGETS_OF[mnemonic]]


def over(table):
    """Runs a test for each mnemonic of a table, with its cases."""
    return pytest.mark.parametrize(("mnemonic", "cases"), table.items(), ids=table)


def named(*parts):
    return [mnemonic for mnemonic in TARGETS_OF if any(part in mnemonic for part in parts)]


PLAIN = {mnemonic: cases_of(mnemonic) for mnemonic in TARGETS_OF}


@over(PLAIN)
def test_product(mnemonic, cases):
    for case in cases:
        Trial(case, small_integers, scales=(126, 129), count=1).check(exact=True)
        Trial(case, with_specials).check()


def placements(case):
    yield replace(case, a=("a", 2), b=("v", 12), c=("a", 56), d=("a", 56))
    if not case.shape.sparse:
        yield replace(case, c=-3 if case.shape.result == "i32" else -4.0)
    if case.shape.blocks * case.shape.edge**2 * BITS[case.shape.result] <= 4 * 2048 and not case.shape.sparse:
        yield from (replace(case, d=d) for d in (case.a, ("v", 18), ("v", 22)))
        yield replace(case, b=("v", 56))


@over({mnemonic: list(placements(cases[-1])) for mnemonic, cases in PLAIN.items()})
def test_in_place_overlapping_and_constant_operands(mnemonic, cases):
    for case in cases:
        Trial(case, with_specials, count=1).check()


def broadcasts(case):
    for cbsz in range(1, case.shape.blocks.bit_length()):
        yield from (replace(case, cbsz=cbsz, abid=abid) for abid in {0, 2**cbsz - 1, 2**cbsz // 3})
    yield from (replace(case, blgp=blgp) for blgp in range(1, 8))


@over(
    {name: list(broadcasts(PLAIN[name][0])) for name in named("b_f32", "b_f16", "b_i8", "x4_f32", "x2bf16")}
)
def test_broadcasts(mnemonic, cases):
    for case in cases:
        Trial(case, count=1).check()


@over({name: [replace(PLAIN[name][-1], blgp=bits) for bits in range(1, 8)] for name in named("_f64")})
def test_negation(mnemonic, cases):
    for case in cases:
        Trial(case, count=1).check()


def index_sets(case):
    sets = 16 // (case.stored_depth * case.shape.edge // 64)
    return [replace(case, abid=abid) for abid in range(1, sets)] + [replace(case, cbsz=1, abid=sets - 1)]


@over({name: index_sets(PLAIN[name][0]) for name in named("smfmac")})
def test_sets_of_sparse_indices(mnemonic, cases):
    for case in cases:
        Trial(case, count=1).check()


def format_pairs(case):
    for a, b in itertools.product(range(len(FORMATS)), repeat=2):
        yield replace(case, cbsz=a, blgp=b, scale_bytes=(a % 4, (a + b) % 4))


@over({name: list(format_pairs(PLAIN[name][0])) for name in named("f8f6f4")})
def test_every_pair_of_formats(mnemonic, cases):
    for case in cases:
        Trial(case, count=1).check()


def every_code(rng, size, dtype):
    """One code in each row, at one k, so that no other product hides it."""
    codes = np.zeros(size, np.uint8)
    count = 2 ** {"float4": 4, "float6": 6}.get(dtype.name[:6], 8)
    codes[..., 5] = rng.permutation(codes[..., 5].size).reshape(size[:-1]) % count
    return codes.view(dtype)


def zeros(rng, size, dtype):
    return np.zeros(size, dtype)


SMALL_FORMATS = {
    name: PLAIN[name] for name in named("mfma_f32_16x16x32_fp8", "mfma_f32_16x16x32_bf8") if "sm" not in name
}
SMALL_FORMATS |= {
    name: [replace(PLAIN[name][0], cbsz=n, blgp=n) for n in range(5)] for name in named("a_f32_16x16x128")
}


@over(SMALL_FORMATS)
def test_every_code_of_the_small_formats(mnemonic, cases):
    for case in cases:
        Trial(case, every_code, zeros, count=16).check(exact=True)


@over({name: [replace(PLAIN[name][0], cbsz=1, blgp=4)] for name in named("scale")})
def test_extreme_scales(mnemonic, cases):
    (case,) = cases
    Trial(case, make_c=zeros, scales=(0, 3)).check()
    nans = Trial(case, scales=(255, 256))
    assert np.isnan(nans.results()).all()

    # A times its scale is beyond F32, and B's scale brings the product back.
    trial = Trial(PLAIN[mnemonic][0], scales=(250, 255))
    exponents = trial.waves.vgpr[:, SCALE_B].view(np.uint8)[:, ::4]
    exponents -= 250
    trial.b *= 2.0**-250
    trial.check()


@pytest.mark.parametrize("operand", [246, 9], ids=["4.0", "s9"])
def test_a_scalar_scale_gives_its_exponent(operand):
    """The manual allows it and llvm-mc 22 does not, so the operand's field is set here."""
    trial = Trial(PLAIN["v_mfma_scale_f32_16x16x128_f8f6f4"][0], scales=(129, 130))
    code = int.from_bytes(trial.case.program.code("gfx950")[:16], "little")
    trial.waves.sgpr[:, 9] = 0x4080_007F
    program = Program(f".octa {code & ~(511 << 41) | operand << 41}", ["gfx950"])
    machine.check(program, trial.waves, machine.run(trial.case.program, trial.waves))


def denormals(rng, size, dtype):
    return rng.integers(1, 64, size).astype(f"u{dtype.itemsize}").view(dtype)


DENORMAL_CASES = named("a_f32_16x16x4_f32", "16x16x16_f16", "16x16x16_bf16", "16x16x4_f64", "4x4x1_16b_f32")


@over({name: PLAIN[name] for name in DENORMAL_CASES})
@pytest.mark.parametrize("denormal_mode", [machine.FLUSH_BOTH, machine.KEEP_DENORMALS])
def test_denormals(mnemonic, cases, denormal_mode):
    """F32 sources follow MODE, gfx90a flushes all around its 16-bit products, and the rest is kept."""
    for case in cases:
        makers = iter((denormals, small_integers))
        trial = Trial(case, lambda *arguments, makers=makers: next(makers)(*arguments), denormals)
        trial.waves.mode = mode(denorm32=denormal_mode, denorm64=denormal_mode)
        flushes_all = case.target == "gfx90a" and BITS[case.shape.a] == 16
        if flushes_all or (case.shape.a == "f32" and denormal_mode == machine.FLUSH_BOTH):
            trial.a *= 0
        if flushes_all:
            trial.c *= 0
        trial.check(exact=flushes_all)


@over({name: PLAIN[name] for name in named("32x32x8_bf16", "4x4x1_16b_f32", "smfmac_f32_16x16x32_bf16")})
def test_fp16_ovfl_keeps_the_sums_of_finite_sources_finite(mnemonic, cases):
    def huge(rng, size, dtype):
        return (abs(with_specials(rng, size, np.dtype("f4"))) * 2.0**80 + 2.0**70).astype(dtype)

    for case in cases:
        trial = Trial(case, huge, with_specials)
        trial.check()
        trial.waves.mode = mode(flags=FP16_OVERFLOW)
        wanted, _ = trial.sums()
        np.testing.assert_array_equal(trial.results(), np.where(np.isfinite(wanted), F32_MAX, wanted))


@over({name: PLAIN[name] for name in named("i32_32x32x16_i8", "i32_4x4x4")})
def test_fp16_ovfl_saturates_integer_sums(mnemonic, cases):
    def extremes(rng, size, dtype):
        return rng.choice([-(2**31) + 99, 2**31 - 99], size).astype(dtype)

    for case in cases:
        trial = Trial(case, make_c=extremes)
        trial.check()
        trial.waves.mode = mode(flags=FP16_OVERFLOW)
        np.testing.assert_array_equal(trial.results(), trial.sums()[0].clip(-(2**31), 2**31 - 1))
