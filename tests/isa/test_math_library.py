"""HIP's math library, whose algorithms lean on the details of many instructions, against the host's."""

import both_sides
import numpy as np
import pytest
from assembler import ARCHITECTURES
from floats import F32, F64, quietly
from values import TYPES, generator, sample

GRID = (32, 256)
CASES = GRID[0] * GRID[1]

# The greatest error in ulp that OpenCL allows, for which the library is written. HIP's division and
# square root are correctly rounded.
EXACT = dict.fromkeys(("floor(x)", "round(x)", "rint(x)", "logb(x)", "fmod(x, y)", "remainder(x, y)"), 0)
BOUNDS = EXACT | {"x / y": 0.501, "sqrt(x)": 0.501, "fdim(x, y)": 0.501, "cbrt(x)": 2, "log1p(x)": 2}
BOUNDS |= {f"{name}(x)": 3 for name in ("exp", "exp2", "expm1", "log", "log2", "log10")}
BOUNDS |= {f"{name}(x)": 4 for name in ("sin", "cos", "asin", "acos", "sinh", "cosh", "asinh", "acosh")}
BOUNDS |= {f"{name}(x)": 5 for name in ("tan", "atan", "tanh", "atanh")}
BOUNDS |= {"hypot(x, y)": 4, "atan2(x, y)": 6, "pow(x, y)": 16, "erf(x)": 16, "erfc(x)": 16, "tgamma(x)": 16}
NAMES = {expression: "divide" if "/" in expression else expression.split("(")[0] for expression in BOUNDS}
FORMATS = {"float": F32, "double": F64}


@quietly
def arguments():
    """Edge values and random ones of both types, and many in the range where the functions vary most."""
    rng, cases = generator("math"), np.zeros((CASES, 4))
    cases[:, :2] = rng.uniform(-1, 1, (CASES, 2)) * 2.0 ** rng.integers(-3, 8, (CASES, 2))
    for start, name in enumerate(("f32", "f64")):
        cases[start::4, :2] = TYPES[name].format.value(sample(TYPES[name], (CASES // 4, 2), rng))
    return np.where(np.isnan(cases), np.nan, cases)


@quietly
def errors(format, got, exact):
    """In ulp, with infinity taken as the next value after the largest."""
    beyond = np.longdouble(2) ** (format.bias + 1)
    value, exact = (np.clip(x, -beyond, beyond) for x in (got[:, 2].astype(np.longdouble), exact))
    error = np.abs(value - exact) / format.ulp(exact)
    return np.where(np.isnan(value) & np.isnan(exact), 0, np.where(np.isnan(error), np.inf, error))


def compare(directory, target, level):
    source = directory / "math.cpp"
    functions = " ".join(f"BOTH_TYPES({name}, {expression})" for expression, name in NAMES.items())
    source.write_text(f'#define CASES {CASES}\n#define FUNCTIONS {functions}\n#include "math_library.cpp"\n')
    cases, names = arguments(), [f"{name}_{kind}" for name in NAMES.values() for kind in FORMATS]
    wanted = both_sides.on_host(directory, source, cases, names)
    got = both_sides.on_device(directory, source, cases, names, target, [level], GRID)
    wrong = []
    for expression, bound in BOUNDS.items():
        for kind, format in FORMATS.items():
            name = f"{NAMES[expression]}_{kind}"
            exact = wanted[name].view(np.longdouble)[:, 1]
            error = errors(format, got[name], exact)
            if error[worst := error.argmax()] > bound:
                x, y, result, _ = got[name][worst].tolist()
                wrong.append(f"{name}({x}, {y}) = {result}, not {exact[worst]}")
    assert not wrong, "\n".join(wrong)


def test_error_bounds(tmp_path):
    compare(tmp_path, "gfx950", "-O3")


@pytest.mark.conformance
@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize("target", ARCHITECTURES)
def test_error_bounds_in_every_build(tmp_path, target, level):
    compare(tmp_path, target, level)
