"""Instructions whose last bit only hardware knows, held to an error bound against higher precision.

Each result of the plain instruction is judged, and then serves as the exact input of the modifiers.
"""

import re

import numpy as np
import pytest
import vector
from assembler import RDNA4_32, RDNA4_64, Program
from elements import dtype_of
from floats import BF16, F16, F32
from machine import (
    DOWN,
    FLUSH_BOTH,
    FP16_OVERFLOW,
    KEEP_DENORMALS,
    LANE,
    LANES,
    NEAREST,
    UP,
    Waves,
    check,
    run,
)
from values import TYPES, generator, sample
from vector import Family, Op

TWO_PI = 8 * np.arctan(np.longdouble(1))


def sine_of_turns(turns):
    """Reduced exactly, so that it is precise near every zero."""
    halves = np.rint(2 * turns)
    sine = np.sin(TWO_PI * (turns - halves / 2))
    return np.where(turns == 0, turns, np.where(halves % 2 == 1, -sine, sine))


FUNCTIONS = {
    "rcp": lambda a: 1 / a,
    "sqrt": np.sqrt,
    "rsq": lambda a: 1 / np.sqrt(a),
    "exp": lambda a: np.exp2(np.where(np.isinf(a), a, np.clip(a, -2000, 2000))),
    "log": np.log2,
    "tanh": np.tanh,
    "sin": sine_of_turns,
    "cos": lambda a: sine_of_turns(0.25 - np.abs(a - np.rint(a))),
}


def require(env, acceptable, got, wanted):
    wrong = np.argwhere(~acceptable & (env.form.architecture.lanes > LANE))
    for wave, lane in wrong[:1]:
        sources = [hex(bits[wave, lane]) for bits in env.unflushed]
        pytest.fail(
            f"{env.op.name} of {sources} in MODE {env.mode[wave, 0]:#x} gives {got[wave, lane]:#x},"
            f" too far from {wanted[wave, lane]:#x} (1 of {len(wrong)})"
        )


def within_one_ulp(name):
    def function(env, a):
        format, got = env.format, env.measure()
        exact = FUNCTIONS[name](a.astype(np.longdouble))
        below, above = (
            format.with_first_nan(env.round(format, exact, rounding), [(format, env.bits[0])])
            for rounding in (DOWN, UP)
        )
        acceptable = (got == below) | (got == above)
        if env.op.name == "v_rsq_f64":  # It rounds twice. Hardware promises only 2**29 ulp.
            acceptable |= np.abs(format.value(got) - exact) < 2 * format.ulp(exact)
        acceptable |= format.is_nan(got) & (got | format.quiet == below) & ~env.ieee
        # The sign of a zero at a whole or half turn is not documented.
        acceptable |= (name in ("sin", "cos")) & (exact == 0) & (a != 0) & (got & format.magnitude == 0)
        nearest = env.round(format, exact, NEAREST)
        overflows = (np.abs(exact) > 2 * format.value(format.infinity - 1)) & (env.rounding == NEAREST)
        acceptable &= ~overflows | (got == nearest)
        acceptable |= (format is F16) & (env.mode & FP16_OVERFLOW != 0) & np.isinf(exact)
        require(env, acceptable, got, nearest)
        return got

    return function


def transcendental(name, kind, suffix=""):
    always_flushes = kind != "f16" and name not in ("sin", "cos", "tanh") and kind != "f64"
    traits = {"denormals": FLUSH_BOTH, "always_omod": True} if always_flushes else {}
    if kind == "bf16":
        traits = {"denormals": FLUSH_BOTH if always_flushes else KEEP_DENORMALS, "ignores_omod": True}
    return Op(f"v_{name}{suffix}_{kind}", f"{kind} {kind}", within_one_ulp(name), **traits)


def dot_of_two(format, result=F32):
    """Within two roundings of the sum of the terms' sizes, whatever the order, and denormals may be lost."""

    def function(env, a, b, c):
        got = env.measure()
        pairs = [[(x >> shift & 0xFFFF).astype(np.uint64) for x in (a, b)] for shift in (0, 16)]
        terms = np.array(
            [format.value(x) * format.value(y) for x, y in pairs] + [result.value(env.unflushed[2])]
        )
        exact, size = terms.sum(axis=0), np.abs(terms).sum(axis=0)
        may_vanish = [format.is_denormal(x) | format.is_denormal(y) for x, y in pairs]
        flushing = env.flushes_sources(format) | env.flushes_sources(F32) | (format is BF16)
        slack = (
            2 * result.ulp(size)
            + 3 * 2.0 ** (1 - result.bias)
            + flushing * (np.abs(terms[:2]) * may_vanish).sum(axis=0)
        )
        value = result.value(got)
        acceptable = np.where(
            np.isnan(exact), np.isnan(value), (value == exact) | (np.abs(value - exact) <= slack)
        )
        acceptable |= np.any(np.isfinite(terms) & (np.abs(terms) > 2.0 ** (result.bias - 1)), axis=0)
        acceptable |= flushing & np.any(may_vanish, axis=0) & np.isinf(exact)
        require(env, acceptable, got, result.round(exact))
        return got

    return function


DOTS = {"f16": F16, "bf16": BF16}
FAMILY = Family(
    [
        *(transcendental(name, kind) for name in FUNCTIONS for kind in ("f16", "f32", "bf16")),
        *(transcendental(name, "f64") for name in ("rcp", "sqrt", "rsq")),
        *(transcendental(name, "f32", "_legacy") for name in ("exp", "log")),
        transcendental("rcp", "f32", "_iflag"),
        *(
            Op(
                f"v_dot2_{kind}_{kind}",
                f"{kind} u32 u32 {kind}",
                dot_of_two(f, f),
                integer_constants=True,
                repeats_constants=True,
            )
            for kind, f in DOTS.items()
        ),
        *(
            Op(
                f"v_dot2{c}_f32_{kind}",
                "f32 u32 u32 f32",
                dot_of_two(f),
                accumulates=bool(c),
                integer_constants=True,
                repeats_constants=bool(c) or f is BF16,
                differs_on=("gfx90a",) * (f is F16),
            )
            for kind, f in DOTS.items()
            for c in ("", "c")
        ),
    ]
)


# Later generations have these only as half of a dual instruction.
ALONE = {
    name: pytest.param(name, marks=pytest.mark.executes(on=on))
    for name, on in (("v_dot2c_f32_bf16", "CDNA"), ("v_dot2c_f32_f16", "CDNA RDNA"))
}


@pytest.mark.parametrize("mnemonic", [ALONE.get(name, name) for name in FAMILY.ops])
def test_bound(mnemonic):
    FAMILY.check(mnemonic)


@pytest.mark.parametrize("kind", ["f16", "f32"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_bound_on_a_sweep(name, kind):
    """Every F16, and as many F32: of all exponents, and in the range where the function varies."""
    op = FAMILY.ops[f"v_{name}_{kind}"]
    form, program = FAMILY.programs[op.name][0]
    before = Waves(2**16 // LANES, vector.VGPRS, architecture=form.architecture)
    if kind == "f16":
        before.vgpr[:, 0] = np.arange(2**16).reshape(-1, LANES)
    else:
        rng, shape = generator(name), before.vgpr[::2, 0].shape
        before.vgpr[::2, 0] = F32.round(rng.uniform(-1, 1, shape) * 2.0 ** rng.integers(-2, 8, shape))
    vector.verify(op, form, program, before, program.targets[-1:])


@pytest.mark.parametrize(
    "mnemonic", [f"v_s_{name}_{kind}" for name in list(FUNCTIONS)[:5] for kind in ("f16", "f32")]
)
def test_scalar_result_is_that_of_a_lane(mnemonic):
    """It is made whatever EXEC is, and a 16-bit one clears the high half."""
    half = ".l" * mnemonic.endswith("f16")
    text = f"{mnemonic} s1, -|s0| clamp\n{mnemonic} s2, s0 mul:2\n{mnemonic} s3, s0"
    in_lanes = re.sub(r"v_s_(\w+) s(\d)", rf"v_\1_e64 v\2{half}", text)
    programs = [Program(each, RDNA4_32.targets) for each in (text, in_lanes)]
    rng, before = generator(mnemonic), Waves(256, vgprs=4, architecture=RDNA4_32)
    before.sgpr[:, 0], before.vgpr = sample(TYPES[mnemonic[-3:]], 256, rng), 0
    before.mode = rng.choice(vector.MODES[::37], 256)
    results = run(programs[1], before).vgpr[:, 1:, 0]
    before.exec = 0
    expected = before.copy()
    expected.sgpr[:, 1:4] = results
    check(programs[0], before, expected)


@pytest.mark.parametrize("mnemonic", [f"v_dot4_f32_{a}_{b}" for a in ("fp8", "bf8") for b in ("fp8", "bf8")])
def test_dot_product_of_8_bit_floats(mnemonic):
    before = Waves(16, vgprs=4, architecture=RDNA4_64)
    c = generator(mnemonic).standard_normal((16, LANES)).astype(np.float32)
    before.write(2, c.view(np.uint32))
    got = run(Program(f"{mnemonic} v3, v0, v1, v2", RDNA4_64.targets), before).vgpr[:, 3].view(np.float32)
    with np.errstate(invalid="ignore"):
        a, b = (
            before.vgpr[:, n, :, None].view(dtype_of(kind, None)).astype(np.float64)
            for n, kind in enumerate(mnemonic.split("_")[3:])
        )
        exact, size = (a * b).sum(axis=2) + c, abs(a * b).sum(axis=2) + abs(c)
        assert (
            (abs(got - exact) <= 2 * F32.ulp(size)) | (got == exact) | np.isnan(got) & np.isnan(exact)
        ).all()


@pytest.mark.parametrize("kind", DOTS)
@pytest.mark.parametrize("negated", ["neg_lo:[1,0,0]", "neg_hi:[0,1,0]", "neg_lo:[1,1,1] neg_hi:[1,0,0]"])
def test_dot_product_negates_each_half(kind, negated):
    """Small whole numbers make every order of summation exact."""
    signs = {"neg_lo:[1,0,0]": (-1, 1, 1), "neg_hi:[0,1,0]": (1, -1, 1)}.get(negated, (1, -1, -1))
    a_low, a_high, b_low, b_high, c = generator(kind).integers(1, 100, (5, 4, LANES)) * 1.0
    c += 0.5
    before = Waves(4, vgprs=4)
    before.write(0, DOTS[kind].round(a_low) | DOTS[kind].round(a_high) << 16)
    before.write(1, DOTS[kind].round(b_low) | DOTS[kind].round(b_high) << 16)
    before.write(2, F32.round(c))
    expected = before.copy()
    expected.write(3, F32.round(signs[0] * a_low * b_low + signs[1] * a_high * b_high + signs[2] * c))
    check(Program(f"v_dot2_f32_{kind} v3, v0, v1, v2 {negated}"), before, expected)


@pytest.mark.parametrize("text", ["v_dot2_f32_f16 v2, v0, v1, v2", "v_dot2c_f32_f16 v2, v0, v1"])
def test_gfx90a_flushes_the_halves_of_a_dot_product(text):
    halves = generator(text).integers(0, 2**16, (2, 2, 16, LANES), np.uint64) & np.uint64(0x87FF)
    results = []
    for target, (low, high) in ("gfx90a", halves), ("gfx942", F16.flush(halves, True)):
        before = Waves(16, vgprs=3)
        for register, bits in enumerate((*(low | high << np.uint64(16)), 0)):
            before.write(register, bits)
        results.append(run(Program(text, (target,)), before).vgpr[:, 2])
    assert results[0].any()
    assert (results[0] == results[1]).all()


ONE_AND_TWO = {"f16": 0x4000_3C00, "bf16": 0x4000_3F80}
PECULIAR_DOTS = [
    ("v_dot2acc_f32_f16 v1, 1.0, v0", "gfx1151w64", 0x4040_0000),
    ("v_dot2_f32_bf16 v1, 1.0, v0, 0", "gfx1151w64", 0x4040_0000),
    ("v_dot2_f16_f16 v1.l, 1.0, v0, 0", "gfx1151w64", 0x4200),
    ("v_dot2_bf16_bf16 v1.l, 1.0, v0, 0", "gfx1151w64", 0x4040),
    # Here neg is for the low half, and abs negates the high one.
    ("v_dot2c_f32_bf16_e64 v1, -v0, v0", "gfx950", 0x4040_0000),
    ("v_dot2c_f32_bf16_e64 v1, v0, |v0|", "gfx950", 0xC040_0000),
]


@pytest.mark.parametrize(("text", "target", "result"), PECULIAR_DOTS)
def test_what_is_peculiar_to_the_operands_of_a_dot_product(text, target, result):
    before = Waves(vgprs=2)
    before.write(0, ONE_AND_TWO["bf16" if "bf16" in text else "f16"])
    before.write(1, 0)
    expected = before.copy()
    expected.write(1, result)
    check(Program(text, (target,)), before, expected)
