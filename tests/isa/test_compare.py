"""Vector comparisons. One that sets EXEC also writes its mask on CDNA, and only there."""

import forms
import numpy as np
import pytest
from assembler import RDNA4_32, RDNA32
from vector import Family, Op

# The outcomes for which each test is true: less, equal, greater, unordered.
ORDERED = {"f": "", "lt": "<", "eq": "=", "le": "<=", "gt": ">", "ge": ">="}
INTEGER_TESTS = ORDERED | {"ne": "<>", "t": "<=>"}
FLOAT_TESTS = ORDERED | {"lg": "<>", "o": "<=>", "u": "?", "tru": "<=>?"}
FLOAT_TESTS |= {"nge": "<?", "nlg": "=?", "ngt": "<=?", "nle": ">?", "neq": "<>?", "nlt": ">=?"}


def comparison(outcomes):
    def function(_, a, b):
        holds = {"<": a < b, "=": a == b, ">": a > b, "?": (a != a) | (b != b)}
        return np.any([np.zeros(a.shape, bool), *(holds[outcome] for outcome in outcomes)], axis=0)

    return function


def classify(env, _, classes):
    format, bits = env.formats[0], env.unflushed[0]
    size = bits & format.magnitude
    rank = np.select([size == 0, size < format.least_normal, size < format.infinity], [0, 1, 2], 3)
    index = np.where(bits & format.sign, 5 - rank, 6 + rank)
    return classes >> np.select([format.is_signalling(bits), format.is_nan(bits)], [0, 1], index) & 1


def comparisons():
    for prefix in ("v_cmp", "v_cmpx"):
        for kind in (f"{letter}{width}" for letter in "fiu" for width in (16, 32, 64)):
            traits = {"writes_exec": prefix == "v_cmpx"}
            for name, outcomes in (FLOAT_TESTS if kind[0] == "f" else INTEGER_TESTS).items():
                yield Op(f"{prefix}_{name}_{kind}", f"mask {kind} {kind}", comparison(outcomes), **traits)
            if kind[0] == "f":
                yield Op(
                    f"{prefix}_class_{kind}",
                    f"mask {kind} {'u16' if kind == 'f16' else 'u32'}",
                    classify,
                    integer_constants=True,
                    **traits,
                )


def variations(op):
    """The tests of one type differ only in their outcomes, so most need only a few of the forms."""
    every = forms.variations(op)
    if op.name.split("_")[2] in ("lt", "class"):
        return every
    return [every[0], forms.plain(op, "_e32"), *(forms.plain(op, "_e32", on) for on in (RDNA32, RDNA4_32))]


FAMILY = Family(list(comparisons()), variations)


@pytest.mark.parametrize("mnemonic", FAMILY.ops)
def test_comparison(mnemonic):
    FAMILY.check(mnemonic)
