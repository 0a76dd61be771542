"""Scalar loads, stores and atomics."""

import functools

import accesses
import numpy as np
import pytest
from accesses import DATA, INTEGER_ATOMICS, NOWHERE
from assembler import WAVE64, Program, in_turn
from forms import registers
from machine import CODE, M0, PAGE, READ, WRITE, Mapping, Stop, Waves, check
from values import generator

BASE, OFFSET_REGISTER, DATA_REGISTER, COUNT = 4, 8, 16, 24
SIZES = {"dword": 1, "dwordx2": 2, "dwordx4": 4, "dwordx8": 8, "dwordx16": 16}
TRANSFERS = {
    f"s_{space}{verb}_{name}": dwords
    for space in ("", "buffer_", "scratch_")
    for verb in ("load", "store")
    for name, dwords in SIZES.items()
    if dwords <= 4 or (verb == "load" and space != "scratch_")
}
TRANSFERS |= {"s_load_b96": 3, "s_buffer_load_b96": 3}
NARROW = {
    f"s_{space}load_{kind}{bits}": np.dtype(f"{kind}{bits // 8}")
    for space in ("", "buffer_")
    for kind in "iu"
    for bits in (8, 16)
}
ATOMICS = {
    f"s_{space}atomic_{name}": atomic for space in ("", "buffer_") for name, atomic in INTEGER_ATOMICS.items()
}

# The offset's text, the register in it, and its constant part in whole dwords. All count in bytes.
OFFSETS = [
    ("0x40", None, 0x40),
    ("-0x20", None, -0x20),
    ("0xfff03", None, 0xFFF00),
    ("s8", OFFSET_REGISTER, 0),
]
OFFSETS += [("m0", M0, 0), ("s8 offset:0x1a", OFFSET_REGISTER, 0x18)]


@functools.cache
def programs():
    def variants(name, dwords, offsets, suffix=""):
        operands = (
            f"{registers('s', DATA_REGISTER, dwords)}, {registers('s', BASE, 4 if 'buffer' in name else 2)}"
        )
        return [
            ((*parts, suffix), Program(f"{name} {operands}, {text} {suffix}", WAVE64))
            for text, *parts in offsets
        ]

    made = {name: variants(name, dwords, OFFSETS) for name, dwords in TRANSFERS.items()}
    for name, atomic in ATOMICS.items():
        dwords = atomic.size // 4 * atomic.operands
        made[name] = variants(name, dwords, OFFSETS[:1]) + variants(name, dwords, OFFSETS[4:5], "glc")
    return made


def prepare(mnemonic, register, constant, size, unit, rng):
    """Waves that reach across the two mappings, and their places. A buffer ends among them."""
    before = Waves(COUNT, mappings=accesses.MAPPINGS[:2], seed=rng)
    addresses = DATA + PAGE - 64 + unit * np.arange(COUNT)
    offset = np.full(COUNT, constant)
    if register:
        before.sgpr[:, register] = 8 * rng.integers(0, 2**20, COUNT)
        offset += before.sgpr[:, register].astype(np.int64) * (64 if "scratch" in mnemonic else 1)
    # The two low bits of each part of an address are ignored.
    if register and "scratch" not in mnemonic:
        before.sgpr[:, register] += rng.integers(0, 4, COUNT, np.uint32)
    before.set_pair(BASE, addresses - offset + rng.integers(0, 4, COUNT))
    places = accesses.memory_places(before, accesses.byte_addresses(addresses[:, None], size))
    if "buffer" in mnemonic:
        reach = unit * rng.integers(0, size // unit + 2, COUNT)
        before.sgpr[:, BASE + 2] = offset + reach
        places = np.where(np.arange(size) < reach[:, None, None], places, NOWHERE)
    return before, places


def data_of(waves, size):
    return np.ascontiguousarray(waves.sgpr[:, None, DATA_REGISTER : DATA_REGISTER + size // 4]).view(np.uint8)


def load(expected, places):
    words = accesses.peek(expected, places)[:, 0].view(np.uint32)
    expected.sgpr[:, DATA_REGISTER : DATA_REGISTER + words.shape[1]] = words


ONE_LANE = np.ones((COUNT, 1), bool)


@pytest.mark.parametrize("mnemonic", TRANSFERS)
def test_transfer(mnemonic):
    size, rng = 4 * TRANSFERS[mnemonic], generator(mnemonic)
    for (register, constant, _), program, target in in_turn(programs()[mnemonic]):
        before, places = prepare(mnemonic, register, constant, size, 4, rng)
        before.exec = 0
        expected = before.copy()
        if "load" in mnemonic:
            load(expected, places)
        else:
            accesses.poke(expected, places, data_of(before, size), ONE_LANE)
        check(program, before, expected, targets=[target])


@pytest.mark.parametrize("mnemonic", NARROW)
def test_narrow_load(mnemonic):
    """A buffer ends halfway through the waves' addresses."""
    dtype, is_buffer = NARROW[mnemonic], "buffer" in mnemonic
    before = Waves(COUNT, mappings=accesses.MAPPINGS[:2])
    before.set_pair(BASE, DATA)
    before.sgpr[:, OFFSET_REGISTER] = offsets = PAGE - 12 + dtype.itemsize * np.arange(COUNT)
    before.sgpr[:, BASE + 2] = end = offsets[COUNT // 2] + 6
    values = before.memory.view(dtype)[np.arange(COUNT), (offsets + 6) // dtype.itemsize]
    expected = before.copy()
    expected.sgpr[:, DATA_REGISTER] = np.where(is_buffer & (offsets + 6 >= end), 0, values).astype(np.uint32)
    text = f"{mnemonic} s16, {registers('s', BASE, 4 if is_buffer else 2)}, s8 offset:6"
    check(Program(text, WAVE64), before, expected)


@pytest.mark.parametrize("mnemonic", ATOMICS)
def test_atomic(mnemonic):
    atomic, rng = ATOMICS[mnemonic], generator(mnemonic)
    for (register, constant, returns), program, target in in_turn(programs()[mnemonic]):
        before, places = prepare(mnemonic, register, constant, atomic.size, atomic.size, rng)
        old, *operands = atomic.sample((1 + atomic.operands, COUNT, 1), rng)
        operands[-1][::3] = old[::3]
        accesses.poke(before, places, accesses.as_bytes(old, atomic.size), ONE_LANE)
        words = np.concatenate([accesses.as_bytes(x, atomic.size) for x in operands], axis=2)[:, 0].view(
            np.uint32
        )
        before.sgpr[:, DATA_REGISTER : DATA_REGISTER + words.shape[1]] = words
        expected = before.copy()
        if returns:
            load(expected, places)
        accesses.poke(
            expected, places, accesses.as_bytes(atomic.combine(3, old, *operands), atomic.size), ONE_LANE
        )
        check(program, before, expected, targets=[target])


def test_load_may_replace_its_own_address():
    before = Waves(mappings=accesses.MAPPINGS[:2])
    before.set_pair(0, DATA + PAGE - 8)
    expected = before.copy()
    expected.sgpr[0, :4] = before.memory[0, PAGE - 8 : PAGE + 8].view(np.uint32)
    check(Program("s_load_dwordx4 s[0:3], s[0:1], 0"), before, expected)


@pytest.mark.parametrize(
    ("line", "address", "rights"),
    [
        ("s_load_dword s4, s[0:1], 0x1000", DATA + PAGE, READ),
        ("s_store_dword s4, s[0:1], 8", DATA + 8, WRITE),
    ],
)
def test_fault(line, address, rights):
    before = Waves(mappings=[Mapping(DATA, PAGE, READ)])
    before.set_pair(0, DATA)
    (outcome,) = check(Program(line), before, before, stop=Stop.FAULT).outcome
    assert (outcome["fault_address"], outcome["fault_rights"], outcome["stop_pc"]) == (address, rights, CODE)
