"""Moves between lanes and register files, and every pattern of DPP and SDWA."""

import itertools
from dataclasses import replace

import forms
import numpy as np
import pytest
import vector
from assembler import CDNA, EVERY_RDNA, GFX1250, RDNA4_32, RDNA4_64, RDNA32, RDNA64, WAVE32, WAVE64, Program
from claims import on_each
from machine import LANE, LANES, M0, Waves, check
from values import exec_masks, generator
from vector import Op

COUNT = 12
EACH_WAVE = np.arange(COUNT)


def waves(vgprs=4, accs=0, architecture=CDNA):
    before = Waves(COUNT, vgprs, accs, architecture=architecture)
    before.exec = exec_masks(COUNT, generator())
    return before


def from_lanes(before, register, origin):
    """The register in the lanes `origin`, or 0 where these are off."""
    origin = np.broadcast_to(origin, (COUNT, LANES))
    return np.take_along_axis(before.vgpr[:, register] * before.active, origin, axis=1)


@pytest.mark.executes("v_readfirstlane_b32 v_readlane_b32 v_writelane_b32")
def test_single_lanes_whatever_exec_is():
    text = """
        v_readfirstlane_b32 s0, v0
        v_readlane_b32 s1, v1, s4
        v_readlane_b32 s2, v1, 63
        v_writelane_b32 v2, s5, m0
        v_writelane_b32 v3, -7, 33"""
    for program in (Program(text, WAVE64), Program(text, WAVE32)):
        before, lanes = waves(architecture=program.architecture), program.architecture.lanes
        expected = before.copy()
        expected.sgpr[:, 0] = before.vgpr[EACH_WAVE, 0, before.active.argmax(axis=1)]
        expected.sgpr[:, 1] = before.vgpr[EACH_WAVE, 1, before.sgpr[:, 4] % lanes]
        expected.sgpr[:, 2] = before.vgpr[:, 1, 63 % lanes]
        expected.vgpr[EACH_WAVE, 2, before.sgpr[:, M0] % lanes] = before.sgpr[:, 5]
        expected.vgpr[:, 3, 33 % lanes] = 2**32 - 7
        check(program, before, expected)


@pytest.mark.executes("v_swap_b32")
def test_swap():
    before = waves()
    expected = before.copy()
    expected.write(0, before.vgpr[:, 3])
    expected.write(3, before.vgpr[:, 0])
    check(Program("v_swap_b32 v0, v3", WAVE64), before, expected)


@pytest.mark.parametrize("encoding", ["_e32", "_e64"])
@pytest.mark.parametrize(
    ("mnemonic", "distance"), [("v_permlane16_swap_b32", 16), ("v_permlane32_swap_b32", 32)]
)
def test_swap_of_rows(mnemonic, distance, encoding):
    """The destination's odd rows change places with the source's even ones."""
    before = waves()
    before.exec = before.exec & 0xFFFF | (before.exec & 0xFFFF) * 0x1_0001_0001_0000
    expected, odd = before.copy(), LANE & distance != 0
    expected.write(0, before.vgpr[:, 1, LANE ^ distance], where=odd & before.active)
    expected.write(1, before.vgpr[:, 0, LANE ^ distance], where=~odd & before.active)
    check(Program(f"{mnemonic}{encoding} v0, v1"), before, expected)
    if distance == 16:
        before.architecture, expected.vgpr[..., 32:] = GFX1250, before.vgpr[..., 32:]
        check(Program(f"{mnemonic}{encoding} v0, v1", GFX1250.targets), before, expected)


@pytest.mark.executes("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32")
def test_accumulation_registers_are_a_file_of_their_own():
    program = Program("""
        v_accvgpr_read_b32 v0, a255
        v_accvgpr_write_b32 a0, v255
        v_accvgpr_write_b32 a1, s3
        v_accvgpr_write_b32 a2, 1.0
        v_accvgpr_mov_b32 a254, a3""")
    before = waves(vgprs=256, accs=256)
    expected = before.copy()
    expected.write(0, before.acc[:, 255])
    for index, value in {
        0: before.vgpr[:, 255],
        1: before.sgpr[:, 3:4],
        2: 0x3F800000,
        254: before.acc[:, 3],
    }.items():
        np.copyto(expected.acc[:, index], value, where=before.active)
    check(program, before, expected)


@pytest.mark.executes("v_pk_mov_b32")
def test_move_of_a_pair():
    choices = list(itertools.product(["v[0:1]", "s[0:1]"], range(2), range(2)))
    programs = [Program(f"v_pk_mov_b32 v[2:3], {first}, v[2:3] op_sel:[{i},{j}]") for first, i, j in choices]
    before = waves()
    for (first, i, j), program in zip(choices, programs, strict=True):
        expected = before.copy()
        expected.write(2, before.vgpr[:, i] if first[0] == "v" else before.sgpr[:, i, None])
        expected.write(3, before.vgpr[:, 2 + j])
        check(program, before, expected)


def test_move_of_a_pair_takes_a_constant_as_f32():
    before = waves()
    expected = before.copy()
    expected.write(2, 0x3F80_0000)
    expected.write(3, 0xC000_0000)
    check(Program("v_pk_mov_b32 v[2:3], 1.0, -2.0"), before, expected)


def check_forms(op, varied):
    programs, rng = (
        [Program(forms.text(op, form), form.architecture.targets[-1:]) for form in varied],
        generator(op.name),
    )
    for form, program in zip(varied, programs, strict=True):
        vector.verify(op, form, program, vector.inputs(op, form, 6, rng))


@pytest.mark.parametrize("architecture", [CDNA, RDNA32, RDNA64], ids=["cdna", "wave32", "wave64"])
def test_every_dpp_control(architecture):
    op, rdna = Op("v_sub_u32", "u32 u32 u32", lambda _, a, b: a - b), architecture.rdna
    settings = [
        (15, 15, True, False),
        (15, 15, True, rdna),
        (0b1010, 0b0110, True, False),
        (0b1101, 0b1001, False, rdna),
    ]
    settings.append((15, 15, False, False))
    every = {
        forms.Dpp(control, *setting)
        for control in forms.dpp_controls(rdna)
        for setting in settings[: 2 if "dpp8" in control else None]
    }
    check_forms(op, [replace(forms.plain(op, "_dpp", architecture), dpp=dpp) for dpp in sorted(every)])


def test_every_sdwa_selector():
    op = Op("v_sub_u32", "u32 u32 u32", lambda _, a, b: a - b)
    fields = forms.SDWA_FIELDS
    every = [forms.Sdwa(pair, sign_extend=n) for pair in itertools.product(fields, fields) for n in (1, 2)]
    every += [forms.Sdwa(("DWORD", "DWORD"), *to) for to in itertools.product(fields, forms.SDWA_UNUSED)]
    check_forms(op, [replace(forms.plain(op, "_sdwa"), sdwa=sdwa) for sdwa in every])


def test_dpp_makes_a_prefix_sum():
    """The scan that compilers emit, judged by its result rather than by the model of DPP."""
    steps = [f"row_shr:{n} bound_ctrl:1" for n in (1, 2, 4, 8)]
    steps += ["row_bcast:15 row_mask:0xa", "row_bcast:31 row_mask:0xc"]
    before = Waves(2, vgprs=1)
    expected = before.copy()
    expected.write(0, before.vgpr[:, 0].cumsum(axis=1))
    check(Program("\n".join(f"v_add_u32_dpp v0, v0, v0 {step}" for step in steps)), before, expected)


@pytest.mark.parametrize("mnemonic", ["ds_bpermute_b32", "ds_permute_b32"])
def test_permute_needs_no_lds(mnemonic):
    """On RDNA 3 it stays within 32 lanes, in wave64 too."""
    for architecture in (CDNA, *EVERY_RDNA):
        before, reach = waves(architecture=architecture), 32 if architecture == RDNA64 else architecture.lanes
        before.vgpr[0, 0] = 4 * generator().permutation(LANES)
        expected = before.copy()
        partner = LANE // reach * reach + (before.vgpr[:, 0].astype(np.int64) + 20) // 4 % reach
        received = np.zeros((COUNT, LANES), np.uint32)
        for wave, lane in np.argwhere(before.active):
            received[wave, partner[wave, lane]] = before.vgpr[wave, 1, lane]
        expected.write(1, from_lanes(before, 1, partner) if mnemonic == "ds_bpermute_b32" else received)
        check(Program(f"{mnemonic} v1, v0, v1 offset:20", architecture.targets), before, expected)


@on_each(EVERY_RDNA)
@pytest.mark.parametrize(("mnemonic", "across"), [("v_permlane16_b32", 0), ("v_permlanex16_b32", 16)])
def test_permute_within_or_across_rows(mnemonic, across, architecture):
    """op_sel says whether a lane that is off can be read, and if not, whether it gives 0."""
    text = mnemonic + " v1, v1, s0, s1 op_sel:[{},{}]"
    programs = {bits: Program(text.format(*bits), architecture.targets) for bits in ((0, 0), (0, 1), (1, 0))}
    before = waves(architecture=architecture)
    selectors = before.pair(0)[:, None] >> (4 * (LANE % 16)).astype(np.uint64) & 15
    origin = (LANE & 48 ^ across) + selectors.astype(np.int64)
    for (fetch_inactive, bound_control), program in programs.items():
        readable = np.take_along_axis(before.active, origin, axis=1) | bool(fetch_inactive)
        expected = before.copy()
        values = np.take_along_axis(before.vgpr[:, 1], origin, axis=1) * readable
        expected.write(1, values, where=before.active & (readable | bool(bound_control)))
        check(program, before, expected)


@on_each([RDNA4_32, RDNA4_64])
@pytest.mark.parametrize(("mnemonic", "across"), [("v_permlane16_var_b32", 0), ("v_permlanex16_var_b32", 16)])
def test_permute_by_each_lanes_own_selector(mnemonic, across, architecture):
    before = waves(architecture=architecture)
    expected = before.copy()
    expected.write(1, from_lanes(before, 1, (LANE & 48 ^ across) + before.vgpr[:, 2] % 16))
    check(Program(f"{mnemonic} v1, v1, v2 op_sel:[0,1]", architecture.targets), before, expected)


@on_each([RDNA4_32, RDNA4_64], "ds_bpermute_fi_b32")
def test_permute_that_reads_lanes_that_are_off(architecture):
    before = waves(architecture=architecture)
    expected = before.copy()
    partner = (before.vgpr[:, 0].astype(np.int64) + 20) // 4 % architecture.lanes
    expected.write(1, np.take_along_axis(before.vgpr[:, 1], partner, axis=1))
    check(Program("ds_bpermute_fi_b32 v1, v0, v1 offset:20", architecture.targets), before, expected)


@on_each(EVERY_RDNA, "v_permlane64_b32")
def test_swap_of_wave_halves_does_nothing_in_wave32(architecture):
    before = waves(architecture=architecture)
    expected = before.copy()
    expected.write(1, before.vgpr[:, 1, LANE ^ architecture.lanes - 32])
    check(Program("v_permlane64_b32 v1, v1", architecture.targets), before, expected)


@pytest.mark.executes("v_swap_b16")
def test_swap_of_register_halves():
    before = waves(architecture=RDNA32)
    expected = before.copy()
    a, b, c = (before.vgpr[:, n] for n in range(3))
    for index, value in enumerate((a & 0xFFFF | b << 16, b & 0xFFFF_0000 | a >> 16, c << 16 | c >> 16)):
        expected.write(index, value)
    check(Program("v_swap_b16 v0.h, v1.l\nv_swap_b16 v2.l, v2.h", WAVE32), before, expected)


# M0, and how far it moves the destination and the source.
INDEXED_MOVES = {"v_movreld_b32": (5, 5, 0), "v_movrels_b32": (5, 0, 5), "v_movrelsd_b32": (5, 5, 5)}
INDEXED_MOVES |= dict.fromkeys(("v_movrelsd_2_b32", "v_swaprel_b32"), (0xFC03_FC06, 3, 6))


@pytest.mark.parametrize("mnemonic", INDEXED_MOVES)
def test_indexed_move(mnemonic):
    before = waves(vgprs=10, architecture=RDNA32)
    before.sgpr[:, M0], to, source = INDEXED_MOVES[mnemonic]
    expected = before.copy()
    expected.write(1 + to, before.vgpr[:, 2 + source])
    if "swap" in mnemonic:
        expected.write(2 + source, before.vgpr[:, 1 + to])
    check(Program(f"{mnemonic} v1, v2", WAVE32), before, expected)


def _swizzles():
    half, within = LANE & 32, LANE & 31
    reversed_bits = np.array([int(f"{lane:05b}"[::-1], 2) for lane in within])
    patterns = {"swizzle(QUAD_PERM,3,0,0,2)": LANE & ~3 | np.array([3, 0, 0, 2])[LANE & 3]}
    patterns['swizzle(BITMASK_PERM,"01pip")'] = half | 8 | (LANE & 7 ^ 2)
    patterns |= {f"swizzle(SWAP,{n})": LANE ^ n for n in (1, 4, 16)}
    patterns |= {f"swizzle(REVERSE,{n})": LANE ^ n - 1 for n in (2, 8, 32)}
    patterns |= {f"swizzle(BROADCAST,{n},1)": LANE // n * n + 1 for n in (2, 8, 32)}
    patterns |= {
        "swizzle(ROTATE,0,5)": half | (within + 5) % 32,
        "swizzle(ROTATE,1,5)": half | (within - 5) % 32,
    }
    patterns |= {"swizzle(FFT,0)": half | reversed_bits, "swizzle(FFT,31)": LANE}
    return patterns | {"swizzle(FFT,16)": LANE & 48 | reversed_bits >> 1}


SWIZZLES = _swizzles()


@pytest.mark.executes("ds_swizzle_b32")
@pytest.mark.parametrize(
    ("pattern", "program"),
    [(p, Program(f"ds_swizzle_b32 v1, v1 offset:{p}", WAVE64)) for p in SWIZZLES],
    ids=list(SWIZZLES),
)
def test_swizzle(pattern, program):
    before = waves()
    expected = before.copy()
    expected.write(1, from_lanes(before, 1, SWIZZLES[pattern]))
    check(program, before, expected)


def test_a_source_beside_dpp_sees_all_of_exec():
    """The last lane of each row has no neighbour, and is turned off."""
    before = Waves(vgprs=2)
    before.write(0, 0)
    expected = before.copy()
    expected.write(1, 0xFFFF_FFFF, where=LANE % 16 < 15)
    check(Program("v_or_b32_e64_dpp v1, v0, exec_lo row_shl:1", ("gfx1151w64",)), before, expected)
