"""Scalar arithmetic, comparisons and changes of EXEC. The model works on Python's integers."""

import functools
import operator
from typing import NamedTuple

import forms
import numpy as np
import pytest
from assembler import WAVE32, WAVE64, Program
from machine import EXEC, M0, VCC, Waves, check, targets_with
from values import TYPES, edge_pairs, generator, sample, signed


class State(NamedTuple):
    """What an instruction can read beside its sources."""

    scc: int
    old: int
    exec: int


class Op(NamedTuple):
    """`function(state, *sources)` gives the result. `flag(result, *sources)` gives SCC, if that changes."""

    types: str
    function: object
    flag: object = None
    sets_exec: bool = False


def nonzero(width):
    return lambda result, *_: result % 2**width != 0


def outside(low, high):
    return lambda result, *_: not low <= result <= high


def is_true(result, *_):
    return result


CARRY, OVERFLOW = outside(0, 2**32 - 1), outside(-(2**31), 2**31 - 1)
RELATIONS = {"eq": operator.eq, "lg": operator.ne, "gt": operator.gt, "ge": operator.ge, "lt": operator.lt}
RELATIONS["le"] = operator.le
LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
EXEC_LOGIC = LOGIC | {"andn1": lambda a, b: ~a & b, "orn1": lambda a, b: ~a | b}


def on_sources(function):
    return lambda _, *sources: function(*sources)


def of_width(n):
    u, i = f"u{n}", f"i{n}"

    def digits(a):
        return f"{a % 2**n:0{n}b}"

    def quads(a):
        return ["0" if digit == "0" else "1" for digit in f"{a:0{n // 4}x}"]

    def field(is_signed):
        def function(_, a, b):
            width = b >> 16 & 127
            value = (a >> b % n) % 2**width
            return signed(value, width) if is_signed and width else value

        return function

    ops = {f"{name}_b{n}": Op(f"{u} {u} {u}", on_sources(f), nonzero(n)) for name, f in LOGIC.items()}
    return ops | {
        f"mov_b{n}": Op(f"{u} {u}", lambda _, a: a),
        f"cmov_b{n}": Op(f"{u} {u}", lambda s, a: a if s.scc else s.old),
        f"cselect_b{n}": Op(f"{u} {u} {u}", lambda s, a, b: a if s.scc else b),
        f"not_b{n}": Op(f"{u} {u}", lambda _, a: ~a, nonzero(n)),
        f"lshl_b{n}": Op(f"{u} {u} u32", lambda _, a, b: a << b % n, nonzero(n)),
        f"lshr_b{n}": Op(f"{u} {u} u32", lambda _, a, b: a >> b % n, nonzero(n)),
        f"ashr_{i}": Op(f"{i} {i} u32", lambda _, a, b: a >> b % n, nonzero(n)),
        f"bfm_b{n}": Op(f"{u} u32 u32", lambda _, a, b: 2 ** (a % n) - 1 << b % n),
        f"bfe_{u}": Op(f"{u} {u} u32", field(is_signed=False), nonzero(n)),
        f"bfe_{i}": Op(f"{i} {i} u32", field(is_signed=True), nonzero(n)),
        f"brev_b{n}": Op(f"{u} {u}", lambda _, a: int(digits(a)[::-1], 2)),
        f"wqm_b{n}": Op(f"{u} {u}", lambda _, a: int("".join(4 * bit for bit in quads(a)), 2), nonzero(n)),
        f"quadmask_b{n}": Op(f"{u} {u}", lambda _, a: int("".join(quads(a)), 2), nonzero(n)),
        f"bcnt0_i32_b{n}": Op(f"u32 {u}", lambda _, a: digits(a).count("0"), nonzero(n)),
        f"bcnt1_i32_b{n}": Op(f"u32 {u}", lambda _, a: digits(a).count("1"), nonzero(n)),
        f"ff0_i32_b{n}": Op(f"u32 {u}", lambda _, a: digits(a)[::-1].find("0")),
        f"ff1_i32_b{n}": Op(f"u32 {u}", lambda _, a: digits(a)[::-1].find("1")),
        f"flbit_i32_b{n}": Op(f"u32 {u}", lambda _, a: digits(a).find("1")),
        "flbit_i32" + "_i64" * (n == 64): Op(f"u32 {i}", lambda _, a: digits(a).find("0" if a < 0 else "1")),
        f"bitset0_b{n}": Op(f"{u} u32", lambda s, a: s.old & ~(1 << a % n)),
        f"bitset1_b{n}": Op(f"{u} u32", lambda s, a: s.old | 1 << a % n),
        f"bitcmp0_b{n}": Op(f"none {u} u32", lambda _, a, b: a >> b % n & 1 == 0, is_true),
        f"bitcmp1_b{n}": Op(f"none {u} u32", lambda _, a, b: a >> b % n & 1 == 1, is_true),
    }


def all_ops():
    u3, i3 = "u32 u32 u32", "i32 i32 i32"
    ops = of_width(32) | of_width(64)
    for kind in ("u32", "i32"):
        three = f"{kind} {kind} {kind}"
        ops[f"min_{kind}"] = Op(three, on_sources(min), lambda _, a, b: a < b)
        ops[f"max_{kind}"] = Op(three, on_sources(max), lambda _, a, b: a >= b)
        ops[f"mul_hi_{kind}"] = Op(three, lambda _, a, b: a * b >> 32)
        for name, relation in RELATIONS.items():
            ops[f"cmp_{name}_{kind}"] = Op(f"none {kind} {kind}", on_sources(relation), is_true)
            ops[f"cmpk_{name}_{kind}"] = Op(f"none {kind} {kind[0]}16", on_sources(relation), is_true)
    for name in ("eq", "lg"):
        ops[f"cmp_{name}_u64"] = Op("none u64 u64", on_sources(RELATIONS[name]), is_true)
    for n in range(1, 5):
        ops[f"lshl{n}_add_u32"] = Op(u3, lambda _, a, b, n=n: (a << n) + b, CARRY)
    for name, f in EXEC_LOGIC.items():
        for suffix in ("saveexec", "wrexec") if name.startswith("andn") else ("saveexec",):
            ops[f"{name}_{suffix}_b64"] = Op("u64 u64", lambda s, a, f=f: f(a, s.exec), nonzero(64), True)
            rdna_name = name.replace("n1", "_not0").replace("n2", "_not1")
            ops[f"{rdna_name}_{suffix}_b32"] = Op(
                "u32 u32", lambda s, a, f=f: f(a, s.exec), nonzero(32), True
            )
    return ops | {
        "add_u32": Op(u3, lambda _, a, b: a + b, CARRY),
        "sub_u32": Op(u3, lambda _, a, b: a - b, CARRY),
        "addc_u32": Op(u3, lambda s, a, b: a + b + s.scc, CARRY),
        "subb_u32": Op(u3, lambda s, a, b: a - b - s.scc, CARRY),
        "add_i32": Op(i3, lambda _, a, b: a + b, OVERFLOW),
        "sub_i32": Op(i3, lambda _, a, b: a - b, OVERFLOW),
        "mul_i32": Op(i3, lambda _, a, b: a * b),
        "add_nc_u64": Op("u64 u64 u64", lambda _, a, b: a + b),
        "sub_nc_u64": Op("u64 u64 u64", lambda _, a, b: a - b),
        "mul_u64": Op("u64 u64 u64", lambda _, a, b: a * b),
        "abs_i32": Op("i32 i32", lambda _, a: abs(a), nonzero(32)),
        "absdiff_i32": Op(i3, lambda _, a, b: abs(signed(a - b, 32)), nonzero(32)),
        "sext_i32_i8": Op("i32 u32", lambda _, a: signed(a, 8)),
        "sext_i32_i16": Op("i32 u32", lambda _, a: signed(a, 16)),
        "pack_ll_b32_b16": Op(u3, lambda _, a, b: a % 2**16 | b << 16),
        "pack_lh_b32_b16": Op(u3, lambda _, a, b: a % 2**16 | b >> 16 << 16),
        "pack_hl_b32_b16": Op(u3, lambda _, a, b: a >> 16 | b << 16),
        "pack_hh_b32_b16": Op(u3, lambda _, a, b: a >> 16 | b >> 16 << 16),
        "bitreplicate_b64_b32": Op("u64 u32", lambda _, a: 3 * int(f"{a:b}", 4)),
        "movk_i32": Op("i32 i16", lambda _, k: k),
        "cmovk_i32": Op("i32 i16", lambda s, k: k if s.scc else s.old),
        "addk_i32": Op("i32 i16", lambda s, k: signed(s.old, 32) + k, OVERFLOW),
        "mulk_i32": Op("i32 i16", lambda s, k: s.old * k),
    }


OPS = {f"s_{name}": op for name, op in all_ops().items()}
NAMES = {(M0, 1): "m0", (EXEC, 1): "exec_lo", (EXEC, 2): "exec"}


def kinds_of(op):
    return [TYPES.get(name) for name in op.types.split()]


def operand_choices(name):
    """Lists of operands, the destination first: registers by number, or constants."""
    result, *sources = kinds_of(OPS[name])
    rng, plain = generator(name), [4, 0, 2][: 1 + len(sources)]
    if sources[-1].width == 16:
        return [[*plain[:-1], forms.Constant(hex(k), k)] for k in (0, 1, 255, 0x7FFF, 0x8000, 0xFF80, 0xFFFF)]
    special = M0 if result and result.dwords == 1 else VCC if OPS[name].sets_exec else EXEC
    choices = [plain, [0, *plain[1:]], [special, *plain[1:]]]
    for n, kind in enumerate(sources, 1):
        constants = [forms.inline_integer(int(rng.integers(-16, 65))), forms.literal(kind, rng)]
        constants.append(forms.inline_float(rng.choice(list(forms.INLINE_FLOATS)), kind))
        choices += [[*plain[:n], source, *plain[n + 1 :]] for source in (*constants, rng.choice([VCC, EXEC]))]
    return choices


def text(name, operands):
    def spelled(operand, kind):
        if isinstance(operand, forms.Constant):
            return operand.text
        return NAMES.get((operand, kind.dwords)) or forms.registers("s", operand, kind.dwords)

    pairs = zip(operands, kinds_of(OPS[name]), strict=True)
    return f"{name} " + ", ".join(spelled(operand, kind) for operand, kind in pairs if kind)


@functools.cache
def programs():
    def targets(name):
        return targets_with(name, WAVE32 if name.endswith("exec_b32") else WAVE64)

    return {
        name: [(each, Program(text(name, each), targets(name))) for each in operand_choices(name)]
        for name in OPS
    }


def inputs(name, count, rng):
    result, *sources = kinds_of(OPS[name])
    before = Waves(count, seed=rng)
    for index, kind in ((4, result), (EXEC, TYPES["u64"]), *zip((0, 2), sources, strict=False)):
        if kind:
            bits = sample(kind, count, rng)
            if count > 1024 and index < 4:
                bits[:1024] = edge_pairs(kind, kind)[index // 2]
            before.set_pair(index, bits if kind.dwords == 2 else bits | before.pair(index) >> 32 << 32)
    if "bfe" in name:
        before.sgpr[1::2, 2] = before.sgpr[1::2, 2] & 0xFF80_FFFF | rng.integers(0, 70, count // 2) << 16
    return before


def read(waves, operand, kind):
    if isinstance(operand, forms.Constant):
        bits = np.full(len(waves), operand.bits & kind.ones, np.uint64)
    else:
        bits = waves.pair(operand) & kind.ones
    return kind.integers(bits).tolist()


def write(waves, index, kind, bits):
    words = np.array(bits, np.uint64)[:, None].view(np.uint32)
    waves.sgpr[:, index : index + kind.dwords] = words[:, : kind.dwords]


def expected_state(name, operands, before):
    op, (result, *kinds) = OPS[name], kinds_of(OPS[name])
    old = read(before, operands[0], result or TYPES["u32"])
    states = map(State, before.scc.tolist(), old, before.exec.tolist())
    sources = [read(before, operand, kind) for operand, kind in zip(operands[1:], kinds, strict=True)]
    results = list(map(op.function, states, *sources))
    expected = before.copy()
    if op.flag:
        expected.scc = list(map(op.flag, results, *sources))
    if result:
        bits = [value & result.ones for value in results]
        if op.sets_exec:
            write(expected, EXEC, result, bits)
        write(expected, operands[0], result, before.exec if "saveexec" in name else bits)
    return expected


@pytest.mark.parametrize("mnemonic", OPS)
def test_arithmetic(mnemonic):
    rng = generator(mnemonic)
    for turn, (operands, program) in enumerate(programs()[mnemonic]):
        before = inputs(mnemonic, 64 if turn else 1280, rng)
        before.architecture = program.architecture
        targets = [program.targets[turn % len(program.targets)]] if turn else None
        check(program, before, expected_state(mnemonic, operands, before), targets=targets)
