"""One worked case for each entry of docs/errata.md."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from assembler import TARGETS, Program
from harness import ROOT
from machine import DX10_CLAMP, FLUSH_BOTH, IEEE, PAGE, Mapping, Waves, mode, run

BASE = 0x10000
ONE, TWO, INFINITY, NEGATIVE_ZERO = 0x3F80_0000, 0x4000_0000, 0x7F80_0000, 0x8000_0000
GFX950 = ("gfx950",)
FLUSHING = mode(denorm32=FLUSH_BOTH, flags=0)


class Case(NamedTuple):
    """Lane 0's v0 and up before, and its v4 after. s[0:3] is a buffer of 10 bytes that count from 1."""

    entry: str
    text: str
    sources: tuple
    result: int
    mode: int = mode()
    targets: tuple = TARGETS


ATOMIC_SUM = """
    s_mov_b64 exec, 1
    global_store_dword v0, v1, s[0:1]
    global_atomic_add_f32 v0, v1, s[0:1]
    global_load_dword v4, v0, s[0:1]"""
FMAS = "s_mov_b64 vcc, -1\nv_div_fmas_f32 v4, v0, v0, v1"
SCALE_FLAG = "v_div_scale_f32 v4, vcc, v0, v0, v1\nv_mov_b32 v4, vcc_lo"
ROW_BROADCAST = """
    v_mbcnt_lo_u32_b32 v0, -1, 0
    .long 0x7e0202fa, 0xff094200  // v_mov_b32 v1, v0 row_bcast:15
    v_readlane_b32 s4, v1, 20
    v_mov_b32 v4, s4"""
APPEND = "s_mov_b32 m0, {}\nds_write_b32 v0, v1\nds_append v4 offset:4"
# Lane n reads 16 nibbles that are all n % 16, so every column counts from 0 to 15.
TRANSPOSE = """
    v_mbcnt_lo_u32_b32 v1, -1, 0
    v_and_b32 v1, 15, v1
    v_mul_lo_u32 v2, v1, v0
    v_mov_b32 v3, v2
    v_lshlrev_b32 v1, 3, v1
    s_mov_b64 exec, 0xffff
    ds_write_b64 v1, v[2:3]
    s_mov_b64 exec, -1
    ds_read_b64_tr_b4 v[2:3], v1
    v_mov_b32 v4, v3"""
UNALIGNED_PARTS = "s_or_b32 s0, s0, 2\ns_load_dword s4, s[0:1], 2\nv_mov_b32 v4, s4"
SWAPPED = "v_mbcnt_lo_u32_b32 v0, -1, 0\n{}_dpp v4, v0, v0 quad_perm:[1,0,3,2]"
CONSTANT_PAIR = "v_cvt_scalef32_pk_fp8_{} v4, 1.0, v0"
DOT = "v_dot2_f32_f16 v4, v0, v1, 0"
NARROW = "v_cvt_scalef32_pk_fp8_f32 v4, v0, v0, v1"
CASES = [
    Case("div-fmas-scale", FMAS, (0, TWO), 0x6000_0000),
    Case("div-fmas-scale", FMAS, (0, ONE), 0x1F80_0000),
    Case("div-fixup-overflow", "v_div_fixup_f32 v4, v0, -v1, v1", (0x7FC0_0000, ONE), 0xFF80_0000),
    Case("div-scale-zero", SCALE_FLAG, (0, ONE), 0xFFFF_FFFF),
    Case("div-scale-tiny", SCALE_FLAG, (ONE, 0x0080_0000), 0xFFFF_FFFF),
    Case("row-broadcast", ROW_BROADCAST, (), 16, targets=("gfx1151w64",)),
    Case("reversed-dpp", SWAPPED.format("v_subrev_u32"), (), 1),
    Case("reversed-dpp", SWAPPED.format("v_subrev_nc_u32"), (), 1, targets=("gfx1151w64",)),
    Case("reversed-dpp", SWAPPED.format("v_lshlrev_b32"), (), 1),
    Case("reversed-dpp", SWAPPED.format("v_lshlrev_b32"), (), 0, targets=("gfx1151w64",)),
    Case("inline-half", "v_pk_add_f16 v4, 1.0, v0", (0,), 0x3C00),
    Case("inline-half", "v_pk_add_u16 v4, 2.0, v0", (0x0003_0005,), 0x4003_0005),
    Case("mix-rounding", "v_fma_mixlo_f16 v4, v0, 1.0, v1", (0x3F80_1000, 0x3080_0000, 0, 0, 0), 0x3C01),
    Case("d16-load", "global_load_short_d16_hi v4, v0, s[0:1]", (0, 0, 0, 0, 0x5555), 0x0201_0000),
    Case("scalar-offset", "buffer_load_dword v4, off, s[0:3], 8 offset:4", (), 0),
    Case("unaligned-buffer", "buffer_load_dword v4, off, s[0:3], 0 offset:1", (), 0x0504_0302),
    Case("atomic-denormal", ATOMIC_SUM, (0, 3), 0, targets=("gfx90a",)),
    Case("atomic-denormal", ATOMIC_SUM, (0, 3), 6, targets=("gfx942", "gfx950")),
    Case("append-address", APPEND.format(8), (12, 77), 77),
    Case("append-address", APPEND.format(0x10008), (0x1000C, 77), 77, targets=GFX950),
    Case("dot-addend", "v_dot2_f32_bf16 v4, 0, 0, v0 neg_lo:[0,0,1]", (ONE,), 0xBF80_0000, targets=GFX950),
    Case("lds-limit", "s_mov_b32 m0, 0\nds_write_b32 v0, v1\nds_read_b32 v4, v0", (32, 77), 77),
    Case("nan", "v_fma_f32 v4, v0, v1, v2", (ONE, 0x7F80_0001, 0x7FC0_0002), 0x7FC0_0001),
    Case("nan", "v_mul_f32 v4, 0, v0", (INFINITY,), 0xFFC0_0000),
    Case("subtracted-nan", "v_sub_f32 v4, 1.0, v0", (0x7FC0_0001,), 0xFFC0_0001),
    Case("omod", "v_mul_f32 v4, v0, v0 mul:2", (ONE,), ONE),
    Case("omod", "v_mul_f32 v4, v0, v0 mul:2", (ONE,), TWO, FLUSHING),
    Case("omod", "v_mul_f32 v4, 1.0, v0 mul:2", (NEGATIVE_ZERO,), 0, FLUSHING),
    Case("omod", "v_rcp_f32 v4, v0 mul:2", (ONE,), TWO, mode(flags=0)),
    Case("clamp", "v_mul_f32 v4, 1.0, v0 clamp", (NEGATIVE_ZERO,), 0),
    Case("clamp", "v_mul_f32 v4, 1.0, v0 clamp", (0x7FC0_0001,), 0),
    Case("clamp", "v_mul_f32 v4, 1.0, v0 clamp", (0x7FC0_0001,), 0x7FC0_0001, mode(flags=IEEE)),
    Case("transcendental-denormal", "v_sqrt_f32 v4, v0", (0x0040_0000,), 0),
    Case("scalar-address", UNALIGNED_PARTS, (), 0x0403_0201),
    Case("dot-denormal", DOT, (0x8001, 0x0400), 0, targets=("gfx90a",)),
    Case("dot-denormal", DOT, (0x8001, 0x0400), 0xAC80_0000, targets=GFX950),
    Case("converted-constant", CONSTANT_PAIR.format("f16"), (ONE, 0, 0, 0, 0), 0x3838, targets=GFX950),
    Case("converted-constant", CONSTANT_PAIR.format("bf16"), (ONE, 0, 0, 0, 0), 0x3838, targets=GFX950),
    Case("transposing-read", TRANSPOSE, (0x1111_1111,), 0xFEDC_BA98, targets=GFX950),
    Case("signalling-nan", "v_add_f32 v4, 1.0, v0", (0x7F80_0001,), 0x7FC0_0001, mode(flags=DX10_CLAMP)),
    Case("byte-rounding", "v_cvt_pk_u8_f32 v4, v0, 0, 0", (0x3FE0_0000,), 2),
    Case("bf16-denormal", "v_cvt_f32_bf16 v4, v0", (1,), 0, FLUSHING),
    Case("mac-high-half", "v_mac_f16 v4, v0, v0", (0x3C00, 0, 0, 0, 0x5555_3C00), 0x4000),
    Case("conversion-denormal", "v_cvt_scalef32_f32_fp8 v4, v0, v1", (0x30, 1 << 23), 0, FLUSHING, GFX950),
    Case("conversion-denormal", NARROW, (1 << 22, 1 << 23, 0, 0, 0), 0, FLUSHING, GFX950),
    Case("minimum-nan", "v_minimum3_f32 v4, v0, 1.0, 1.0", (0x7FC0_0000,), 0x7FC0_0000, targets=GFX950),
    Case("maximum-tie", "s_max_u32 s4, 5, 5\ns_cselect_b32 s4, 1, 0\nv_mov_b32 v4, s4", (), 1),
    Case("partial-dword", "buffer_load_dword v4, off, s[0:3], 0 offset:8", (), 0),
    Case(
        "colliding-lanes", "v_mbcnt_lo_u32_b32 v1, -1, 0\nds_write_b32 v0, v1\nds_read_b32 v4, v0", (0,), 32
    ),
]


@pytest.mark.parametrize(
    ("case", "program"),
    [(case, Program(case.text, case.targets)) for case in CASES],
    ids=[c.entry for c in CASES],
)
def test_entry(case, program):
    before = Waves(vgprs=5, lds_size=0x10040, mappings=[Mapping(BASE, PAGE)])
    before.mode, before.sgpr[:, :4], before.memory = (
        case.mode,
        (BASE, 0, 10, 0x20000),
        np.arange(1, PAGE + 1) % 256,
    )
    for index, bits in enumerate(case.sources):
        before.write(index, bits)
    assert hex(run(program, before).vgpr[0, 4, 0]) == hex(case.result)


def test_the_page_and_the_cases_have_the_same_entries():
    entries = re.findall(r"^\| `([a-z0-9-]+)` \|", (ROOT / "docs" / "errata.md").read_text(), re.MULTILINE)
    assert entries == list(dict.fromkeys(case.entry for case in CASES))
