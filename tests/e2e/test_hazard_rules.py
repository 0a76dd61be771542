"""The rules of hazards, through `morgana disasm --hazards`. The numbers are the manuals' and LLVM's."""

import json

import pytest
from harness import in_sdk, morgana
from machine_code import CDNA, GFX12, RDNA

F16 = "v_mfma_f32_16x16x16f16 v[0:3], v[40:41], v[42:43], v[4:7]"
F16_SMALL = "v_mfma_f32_4x4x4f16 v[0:3], v[40:41], v[42:43], v[4:7]"
F16_LARGE = "v_mfma_f32_32x32x4f16 v[0:31], v[40:41], v[42:43], 0"
F32 = "v_mfma_f32_16x16x4f32 v[0:3], v40, v41, 0"
F64 = "v_mfma_f64_16x16x4f64 v[0:7], v[40:41], v[42:43], 0"
F64_SMALL = "v_mfma_f64_4x4x4f64 v[0:1], v[40:41], v[42:43], 0"
FP8 = "v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[40:47], v[48:55], 0"
FP4 = "v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[40:43], v[48:51], 0 cbsz:4 blgp:4"
READ, WRITE, STORE = "v_add_f32 v60, v0, v61", "v_mov_b32 v0, v61", "ds_write_b32 v60, v0"
DPP = "v_mov_b32_dpp v60, v0 row_shr:1"
ABSENT = None

# The first instruction, the second, and the wait states between them on gfx90a, gfx942 and gfx950.
CERTAIN = [
    ("s_setreg_b32 hwreg(HW_REG_MODE), s0", "s_getreg_b32 s1, hwreg(HW_REG_MODE)", 2, 2, 2),
    ("s_setreg_b32 hwreg(HW_REG_MODE), s0", "s_getreg_b32 s1, hwreg(HW_REG_HW_ID)", 0, 0, 0),
    ("s_mov_b32 m0, s0", "s_sendmsg sendmsg(MSG_INTERRUPT)", 1, 1, 1),
    ("s_mov_b32 m0, s0", "s_movrels_b32 s1, s2", 1, 1, 1),
    ("s_mov_b32 m0, s0", "ds_write_addtid_b32 v0", 1, 1, 1),
    ("v_readfirstlane_b32 s4, v0", "global_load_dword v1, v2, s[4:5]", 5, 5, 5),
    ("v_readfirstlane_b32 s4, v0", "s_load_dword s0, s[4:5], 0", 0, 0, 0),
    ("v_readfirstlane_b32 s4, v0", "v_readlane_b32 s0, v1, s4", 4, 4, 4),
    ("v_cmp_eq_u32 vcc, v0, v1", "v_div_fmas_f32 v2, v3, v4, v5", 4, 4, 4),
    ("v_cmp_eq_u32 vcc, v0, v1", "v_mov_b32 v2, src_vccz", 5, 5, 5),
    ("v_cmp_eq_u32 vcc, v0, v1", "v_cndmask_b32 v2, v3, v4, vcc", 0, 0, 0),
    ("v_cmpx_eq_u32 vcc, v2, v3", DPP, 5, 5, 5),
    ("v_cmpx_eq_u32 vcc, v2, v3", "v_readlane_b32 s0, v1, 0", 0, 4, 4),
    ("v_cmpx_eq_u32 vcc, v2, v3", F32, 4, 4, 4),
    (WRITE, DPP, 2, 2, 2),
    (WRITE, "v_readlane_b32 s0, v0, 0", 0, 1, 1),
    (WRITE, "v_mfma_f32_16x16x4f32 v[4:7], v0, v1, 0", 2, 2, 2),
    (WRITE, READ, 0, 0, 0),
    ("v_exp_f32 v0, v1", READ, 0, 1, 1),
    ("v_exp_f32 v0, v1", "v_log_f32 v1, v0", 0, 0, 0),
    ("v_mov_b32_sdwa v0, v1 dst_sel:WORD_1", READ, 0, 1, 1),
    ("global_store_dwordx4 v[4:5], v[0:3], off", WRITE, 1, 2, 2),
    ("global_store_dwordx2 v[4:5], v[0:1], off", WRITE, 0, 0, 0),
    ("buffer_store_dwordx4 v[0:3], off, s[0:3], s4", WRITE, 0, 0, 0),
    ("v_dot4_i32_i8 v0, v1, v2, v3", READ, 3, 3, 3),
    ("v_dot4_i32_i8 v0, v1, v2, v3", "v_dot4_i32_i8 v0, v1, v2, v0", 0, 0, 0),
    ("v_dot4_i32_i8 v0, v1, v2, v3", "global_store_dword v[4:5], v0, off", 3, 3, 3),
    (F16, READ, 11, 7, 8),
    (F16, WRITE, 11, 7, 8),
    (F16, STORE, 11, 7, 8),
    (F16, "v_mov_b32 v4, v61", 7, 3, 3),
    (F16, "v_mfma_f32_16x16x16f16 v[8:11], v[0:1], v[42:43], 0", 11, 7, 8),
    (F16, "v_mfma_f32_16x16x16f16 v[0:3], v[40:41], v[42:43], v[0:3]", 0, 0, 0),
    (F16, "v_mfma_f32_16x16x16f16 v[8:11], v[40:41], v[42:43], v[2:5]", 8, 5, 6),
    (F16_SMALL, READ, 5, 5, 5),
    (F16_LARGE, READ, 19, 19, 20),
    (F32, READ, 11, 10, 10),
    (F64, READ, 11, 11, 19),
    (F64, STORE, 18, 18, 18),
    (F64_SMALL, READ, 6, 6, 6),
    (F64_SMALL, STORE, 9, 9, 9),
    (FP8, READ, ABSENT, ABSENT, 12),
    (FP4, READ, ABSENT, ABSENT, 8),
]

# aiter's assembly breaks the first four and llama.cpp's the fifth, and only LLVM keeps to the others.
DOUBTFUL = [
    ("s_mov_b32 m0, s0", "buffer_load_dword v0, s[4:7], 0 offen lds", 1, 1, 1),
    ("v_readlane_b32 s4, v0, 0", "v_mov_b32 v1, s4", 0, 2, 2),
    ("v_mov_b32 v0, -1", DPP, 2, 2, 2),
    (WRITE, "v_permlane32_swap_b32 v0, v1", ABSENT, ABSENT, 2),
    ("v_dot2_f32_f16 v0, v1, v2, v0", "ds_bpermute_b32 v4, v5, v0", 3, 3, 3),
    (WRITE, "v_add_f32_dpp v2, v1, v0 row_shr:1", 2, 2, 2),
    (WRITE, "v_readfirstlane_b32 s0, v0", 0, 1, 1),
]


def nops(count):
    return [f"s_nop {min(count - done, 16) - 1}" for done in range(0, count, 16)]


def hazards_in(directory, target, functions):
    """The hazards of each function, which is a list of lines."""
    source = "".join(
        f".type f{n},@function\nf{n}:\n" + "\n".join(lines) + "\ns_endpgm\n"
        for n, lines in enumerate(functions)
    )
    path = directory / "functions.o"
    in_sdk(
        "llvm-mc",
        "-triple=amdgcn-amd-amdhsa",
        f"-mcpu={target}",
        *["-mattr=+real-true16"] * (target in GFX12),
        "-filetype=obj",
        "-o",
        path,
        input=source,
    )
    done = morgana("disasm", "--hazards", "--json", path, status=None)
    found = {function["name"]: function["hazards"] for function in json.loads(done.stdout)["functions"]}
    assert done.returncode == any(hazard["certain"] for hazards in found.values() for hazard in hazards)
    return [found.get(f"f{n}", []) for n in range(len(functions))]


def verdicts(directory, target, functions):
    """For each function: True for a certain hazard, False for a doubtful one, and None for none."""
    return [
        max((h["certain"] for h in found), default=None) for found in hazards_in(directory, target, functions)
    ]


@pytest.mark.parametrize("target", CDNA)
@pytest.mark.parametrize("certain", [True, False], ids=["certain", "doubtful"])
def test_each_rule_needs_exactly_its_wait_states(target, certain, tmp_path):
    rows = [
        (first, second, counts[CDNA.index(target)]) for first, second, *counts in (DOUBTFUL, CERTAIN)[certain]
    ]
    rows = [row for row in rows if row[2] is not ABSENT]
    functions = [
        [first, *nops(gap), second]
        for first, second, needed in rows
        for gap in (0, max(needed - 1, 0), needed)
    ]
    found = hazards_in(tmp_path, target, functions)
    for n, row in enumerate(rows):
        adjacent, one_short, enough = found[3 * n : 3 * n + 3]
        assert enough == [], row
        if row[2]:
            assert [hazard["certain"] for hazard in adjacent] == [certain], row
            assert adjacent[0]["message"].endswith(f" {row[2]}"), row
            assert [hazard["advice"] for hazard in one_short] == ["put `s_nop 0` between them"], row


def test_only_a_gap_that_nothing_could_fill_is_certain(tmp_path):
    other = "v_mov_b32 v50, v51"
    gaps = {
        (other,): True,
        ("s_nop 4",): True,
        ("s_nop 5",): False,
        (other,) * 3: False,
        (other,) * 7: None,
        ("s_waitcnt lgkmcnt(0)",): False,
        ("s_barrier",): False,
        ("v_pk_add_f32 v[50:51], v[52:53], v[54:55]",): False,
        ("v_mfma_f32_32x32x4f16 a[0:31], v[40:41], v[42:43], 0", "s_nop 2"): None,
    }
    assert verdicts(tmp_path, "gfx942", [[F16, *gap, READ] for gap in gaps]) == list(gaps.values())


def test_a_store_that_was_awaited_has_read_its_data(tmp_path):
    store = "global_store_dwordx4 v[4:5], v[0:3], off"
    functions = [[store, f"s_waitcnt {count}", WRITE] for count in ("vmcnt(0)", "vmcnt(16)", "lgkmcnt(0)")]
    assert verdicts(tmp_path, "gfx942", functions) == [None, False, False]


def test_every_path_is_searched(tmp_path):
    paths = {
        (F16_LARGE, "s_cbranch_scc0 1", "s_endpgm", READ): True,
        (F16_LARGE, "s_cbranch_scc0 2", "s_nop 15", "s_nop 1", READ): True,
        (F16_LARGE, "s_cbranch_scc0 0", "s_nop 15", "s_nop 1", READ): None,
        (F16_LARGE, "s_branch 1", READ): None,
        (READ, "s_nop 1", F16_LARGE, "s_cbranch_scc0 -5"): True,
        (F16_LARGE, "s_setpc_b64 s[0:1]", READ): None,
    }
    assert verdicts(tmp_path, "gfx942", list(paths)) == list(paths.values())


@pytest.mark.parametrize("target", RDNA[:3])
def test_rdna_counts_vector_instructions(target, tmp_path):
    a, b, result = (f"v[{n}:{n + (3 if target in GFX12 else 7)}]" for n in (8, 16, 0))
    first = f"v_wmma_f32_16x16x16_f16 v[0:7], {a}, {b}, v[0:7]"
    second = f"v_wmma_f32_16x16x16_f16 v[24:31], {result}, {b}, v[24:31]"
    functions = {
        (first, second): True,
        (first, "s_nop 7", second): True,
        (first, "v_nop", second): None,
        (first, first): None,
        (WRITE, DPP): None,
        ("v_rcp_f32 v0, v1", READ): False if target == "gfx1100" else None,
        ("v_sqrt_f16 v0.l, v1.l", "v_add_f16 v2.l, v0.h, v1.l"): None,
        ("v_rcp_f32 v0, v1", "s_waitcnt_depctr 0xfff", READ): None,
    }
    assert verdicts(tmp_path, target, list(functions)) == list(functions.values())


def test_gfx1250_runs_vector_instructions_beside_a_wmma(tmp_path):
    dense = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]"
    integer = "v_wmma_i32_16x16x64_iu8 v[0:7], v[8:15], v[16:23], v[0:7]"
    sparse = "v_swmmac_f32_16x16x64_f16 v[0:7], v[8:15], v[16:31], v32"
    as_factor = "v_wmma_f32_16x16x32_f16 v[24:31], v[0:7], v[16:23], 0"
    needs = {
        (dense, READ): 4,
        (dense, WRITE): 4,
        (dense, as_factor): 5,
        (integer, READ): 8,
        (sparse, READ): 2,
    }
    functions = {(first, *["v_nop"] * count, second): None for (first, second), count in needs.items()}
    functions |= dict.fromkeys(needs, True) | {
        (dense, *["v_nop"] * 3, READ): True,
        (dense, "s_nop 7", READ): True,
        (dense, dense): None,
        (dense, "v_mov_b32 v8, v61"): False,
        (dense, "s_set_vgpr_msb 1", READ): None,  # It reads v256.
        ("v_wmma_f32_16x16x4_f32 v[0:7], v[8:9], v[16:17], 0", READ): None,
        ("v_rcp_f32 v0, v1", READ): False,
    }
    assert verdicts(tmp_path, "gfx1250", list(functions)) == list(functions.values())


def test_the_listing_shows_both_instructions_and_the_remedy(tmp_path):
    hazards_in(tmp_path, "gfx950", [[READ], [F16_LARGE, "s_nop 0", READ]])
    assert morgana("disasm", "--hazards", tmp_path / "functions.o", status=1).stdout.splitlines() == [
        "gfx950 f1:",
        "  v0 is read 1 wait state after it is written, and the GPU needs 20",
        "         8: v_mfma_f32_32x32x4_2b_f16 v[0:31], v[40:41], v[42:43], 0",
        "        14: v_add_f32_e32 v60, v0, v61",
        "    put `s_nop 15` and `s_nop 2` between them",
    ]
    assert (
        morgana("disasm", "--hazards", "-f", "f0", tmp_path / "functions.o").stdout
        == "no hazard in 1 function\n"
    )
