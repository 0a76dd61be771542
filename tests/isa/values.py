"""The operand types of the reference model, and the inputs that are tried for each."""

import functools
import zlib
from typing import NamedTuple

import numpy as np
from floats import BF16, F16, F32, F64, Format
from machine import ALL_LANES

EDGE_COUNT = 32


class Type(NamedTuple):
    width: int
    signed: bool = False
    format: Format | None = None

    @property
    def dwords(self):
        return max(self.width // 32, 1)

    @property
    def ones(self):
        return (1 << self.width) - 1

    @property
    def limits(self):
        return (-(self.ones >> 1) - 1, self.ones >> 1) if self.signed else (0, self.ones)

    def integers(self, bits):
        """The values of bit patterns, in a type in which the model's arithmetic on them does not overflow."""
        values = bits.astype(object if self.width == 64 else np.int64)
        return signed(values, self.width) if self.signed else values

    def wrap(self, integers):
        return np.asarray(
            integers & self.ones if self.width < 64 or integers.dtype == object else integers
        ).astype(np.uint64)


TYPES = {
    **{f"{letter}{width}": Type(width, letter == "i") for letter in "ui" for width in (8, 16, 32, 64)},
    **{
        name: Type(f.width, format=f)
        for name, f in {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}.items()
    },
    "mask": Type(1),
}


def signed(value, width):
    """The low bits of integers, read in two's complement."""
    top = 1 << (width - 1)
    return ((value & (2 * top - 1)) ^ top) - top


def generator(*names):
    """Random numbers that depend on the names alone, so that a test sees the same ones in any selection."""
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


@functools.cache
def edges(kind):
    """EDGE_COUNT bit patterns at which arithmetic on the type changes its behaviour."""
    if f := kind.format:
        large = (32768, 256) if f is F16 else (2.0**31, 2.0**32)
        patterns = [0, 1, f.least_normal - 1, f.least_normal, f.one - 1, f.one, f.one + 1, f.infinity - 1]
        patterns += [f.infinity, f.infinity | f.quiet | 5, f.infinity | f.quiet >> 1 | 3]
        patterns += f.round(np.array([0.5, 1.5, 2.5, *large], f.wide)).tolist()
        return np.array(patterns + [int(bits) | int(f.sign) for bits in patterns], np.uint64)
    width, top = kind.width, 1 << (kind.width - 1)
    patterns = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 127, 128, 255, -1, -2, -128, -129]
    patterns += [top, top - 1, top + 1, kind.ones // 3, 1 << width // 2, (1 << width // 2) - 1]
    patterns += [1 << width // 2 - 1, -(1 << width // 2), 1 << width * 3 // 4, (1 << width * 3 // 4) - 1]
    patterns += [1 << width * 3 // 4 - 1, 256]
    return np.array([bits & kind.ones for bits in patterns], np.uint64)


@functools.cache
def _pool(kind):
    rng, count = generator(kind.width), 8192

    def any_bits():
        return rng.bit_generator.random_raw(count) & kind.ones

    shifts = rng.integers(0, kind.width, count, np.uint64)
    if f := kind.format:
        # Values of like size round and cancel, and short fractions make ties and exact results.
        near_one = f.round(rng.standard_normal(count).astype(f.wide) * 2.0 ** rng.integers(-3, 10, count))
        short = shifts % (f.fraction_bits + 1)
        tiny = any_bits() & (f.sign | (4 * f.least_normal - 1))
        own = [near_one, near_one, near_one >> short << short, tiny[: count // 2]]
    else:
        own = [any_bits() >> shifts, ~(any_bits() >> shifts) & kind.ones, any_bits() & any_bits()]
    return np.concatenate([rng.choice(edges(kind), count), any_bits(), *own])


def sample(kind, shape, rng):
    """Bit patterns: a mix of edge values and random ones."""
    pool = _pool(kind)
    return pool[rng.integers(0, len(pool), shape)]


def edge_pairs(first, second):
    """Every pair of edge values, as two arrays."""
    return np.repeat(edges(first), EDGE_COUNT), np.tile(edges(second), EDGE_COUNT)


def exec_masks(count, rng):
    """Lane masks: all lanes, some at random, whole vectors of the host missing, one lane, and none."""
    masks = rng.bit_generator.random_raw(count)
    masks[0::3] = ALL_LANES
    masks[2::12] &= rng.choice(np.array([0xFFFF_0000_FF00_FFFF, 0xFFFF_FFFF, 0xFFFF_FF00 << 32], np.uint64))
    masks[5::12] = 1 << int(rng.integers(64))
    masks[8::12] = 0
    masks[11::12] = ALL_LANES >> int(rng.integers(1, 64))
    return masks
