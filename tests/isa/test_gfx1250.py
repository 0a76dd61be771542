"""What gfx1250 adds to control, registers and addresses."""

import itertools

import accesses
import machine
import numpy as np
import pytest
from accesses import DATA, SPAN, Transfer, byte_addresses, lds_places, memory_places
from assembler import GFX1250, Program
from elements import E5M3, pack, run_of
from machine import CODE, LANE, Stop, Waves, check, run
from test_flat import TRANSPOSES
from values import generator

HALF = LANE % 32


def program(text):
    return Program(text, GFX1250.targets)


def waves(count=1, vgprs=12):
    return Waves(count, vgprs, lds_size=SPAN, mappings=accesses.MAPPINGS, architecture=GFX1250)


HINTS = [f"s_wait_{counter}cnt 0" for counter in ("x", "async", "tensor")]
HINTS += [
    "s_wakeup_barrier 1",
    "s_setprio_inc_wg 1",
    "flat_prefetch_b8 v[0:1]",
    "global_prefetch_b8 v[0:1], off",
]


@pytest.mark.parametrize(
    ("mnemonic", "line"), [(line.split()[0], program(line)) for line in HINTS], ids=HINTS
)
def test_no_visible_effect(mnemonic, line):
    before = waves()
    check(line, before, before)


@pytest.mark.executes("s_monitor_sleep")
def test_waiting_for_a_monitored_line_lets_others_run():
    before = waves()
    check(program("s_monitor_sleep 1"), before, before, stop=Stop.SLEEP)


@pytest.mark.executes("s_get_shader_cycles_u64")
def test_cycles_are_those_of_the_hardware_register():
    text = """
        s_get_shader_cycles_u64 s[0:1]
        s_getreg_b32 s2, hwreg(HW_REG_SHADER_CYCLES_LO)
        s_get_shader_cycles_u64 s[4:5]"""
    for _, after in machine.run_each(program(text), waves()):
        first, last = int(after.pair(0)[0]), int(after.pair(4)[0])
        assert (int(after.sgpr[0, 2]) - first) % 2**32 <= last - first < 2**40


@pytest.mark.executes("s_add_pc_i64")
def test_relative_jumps():
    text = "s_add_pc_i64 8\ns_get_pc_i64 s[0:1]\ns_endpgm\ns_add_pc_i64 s[2:3]"
    before = waves()
    before.set_pair(2, 2**64 - 12)
    expected = before.copy()
    expected.set_pair(0, CODE + 8)
    check(program(text), before, expected)


@pytest.mark.executes("v_fmaak_f64 v_fmamk_f64")
def test_literals_of_64_bits():
    text = """
        s_mov_b64 s[0:1], 0x123456789abcdef0
        v_fmaak_f64 v[2:3], v[0:1], v[0:1], 0x3ff0000000000001
        v_fmamk_f64 v[4:5], 2.0, 0x3ff0000000000001, v[0:1]"""
    before = waves()
    before.write(0, np.float64(0.5).view(np.uint64), 2)
    expected = before.copy()
    expected.set_pair(0, 0x123456789ABCDEF0)
    for register, value in ((2, 1.25 + 2.0**-52), (4, 2.5 + 2.0**-51)):
        expected.write(register, np.float64(value).view(np.uint64), 2)
    check(program(text), before, expected)


@pytest.mark.executes("s_set_vgpr_msb")
def test_high_bits_of_register_numbers():
    """The operand has two bits each for src0, src1, src2 and dst. An accumulator goes with dst."""
    text = """
        s_set_vgpr_msb 0x40
        v_mov_b32 v1, v0
        s_set_vgpr_msb 0x80
        v_mov_b32 v1, 2.0
        s_set_vgpr_msb 0xc0
        v_dual_mov_b32 v1, 4.0 :: v_dual_mov_b32 v2, 16
        s_set_vgpr_msb 0xc9
        v_fmac_f32 v1, v1, v1
        s_set_vgpr_msb 0x39
        v_fma_f32 v3, v1, v1, v1
        s_set_vgpr_msb 0x07
        ds_store_b32 v2, v1
        s_getreg_b32 s0, hwreg(HW_REG_WAVE_MODE, 12, 8)
        s_set_vgpr_msb 0"""
    before = waves(vgprs=1024)
    before.write(0, np.float32(3).view(np.uint32))
    expected = before.copy()
    for register, value in {257: 3, 513: 2, 769: 10, 3: 16}.items():
        expected.write(register, np.float32(value).view(np.uint32))
    expected.write(770, 16)
    expected.sgpr[:, 0], expected.lds[0, 16:20] = 0x1C, np.array([3], np.float32).view(np.uint8)
    check(program(text), before, expected)


def shuffled(move, lane, operand, width):
    """The lane that is read, as in HIP's __shfl and its kin."""
    first = lane - lane % width
    source = {"bcast": first + operand % width, "up": lane - operand, "down": lane + operand}.get(
        move, lane ^ operand
    )
    return source if (0 if move == "xor" else first) <= source < first + width else lane


@pytest.mark.parametrize("mnemonic", [f"v_permlane_{move}_b32" for move in ("bcast", "up", "down", "xor")])
def test_moves_within_groups_of_lanes(mnemonic):
    operands = list(itertools.product((0, 1, 5, 8, 31, 32, 67, 2**32 - 1), (1, 4, 16, 32)))
    before = waves(len(operands))
    before.sgpr[:, :2], before.exec = operands, 0xFFF0_7FFD
    move, expected = mnemonic.split("_")[2], before.copy()
    sources = np.array([[shuffled(move, lane % 32, *pair) for lane in range(64)] for pair in operands])
    expected.write(0, np.take_along_axis(before.vgpr[:, 0], sources, axis=1))
    check(program(f"{mnemonic} v0, v0, s0, s1"), before, expected)


@pytest.mark.executes("v_permlane_idx_gen_b32")
def test_address_of_a_lane_within_its_group():
    before = waves(3)
    widths = before.sgpr[:, 0] = np.array([2, 8, 32])
    expected = before.copy()
    expected.write(1, 4 * (HALF - HALF % widths[:, None] + before.vgpr[:, 0] % widths[:, None]))
    check(program("v_permlane_idx_gen_b32 v1, v0, s0"), before, expected)


@pytest.mark.parametrize("mnemonic", [f"v_perm_pk16_b{bits}_u4" for bits in (4, 6, 8)])
def test_table_of_16_entries(mnemonic):
    """The first source has the top of the table."""
    bits, rng, before = int(mnemonic[-4]), generator(mnemonic), waves()
    table, indices = (rng.integers(0, 2**width, (1, 64, 16), np.uint8) for width in (bits, 4))
    low = 1 if bits == 4 else 2
    before.vgpr[:, : bits // 2], before.vgpr[:, 4:6] = pack(table, bits), pack(indices, 4)
    expected = before.copy()
    expected.vgpr[:, : bits // 2, :32] = pack(np.take_along_axis(table, indices, axis=2), bits)[..., :32]
    text = f"{mnemonic} {run_of(0, bits // 2)}, {run_of(low, bits // 2 - low)}, {run_of(0, low)}, v[4:5]"
    check(program(text), before, expected)


def test_e5m3_is_chosen_by_the_clamp_bit():
    """Each code is widened and narrowed. With a random number near 1, a little more rounds up."""
    codes = np.arange(256).reshape(8, 32)[:, HALF]
    before = waves(8)
    before.write(0, codes << 8 | 0x55)
    expected = before.copy()
    expected.write(
        1, np.nan_to_num(E5M3[codes], nan=0).astype(np.float32).view(np.uint32) | 0x7FC0_0000 * (codes == 255)
    )
    expected.write(2, 0xFF00 | codes)
    expected.write(3, np.minimum(codes + 1, 255))
    text = """
        v_cvt_f32_fp8_e64 v1, v0 byte_sel:1 clamp
        v_mov_b64 v[2:3], 0
        v_cvt_pk_fp8_f32 v2.l, v1, 0x48000000 clamp
        v_fmamk_f32 v4, v1, 0x3f800800, v3
        v_add_f32 v4, 0x30000000, v4
        v_cvt_sr_fp8_f32 v3, v4, -1 clamp
        v_mov_b32 v4, 0"""
    expected.write(4, 0)
    check(program(text), before, expected)


# The resource's flags, and for an index and an offset the byte that is read and whether it is in range.
BUFFERS = {
    "size in bytes": (0, lambda index, offset: (index * 24 + offset, index * 24 + offset < 500)),
    "scaled stride": (1, lambda index, offset: (index * 96 + offset, index * 96 + offset < 500)),
    "within the stride": (8, lambda index, offset: (index * 24 + offset, (index < 20) & (offset < 24))),
    "swizzled": (4, lambda index, offset: (offset // 16 * 512 + index * 16 + offset % 16, True)),
}


@pytest.mark.parametrize("kind", BUFFERS)
def test_indexed_buffer(kind):
    flags, locate = BUFFERS[kind]
    before, offsets = waves(), HALF % 5 * 4
    before.write(0, HALF)
    before.write(1, offsets)
    resource = DATA | (480 if flags == 8 else 500) << 57 | 24 << 108 | flags << 122 | 8 << 128
    before.sgpr[0, :5] = np.frombuffer(resource.to_bytes(20, "little"), np.uint32)
    place, is_within = locate(HALF, offsets + 12)
    expected = before.copy()
    expected.write(2, before.memory[0].view(np.uint32)[place // 4] * is_within)
    check(program("buffer_load_b32 v2, v[0:1], s[0:3], s4 idxen offen offset:4"), before, expected)


@pytest.mark.parametrize("size", [2, 4, 12])
@pytest.mark.parametrize("space", ["global", "flat", "scratch"])
def test_scaled_offset(space, size):
    before, index = waves(), HALF % 8 - 3 * (space != "scratch")
    before.write(0, index)
    before.set_pair(0, 16 if space == "scratch" else DATA + 64)
    addresses = byte_addresses(int(before.pair(0)[0]) + index[None] * size + 4, size)
    expected = before.copy()
    Transfer(size).load(
        expected, (accesses.scratch_places if space == "scratch" else memory_places)(before, addresses)
    )
    name = f"{space}_load_{'u' if size == 2 else 'b'}{8 * size} {run_of(8, -(-size // 4))}"
    check(
        program(f"{name}, v0, {run_of(0, 1 if space == 'scratch' else 2, 's')} offset:4 scale_offset"),
        before,
        expected,
    )


def test_scaled_scalar_offset():
    before = waves()
    before.sgpr[0, :3] = DATA % 2**32, DATA >> 32, 5
    expected = before.copy()
    expected.sgpr[0, 4:7] = before.memory[0, 64:76].view(np.uint32)
    check(program("s_load_b96 s[4:6], s[0:1], s2 offset:4 scale_offset"), before, expected)


FLAT_SCRATCH = """
    v_add_nc_u64 v[0:1], src_flat_scratch_base_lo, v[0:1]
    v_xor_b32 v2, src_flat_scratch_base_hi, v1
    flat_load_b32 v8, v[0:1]
    v_mov_b64 v[0:1], 0"""


def test_a_flat_address_of_scratch_names_its_lane():
    """As LLVM makes such an address, and tells it from others."""
    before = waves()
    before.write(0, HALF << 52 | 24, 2)
    expected = before.copy()
    Transfer(4).load(expected, accesses.scratch_places(before, byte_addresses(np.full((1, 64), 24), 4)))
    expected.write(0, 0, 2)
    expected.write(2, HALF << 20)
    check(program(FLAT_SCRATCH), before, expected)
    before.write(0, (HALF ^ 1) << 52, 2)
    run(program(FLAT_SCRATCH), before, stop=Stop.FAULT)


@pytest.mark.parametrize(("mnemonic", "like"), [("ds_load_tr16_b128", "b128"), ("ds_load_tr8_b64", "b64")])
def test_transposing_read(mnemonic, like):
    dtype, origin = TRANSPOSES[f"global_load_tr_{like}"]
    offsets = accesses.offsets(16, generator(mnemonic), aligned=True)
    before = waves(len(offsets))
    before.write(0, offsets)
    read = accesses.peek(before, lds_places(before, byte_addresses(offsets, 16))).view(dtype)
    moved = read[:, origin(HALF[:, None], np.arange(8)), HALF[:, None] % 8]
    expected = before.copy()
    accesses.set_register_bytes(expected, 0, moved)
    check(program(f"{mnemonic} {run_of(0, moved[0, 0].nbytes // 4)}, v0"), before, expected)


# The lane from which element n comes to one of the first 16. For the others it is `step` lanes further on.
NARROW_TRANSPOSES = {
    4: (lambda n: n % 8 + n // 8 * 16, 8),
    6: (lambda n: np.array([0, 8, 4, 12])[n // 4] + n % 4, 16),
}


@pytest.mark.parametrize(
    "mnemonic", [f"{kind}_load_tr{w}_b{16 * w}" for kind in ("ds", "global") for w in (4, 6)]
)
def test_transposing_load_of_narrow_elements(mnemonic):
    """A read of LDS ignores EXEC."""
    bits, before = int(mnemonic[-5]), waves()
    origin, step = NARROW_TRANSPOSES[bits]
    rows = generator(mnemonic).integers(0, 2**bits, (1, 64, 16), np.uint8)
    source = before.lds if mnemonic[0] == "d" else before.memory
    source[0, :1024].view(np.uint32).reshape(64, 4)[:, : bits // 2] = pack(rows, bits)[0].T
    before.write(4, 16 * HALF)
    before.set_pair(0, DATA)
    expected = before.copy()
    moved = rows[:, origin(np.arange(16)) + HALF[:, None] // 16 * step, HALF[:, None] % 16]
    expected.vgpr[:, : bits // 2, :32] = pack(moved, bits)[..., :32]
    if mnemonic[0] == "d":
        before.exec = expected.exec = 0xF0
    check(
        program(f"{mnemonic} {run_of(0, bits // 2)}, v4" + ", s[0:1]" * (mnemonic[0] == "g")),
        before,
        expected,
    )


def barrier_in_lds(phase, pending, initial):
    return np.array([pending | phase << 29, initial], np.uint32).view(np.uint8)


@pytest.mark.executes("ds_atomic_barrier_arrive_rtn_b64 ds_atomic_async_barrier_arrive_b64")
def test_the_phase_of_a_barrier_in_lds_falls_when_its_count_underflows():
    before = waves(2)
    before.exec = 1
    before.write(0, 8)
    before.write(2, 2, 2)
    before.lds[:, 16:24] = [barrier_in_lds(0, 2, 9), barrier_in_lds(3, 3, 9)]
    expected = before.copy()
    expected.vgpr[:, 2:4, 0] = before.lds[:, 16:24].view(np.uint32)
    expected.lds[:, 16:24] = [barrier_in_lds(7, 9, 9), barrier_in_lds(3, 0, 9)]
    text = """
        ds_atomic_barrier_arrive_rtn_b64 v[2:3], v0, v[2:3] offset:8
        ds_atomic_async_barrier_arrive_b64 v0 offset:8"""
    check(program(text), before, expected)


@pytest.mark.parametrize(
    "line", ["s_barrier_signal -3", "s_barrier_signal_isfirst m0", "s_barrier_wait 1", "s_barrier_join 2"]
)
def test_other_barriers_are_left_to_the_workgroup(line):
    """tests/unit/test_queue_barriers.c tests what it does."""
    run(program(line), waves(), stop=Stop.OTHER_BARRIER)


COPIES = ("global_load_async_to_lds", "cluster_load_async_to_lds", "global_store_async_from_lds")


@pytest.mark.parametrize("mnemonic", [f"{kind}_b{bits}" for kind in COPIES for bits in (8, 32, 64, 128)])
def test_asynchronous_copy(mnemonic):
    """The instruction's offset moves both addresses."""
    size, rng = int(mnemonic.rsplit("b", 1)[1]) // 8, generator(mnemonic)
    before = accesses.new_waves(8, rng, GFX1250)
    in_memory, in_lds = (np.tile(16 * rng.permutation(256)[:64], (8, 1)) for _ in range(2))
    before.write(0, in_memory, where=True)
    before.write(1, in_lds, where=True)
    before.set_pair(0, DATA)
    places = [
        memory_places(before, byte_addresses(DATA + in_memory + 32, size)),
        lds_places(before, byte_addresses(in_lds + 32, size)),
    ]
    source, target = places if "load" in mnemonic else places[::-1]
    expected = before.copy()
    accesses.poke(expected, target, accesses.peek(before, source))
    check(
        program(f"{mnemonic} {'v1, v0' if 'load' in mnemonic else 'v0, v1'}, s[0:1] offset:32"),
        before,
        expected,
    )


def test_a_load_for_a_place_outside_lds_reads_nothing():
    before = waves()
    before.write(0, np.where(HALF % 2, 0, DATA + 4 * HALF), 2)
    before.write(2, np.where(HALF % 2, 2**31 - 1, 2 * HALF))
    expected = before.copy()
    expected.lds[0, :64] = before.memory[0, :128].reshape(16, 8)[:, :4].ravel()
    check(program("global_load_async_to_lds_b32 v2, v[0:1], off"), before, expected)


def describe_tile(before, shift, tile, tensor, strides, options=0):
    """Puts a descriptor in s[0:19]. Dimensions count from the innermost."""
    tile, tensor, strides = ([*each, 0, 0, 0, 0][:5] for each in (tile, tensor, strides))
    fields = {0: 1, 32: 64, 64: DATA + 8, 126: 2, 128: shift << 16 | options}
    fields |= dict(zip((176, 208, 384, 416, 560), tensor, strict=True))
    fields |= dict(zip((240, 256, 272, 496, 592), tile, strict=True))
    fields |= dict(zip((288, 336, 448, 512), strides, strict=False))
    bits = sum(value << low for low, value in fields.items())
    before.sgpr[0, :20] = np.frombuffer(bits.to_bytes(80, "little"), np.uint32)


# The logarithm of the element's size, the sizes of the tile and of the tensor, and the outer strides.
TILES = [
    (0, [700], [650], []),
    (1, [32, 20], [27, 18], [41]),
    (2, [8, 3, 4], [9, 2, 4], [9, 100]),
    (3, [2, 2, 3, 2, 2], [2, 2, 2, 2, 1], [3, 7, 30, 70]),
]
PADDED = 1 << 20 | 3 << 22 | 1 << 25  # Two dwords after each 16.


@pytest.mark.parametrize("tile", TILES, ids=str)
@pytest.mark.parametrize(
    ("mnemonic", "options"),
    [("tensor_load_to_lds", 0), ("tensor_load_to_lds", PADDED), ("tensor_store_from_lds", 0)],
)
def test_tensor_copy(mnemonic, options, tile):
    """What lies outside the tensor reads as zero, and is not stored. EXEC does not count."""
    (shift, sizes, tensor, strides), before = tile, waves()
    before.exec = 0x10
    describe_tile(before, *tile, options)
    index = np.indices(sizes[::-1]).reshape(len(sizes), -1)[::-1].T
    is_within = (index < tensor).all(axis=1).repeat(1 << shift)
    in_memory = byte_addresses(8 + (index @ [1, *strides] << shift), 1 << shift).ravel()
    in_lds = np.arange(len(in_memory))
    in_lds += 64 + in_lds // 64 * 8 * bool(options)
    expected = before.copy()
    if "load" in mnemonic:
        expected.lds[0, in_lds] = before.memory[0, in_memory] * is_within
    else:
        expected.memory[0, in_memory[is_within]] = before.lds[0, in_lds[is_within]]
    check(
        program(f"{mnemonic} s[0:3], s[4:11]" + ", s[12:15], s[16:19]" * (len(sizes) > 2)), before, expected
    )


LOAD_TENSOR = "tensor_load_to_lds s[0:3], s[4:11], s[12:15], s[16:19]"


def test_a_tensor_arrives_at_its_barrier_once():
    before = waves()
    describe_tile(before, 0, [700], [700], [], options=1 << 18 | 2 << 32)
    before.lds[0, 16:24] = barrier_in_lds(1, 5, 5)
    expected = before.copy()
    expected.lds[0, 16:24], expected.lds[0, 64:764] = barrier_in_lds(1, 4, 5), before.memory[0, 8:708]
    check(program(LOAD_TENSOR), before, expected)


@pytest.mark.parametrize("index_type", [np.uint16, np.uint32])
def test_gather_and_scatter(index_type):
    """The rows are listed where the outer dimensions would be. Row 30 is outside the tensor."""
    rows, before = np.array([3, 0, 30, 9, 4, 11, 1], index_type), waves()
    describe_tile(before, 1, [10, len(rows)], [10, 12], [16])
    before.sgpr[0, 0] |= np.uint32(1 << 31 | (index_type is np.uint32) << 30)
    before.sgpr[0, 12:20].view(index_type)[: len(rows)] = rows
    in_memory, is_within = byte_addresses(8 + 32 * rows.astype(int), 20).ravel(), (rows < 12).repeat(20)
    gathered, scattered = before.copy(), before.copy()
    gathered.lds[0, 64:204] = before.memory[0, in_memory] * is_within
    scattered.memory[0, in_memory[is_within]] = before.lds[0, 64:204][is_within]
    check(program(LOAD_TENSOR), before, gathered)
    check(program(LOAD_TENSOR.replace("load_to", "store_from")), before, scattered)


def test_iteration():
    """Three times two rows of four dwords. Dimension 3 has the steps: 10 in LDS, and 50 in memory."""
    before = waves()
    describe_tile(before, 2, [4, 2, 0, 3 - 1], [4, 2, 0, 10], [7, 0, 50], options=1 << 19)
    expected = before.copy()
    for turn, row in itertools.product(range(3), range(2)):
        target, source = 64 + 40 * turn + 16 * row, 8 + 200 * turn + 28 * row
        expected.lds[0, target : target + 16] = before.memory[0, source : source + 16]
    check(program(LOAD_TENSOR), before, expected)


@pytest.mark.parametrize(
    "line",
    [
        "v_cvt_scale_pk8_f16_fp8 v[0:3], v[4:5], v6 scale_sel:12",
        "v_swmmac_f32_16x16x64_f16 v[0:7], v[8:15], v[16:31], v32 index_key:1",
    ],
)
def test_what_the_manual_reserves_is_refused(line):
    before = waves(vgprs=36)
    check(program(line), before, before, stop=Stop.ILLEGAL)
