"""The local data share."""

import functools

import accesses
import numpy as np
import pytest
from accesses import FIRST_DATA, RESULT, SECOND_DATA, SPAN, Atomic, Transfer, byte_addresses, lds_places
from assembler import CDNA, GFX1250, RDNA4_32, RDNA4_64, RDNA32, RDNA64, WAVE64, Program
from forms import registers
from machine import LANE, LANES, M0, Stop, Waves, check, run, targets_with
from values import generator

OFFSET = 0x130


def lds_waves(program, size, rng, aligned=False):
    """Waves and their addresses, before the instruction's offset. Two waves leave LDS at its ends."""
    step = 16 if size == 12 else size
    leaving = [SPAN + (LANE - 24) * step, (LANE - 24) * step]
    addresses = np.concatenate([leaving, accesses.offsets(size, rng, aligned=aligned)]) - OFFSET
    waves = accesses.new_waves(len(addresses), rng, program.architecture, mappings=())
    waves.write(0, accesses.with_garbage_in_idle_lanes(waves, addresses, rng), where=True)
    return waves, addresses


def places_of(waves, addresses, size):
    return lds_places(waves, byte_addresses(addresses, size))


WIDE = {f"b{bits}": Transfer(bits // 8) for bits in (32, 64, 96, 128)}
NARROW = {"u8": Transfer(1), "i8": Transfer(1, True), "u16": Transfer(2), "i16": Transfer(2, True)}
READS = {f"ds_read_{name}": transfer for name, transfer in (WIDE | NARROW).items()} | {
    f"ds_read_{name}_d16{suffix}": NARROW[name]._replace(half=half)
    for name in ("u8", "i8", "u16")
    for half, suffix in enumerate(("", "_hi"))
}
WRITES = {f"ds_write_{name}": transfer for name, transfer in WIDE.items()} | {
    f"ds_write_b{8 * size}{suffix}": Transfer(size, half=half)
    for size in (1, 2)
    for half, suffix in ((None, ""), (1, "_d16_hi"))
}


def variants(key):
    return [program for program in programs()[key] if program.targets]


@pytest.mark.parametrize("register", [RESULT, 0])
@pytest.mark.parametrize("mnemonic", READS)
def test_read(mnemonic, register):
    transfer = READS[mnemonic]
    for program in variants((mnemonic, register)):
        before, addresses = lds_waves(program, transfer.size, generator(mnemonic, register))
        expected = before.copy()
        transfer.load(expected, places_of(before, addresses + OFFSET, transfer.size), register)
        check(program, before, expected)


@pytest.mark.parametrize("mnemonic", WRITES)
def test_write(mnemonic):
    transfer = WRITES[mnemonic]
    for program in variants(mnemonic):
        before, addresses = lds_waves(program, transfer.size, generator(mnemonic))
        expected = before.copy()
        transfer.store(expected, places_of(before, addresses + OFFSET, transfer.size))
        check(program, before, expected)


def all_atomics():
    atomics = accesses.FLOAT_ADDS | {
        "cond_sub_u32": accesses.ATOMICS["cond_sub_u32"],
        "sub_clamp_u32": accesses.ATOMICS["csub_u32"],
    }
    for n in (32, 64):
        common, u = accesses.integer_atomics(n), f"u{n}"
        atomics |= {f"{name}_{u}": common[name] for name in ("add", "sub", "inc", "dec")}
        atomics |= {f"{name}_b{n}": common[name] for name in ("and", "or", "xor")}
        for name in ("min", "max"):
            atomics |= {f"{name}_{u}": common[f"u{name}"], f"{name}_i{n}": common[f"s{name}"]}
            atomics[f"{name}_f{n}"] = accesses.float_extreme(f"f{n}", largest=name == "max")
            atomics[f"{name}_num_f{n}"] = accesses.float_extreme(f"f{n}", name == "max", of_numbers=True)
        atomics[f"rsub_{u}"] = Atomic(u, lambda _, old, a: a - old)
        atomics[f"mskor_b{n}"] = Atomic(u, lambda _, old, mask, bits: old & ~mask | bits, operands=2)
        atomics[f"cmpst_b{n}"] = common["cmpswap"]
        atomics[f"cmpst_f{n}"] = accesses.float_compare_and_swap(f"f{n}")
    atomics |= {"{}_rtn_{}".format(*name.rsplit("_", 1)): atomic for name, atomic in atomics.items()}
    atomics |= {f"wrxchg_rtn_b{n}": accesses.integer_atomics(n)["swap"] for n in (32, 64)}
    atomics["wrap_rtn_b32"] = Atomic(
        "u32", lambda _, old, a, b: np.where(old >= a, old - a, old + b), operands=2
    )
    atomics["condxchg32_rtn_b64"] = Atomic(
        "u32", lambda _, old, a: np.where(a >> 31, a % 2**31, old), count=2
    )
    return {f"ds_{name}": atomic for name, atomic in atomics.items()}


ATOMICS = all_atomics()


@pytest.mark.parametrize("mnemonic", ATOMICS)
def test_atomic(mnemonic):
    atomic, rng = ATOMICS[mnemonic], generator(mnemonic)
    for program in variants(mnemonic):
        before, addresses = lds_waves(program, atomic.size, rng, aligned=True)
        places = places_of(before, addresses + OFFSET, atomic.size)
        # Only CDNA's LDS takes the value to compare with first.
        order = -1 if "cmpst" in mnemonic and not program.architecture.rdna else 1
        operands = (FIRST_DATA, SECOND_DATA)[: atomic.operands][::order]
        atomic.prepare(before, places, operands, rng)
        expected, result = before.copy(), RESULT if "rtn" in mnemonic else None
        atomic.apply(expected, places, operands, atomic.mode_denormals(before), result)
        check(program, before, expected)


# The size of an element, and the unit of the offsets.
PAIRS = {
    f"ds_{verb}2{stride}{'_rtn' * (verb == 'wrxchg')}_b{8 * size}": (size, size * (64 if stride else 1))
    for verb in ("read", "write", "wrxchg")
    for stride in ("", "st64")
    for size in (4, 8)
}
PAIR_OFFSETS = [(0, 1), (255, 130), (7, 7)]


@pytest.mark.parametrize("pair", PAIR_OFFSETS, ids=str)
@pytest.mark.parametrize("mnemonic", PAIRS)
def test_two_addresses(mnemonic, pair):
    (size, unit), rng = PAIRS[mnemonic], generator(mnemonic)
    before = accesses.new_waves(6, rng, mappings=(), lds_size=160 * 1024 if unit * pair[0] > 2048 else SPAN)
    # No lane's second element is another's first.
    step = size if unit > size else 2 * size
    addresses = 32 + step * np.array([LANE, rng.permutation(LANES), np.zeros(LANES, int)] * 2)
    addresses[[2, 5]] += 0 if "read" in mnemonic else step * LANE[::-1]
    before.write(0, addresses)
    places = [places_of(before, addresses + unit * offset, size) for offset in pair]
    for program in variants((mnemonic, pair)):
        before.architecture = program.architecture
        expected = before.copy()
        if "write" not in mnemonic:
            Transfer(2 * size).load(expected, np.concatenate(places, axis=2))
        if "read" not in mnemonic:
            Transfer(size).store(expected, places[1], SECOND_DATA)
            Transfer(size).store(expected, places[0], FIRST_DATA)
        check(program, before, expected)


@functools.cache
def programs():
    def data(size, count):
        return [registers("v", index, (size + 3) // 4) for index in (FIRST_DATA, SECOND_DATA)[:count]]

    def program(name, result_size, sources, offset=f"offset:{OFFSET}", register=RESULT):
        results = [registers("v", register, (result_size + 3) // 4)] if result_size else []
        text = f"{name} {', '.join([*results, 'v0', *sources])} {offset}"
        on_rdna = (RDNA64, RDNA4_64) if register == 0 else (RDNA32, RDNA4_32, GFX1250)
        return [Program(text, targets_with(name, each.targets[-1:])) for each in (CDNA, *on_rdna)]

    made = {
        (name, r): program(name, t.size, [], register=r) for name, t in READS.items() for r in (RESULT, 0)
    }
    made |= {name: program(name, 0, data(t.size, 1)) for name, t in WRITES.items()}
    made |= {
        name: program(name, a.size * ("rtn" in name), data(a.size, a.operands)) for name, a in ATOMICS.items()
    }
    for name, (size, _) in PAIRS.items():
        for pair in PAIR_OFFSETS:
            sources, offsets = data(size, 0 if "read" in name else 2), "offset0:{} offset1:{}".format(*pair)
            made[name, pair] = program(name, 0 if "write" in name else 2 * size, sources, offsets)
    return made


@pytest.mark.executes("ds_read_addtid_b32 ds_write_addtid_b32")
def test_address_from_the_lane_number():
    before = accesses.new_waves(8, generator(), mappings=())
    before.sgpr[:, M0] &= 0xFFFF_0FFC
    addresses = (before.sgpr[:, M0, None] & 0xFFFF) + 4 * LANE
    expected = before.copy()
    Transfer(4).load(expected, places_of(before, addresses + 8, 4))
    Transfer(4).store(expected, places_of(before, addresses + 260, 4))
    check(
        Program("ds_read_addtid_b32 v8 offset:8\nds_write_addtid_b32 v2 offset:260", WAVE64), before, expected
    )


@pytest.mark.parametrize(("mnemonic", "sign"), [("ds_append", 1), ("ds_consume", -1)])
def test_counter_moves_by_the_active_lanes(mnemonic, sign):
    before = accesses.new_waves(12, generator(), mappings=())
    before.sgpr[:, M0] = 0x100
    expected = before.copy()
    places = places_of(before, np.full((12, LANES), 0x108), 4)
    old = accesses.as_integers(accesses.peek(before, places)).astype(np.int64)
    expected.write(RESULT, old)
    accesses.poke(expected, places, accesses.as_bytes(old + sign * before.active.sum(axis=1)[:, None], 4))
    check(Program(f"{mnemonic} v8 offset:8", WAVE64), before, expected)


# For each lane and element of the result: the lane whose address is read, and the element taken there.
TRANSPOSES = {
    "ds_read_b64_tr_b16": (16, 4, lambda lane, n: (lane // 16 * 16 + 4 * n + lane % 16 // 4, lane % 4)),
    "ds_read_b64_tr_b8": (8, 8, lambda lane, n: (lane // 16 * 16 + 2 * n + lane % 16 // 8, lane % 8)),
    "ds_read_b64_tr_b4": (4, 16, lambda lane, n: (lane // 16 * 16 + n, lane % 16)),
    "ds_read_b96_tr_b6": (6, 16, lambda lane, n: (lane // 16 * 16 + n, lane % 16)),
}


@pytest.mark.parametrize("mnemonic", TRANSPOSES)
def test_transposing_read(mnemonic):
    (width, count, origin), rng = TRANSPOSES[mnemonic], generator(mnemonic)
    size = width * count // 8
    addresses = accesses.offsets(16, rng, aligned=True, span=SPAN - 64)
    before = Waves(len(addresses), 4, lds_size=SPAN)
    before.write(0, addresses)
    read = accesses.peek(before, places_of(before, addresses + 32, size))
    elements = np.unpackbits(read, axis=2, bitorder="little").reshape(len(before), LANES, count, width)
    lanes, positions = origin(LANE[:, None], np.arange(count))
    moved = elements[:, lanes, positions].reshape(len(before), LANES, -1)
    expected = before.copy()
    accesses.set_register_bytes(expected, 0, np.packbits(moved, axis=2, bitorder="little"))
    check(Program(f"{mnemonic} {registers('v', 0, size // 4)}, v0 offset:32"), before, expected)


@pytest.mark.parametrize("text", ["ds_add_u32 v0, v1 offset:2", "ds_add_rtn_u64 v[0:1], v0, v[0:1] offset:4"])
def test_a_misaligned_atomic_faults_on_rdna(text):
    before = Waves(vgprs=2, lds_size=64)
    before.write(0, 8)
    after = run(Program(text, ("gfx1151w64",)), before, stop=Stop.FAULT)
    assert (after.lds == before.lds).all()
