"""Vector integer arithmetic of 16, 32 and 64 bits, also on packed halves."""

import ast
import itertools
from dataclasses import replace
from functools import reduce

import forms
import numpy as np
import pytest
from assembler import GFX1250, WAVE64, Program
from machine import LANE, LANES, Waves, check
from values import TYPES, exec_masks, generator, sample, signed
from vector import Family, Op

LOW_24 = 2**24 - 1


def bits_of(value, width=32):
    """The bits as a last axis, lowest first."""
    return value[..., None] >> np.arange(width) & 1


def first_set(bits):
    return np.where(bits.any(-1), bits.argmax(-1), -1)


def count_ones(value):
    return bits_of(value).sum(-1)


def fields(value, width):
    return [value >> shift & (1 << width) - 1 for shift in range(0, 32, width)]


def join(parts, width):
    return sum((part & (1 << width) - 1) << width * n for n, part in enumerate(parts))


def sum_of_differences(a, b, width, masked=False):
    pairs = zip(fields(a, width), fields(b, width), strict=True)
    return sum(np.where(masked & (y == 0), 0, abs(x - y)) for x, y in pairs)


def quad_differences(masked):
    def function(_, window, reference, sums):
        parts = [
            sum_of_differences(window >> 8 * n, reference, 8, masked) + (sums >> 16 * n) for n in range(4)
        ]
        return join(parts, 16)

    return function


def permute_bytes(_, high, low, selectors):
    data = fields(low, 8) + fields(high, 8)
    choices = data + [(data[n] >> 7) * 255 for n in (1, 3, 5, 7)] + [0, 255]
    return join([np.choose(np.minimum(selector, 13), choices) for selector in fields(selectors, 8)], 8)


def extract_signed(_, value, offset, width):
    top = 1 << (width & 31) >> 1
    return ((value >> (offset & 31) & (1 << (width & 31)) - 1) ^ top) - top


def average_bytes(_, a, b, c):
    return join([x + y + (z & 1) >> 1 for x, y, z in zip(*(fields(s, 8) for s in (a, b, c)), strict=True)], 8)


def truth_table(env, a, b, c):
    table = int(env.form.suffix.removeprefix("bitop3:"))
    rows = bits_of(a) * 4 + bits_of(b) * 2 + bits_of(c)
    return ((table >> rows & 1) << np.arange(32)).sum(-1)


def select(_, a, b, mask):
    return np.where(mask, b, a)


def with_carry(total):
    def function(_, *sources):
        result = total(*sources)
        return result, (result < 0) | (result >= 2**32)

    return function


def multiply_add_64(_, a, b, c):
    """The second result is bit 64 of the sum."""
    total = a.astype(object) * b + c
    return total, total >> 64 & 1


def narrow_pair(width, low, high):
    return lambda _, a, b, shift=0: join([np.clip(x >> (shift & 31), low, high) for x in (a, b)], width)


def dot(width, signs):
    def function(env, a, b, c):
        # RDNA's forms of either sign name the signed sources in neg_lo.
        is_signed = signs or ast.literal_eval(env.form.suffix.removeprefix("neg_lo:"))
        first, second = (
            [signed(x, width) if is_signed[n] else x for x in fields(source, width)]
            for n, source in enumerate((a, b))
        )
        return c + sum(x * y for x, y in zip(first, second, strict=True))

    return function


def orderings(kind, **traits):
    three = f"{kind} {kind} {kind} {kind}"
    for name, choose in (("min", np.minimum), ("max", np.maximum)):
        yield Op(f"v_{name}_{kind}", f"{kind} {kind} {kind}", lambda _, a, b, choose=choose: choose(a, b))
        yield Op(f"v_{name}3_{kind}", three, lambda _, *s, choose=choose: reduce(choose, s), **traits)
    if kind[1:] == "32":
        yield Op(f"v_maxmin_{kind}", three, lambda _, a, b, c: np.minimum(np.maximum(a, b), c))
        yield Op(f"v_minmax_{kind}", three, lambda _, a, b, c: np.maximum(np.minimum(a, b), c))
    yield Op(f"v_med3_{kind}", three, lambda _, *s: np.sort(s, axis=0)[1], **traits)


def u32(name, function, **traits):
    return Op(name, "u32 " * function.__code__.co_argcount, function, **traits)


WORDS = [
    u32("v_mov_b32", lambda _, a: a),
    u32("v_not_b32", lambda _, a: ~a),
    u32("v_and_b32", lambda _, a, b: a & b),
    u32("v_or_b32", lambda _, a, b: a | b),
    u32("v_xor_b32", lambda _, a, b: a ^ b),
    u32("v_xnor_b32", lambda _, a, b: ~(a ^ b)),
    u32("v_or3_b32", lambda _, a, b, c: a | b | c),
    u32("v_and_or_b32", lambda _, a, b, c: a & b | c),
    u32("v_bfi_b32", lambda _, a, b, c: a & b | ~a & c),
    u32("v_bfm_b32", lambda _, a, b: 2 ** (a % 32) - 1 << b % 32),
    u32("v_bfe_u32", lambda _, a, b, c: (a >> b % 32) % 2 ** (c % 32)),
    Op("v_bfe_i32", "i32 i32 u32 u32", extract_signed),
    u32("v_bfrev_b32", lambda _, a: (bits_of(a)[..., ::-1] << np.arange(32)).sum(-1)),
    u32("v_ffbl_b32", lambda _, a: first_set(bits_of(a))),
    u32("v_ffbh_u32", lambda _, a: first_set(bits_of(a)[..., ::-1])),
    Op("v_ffbh_i32", "i32 i32", lambda _, a: first_set(bits_of(a ^ a >> 31)[..., ::-1])),
    u32("v_bcnt_u32_b32", lambda _, a, b: count_ones(a) + b),
    u32("v_mbcnt_lo_u32_b32", lambda _, a, b: count_ones(a % 2 ** np.minimum(LANE, 32)) + b),
    u32("v_mbcnt_hi_u32_b32", lambda _, a, b: count_ones(a % 2 ** np.maximum(LANE - 32, 0)) + b),
    u32("v_prng_b32", lambda _, a: 2 * a ^ 197 * (a >> 31)),
    u32("v_lshlrev_b32", lambda _, a, b: b << a % 32),
    u32("v_lshrrev_b32", lambda _, a, b: b >> a % 32),
    Op("v_ashrrev_i32", "i32 u32 i32", lambda _, a, b: b >> a % 32),
    Op("v_alignbit_b32", "u32 u32 u32 u16", lambda _, a, b, c: (a << 32 | b) >> c % 32),
    Op("v_alignbyte_b32", "u32 u32 u32 u16", lambda _, a, b, c: (a << 32 | b) >> c % 4 * 8),
    u32("v_xor3_b32", lambda _, a, b, c: a ^ b ^ c),
    u32("v_perm_b32", permute_bytes),
    Op("v_cndmask_b32", "u32 u32 u32 mask", select, moves_floats=True),
    u32("v_add_u32", lambda _, a, b: a + b, saturates=True),
    u32("v_sub_u32", lambda _, a, b: a - b, saturates=True),
    u32("v_subrev_u32", lambda _, a, b: b - a, saturates=True),
    Op("v_add_i32", "i32 i32 i32", lambda _, a, b: a + b, saturates=True),
    Op("v_sub_i32", "i32 i32 i32", lambda _, a, b: a - b, saturates=True),
    u32("v_add3_u32", lambda _, a, b, c: a + b + c),
    u32("v_xad_u32", lambda _, a, b, c: (a ^ b) + c),
    u32("v_lshl_add_u32", lambda _, a, b, c: (a << b % 32) + c),
    u32("v_add_lshl_u32", lambda _, a, b, c: a + b << c % 32),
    u32("v_lshl_or_b32", lambda _, a, b, c: a << b % 32 | c),
    u32("v_mul_lo_u32", lambda _, a, b: a.astype(object) * b),
    u32("v_mul_hi_u32", lambda _, a, b: a.astype(object) * b >> 32),
    Op("v_mul_hi_i32", "i32 i32 i32", lambda _, a, b: a * b >> 32),
    u32("v_mul_u32_u24", lambda _, a, b: (a & LOW_24) * (b & LOW_24), saturates=True),
    u32("v_mul_hi_u32_u24", lambda _, a, b: (a & LOW_24) * (b & LOW_24) >> 32),
    u32("v_mad_u32_u24", lambda _, a, b, c: (a & LOW_24) * (b & LOW_24) + c, saturates=True),
    Op("v_mul_i32_i24", "i32 i32 i32", lambda _, a, b: signed(a, 24) * signed(b, 24), saturates=True),
    Op("v_mul_hi_i32_i24", "i32 i32 i32", lambda _, a, b: signed(a, 24) * signed(b, 24) >> 32),
    Op(
        "v_mad_i32_i24",
        "i32 i32 i32 i32",
        lambda _, a, b, c: signed(a, 24) * signed(b, 24) + c,
        saturates=True,
    ),
    u32("v_lerp_u8", average_bytes),
    u32("v_sad_u8", lambda _, a, b, c: sum_of_differences(a, b, 8) + c, saturates=True),
    u32("v_sad_hi_u8", lambda _, a, b, c: (sum_of_differences(a, b, 8) << 16) + c, saturates=True),
    u32("v_sad_u16", lambda _, a, b, c: sum_of_differences(a, b, 16) + c, saturates=True),
    u32("v_sad_u32", lambda _, a, b, c: abs(a - b) + c, saturates=True),
    u32("v_msad_u8", lambda _, a, b, c: sum_of_differences(a, b, 8, masked=True) + c, saturates=True),
    *orderings("u32"),
    *orderings("i32"),
]

CARRIES = [
    Op(name, types, with_carry(total), carries=True, saturates=True)
    for name, types, total in [
        ("v_add_co_u32", "u32 u32 u32", lambda a, b: a + b),
        ("v_sub_co_u32", "u32 u32 u32", lambda a, b: a - b),
        ("v_subrev_co_u32", "u32 u32 u32", lambda a, b: b - a),
        ("v_addc_co_u32", "u32 u32 u32 mask", lambda a, b, c: a + b + c),
        ("v_subb_co_u32", "u32 u32 u32 mask", lambda a, b, c: a - b - c),
        ("v_subbrev_co_u32", "u32 u32 u32 mask", lambda a, b, c: b - a - c),
    ]
]

LONG = [
    Op("v_mov_b64", "u64 u64", lambda _, a: a),
    Op("v_lshlrev_b64", "u64 u32 u64", lambda _, a, b: b << a % 64),
    Op("v_lshrrev_b64", "u64 u32 u64", lambda _, a, b: b >> a % 64),
    Op("v_ashrrev_i64", "i64 u32 i64", lambda _, a, b: b >> a % 64),
    Op("v_lshl_add_u64", "u64 u64 u32 u64", lambda _, a, b, c: (a << np.where(b % 8 <= 4, b % 8, 0)) + c),
    Op("v_mad_u64_u32", "u64 u32 u32 u64", multiply_add_64, carries=True, saturates=True),
    Op("v_mad_i64_i32", "i64 i32 i32 i64", multiply_add_64, carries=True, saturates=True),
    Op("v_qsad_pk_u16_u8", "u64 u64 u32 u64", quad_differences(masked=False)),
    Op("v_mqsad_pk_u16_u8", "u64 u64 u32 u64", quad_differences(masked=True)),
]


def halves():
    for prefix, packed in (("v", False), ("v_pk", True)):
        yield Op(f"{prefix}_mul_lo_u16", "u16 u16 u16", lambda _, a, b: a * b, packed=packed)
        yield Op(f"{prefix}_lshlrev_b16", "u16 u16 u16", lambda _, a, b: b << a % 16, packed=packed)
        yield Op(f"{prefix}_lshrrev_b16", "u16 u16 u16", lambda _, a, b: b >> a % 16, packed=packed)
        yield Op(f"{prefix}_ashrrev_i16", "i16 u16 i16", lambda _, a, b: b >> a % 16, packed=packed)
        for kind in ("u16", "i16"):
            traits = {"packed": packed, "saturates": True, "selects_halves": kind == "i16"}
            yield Op(f"{prefix}_add_{kind}", f"{kind} " * 3, lambda _, a, b: a + b, **traits)
            yield Op(f"{prefix}_sub_{kind}", f"{kind} " * 3, lambda _, a, b: a - b, **traits)
            traits["selects_halves"] = True
            yield Op(f"{prefix}_mad_{kind}", f"{kind} " * 4, lambda _, a, b, c: a * b + c, **traits)
    for kind, wide in (("u16", "u32"), ("i16", "i32")):
        yield from orderings(kind, selects_halves=True)
        yield Op(f"v_pk_min_{kind}", f"{kind} " * 3, lambda _, a, b: np.minimum(a, b), packed=True)
        yield Op(f"v_pk_max_{kind}", f"{kind} " * 3, lambda _, a, b: np.maximum(a, b), packed=True)
        yield Op(f"v_mad_legacy_{kind}", f"{kind} " * 4, lambda _, a, b, c: a * b + c, saturates=True)
        traits = {"saturates": True, "selects_halves": True}
        yield Op(
            f"v_mad_{wide}_{kind}", f"{wide} {kind} {kind} {wide}", lambda _, a, b, c: a * b + c, **traits
        )
        yield Op(f"v_cvt_{wide}_{kind}", f"{wide} {kind}", lambda _, a: a)
        yield Op(f"v_cvt_pk_{kind}_{wide}", f"u32 {wide} {wide}", narrow_pair(16, *TYPES[kind].limits))
    yield Op("v_mov_b16", "u16 u16", lambda _, a: a, integer_constants=True)
    yield Op("v_not_b16", "u16 u16", lambda _, a: ~a)
    yield Op("v_and_b16", "u16 u16 u16", lambda _, a, b: a & b)
    yield Op("v_or_b16", "u16 u16 u16", lambda _, a, b: a | b)
    yield Op("v_xor_b16", "u16 u16 u16", lambda _, a, b: a ^ b)
    yield Op("v_cndmask_b16", "u16 u16 u16 mask", select, moves_floats=True, integer_constants=True)
    yield Op("v_subrev_u16", "u16 u16 u16", lambda _, a, b: b - a, saturates=True)
    yield Op("v_ashr_pk_i8_i32", "u16 i32 i32 u32", narrow_pair(8, -128, 127), selects_halves=True)
    yield Op("v_ashr_pk_u8_i32", "u16 i32 i32 u32", narrow_pair(8, 0, 255), selects_halves=True)
    to_bytes = narrow_pair(8, 0, 255)
    yield Op(
        "v_sat_pk_u8_i16",
        "u16 u32",
        lambda env, a: to_bytes(env, signed(a, 16), signed(a >> 16, 16)),
        integer_constants=True,
    )


def dots():
    for count, width in ((2, 16), (4, 8), (8, 4)):
        for letter in "ui":
            name, types = f"{letter}32_{letter}{width}", f"{letter}32 u32 u32 {letter}32"
            yield Op(f"v_dot{count}_{name}", types, dot(width, [letter == "i"] * 2), saturates=True)
        yield Op(
            f"v_dot{count}c_{name}", types, dot(width, [True] * 2), accumulates=True, integer_constants=True
        )


def of_gfx1250():
    three = "u64 u64 u64"
    yield Op("v_add_nc_u64", three, lambda _, a, b: a + b, saturates=True)
    yield Op("v_sub_nc_u64", three, lambda _, a, b: a - b, saturates=True)
    yield Op("v_mul_u64", three, lambda _, a, b: a * b)
    for name, value, limits in (("i4_i8", lambda byte: signed(byte, 8), (-8, 7)), ("u4_u8", abs, (0, 15))):

        def to_nibbles(_, a, value=value, limits=limits):
            return sum((np.clip(value(a >> 8 * n & 0xFF), *limits) & 15) << 4 * n for n in range(4))

        yield Op(f"v_sat_pk4_{name}", "u16 u32", to_nibbles, integer_constants=True)
    yield Op("v_mad_u32", "u32 " * 4, lambda _, a, b, c: a.astype(object) * b + c)
    for sign in "ui":
        yield Op(
            f"v_mad_nc_{sign}64_{sign}32",
            f"{sign}64 {sign}32 {sign}32 {sign}64",
            lambda _, a, b, c: a.astype(object) * b + c,
            saturates=True,
        )
    for sign, (name, choose) in itertools.product("ui", {"min": np.minimum, "max": np.maximum}.items()):

        def after_saturated_sum(env, a, b, c, choose=choose):
            return choose(np.clip(a + b, *env.op.result.limits), c)

        yield Op(f"v_{name}_{sign}64", f"{sign}64 " * 3, lambda _, a, b, choose=choose: choose(a, b))
        yield Op(f"v_add_{name}_{sign}32", f"{sign}32 " * 4, after_saturated_sum)
        yield Op(f"v_pk_add_{name}_{sign}16", f"{sign}16 " * 4, after_saturated_sum, packed=True)
        yield Op(
            f"v_pk_{name}3_{sign}16",
            f"{sign}16 " * 4,
            lambda _, *three, choose=choose: choose.reduce(three),
            packed=True,
        )


def with_truth_tables(op):
    tables = generator(op.name).permutation(256).tolist()
    varied = [form for form in forms.variations(op) if not form.architecture.rdna]
    varied += [forms.plain(op, "_e64", GFX1250)]
    return [replace(varied[n % len(varied)], suffix=f"bitop3:{table}") for n, table in enumerate(tables[:48])]


def with_signs(op):
    signs = itertools.cycle([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0]])
    return [replace(form, suffix=f"neg_lo:{next(signs)}") for form in forms.variations(op)]


EITHER_SIGN = Family(
    [Op(f"v_dot{32 // n}_i32_iu{n}", "i32 u32 u32 i32", dot(n, None), saturates=True) for n in (8, 4)],
    with_signs,
)
FAMILY = Family([*WORDS, *CARRIES, *LONG, *halves(), *dots(), *of_gfx1250()])
TRUTH_TABLES = Family(
    [
        Op("v_bitop3_b32", "u32 u32 u32 u32", truth_table),
        Op("v_bitop3_b16", "u16 u16 u16 u16", truth_table, selects_halves=True),
    ],
    with_truth_tables,
)


@pytest.mark.parametrize("mnemonic", FAMILY.ops)
def test_arithmetic(mnemonic):
    FAMILY.check(mnemonic)


@pytest.mark.parametrize("mnemonic", TRUTH_TABLES.ops)
def test_truth_tables(mnemonic):
    TRUTH_TABLES.check(mnemonic)


@pytest.mark.parametrize("mnemonic", EITHER_SIGN.ops)
def test_dot_products_of_either_sign(mnemonic):
    EITHER_SIGN.check(mnemonic)


@pytest.mark.executes("v_mqsad_u32_u8")
def test_four_masked_sums_of_32_bits():
    rng = generator("v_mqsad_u32_u8")
    before = Waves(12, vgprs=12)
    before.vgpr = sample(TYPES["u32"], (12, 12, LANES), rng)
    before.exec = exec_masks(12, rng)
    expected = before.copy()
    window, reference = before.read64(0).astype(object), before.vgpr[:, 2].astype(object)
    for n in range(4):
        total = sum_of_differences(window >> 8 * n, reference, 8, masked=True) + before.vgpr[:, 4 + n]
        expected.write(8 + n, TYPES["u32"].wrap(total))
    check(Program("v_mqsad_u32_u8 v[8:11], v[0:1], v2, v[4:7]", WAVE64), before, expected)


def test_moves_take_the_modifiers_of_floats():
    """The manual allows them, although LLVM does not assemble them."""
    before = Waves(vgprs=8)
    before.write(0, 0xBF80_0000)
    before.write(1, 0x4000_0000)
    expected = before.copy()
    for register, bits in (4, 0x3F80_0000), (6, 0xBF80_0000), (7, 0xC000_0000):
        expected.write(register, bits)
    text = """
        .long 0xd1410104, 0x00000100  // v_mov_b32 v4, |v0|
        .long 0xd1780006, 0x20000100  // v_mov_b64 v[6:7], -v[0:1]"""
    check(Program(text, ("gfx942", "gfx950")), before, expected)
