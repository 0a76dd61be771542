"""Buffer instructions: addressing, range checks and formats."""

import functools
from typing import NamedTuple

import accesses
import numpy as np
import pytest
from accesses import ATOMICS, DATA, FIRST_DATA, LOADS, NOWHERE, SPAN, STORES, byte_addresses
from assembler import CDNA, GFX1250, RDNA4_32, RDNA32, RDNA64, Program, in_turn
from floats import F16, F32
from forms import registers
from machine import LANE, LANES, M0, check, targets_with
from values import generator, signed

RESOURCE, SCALAR_OFFSET, OFFSET = 4, 8, 16
IDENTITY = (4, 5, 6, 7)


class Resource(NamedTuple):
    records: object
    stride: int = 0
    swizzle: bool = False
    add_lane: bool = False
    index_stride: int = 8
    data_format: int = 4
    number_format: int = 4
    selects: tuple = IDENTITY
    base: int = DATA - 256
    range_check: int = 3  # RDNA: by index and stride (0), by index (1), none (2), by bytes (3).

    def install(self, waves):
        waves.sgpr[:, SCALAR_OFFSET] = DATA - self.base
        if waves.architecture == GFX1250:
            # The size is in bytes even for records, and the scalar offset counts towards it.
            size = np.array(256 + self.records * self.stride if self.stride else self.records, np.uint64)
            times_four = 1 << 58
            waves.set_pair(RESOURCE, np.uint64(self.base) | size << 57)
            waves.set_pair(RESOURCE + 2, size >> 7 | self.stride // 4 << 44 | times_four)
            return
        word = sum(select << 3 * n for n, select in enumerate(self.selects))
        word |= (8, 16, 32, 64).index(self.index_stride) << 21 | self.add_lane << 23
        if rdna := waves.architecture.rdna:
            word |= rdna_formats()[self.data_format or 4, self.number_format] << 12 | self.range_check << 28
        else:
            word |= self.number_format << 12 | self.data_format << 15
        waves.set_pair(RESOURCE, self.base | self.stride << 48 | self.swizzle << 63 - rdna)
        waves.sgpr[:, RESOURCE + 2], waves.sgpr[:, RESOURCE + 3] = self.records, word

    def places(self, waves, index, offset, in_range):
        """`offset` is that of each byte."""
        index = (index + LANE * self.add_lane)[..., None]
        within = index * self.stride + offset
        if self.swizzle:
            group, member = np.divmod(index, self.index_stride)
            within = (group * self.stride + offset // 4 * 4) * self.index_stride + member * 4 + offset % 4
        return np.where(in_range, accesses.memory_places(waves, DATA + within), NOWHERE)


def raw(architecture, size, rng, whole, **fields):
    """The scalar offset counts towards the range. Some waves end within the buffer's last element."""
    offsets = accesses.offsets(size, rng, span=SPAN - 32, aligned=whole) + OFFSET
    offsets[6::11, ::5] = 0x8000_0000
    waves = accesses.new_waves(len(offsets), rng, architecture)
    cut = offsets[:, 20] + (size if whole else min(size, 4)) * rng.integers(0, 3, len(offsets))
    records = 256 + np.where(
        (rng.random(len(offsets)) < 0.5) & (offsets % min(size, 4) == 0).all(axis=1), cut, SPAN
    )
    records[[6, 17]], records[4] = SPAN, 100
    resource = Resource(records, **fields)
    resource.install(waves)
    waves.write(0, accesses.with_garbage_in_idle_lanes(waves, offsets - OFFSET, rng), where=True)
    unit = size if whole else min(size, 4)
    ends = offsets[..., None] + np.arange(size) // unit * unit + unit + 256
    return waves, resource.places(
        waves, 0 * LANE, byte_addresses(offsets, size), ends <= records[:, None, None]
    )


def structured(architecture, size, rng, whole, swizzle=False, offen=True, **fields):
    index = np.array([LANE, rng.permutation(100)[:LANES], LANE[::-1], LANE + 0x1000_0000 * (LANE % 2)] * 2)
    offsets = OFFSET + 16 * rng.integers(0, 2, index.shape) * offen
    waves = accesses.new_waves(len(index), rng, architecture)
    resource = Resource(50, stride=48, swizzle=swizzle, index_stride=16, range_check=int(offen), **fields)
    resource.install(waves)
    waves.write(0, index, where=True)
    waves.write(1, offsets - OFFSET if offen else 0x1234, where=True)
    return waves, resource.places(waves, index, byte_addresses(offsets, size), index[..., None] < 50)


def private(architecture, size, rng, whole, offen=True):
    """Scratch as gfx90a has it: swizzled by lane, and never out of range."""
    offsets = OFFSET + offen * 4 * rng.integers(0, 20, (4, LANES))
    offsets[::2] = offsets[::2, :1]
    waves = accesses.new_waves(len(offsets), rng, architecture)
    resource = Resource(
        0xFFFF_FFFF, swizzle=True, add_lane=True, index_stride=64, data_format=0, range_check=2
    )
    resource.install(waves)
    waves.write(0, offsets - OFFSET if offen else 0x1234, where=True)
    return waves, resource.places(waves, 0 * LANE, byte_addresses(offsets, size), True)


def unbound(architecture, size, rng, whole):
    waves = accesses.new_waves(2, rng, architecture)
    waves.sgpr[:, RESOURCE : RESOURCE + 4] = 0
    return waves, np.full((2, LANES, size), NOWHERE)


# The address operand, its flags, and the function that makes waves and their places.
RAW, STRUCTURED = ("v0", "offen", raw), ("v[0:1]", "idxen offen", structured)
LINEAR = [
    RAW,
    STRUCTURED,
    ("v0", "idxen", functools.partial(structured, offen=False)),
    ("v0", "offen", unbound),
]
SWIZZLED = [
    ("v[0:1]", "idxen offen", functools.partial(structured, swizzle=True)),
    ("v0", "offen", private),
    ("off", "", functools.partial(private, offen=False)),
]


def named(verb, table):
    return {f"buffer_{verb}_{name}": entry for name, entry in table.items()}


ALL_LOADS, ALL_STORES, ALL_ATOMICS = named("load", LOADS), named("store", STORES), named("atomic", ATOMICS)
TO_LDS = [name for name, transfer in named("load", accesses.PLAIN_LOADS).items() if transfer.size != 8]


def program_for(name, dwords, addressing, suffix="", prefix="", architecture=CDNA):
    address, flags, _ = addressing
    data = f"{registers('v', FIRST_DATA, dwords)}, " if dwords else ""
    return Program(
        f"{name} {data}{address}, s[4:7], s8 {prefix} {flags} offset:{OFFSET} {suffix}",
        targets_with(name, architecture.targets),
    )


@functools.cache
def programs():
    def variants(name, dwords, addressings, suffix=""):
        pairs = [(each, CDNA) for each in addressings] + [
            (each, on)
            for turn, on in enumerate((RDNA32, RDNA4_32))
            for each in (addressings * 2)[(len(name) + turn) % 2 : max(len(addressings), 2) : 2]
        ]
        pairs += [(addressings[0], GFX1250), (addressings[0], RDNA64)]
        return [((each[2], suffix), program_for(name, dwords, each, suffix, "", on)) for each, on in pairs]

    transfers = ALL_LOADS | ALL_STORES
    made = {
        name: variants(name, t.dwords, LINEAR + SWIZZLED * (t.size <= 4)) for name, t in transfers.items()
    }
    made |= {(name, "lds"): variants(name, 0, [RAW, STRUCTURED], "lds") for name in TO_LDS}
    for name, atomic in ALL_ATOMICS.items():
        dwords = atomic.size // 4 * atomic.operands
        made[name] = variants(name, dwords, [RAW], "sc0") + variants(name, dwords, [STRUCTURED])[:-1]
        made[name] += variants(name, dwords, [RAW], "glc")
    return made


def trials(key, size, whole=False):
    rng = generator(key)
    for (prepare, suffix), program, target in in_turn(programs()[key]):
        yield suffix, program, target, *prepare(program.architecture, size, rng, whole)


@pytest.mark.parametrize("mnemonic", ALL_LOADS | ALL_STORES)
def test_transfer(mnemonic):
    transfer = (ALL_LOADS | ALL_STORES)[mnemonic]
    for _, program, target, before, places in trials(mnemonic, transfer.size):
        expected = before.copy()
        (transfer.load if mnemonic in ALL_LOADS else transfer.store)(expected, places, FIRST_DATA)
        check(program, before, expected, targets=[target])


@pytest.mark.executes(on="CDNA")
@pytest.mark.parametrize("mnemonic", TO_LDS)
def test_load_to_lds(mnemonic):
    transfer = ALL_LOADS[mnemonic]
    for _, program, target, before, places in trials((mnemonic, "lds"), transfer.size):
        start = np.resize([64, 1028, SPAN - 128], len(before))
        before.sgpr[:, M0] = start - OFFSET
        expected = before.copy()
        transfer.load_to_lds(expected, places, start)
        check(program, before, expected, targets=[target])


@pytest.mark.parametrize("mnemonic", ALL_ATOMICS)
def test_atomic(mnemonic):
    atomic, rng = ALL_ATOMICS[mnemonic], generator(mnemonic, "data")
    operands = [FIRST_DATA + n * atomic.size // 4 for n in range(atomic.operands)]
    for returns, program, target, before, places in trials(mnemonic, atomic.size, whole=True):
        atomic.prepare(before, places, operands, rng)
        expected = before.copy()
        denormals = accesses.memory_denormals(atomic, target)
        atomic.apply(expected, places, operands, denormals, FIRST_DATA if returns else None)
        check(program, before, expected, targets=[target])


# The widths of the components, from the lowest bits up, by the number of the data format.
WIDTHS = {
    1: [8],
    2: [16],
    3: [8] * 2,
    4: [32],
    5: [16] * 2,
    6: [11, 11, 10],
    7: [10, 11, 11],
    8: [2, 10, 10, 10],
}
WIDTHS |= {9: [10, 10, 10, 2], 10: [8] * 4, 11: [32] * 2, 12: [16] * 4, 13: [32] * 3, 14: [32] * 4}
UNORM, SNORM, USCALED, SSCALED, UINT, SINT, FLOAT = 0, 1, 2, 3, 4, 5, 7


def number_formats(widths):
    if 32 in widths:
        return (UINT, SINT, FLOAT)
    if 11 in widths:
        return (FLOAT,)
    return (UNORM, SNORM, USCALED, SSCALED, UINT, SINT, *[FLOAT] * (16 in widths))


FORMATS = [(data, number) for data, widths in WIDTHS.items() for number in number_formats(widths)]


def rdna_format_name(data, number):
    kind = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "", "FLOAT")[number]
    return f"[BUF_FMT_{'_'.join(map(str, WIDTHS[data][::-1]))}_{kind}]"


@functools.cache
def rdna_formats():
    """RDNA's single number for each pair of formats that it has, as llvm-mc encodes it."""
    text = "tbuffer_load_format_x v0, off, s[0:3], 0 format:"
    made = {pair: Program(text + rdna_format_name(*pair), RDNA64.targets) for pair in FORMATS}
    codes = {pair: program.code(RDNA64.targets[0]) for pair, program in made.items()}
    return {pair: int.from_bytes(code[:4], "little") >> 19 & 127 for pair, code in codes.items() if code}


def canonical_fields(width, number, shape, rng):
    """Fields that survive a load and a store: no NaN, and not the second pattern for -1."""
    fields = rng.integers(0, 2**width, shape)
    if number == SNORM:
        return np.where(fields == 2 ** (width - 1), fields + 1, fields)
    if number == FLOAT:
        top_of_exponent = width - 1 - (width >= 16)
        return fields & ~(1 << top_of_exponent)
    return fields


def component(fields, width, number, format):
    """The register's bits, in F32 or F16, for a field in memory."""
    integers = signed(fields, width) if number in (SNORM, SSCALED, SINT) else fields
    if number in (UINT, SINT):
        return (integers % 2**format.width).astype(np.uint64)
    if number == FLOAT:
        return format.round(F32.value(fields) if width == 32 else F16.value(fields << max(15 - width, 0)))
    return format.round(integers / {UNORM: 2**width - 1, SNORM: 2 ** (width - 1) - 1}.get(number, 1))


def in_memory(fields, widths):
    bits = np.concatenate(
        [field[..., None] >> np.arange(w) & 1 for field, w in zip(fields, widths, strict=True)], 2
    )
    return np.packbits(bits.astype(np.uint8), axis=2, bitorder="little")


def set_components(waves, mnemonic, components):
    if "d16" in mnemonic:
        old = (
            waves.vgpr[:, FIRST_DATA + (len(components) - 1) // 2].astype(np.uint64) * waves.architecture.rdna
        )
        halves = [old & 0xFFFF, *components] if "_hi" in mnemonic else [*components, old >> 16]
        components = [low | high << 16 for low, high in zip(halves[::2], halves[1::2], strict=False)]
    for n, bits in enumerate(components):
        waves.write(FIRST_DATA + n, bits)


def formats_for(mnemonic):
    """A store gives all components, and 16-bit registers suit only formats that they can hold."""
    count = len(mnemonic.rsplit("_", 1)[1])
    for data, number in FORMATS:
        widths = WIDTHS[data]
        narrow_enough = max(widths) <= (16 if number in (UINT, SINT, FLOAT) else 8)
        fits = len(widths) == count if "store" in mnemonic else len(widths) >= count or mnemonic[0] == "b"
        if fits and (narrow_enough or "d16" not in mnemonic):
            yield data, number


FORMATTED = [
    f"{kind}_{verb}_format_{size}{components}"
    for kind in ("buffer", "tbuffer")
    for verb in ("load", "store")
    for size in ("", "d16_")
    for components in ("x", "xy", "xyz", "xyzw")
] + ["buffer_load_format_d16_hi_x", "buffer_store_format_d16_hi_x"]


@functools.cache
def formatted_programs():
    """Instructions with all components try every format, and the others a sample."""
    made = {}
    for name in FORMATTED:
        count, choices = len(name.rsplit("_", 1)[1]), list(formats_for(name))
        dwords = (count + 1) // 2 if "d16" in name else count
        if "store" not in name and name != "buffer_load_format_xyzw":
            choices = generator(name).permutation(choices)[:6].tolist()
        made[name] = []
        for turn, (data, number) in enumerate(choices):
            for architecture in (CDNA, RDNA32, RDNA4_32) if (data, number) in rdna_formats() else (CDNA,):
                code = rdna_format_name(data, number) if architecture.rdna else number << 4 | data
                addressing, prefix = LINEAR[turn % 2], f"format:{code}" * (name[0] == "t")
                program = program_for(name, dwords, addressing, "", prefix, architecture)
                made[name].append(((addressing[2], data, number), program))
    return made


@pytest.mark.parametrize("mnemonic", FORMATTED)
def test_format(mnemonic):
    rng, count = generator(mnemonic), len(mnemonic.rsplit("_", 1)[1])
    format = F16 if "d16" in mnemonic else F32
    for (prepare, data, number), program, target in in_turn(formatted_programs()[mnemonic]):
        widths, selects = WIDTHS[data], IDENTITY
        if mnemonic.startswith("buffer_load"):
            selects = tuple(rng.choice([0, 1, *IDENTITY[: len(widths)] * 3], 4).tolist())
        described = (
            {"data_format": data, "number_format": number, "selects": selects} if mnemonic[0] == "b" else {}
        )
        before, places = prepare(program.architecture, sum(widths) // 8, rng, whole=True, **described)
        # Lanes that share an address must agree on what is there.
        fields = [canonical_fields(width, number, 3 * SPAN, rng)[places[..., 0]] for width in widths]
        components = [component(field, w, number, format) for field, w in zip(fields, widths, strict=True)]
        if "store" in mnemonic:
            set_components(before, mnemonic, components)
        expected = before.copy()
        accesses.poke(expected, places, in_memory(fields, widths))
        if "load" in mnemonic:
            before = expected.copy()
            sources = {4 + n: bits * (places[..., 0] != NOWHERE) for n, bits in enumerate(components)}
            sources |= {0: 0, 1: 1 if number in (UINT, SINT) else int(format.one)}
            set_components(expected, mnemonic, [sources[select] for select in selects[:count]])
        check(program, before, expected, targets=[target])


@pytest.mark.parametrize(
    ("number", "stored"), [(UNORM, [0, 0, 128, 255]), (SNORM, [0x81, 0, 64, 127])], ids=["unorm", "snorm"]
)
def test_normalised_store_rounds_and_saturates(number, stored):
    before, places = raw(CDNA, 4, generator(), whole=True)
    for n, value in enumerate((-3.0, np.nan, 0.503, 1.5)):
        before.write(FIRST_DATA + n, F32.round(np.full(LANES, value)))
    expected = before.copy()
    accesses.poke(expected, places, np.broadcast_to(np.array(stored, np.uint8), places.shape))
    check(
        program_for("tbuffer_store_format_xyzw", 4, RAW, prefix=f"format:{number << 4 | 10}"),
        before,
        expected,
    )
