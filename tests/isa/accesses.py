"""The reference model of loads, stores and atomics, whatever their address space.

An address space says only where each byte is. A place is an index into a wave's LDS followed by its
memory, or NOWHERE for a byte that reads as zero and drops writes. Places come as [wave, lane, byte].
"""

from typing import NamedTuple

import floats
import numpy as np
from assembler import CDNA, GFX1250
from floats import F64
from machine import ALL_LANES, LANE, LANES, PAGE, SCRATCH, Mapping, Waves
from values import TYPES, exec_masks, sample, signed
from vector import MODES

NOWHERE = -1

# Two mappings meet in the middle of each area, in DATA at a multiple of 4 GiB.
SPAN = 2 * PAGE
DATA = 0x7F55_0000_0000 - PAGE
MAPPINGS = [Mapping(base + offset, PAGE) for base in (DATA, SCRATCH) for offset in (0, PAGE)]

# Registers: addresses in v0 and v1.
FIRST_DATA, SECOND_DATA, RESULT, VGPRS = 2, 6, 8, 12


def new_waves(count, rng, architecture=CDNA, mappings=MAPPINGS, lds_size=SPAN):
    """The first half of the waves have all lanes on."""
    waves = Waves(count, VGPRS, lds_size=lds_size, mappings=mappings, seed=rng, architecture=architecture)
    waves.exec = np.where(
        np.arange(count) < count // 2, np.uint64(ALL_LANES), np.roll(exec_masks(count, rng), rng.integers(3))
    )
    return waves


def offsets(size, rng, span=SPAN, aligned=False):
    """Offsets [wave, lane] below `span`, in the patterns that take different paths, each pattern twice."""
    step = 16 if size == 12 else size
    middle, slots = span // 2, span // step
    scattered = rng.permutation(slots - 1)[:LANES] * step
    odd = 0 if aligned else int(rng.choice([1, 2, 3]))
    patterns = [
        LANE * size,
        span - size * LANES + LANE * size,
        middle - 24 * step + LANE * size,
        middle - 24 * step + LANE * size - odd,
        np.full(LANES, middle + step),
        LANE * 3 * step,
        (LANES - LANE) * step,
        np.where(rng.integers(LANES) == LANE, middle, LANE * size),
        middle + (LANE // 16 - 2) * 32 * step + LANE % 16 * size,
        scattered + odd,
        scattered[rng.integers(0, 24, LANES)],
    ]
    return np.array(patterns * 2)


def with_garbage_in_idle_lanes(waves, addresses, rng):
    garbage = rng.integers(0, 2**63, addresses.shape)
    return np.where(waves.active | (np.arange(len(waves))[:, None] % 2 == 0), addresses, garbage)


def byte_addresses(addresses, size):
    return np.asarray(addresses, np.int64)[..., None] + np.arange(size)


def lds_places(waves, addresses):
    return np.where((addresses >= 0) & (addresses < waves.lds.shape[1]), addresses, NOWHERE)


def memory_places(waves, addresses):
    places, start = np.full(addresses.shape, NOWHERE), waves.lds.shape[1]
    for base, size, _ in waves.mappings:
        places = np.where((addresses >= base) & (addresses < base + size), addresses - base + start, places)
        start += size
    return places


def scratch_places(waves, private):
    """Each dword of a lane's private memory lies beside the same dword of the other lanes."""
    return memory_places(
        waves, SCRATCH + private // 4 * 4 * waves.architecture.lanes + 4 * LANE[:, None] + private % 4
    )


def peek(waves, places):
    rows = np.arange(len(waves))[:, None, None]
    return np.where(places == NOWHERE, 0, waves.storage[rows, places]).astype(np.uint8)


def poke(waves, places, data, lanes=None):
    """Where lanes collide, the highest wins."""
    writes = (places != NOWHERE) & (waves.active if lanes is None else lanes)[..., None]
    waves.storage[np.nonzero(writes)[0], places[writes]] = data[writes]


def register_bytes(waves, index, size):
    words = waves.vgpr[:, index : index + (size + 3) // 4].transpose(0, 2, 1)
    return np.ascontiguousarray(words).view(np.uint8)[..., :size]


def set_register_bytes(waves, index, data, where=None):
    words = np.ascontiguousarray(data).view(np.uint32)
    for n in range(words.shape[-1]):
        waves.write(index + n, words[..., n], where=where)


def as_integers(data):
    return np.ascontiguousarray(data).view(f"u{data.shape[-1]}")[..., 0].astype(np.uint64)


def as_bytes(integers, size):
    return np.asarray(integers).astype(f"u{size}")[..., None].view(np.uint8)


class Transfer(NamedTuple):
    """What a load or store moves. `half` is 0 or 1 for a d16 form."""

    size: int
    signed: bool = False
    half: int | None = None

    @property
    def dwords(self):
        return (self.size + 3) // 4

    def extended(self, data):
        if self.size >= 4:
            return data
        value = as_integers(data).astype(np.int64)
        value = signed(value, 8 * self.size) if self.signed else value
        return as_bytes(value if self.half is None else (value & 0xFFFF) << 16 * self.half, 4)

    def load(self, expected, places, register=RESULT):
        data = self.extended(peek(expected, places))
        # With ECC, which all but the Radeons have, a d16 load clears the other half.
        if self.half is not None and expected.architecture.rdna and expected.architecture != GFX1250:
            other = slice(2 - 2 * self.half, 4 - 2 * self.half)
            data[..., other] = register_bytes(expected, register, 4)[..., other]
        set_register_bytes(expected, register, data)

    def store(self, expected, places, register=FIRST_DATA):
        start = 2 * (self.half or 0)
        poke(expected, places, register_bytes(expected, register, start + self.size)[..., start:])

    def load_to_lds(self, expected, places, start):
        data = self.extended(peek(expected, places))
        addresses = start[:, None] + LANE * (4 if self.size <= 4 else 16)
        poke(expected, lds_places(expected, byte_addresses(addresses, data.shape[-1])), data)


_DWORDS = {"dword": Transfer(4)} | {f"dwordx{n}": Transfer(4 * n) for n in (2, 3, 4)}
_NARROW = {
    "ubyte": Transfer(1),
    "sbyte": Transfer(1, True),
    "ushort": Transfer(2),
    "sshort": Transfer(2, True),
}
PLAIN_LOADS = _NARROW | _DWORDS
LOADS = PLAIN_LOADS | {
    f"{name.replace('ushort', 'short')}_d16{suffix}": _NARROW[name]._replace(half=half)
    for name in ("ubyte", "sbyte", "ushort")
    for half, suffix in enumerate(("", "_hi"))
}
STORES = _DWORDS | {"byte": Transfer(1), "short": Transfer(2)}
STORES |= {"byte_d16_hi": Transfer(1, half=1), "short_d16_hi": Transfer(2, half=1)}


class Atomic(NamedTuple):
    """`function(denormals, old, *operands)` on bit patterns gives the new content of memory."""

    kind: str
    function: object
    operands: int = 1
    count: int = 1  # Elements packed side by side.

    @property
    def size(self):
        return TYPES[self.kind].width * self.count // 8

    def sample(self, shape, rng):
        kind = TYPES[self.kind]
        return sum(sample(kind, shape, rng) << kind.width * n for n in range(self.count))

    def prepare(self, waves, places, registers, rng):
        """Fills memory and operands with edge values, a third of the operands equal to memory."""
        shape = places.shape[:2]
        poke(waves, places, as_bytes(self.sample(shape, rng), self.size))
        old = as_integers(peek(waves, places))
        for register in registers:
            waves.write(
                register, np.where(rng.random(shape) < 1 / 3, old, self.sample(shape, rng)), self.size // 4
            )
        waves.mode = rng.choice(MODES, len(waves))

    def combine(self, denormals, old, *operands):
        kind = TYPES[self.kind]
        parts = [[bits >> kind.width * n & kind.ones for bits in (old, *operands)] for n in range(self.count)]
        return sum(
            (self.function(denormals, *part) & kind.ones) << kind.width * n for n, part in enumerate(parts)
        )

    def mode_denormals(self, waves):
        return waves.mode[:, None] >> (4 if self.kind == "f32" else 6) & 3

    def apply(self, expected, places, registers, denormals, result=None):
        """Colliding lanes take their turns from the lowest up."""
        operands = [as_integers(register_bytes(expected, register, self.size)) for register in registers]
        first, active = places[..., 0], expected.active
        earlier = (first[:, :, None] == first[:, None, :]) & active[:, None, :] & (LANE[:, None] > LANE)
        turn = np.where(first == NOWHERE, 0, earlier.sum(axis=2))
        denormals, returned = np.broadcast_to(denormals, first.shape), np.zeros(first.shape, np.uint64)
        for n in range(turn[active].max() + 1):
            now = np.nonzero(active & (turn == n) & (first != NOWHERE))
            at = (now[0][:, None], places[now])
            returned[now] = old = as_integers(expected.storage[at])
            new = self.combine(denormals[now], old, *(operand[now] for operand in operands))
            expected.storage[at] = as_bytes(new, self.size)
        if result is not None:
            expected.write(result, returned, self.size // 4)


def integer_atomics(width):
    top = np.uint64(1 << width - 1)
    functions = {
        "swap": lambda _, old, a: a,
        "add": lambda _, old, a: old + a,
        "sub": lambda _, old, a: old - a,
        "umin": lambda _, old, a: np.minimum(old, a),
        "umax": lambda _, old, a: np.maximum(old, a),
        "smin": lambda _, old, a: np.minimum(old ^ top, a ^ top) ^ top,
        "smax": lambda _, old, a: np.maximum(old ^ top, a ^ top) ^ top,
        "and": lambda _, old, a: old & a,
        "or": lambda _, old, a: old | a,
        "xor": lambda _, old, a: old ^ a,
        "inc": lambda _, old, a: np.where(old >= a, 0, old + 1),
        "dec": lambda _, old, a: np.where((old == 0) | (old > a), a, old - 1),
    }
    atomics = {name: Atomic(f"u{width}", function) for name, function in functions.items()}
    return atomics | {
        "cmpswap": Atomic(f"u{width}", lambda _, old, new, guess: np.where(old == guess, new, old), 2)
    }


def float_add(kind, count=1):
    format = TYPES[kind].format

    def function(denormals, *bits):
        if format is F64:
            denormals = 3
        a, b = (format.value(format.flush(x, denormals & 1 == 0)) for x in bits)
        total = format.flush(format.round(floats.add(a, b)), denormals & 2 == 0)
        return format.with_first_nan(total, [(format, x) for x in bits])

    return Atomic(kind, function, count=count)


def float_extreme(kind, largest, of_numbers=False):
    """A flushed denormal compares as zero, but is stored as it is."""
    format = TYPES[kind].format

    def function(denormals, old, a):
        if of_numbers:
            old, a = (x | format.is_nan(x) * np.uint64(format.quiet) for x in (old, a))
        flushed = [format.flush(x, denormals & 1 == 0) for x in (old, a)]
        result = floats.extreme(format, *flushed, largest)
        return np.select([result == flushed[1], result == flushed[0]], [a, old], result)

    return Atomic(kind, function)


def float_compare_and_swap(kind):
    format = TYPES[kind].format

    def function(denormals, old, new, guess):
        old, guess, new = (format.flush(bits, denormals & 1 == 0) for bits in (old, guess, new))
        return np.where(format.value(old) == format.value(guess), new, old)

    return Atomic(kind, function, operands=2)


INTEGER_ATOMICS = integer_atomics(32) | {f"{name}_x2": atomic for name, atomic in integer_atomics(64).items()}
FLOAT_ADDS = {"add_f32": float_add("f32"), "add_f64": float_add("f64")}
FLOAT_ADDS |= {"pk_add_f16": float_add("f16", 2), "pk_add_bf16": float_add("bf16", 2)}
ATOMICS = (
    INTEGER_ATOMICS
    | FLOAT_ADDS
    | {"min_f64": float_extreme("f64", False), "max_f64": float_extreme("f64", True)}
)


ATOMICS |= {"min_f32": float_extreme("f32", False), "max_f32": float_extreme("f32", True)}
ATOMICS["cmpswap_f32"] = float_compare_and_swap("f32")
ATOMICS["csub_u32"] = Atomic("u32", lambda _, old, a: old - np.minimum(old, a))
ATOMICS["cond_sub_u32"] = Atomic("u32", lambda _, old, a: np.where(old >= a, old - a, old))
ATOMICS |= {
    f"{name}_num_f32": float_extreme("f32", name == "max", of_numbers=True) for name in ("min", "max")
}


ATOMICS |= {
    f"{name}_num_f64": float_extreme("f64", name == "max", of_numbers=True) for name in ("min", "max")
}


def memory_denormals(atomic, target):
    """Outside LDS, MODE does not count, and only the F32 adder of gfx90a flushes."""
    return 0 if (atomic.kind, target) == ("f32", "gfx90a") else 3
