"""The element types of matrix products and conversions, as ml_dtypes defines them, packed in registers."""

import ml_dtypes
import numpy as np

BITS = {"f64": 64, "f32": 32, "xf32": 32, "i32": 32, "f16": 16, "bf16": 16}
BITS |= {"i8": 8, "fp8": 8, "bf8": 8, "fp6": 6, "bf6": 6, "fp4": 4}

_TYPES = {"f64": np.float64, "f32": np.float32, "xf32": np.float32, "i32": np.int32, "i8": np.int8}
_TYPES |= {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "fp4": ml_dtypes.float4_e2m1fn}
_TYPES |= {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2}
_TYPES |= {"fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn}
_FNUZ = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}

# The value of each code of gfx1250's format for scales, as its manual defines it.
E5M3 = np.array(
    [(code % 8 / 8 + (code > 7)) * 2.0 ** (max(code // 8, 1) - 15) for code in range(255)] + [np.nan]
)


def dtype_of(element, target):
    return np.dtype((_TYPES | _FNUZ if target == "gfx942" else _TYPES)[element])


def codes_of(values):
    return values.view(f"u{values.itemsize}")


def pack(codes, bits):
    """Codes [wave, lane, item] as registers [wave, register, lane], the first item lowest."""
    as_bits = np.unpackbits(np.ascontiguousarray(codes)[..., None].view(np.uint8), axis=-1, bitorder="little")
    row = as_bits[..., :bits].reshape(*codes.shape[:2], -1)
    row = np.pad(row, ((0, 0), (0, 0), (0, -row.shape[2] % 32)))
    return np.packbits(row, axis=-1, bitorder="little").view(np.uint32).transpose(0, 2, 1)


def run_of(first, count, file="v"):
    """The assembler's name for some registers."""
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"
