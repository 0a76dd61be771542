"""The scalar floating-point instructions of RDNA 3.5 and later, by the model of their vector namesakes."""

import functools

import forms
import numpy as np
import pytest
import test_compare
import test_float
import test_type_conversion
import vector
from assembler import Program
from machine import Waves, assert_same, mode, run, targets_with
from values import edge_pairs, generator, sample

VECTOR_OPS = test_float.FAMILY.ops | test_type_conversion.FAMILY.ops | test_compare.FAMILY.ops
BOTH_WIDTHS = ["add", "sub", "mul", "min", "max", "fmac", "ceil", "floor", "trunc", "rndne"]
BOTH_WIDTHS += ["min_num", "max_num", "minimum", "maximum"]
BOTH_WIDTHS += [f"cmp_{test}" for test in test_compare.FLOAT_TESTS if test not in ("f", "tru")]
NAMES = [f"{name}_{kind}" for name in BOTH_WIDTHS for kind in ("f16", "f32")] + ["fmaak_f32", "fmamk_f32"]
NAMES += [f"cvt_{a}_{b}" for other in ("i32", "u32", "f16") for a, b in (("f32", other), (other, "f32"))]
OPS = {f"s_{name}": VECTOR_OPS[f"v_{name}"] for name in NAMES}
OPS |= {"s_cvt_pk_rtz_f16_f32": VECTOR_OPS["v_cvt_pkrtz_f16_f32"], "s_cvt_hi_f32_f16": OPS["s_cvt_f32_f16"]}
RESULT = 6
TARGETS = ("gfx1151", "gfx1201")


def source_choices(name, op):
    """Each source is the number of a register, or a constant."""
    rng = generator(name)
    sources = [RESULT if op.accumulates and n == 2 else n for n in range(len(op.sources))]
    if op.literal_source is not None:
        sources[op.literal_source] = forms.literal(op.sources[0], rng)
        return [sources]
    constants = [forms.literal(op.sources[0], rng), forms.inline_float("-2.0", op.sources[0])]
    return [sources, *([constant, *sources[1:]] for constant in constants if "_hi_" not in name)]


@functools.cache
def programs():
    def program(name, sources, target):
        written = sources[: len(sources) - OPS[name].accumulates]
        operands = [RESULT] * ("cmp" not in name) + written
        spelled = (each.text if isinstance(each, forms.Constant) else f"s{each}" for each in operands)
        return Program(f"{name} {', '.join(spelled)}", [target])

    return {
        name: [
            (each, program(name, each, target))
            for each in source_choices(name, op)
            for target in targets_with(name, TARGETS)
        ]
        for name, op in OPS.items()
    }


def inputs(op, sources, count, rng, architecture):
    before = Waves(count, seed=rng, architecture=architecture)
    before.mode = np.where(np.arange(count) < count - 64, mode(), rng.choice(vector.MODES[::37], count))
    for n, (source, kind) in enumerate(zip(sources, op.sources, strict=True)):
        if not isinstance(source, forms.Constant):
            bits = sample(kind, count, rng)
            if count > 1024 and n < 2:
                bits[:1024] = edge_pairs(kind, kind)[n]
            before.sgpr[:, source] = bits | sample(kind, count, rng) << kind.width
    return before


@pytest.mark.parametrize("mnemonic", OPS)
def test_arithmetic(mnemonic):
    op, rng = OPS[mnemonic], generator(mnemonic)
    for turn, (sources, program) in enumerate(programs()[mnemonic]):
        form = forms.Form("", (), op_sel="_hi_" in mnemonic, architecture=program.architecture)
        before = inputs(op, sources, 64 if turn else 1200, rng, program.architecture)
        bits = [
            np.full((len(before), 1), each.bits)
            if isinstance(each, forms.Constant)
            else before.sgpr[:, each, None]
            for each in sources
        ]
        result, truth, env = vector.compute(op, form, before, [each.astype(np.uint64) for each in bits], 0)
        after, expected = run(program, before), before.copy()
        if result is None:
            expected.scc = truth[:, 0]
        else:
            unsure = env.open[:, 0] & op.result.ones
            expected.sgpr[:, RESULT] = result[:, 0] & ~unsure | after.sgpr[:, RESULT] & unsure
        assert_same(after, expected, before, program)
