"""Flat, global and scratch memory."""

import functools
from typing import NamedTuple

import accesses
import machine
import numpy as np
import pytest
from accesses import ATOMICS, DATA, FIRST_DATA, LOADS, RESULT, SCRATCH, SPAN, STORES, byte_addresses
from assembler import (
    CDNA,
    EVERY_RDNA,
    GFX1250,
    RDNA4_32,
    RDNA4_64,
    RDNA32,
    RDNA64,
    Architecture,
    Program,
    in_turn,
)
from claims import on_each
from forms import registers
from machine import CODE, FLAT_SCRATCH, LANE, LANES, M0, PAGE, READ, WRITE, Mapping, Stop, Waves, check
from values import generator

PRIVATE_SPAN = SPAN // LANES
SHARED, PRIVATE = machine.SHARED_APERTURE << 32, machine.PRIVATE_APERTURE << 32


class Addressing(NamedTuple):
    """The address operands, and the function that fills them: it returns waves and their places."""

    vector: str
    scalar: str
    offset: int
    prepare: object
    architecture: Architecture = CDNA


def waves_for(addressing, offsets, rng):
    waves = accesses.new_waves(len(offsets), rng, addressing.architecture)
    waves.set_pair(FLAT_SCRATCH, 0 if addressing.architecture.rdna else SCRATCH)
    return waves


def private_offsets(size, rng):
    highest = PRIVATE_SPAN - size
    uniform = [np.full(LANES, offset) for offset in (16, 60, 61, 63, highest)]
    scattered = rng.integers(16, highest + 1, (3, LANES))
    return np.array([*uniform, scattered[0] & ~3, *scattered[1:]] * 2)


def global_memory(addressing, size, rng, aligned):
    addresses = DATA + accesses.offsets(size, rng, aligned=aligned)
    waves = waves_for(addressing, addresses, rng)
    # The vector offset is unsigned, and may pass 2 GiB. On gfx1250 it is signed.
    distance = -0x1000_0000 if addressing.architecture == GFX1250 else 0x9000_0000
    base = DATA - distance if addressing.scalar != "off" else 0
    waves.set_pair(0, base)
    written = accesses.with_garbage_in_idle_lanes(waves, addresses - addressing.offset - base, rng)
    waves.write(0, written, 1 if base else 2, where=True)
    return waves, accesses.memory_places(waves, byte_addresses(addresses, size))


def scratch_memory(addressing, size, rng, aligned):
    private = private_offsets(size, rng)
    if addressing.vector == "off":
        private[:] = private[:, :1] if addressing.scalar != "off" else addressing.offset
    waves = waves_for(addressing, private, rng)
    scalar = (
        private[:, :1] - addressing.offset if addressing.vector == "off" else 4 * (addressing.scalar != "off")
    )
    waves.sgpr[:, :1] = scalar
    waves.write(
        0, accesses.with_garbage_in_idle_lanes(waves, private - addressing.offset - scalar, rng), where=True
    )
    return waves, accesses.scratch_places(waves, byte_addresses(private, size))


def flat_memory(addressing, size, rng, aligned):
    """Whole waves in each aperture, then waves whose lanes differ. Hardware has no atomics on scratch."""
    shared = np.tile(accesses.offsets(size, rng, span=SPAN - 64, aligned=aligned) + 16, (2, 1))
    private = np.resize(private_offsets(size, rng), shared.shape)
    apertures = 2 if aligned else 3
    choice = rng.integers(0, apertures, shared.shape)
    choice[:33] = np.arange(33)[:, None] // 11 % apertures
    order = rng.permutation(len(shared))
    shared, private, choice = shared[order], private[order], choice[order]
    waves = waves_for(addressing, shared, rng)
    addresses = np.choose(choice, [DATA + shared, SHARED + shared, PRIVATE + private]) - addressing.offset
    waves.write(0, accesses.with_garbage_in_idle_lanes(waves, addresses, rng), 2, where=True)
    places = [
        accesses.memory_places(waves, byte_addresses(DATA + shared, size)),
        accesses.lds_places(waves, byte_addresses(shared, size)),
        accesses.scratch_places(waves, byte_addresses(private, size)),
    ]
    return waves, np.choose(choice[..., None], places)


ADDRESSINGS = {
    "flat": [Addressing("v[0:1]", "", 12, flat_memory)],
    "global": [
        Addressing("v[0:1]", "off", -4096, global_memory),
        Addressing("v0", "s[0:1]", 4095, global_memory),
    ],
    "scratch": [
        Addressing("v0", "off", 12, scratch_memory),
        Addressing("off", "s0", -8, scratch_memory),
        Addressing("v0", "s0", 8, scratch_memory),
        Addressing("off", "off", 60, scratch_memory),
    ],
}


def on_rdna(addressings, turn):
    """Every other one of: all of them in wave32, and the first in wave64."""
    for narrow, wide in ((RDNA32, RDNA64), (RDNA4_32, RDNA4_64)):
        every = [
            *(a._replace(architecture=narrow) for a in addressings),
            addressings[0]._replace(architecture=wide),
        ]
        yield from every[turn % 2 :: 2]
    yield addressings[turn % len(addressings)]._replace(architecture=GFX1250)


def named(verb, table, spaces=tuple(ADDRESSINGS)):
    return {f"{space}_{verb}_{name}": entry for space in spaces for name, entry in table.items()}


ALL_LOADS, ALL_STORES = named("load", LOADS), named("store", STORES)
ALL_LOADS |= {
    f"{kind}_b{8 * size}": accesses.Transfer(size)
    for kind in ("flat_load_monitor", "global_load_monitor", "cluster_load")
    for size in (4, 8, 16)
}
ALL_ATOMICS = named("atomic", ATOMICS, ("flat", "global"))
ALL_ATOMICS["flat_atomic_sub_clamp_u32"] = ALL_ATOMICS.pop("flat_atomic_csub_u32")
TO_LDS = named("load_lds", accesses.PLAIN_LOADS, ("global", "scratch"))
TO_LDS = {name: t for name, t in TO_LDS.items() if t.size <= 4 or (t.size > 8 and name.startswith("global"))}


@functools.cache
def programs():
    """For each mnemonic, pairs of a form (its addressing, and the register of its result) and its program."""

    def variants(name, result=None, result_dwords=0, data_dwords=0, suffix="", spelling=None):
        addressings = ADDRESSINGS[name.split("_")[0].replace("cluster", "global")]
        for addressing in [*addressings, *on_rdna(addressings, len(name))]:
            operands = [result_dwords and registers("v", result, result_dwords), addressing.vector]
            operands += [data_dwords and registers("v", FIRST_DATA, data_dwords), addressing.scalar]
            text = (
                f"{spelling or name} {', '.join(filter(None, operands))} offset:{addressing.offset} {suffix}"
            )
            yield (
                (addressing, result),
                Program(text, machine.targets_with(name, addressing.architecture.targets)),
            )

    made = {
        name: [*variants(name, RESULT, t.dwords), next(variants(name, 0, t.dwords))]
        for name, t in ALL_LOADS.items()
    }
    made |= {name: list(variants(name, data_dwords=t.dwords)) for name, t in ALL_STORES.items()}
    for name in TO_LDS:
        made[name] = [*variants(name), *variants(name, suffix="lds", spelling=name.replace("_lds", ""))]
    for name, atomic in ALL_ATOMICS.items():
        dwords = atomic.size // 4
        data = dwords * atomic.operands
        made[name] = [
            next(variants(name, data_dwords=data)),
            list(variants(name, RESULT, dwords, data, "sc0"))[len(ADDRESSINGS[name.split("_")[0]]) - 1],
            *variants(name, FIRST_DATA, dwords, data, "glc"),
        ]
    return made


def trials(mnemonic, size, aligned=False):
    rng = generator(mnemonic)
    for (addressing, result), program, target in in_turn(programs()[mnemonic]):
        yield addressing, result, program, target, *addressing.prepare(addressing, size, rng, aligned)


@pytest.mark.parametrize("mnemonic", ALL_LOADS)
def test_load(mnemonic):
    transfer = ALL_LOADS[mnemonic]
    for _, result, program, target, before, places in trials(mnemonic, transfer.size):
        expected = before.copy()
        transfer.load(expected, places, result)
        check(program, before, expected, targets=[target])


@pytest.mark.parametrize("mnemonic", ALL_STORES)
def test_store(mnemonic):
    transfer = ALL_STORES[mnemonic]
    for _, _, program, target, before, places in trials(mnemonic, transfer.size):
        expected = before.copy()
        transfer.store(expected, places)
        check(program, before, expected, targets=[target])


@pytest.mark.parametrize("mnemonic", ALL_ATOMICS)
def test_atomic(mnemonic):
    atomic, rng = ALL_ATOMICS[mnemonic], generator(mnemonic, "data")
    operands = [FIRST_DATA + n * atomic.size // 4 for n in range(atomic.operands)]
    for _, result, program, target, before, places in trials(mnemonic, atomic.size, aligned=True):
        atomic.prepare(before, places, operands, rng)
        in_lds = places[..., 0] < before.lds.shape[1]
        denormals = np.where(in_lds, atomic.mode_denormals(before), accesses.memory_denormals(atomic, target))
        expected = before.copy()
        atomic.apply(expected, places, operands, denormals, result)
        check(program, before, expected, targets=[target])


@pytest.mark.parametrize("mnemonic", TO_LDS)
def test_load_to_lds(mnemonic):
    """The instruction's offset moves both addresses."""
    transfer = TO_LDS[mnemonic]
    for addressing, _, program, target, before, places in trials(mnemonic, transfer.size):
        if addressing.offset == 4095:
            continue
        start = np.resize([64, 1028, SPAN - 128], len(before))
        before.sgpr[:, M0] = start - addressing.offset
        expected = before.copy()
        transfer.load_to_lds(expected, places, start)
        check(program, before, expected, targets=[target])


def test_load_to_lds_reaches_past_64_kib():
    before = Waves(1, 2, lds_size=160 * 1024, mappings=accesses.MAPPINGS)
    before.write(0, 16 * LANE)
    before.set_pair(0, DATA)
    before.sgpr[:, M0] = 0x24000
    expected = before.copy()
    expected.lds[:, 0x24010:0x24410] = before.memory[:, 16:0x410]
    check(Program("global_load_lds_dwordx4 v0, s[0:1] offset:16"), before, expected)


@on_each(EVERY_RDNA, "global_load_addtid_b32 global_store_addtid_b32")
def test_address_from_the_lane_number(architecture):
    before = accesses.new_waves(6, generator(), architecture)
    before.set_pair(0, DATA + PAGE - 64)
    expected = before.copy()
    for move, offset in ((LOADS["dword"].load, -16), (STORES["dword"].store, 32)):
        addresses = np.tile(DATA + PAGE - 64 + offset + 4 * LANE, (6, 1))
        move(expected, accesses.memory_places(before, byte_addresses(addresses, 4)))
    text = "global_load_addtid_b32 v8, s[0:1] offset:-16\nglobal_store_addtid_b32 v2, s[0:1] offset:32"
    check(Program(text, architecture.targets), before, expected)


# For each lane and element of a wave of 32: the lane whose address is read. The element there is lane % 8.
TRANSPOSES = {
    "global_load_tr_b128": (np.uint16, lambda lane, n: lane // 8 * 8 + n),
    "global_load_tr_b64": (
        np.uint8,
        lambda lane, n: lane // 16 * 16 + lane // 8 % 2 * 4 + n // 4 * 8 + n % 4,
    ),
}


@pytest.mark.parametrize("architecture", [RDNA4_32, RDNA4_64], ids=str)
@pytest.mark.parametrize("mnemonic", TRANSPOSES)
def test_transposing_load(mnemonic, architecture):
    """A wave of 64 reads at the addresses of its first 32 lanes. The others get the last four elements."""
    (dtype, origin), count = TRANSPOSES[mnemonic], 256 // architecture.lanes
    offsets = accesses.offsets(16, generator(mnemonic), aligned=True)
    before = Waves(len(offsets), 4, mappings=accesses.MAPPINGS, architecture=architecture)
    before.set_pair(0, DATA)
    before.write(0, np.where(LANE < 32, offsets, 2**31))
    read = accesses.peek(before, accesses.memory_places(before, byte_addresses(DATA + offsets, 16))).view(
        dtype
    )
    lane = LANE[:, None]
    moved = read[:, origin(lane % 32, (lane // 32 * 4 + np.arange(count)) % 8), lane % 8]
    expected = before.copy()
    accesses.set_register_bytes(expected, 0, moved)
    text = f"{mnemonic} {registers('v', 0, moved[0, 0].nbytes // 4)}, v0, s[0:1]"
    check(Program(text, architecture.targets), before, expected)


def test_data_in_accumulation_registers():
    program = Program("""
        global_load_dwordx2 a[0:1], v0, s[0:1]
        ds_write_b64 v0, a[0:1]
        ds_read_b32 a2, v0 offset:4
        global_store_dword v0, a2, s[0:1]""")
    before = Waves(1, vgprs=1, accs=3, lds_size=512, mappings=accesses.MAPPINGS)
    before.write(0, 8 * LANE)
    before.set_pair(0, DATA)
    expected = before.copy()
    low, high = before.memory[0, :512].view(np.uint32).reshape(LANES, 2).T
    expected.acc[0], expected.lds[0] = [low, high, high], before.memory[0, :512]
    expected.memory[0, :512] = high.repeat(2).view(np.uint8)
    check(program, before, expected)


READ_ONLY = DATA + PAGE
FAULTING = {
    "global_load_dword v2, v[0:1], off": READ,
    "global_load_dwordx4 v[2:5], v[0:1], off": READ,
    "flat_load_ushort v2, v[0:1]": READ,
    "global_load_lds_dword v[0:1], off": READ,
    "global_store_dword v[0:1], v2, off": WRITE,
    "flat_store_dwordx2 v[0:1], v[2:3]": WRITE,
    "global_atomic_add v[0:1], v2, off": WRITE,
}


@pytest.mark.parametrize(
    ("program", "rights"),
    [(Program(f"s_nop 0\n{line}"), FAULTING[line]) for line in FAULTING],
    ids=list(FAULTING),
)
def test_fault_names_the_first_bad_lane(program, rights):
    size = {"dwordx4": 16, "dwordx2": 8, "ushort": 2}.get(program.text.split()[2].split("_")[-1], 4)
    limit = READ_ONLY if rights == WRITE else READ_ONLY + PAGE
    addresses = np.array([limit + (LANE - 37) * size, *[DATA + LANE * size] * 4])
    addresses[1:, 37] = 0, DATA + 2**48, DATA - 2**63, limit
    addresses[1:, 50] = 8
    before = Waves(
        len(addresses), 6, lds_size=512, mappings=[Mapping(DATA, PAGE), Mapping(READ_ONLY, PAGE, READ)]
    )
    before.write(0, addresses, 2)
    before.sgpr[:, M0] = 0
    for _, after in machine.run_each(program, before, stop=Stop.FAULT):
        outcome = after.outcome
        assert outcome["fault_address"].tolist() == addresses[:, 37].astype(np.uint64).tolist()
        assert set(outcome["fault_lane"]) == {37}
        assert set(outcome["stop_pc"]) == {CODE + 4}
        assert (outcome["fault_rights"] & rights).all()
        assert outcome["fault_mapped"].tolist() == (addresses[:, 37] == READ_ONLY).tolist()
        assert np.array_equal(after.memory[:, PAGE:], before.memory[:, PAGE:])


@pytest.mark.parametrize(
    "line", ["global_load_dwordx4 v[2:5], v[0:1], off", "global_store_dword v[0:1], v2, off"]
)
def test_access_that_ends_in_an_unmapped_page_faults(line):
    before = Waves(1, 6, mappings=[Mapping(DATA, PAGE)])
    before.write(0, np.full(LANES, DATA + PAGE - 2), 2)
    for _, after in machine.run_each(Program(line), before, stop=Stop.FAULT):
        assert DATA + PAGE - 2 <= after.outcome["fault_address"][0] <= DATA + PAGE
