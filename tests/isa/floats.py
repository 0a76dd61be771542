"""Exact floating-point arithmetic on arrays, for the reference model.

Values are held in a wider type. A result that this cannot hold is rounded to odd, which keeps all that a
later rounding to the narrow format needs, in any direction.
"""

from dataclasses import dataclass

import numpy as np
from machine import DOWN, NEAREST, TO_ZERO, UP

quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class Format:
    """A binary format. Its bit patterns are uint64 arrays."""

    width: int
    fraction_bits: int

    def __post_init__(self):
        bias = (1 << (self.width - self.fraction_bits - 2)) - 1
        wide = np.longdouble if self.width == 64 else np.float64
        vars(self).update(
            bias=bias,
            wide=wide,
            sign=np.uint64(1 << (self.width - 1)),
            magnitude=np.uint64((1 << (self.width - 1)) - 1),
            infinity=np.uint64((2 * bias + 1) << self.fraction_bits),
            one=np.uint64(bias << self.fraction_bits),
            quiet=np.uint64(1 << (self.fraction_bits - 1)),
            least_normal=np.uint64(1 << self.fraction_bits),
        )

    @property
    def default_nan(self):
        return self.sign | self.infinity | self.quiet

    def exponent(self, bits):
        """The biased exponent field."""
        return ((bits & self.magnitude) >> self.fraction_bits).astype(np.int64)

    def is_nan(self, bits):
        return bits & self.magnitude > self.infinity

    def is_signalling(self, bits):
        return self.is_nan(bits) & (bits & self.quiet == 0)

    def is_denormal(self, bits):
        return (bits & self.infinity == 0) & (bits & self.magnitude != 0)

    def flush(self, bits, where=True):
        return np.where(where & (bits & self.infinity == 0), bits & self.sign, bits)

    def order(self, bits):
        """Integers that sort as the values do, with -0 below +0."""
        size = (bits & self.magnitude).astype(np.int64)
        return np.where(bits & self.sign, -1 - size, size)

    @quietly
    def value(self, bits):
        bits = np.asarray(bits, np.uint64)
        if self is BF16:
            return F32.value(bits << 16)
        return bits.astype(f"u{self.width // 8}").view(f"f{self.width // 8}").astype(self.wide)

    def ulp(self, value):
        """The distance between this format's neighbours of a finite value."""
        exponent = np.where(value == 0, -self.bias, np.frexp(value)[1] - 1)
        return np.ldexp(np.ones_like(value), np.maximum(exponent, 1 - self.bias) - self.fraction_bits)

    @quietly
    def round(self, value, rounding=NEAREST):
        """The bits of a rounded value. Any NaN becomes the default one."""
        value = np.asarray(value)
        negative, finite = np.signbit(value), np.isfinite(value)
        size = np.where(finite, np.abs(value), 0)
        exponent = np.clip(np.frexp(size)[1] - 1, 1 - self.bias, self.bias + 1)
        units = np.minimum(np.ldexp(size, self.fraction_bits - exponent), 2.0 ** (self.fraction_bits + 1))
        whole = units.astype(np.uint64)
        rest = units - whole.astype(value.dtype)
        away = np.where(negative, rounding == DOWN, rounding == UP)
        nearest_is_above = (rest > 0.5) | ((rest == 0.5) & (whole & 1 == 1))
        whole += np.where(rounding == NEAREST, nearest_is_above, away & (rest > 0))
        bits = (
            np.where(size == 0, 0, (exponent + self.bias - 1).astype(np.uint64) << self.fraction_bits) + whole
        )
        bits = np.minimum(bits, np.where(away | (rounding == NEAREST), self.infinity, self.infinity - 1))
        bits = np.where(finite, bits, self.infinity) | np.where(negative, self.sign, 0)
        return np.where(np.isnan(value), self.default_nan, bits)

    def nan_from(self, other, bits):
        """The quiet NaN that keeps the sign and the leading payload of one in another format."""
        payload, shift = bits & (other.least_normal - 1), self.fraction_bits - other.fraction_bits
        payload = payload << shift if shift >= 0 else payload >> -shift
        return np.where(bits & other.sign, self.sign, 0) | self.infinity | self.quiet | payload

    def with_first_nan(self, result, sources):
        """Replaces each NaN in `result` by the first NaN, if any, among the (format, bits) sources."""
        is_nan = self.is_nan(result)
        for other, bits in reversed(sources):
            result = np.where(is_nan & other.is_nan(bits), self.nan_from(other, bits), result)
        return result


F16, BF16, F32, F64 = Format(16, 10), Format(16, 7), Format(32, 23), Format(64, 52)
ROUNDINGS = (NEAREST, UP, DOWN, TO_ZERO)


def _to_odd(rounded, error):
    rounded = np.ascontiguousarray(rounded)
    even = rounded.view(np.uint8)[..., :: rounded.itemsize] & 1 == 0
    inexact = even & np.isfinite(rounded) & (error != 0)
    return np.nextafter(rounded, np.copysign(np.inf, error), out=rounded.copy(), where=inexact)


def _sum_and_error(a, b):
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _product_and_error(a, b):
    def halves(x):
        scaled = x * (2.0**32 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    product = a * b
    if product.dtype != np.longdouble:
        return product, np.zeros_like(product)
    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _signed_zero(total, a, b, rounding):
    """A sum that cancels is -0 when rounding down, and else +0."""
    return np.where(total == 0, np.where(rounding == DOWN, -(-a - b), a + b), total)


@quietly
def add(a, b, rounding=NEAREST):
    return _signed_zero(_to_odd(*_sum_and_error(a, b)), a, b, rounding)


@quietly
def multiply(a, b):
    return _to_odd(*_product_and_error(a, b))


@quietly
def fma(a, b, c, rounding=NEAREST):
    product, product_error = _product_and_error(a, b)
    total, sum_error = _sum_and_error(product, c)
    errors = _to_odd(*_sum_and_error(sum_error, product_error))
    exact = np.where(np.isfinite(total), _to_odd(*_sum_and_error(total, errors)), total)
    return _signed_zero(exact, product, c, rounding)


def extreme(format, a, b, largest, ieee=True):
    """The bits of a minimum or maximum: a quiet NaN loses, and in IEEE mode a signalling one wins."""
    result = np.where((format.order(a) > format.order(b)) == largest, a, b)
    result = np.where(format.is_nan(a), b, np.where(format.is_nan(b), a, result))
    for source in (b, a):
        result = np.where(ieee & format.is_signalling(source), source | format.quiet, result)
    return result
