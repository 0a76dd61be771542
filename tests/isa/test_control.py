"""Branches, calls, indexed registers, hardware registers, and the reasons for which a wave stops."""

import time

import machine
import numpy as np
import pytest
from assembler import RDNA4_32, RDNA32, WAVE32, WAVE64, Program
from floats import F32
from machine import ALL_LANES, CODE, EXEC, M0, TTMP, Stop, Waves, check, mode, run, run_each


def varied_masks(vgprs=0):
    """Every combination of SCC with VCC and EXEC that are empty, or set in one half only."""
    waves = Waves(18, vgprs)
    masks = np.array([0, 1, 1 << 63], np.uint64)
    waves.scc, waves.vcc, waves.exec = np.arange(18) % 2, np.tile(masks, 6), np.repeat(masks, 6)
    return waves


def cases(programs):
    """Parameters for a test that takes a mnemonic and a program."""
    return pytest.mark.parametrize(("mnemonic", "program"), programs.items(), ids=list(programs))


def instructions(*lines):
    return cases(
        {line.split()[0]: Program(line, machine.targets_with(line.split()[0], WAVE64)) for line in lines}
    )


# No debugger is attached, so the debug conditions are false.
CONDITIONS = {
    "s_branch": lambda w: True,
    "s_cbranch_scc0": lambda w: w.scc == 0,
    "s_cbranch_scc1": lambda w: w.scc == 1,
    "s_cbranch_vccz": lambda w: w.vcc == 0,
    "s_cbranch_vccnz": lambda w: w.vcc != 0,
    "s_cbranch_execz": lambda w: w.exec == 0,
    "s_cbranch_execnz": lambda w: w.exec != 0,
    **{f"s_cbranch_cdbg{which}": lambda w: False for which in ("sys", "user", "sys_or_user", "sys_and_user")},
}
BRANCHES = """
    s_mov_b64 s[0:1], 0
    {0} 1f
    s_mov_b32 s0, 0x12345
    s_branch 1f
    2: s_mov_b32 s1, 1
    s_endpgm
    1: {0} 2b"""


@cases({name: Program(BRANCHES.format(name), WAVE64) for name in CONDITIONS})
def test_branch_forwards_and_backwards(mnemonic, program):
    before = varied_masks()
    expected = before.copy()
    expected.set_pair(0, np.where(CONDITIONS[mnemonic](before), 1 << 32, 0x12345))
    check(program, before, expected)


@pytest.mark.parametrize("name", ["s_cbranch_vccz", "s_cbranch_vccnz", "s_cbranch_execz", "s_cbranch_execnz"])
def test_branch_in_wave32_ignores_the_high_words(name):
    before = varied_masks()
    before.architecture = RDNA32
    expected, narrowed = before.copy(), before.copy()
    narrowed.vcc, narrowed.exec = before.vcc % 2**32, before.exec % 2**32
    expected.set_pair(0, np.where(CONDITIONS[name](narrowed), 1 << 32, 0x12345))
    check(Program(BRANCHES.format(name), WAVE32), before, expected)


def test_branch_at_the_ends_of_its_range():
    program = Program("""
        s_branch 1f
        s_nop 0
        2: s_mov_b32 s0, 7
        s_endpgm
        .fill 32764, 4, 0xffffffff
        1: s_nop 0
        s_branch 2b""")
    before = Waves()
    expected = before.copy()
    expected.sgpr[:, 0] = 7
    check(program, before, expected)


@pytest.mark.parametrize("padding", [1022, 1023])
def test_instruction_across_a_page_of_code(padding):
    before = Waves()
    expected = before.copy()
    expected.sgpr[:, 0] = 0x12345678
    check(Program(f".rept {padding}\ns_nop 0\n.endr\ns_mov_b32 s0, 0x12345678"), before, expected)


@pytest.mark.executes("s_getpc_b64 s_setpc_b64 s_swappc_b64 s_call_b64")
def test_calls_and_returns():
    program = Program(
        """
        s_getpc_b64 s[0:1]
        s_call_b64 s[2:3], 1f
        s_swappc_b64 s[4:5], s[4:5]
        s_endpgm
        1: s_mov_b32 s6, 1
        s_setpc_b64 s[2:3]
        s_mov_b32 s7, 2
        s_setpc_b64 s[4:5]""",
        WAVE64,
    )
    before = Waves()
    before.set_pair(4, CODE + 24)
    expected = before.copy()
    for index, value in {0: CODE + 4, 2: CODE + 8, 4: CODE + 12, 6: 2 << 32 | 1}.items():
        expected.set_pair(index, value)
    check(program, before, expected)


FORK = """
    s_mov_b32 s30, 0
    {}
    v_add_u32 v0, 1, v0
    s_branch 2f
    1: v_add_u32 v0, 2, v0
    2: s_cbranch_join s30"""


@pytest.mark.executes("s_cbranch_join")
@cases(
    {
        "s_cbranch_i_fork": Program(FORK.format("s_cbranch_i_fork s[20:21], 1f")),
        "s_cbranch_g_fork": Program(FORK.format("s_cbranch_g_fork s[20:21], s[22:23]")),
    }
)
def test_fork_runs_the_smaller_side_first(mnemonic, program):
    taken = np.array([0, ALL_LANES, 0xF0, ALL_LANES - 0xF0], np.uint64)
    before = Waves(4, vgprs=1)
    before.set_pair(20, taken)
    before.set_pair(22, CODE + 16)
    expected = before.copy()
    expected.sgpr[:, 30] = 0
    expected.write(0, before.vgpr[:, 0] + 1 + machine.lanes_of(taken))
    for wave, address in ((2, CODE + 8), (3, CODE + 16)):
        stacked = np.array([ALL_LANES - 0xF0, address], np.uint64).view(np.uint32)
        expected.sgpr[wave, 0:4], expected.sgpr[wave, EXEC:] = stacked, stacked[:2]
    check(program, before, expected)


@instructions(
    *("s_nop 3", "s_waitcnt 0", "s_wakeup", "s_setprio 2", "s_incperflevel 1", "s_decperflevel 1"),
    *("s_ttracedata", "s_icache_inv", "s_setkill 0", "v_nop", "v_clrexcp", "ds_nop"),
    *("s_dcache_inv", "s_dcache_wb", "s_dcache_inv_vol", "s_dcache_wb_vol"),
    *("s_dcache_discard s[0:1], 0", "s_dcache_discard_x2 s[0:1], 0"),
    *("s_atc_probe 7, s[0:1], 0", "s_atc_probe_buffer 7, s[0:3], 0"),
    *("s_version 4", "s_clause 1", "s_delay_alu 1", "s_waitcnt_depctr 0", "s_wait_idle", "s_wait_event 0"),
    *(f"s_waitcnt_{counter}cnt null, 0" for counter in ("vs", "vm", "exp", "lgkm")),
    *("s_set_inst_prefetch_distance 1", "s_ttracedata_imm 1", "v_pipeflush", "s_gl1_inv"),
    *(
        "buffer_gl0_inv",
        "buffer_gl1_inv",
        "global_inv scope:SCOPE_DEV",
        "global_wb scope:SCOPE_SYS",
        "global_wbinv",
    ),
    *(
        f"s_wait_{counter}cnt 0"
        for counter in ("load", "store", "sample", "bvh", "exp", "ds", "km", "loadcnt_ds", "storecnt_ds")
    ),
    *(
        f"s_prefetch_{what}"
        for kind in ("inst", "data")
        for what in (f"{kind} s[0:1], 0, s2, 1", f"{kind}_pc_rel 0, s2, 1")
    ),
    *("s_buffer_prefetch_data s[0:3], 0, s4, 1", "s_barrier_signal -1"),
    *("buffer_wbl2", "buffer_invl2", "buffer_inv sc1", "buffer_wbinvl1", "buffer_wbinvl1_vol"),
)
def test_no_visible_effect(mnemonic, program):
    before = Waves(2, vgprs=2, lds_size=64)
    after = check(program, before, before, runs=2)
    assert (after.outcome["executed"] == 2).all()


ENDINGS = ("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done", "s_setkill 1")


@cases({line.split()[0]: Program(f"{line}\ns_mov_b32 s0, 0", WAVE64) for line in ENDINGS})
def test_end(mnemonic, program):
    before = Waves()
    check(program, before, before)


PAUSES = {
    "s_barrier": (Stop.BARRIER, 0),
    "s_barrier_wait -1": (Stop.BARRIER, 0),
    "s_sleep 3": (Stop.SLEEP, 0),
    "s_sleep_var s0": (Stop.SLEEP, 0),
    "s_sendmsg sendmsg(MSG_INTERRUPT)": (Stop.MESSAGE, 1),
    "s_trap 2": (Stop.TRAP, 2),
}


@pytest.mark.parametrize(
    ("mnemonic", "program", "pause"),
    [
        (line.split()[0], Program(f"s_mov_b32 s0, 1\n{line}\ns_mov_b32 s1, 2", WAVE64), PAUSES[line])
        for line in PAUSES
    ],
    ids=list(PAUSES),
)
def test_pause_and_resume(mnemonic, program, pause):
    before = Waves()
    expected = before.copy()
    expected.sgpr[:, 0] = 1
    (outcome,) = check(program, before, expected, stop=pause[0]).outcome
    assert outcome["detail"] == pause[1]
    assert pause[0] != Stop.TRAP or outcome["stop_pc"] == CODE + 4
    expected.sgpr[:, 1] = 2
    check(program, before, expected, runs=2)


@pytest.mark.executes("s_barrier_signal_isfirst")
def test_only_the_first_signal_of_a_barrier_is_told_so():
    before = Waves(4, architecture=RDNA4_32)
    expected = before.copy()
    expected.sgpr[:, 0], expected.scc = 1, 0
    text = "s_barrier_signal_isfirst -1\ns_cselect_b32 s0, 1, 0\ns_barrier_signal_isfirst -1"
    check(Program(text, RDNA4_32.targets), before, expected)


OTHER_BARRIERS = ["s_barrier_signal -2", "s_barrier_signal m0", "s_barrier_wait 1", "s_barrier_init m0"]
OTHER_BARRIERS += ["s_barrier_join 1", "s_barrier_leave", "s_get_barrier_state s0, 1"]


@pytest.mark.parametrize(("mnemonic", "line"), [(line.split()[0], line) for line in OTHER_BARRIERS])
def test_rdna_4_refuses_a_barrier_other_than_the_workgroups(mnemonic, line):
    before = Waves(architecture=RDNA4_32)
    check(Program(line, RDNA4_32.targets), before, before, stop=Stop.ILLEGAL)


GWS = {"init": " v2", "barrier": " v2", "sema_br": " v2", "sema_v": "", "sema_p": "", "sema_release_all": ""}


@cases({f"ds_gws_{name}": Program(f"ds_gws_{name}{data} offset:3 gds", WAVE64) for name, data in GWS.items()})
def test_wave_sync_reports_its_resource_and_value(mnemonic, program):
    before = Waves(vgprs=4)
    before.sgpr[:, M0], before.exec = 5 << 16, 0xF0
    (outcome,) = check(program, before, before, stop=Stop.GWS).outcome
    assert (machine.op_name(outcome["detail"]), outcome["gws_resource"]) == (mnemonic, 8)
    assert "v2" not in program.text or outcome["gws_value"] == before.vgpr[0, 2, 4]


@pytest.mark.parametrize(
    "line", [".long 0xffffffff", "image_load_pck v[0:3], v[0:1], s[0:7] dmask:0xf unorm"]
)
def test_unknown_instruction_stops_the_wave_after_those_before_it(line):
    before = Waves(vgprs=4)
    expected = before.copy()
    expected.sgpr[:, 0] = 1
    (outcome,) = check(Program(f"s_mov_b32 s0, 1\n{line}"), before, expected, stop=Stop.ILLEGAL).outcome
    assert outcome["stop_pc"] == CODE + 4
    assert (
        machine.op_name(outcome["detail"]) == "image_load_pck" if "image" in line else outcome["detail"] == 0
    )


@pytest.mark.parametrize("address", [0x5000, 0x9000])
def test_jump_to_memory_that_is_not_code_faults(address):
    before = Waves(mappings=[machine.Mapping(0x5000, machine.PAGE)])
    before.set_pair(0, address)
    (outcome,) = check(Program("s_setpc_b64 s[0:1]"), before, before, stop=Stop.FAULT).outcome
    assert (outcome["fault_address"], outcome["fault_mapped"]) == (address, address == 0x5000)
    assert outcome["fault_rights"] & machine.EXECUTE


COUNTED_LOOP = Program("""
    s_mov_b32 s0, 0
    1: v_add_u32 v0, s0, v0
    s_add_u32 s0, s0, 1
    s_cmp_lt_u32 s0, 1000
    s_cbranch_scc1 1b""")


def test_budget_interrupts_a_loop_without_changing_its_result():
    before = Waves(vgprs=1)
    expected = before.copy()
    expected.sgpr[:, 0], expected.scc = 1000, 0
    expected.write(0, before.vgpr[:, 0] + sum(range(1000)))
    (outcome,) = check(COUNTED_LOOP, before, expected, budget=500, runs=16).outcome
    assert outcome["executed"] == 4002
    assert 6 <= np.count_nonzero(outcome["stops"] == Stop.BUDGET) <= 9


@instructions(
    "s_movrels_b32 s0, s10",
    "s_movrels_b64 s[0:1], s[10:11]",
    "s_movreld_b32 s10, s0",
    "s_movreld_b64 s[10:11], s[0:1]",
)
def test_indexed_scalar_moves(mnemonic, program):
    before = Waves(3)
    before.sgpr[:, M0] = [0, 2, 88]
    expected = before.copy()
    count = 2 if mnemonic.endswith("64") else 1
    for wave, index in enumerate(10 + before.sgpr[:, M0]):
        to, source = (0, index) if "rels" in mnemonic else (index, 0)
        expected.sgpr[wave, to : to + count] = before.sgpr[wave, source : source + count]
    check(program, before, expected)


INDEXED = """
    s_set_gpr_idx_on s0, {0}
    v_bfi_b32 v0, v1, v2, v3
    s_set_gpr_idx_idx s1
    s_set_gpr_idx_mode {1}
    v_bfi_b32 v1, v2, s2, v4
    s_set_gpr_idx_off
    v_mov_b32 v2, v5"""


@pytest.mark.executes("s_set_gpr_idx_on s_set_gpr_idx_idx s_set_gpr_idx_mode s_set_gpr_idx_off")
@pytest.mark.parametrize(
    ("which", "program"), [(n, Program(INDEXED.format(n, 15 - n))) for n in (1, 2, 4, 8, 15)]
)
def test_indexed_vector_registers(which, program):
    before = Waves(2, vgprs=16)
    before.sgpr[:, 0:2] = [0x105, 0x209]
    before.exec = [ALL_LANES, 0xFF00FF]
    expected = before.copy()
    for flags, index, operands in ((which, 5, (1, 2, 3, 0)), (15 - which, 9, (2, None, 4, 1))):
        *sources, to = (None if r is None else r + index * (flags >> n & 1) for n, r in enumerate(operands))
        a, b, c = (expected.sgpr[:, 2:3] if r is None else expected.vgpr[:, r] for r in sources)
        expected.write(to, a & b | ~a & c)
    expected.write(2, expected.vgpr[:, 5])
    expected.sgpr[:, M0] = before.sgpr[:, M0] & 0xFFFF_0F00 | 15 - which << 12 | 9
    check(program, before, expected)


def test_an_indexed_accumulator_moves_with_its_destination():
    before = Waves(vgprs=3)
    for register, value in enumerate((3.0, 100.0, 5.0)):
        before.write(register, np.float32(value).view(np.uint32))
    program = Program("s_mov_b32 s0, 1\ns_set_gpr_idx_on s0, gpr_idx(DST)\nv_fmac_f32 v1, v0, v0")
    assert (run(program, before).vgpr[0, 2].view(np.float32) == 14).all()


@pytest.mark.executes("s_setvskip")
def test_vskip_passes_over_vector_instructions_only():
    program = Program("""
        s_setvskip s0, 4
        v_mov_b32 v0, 1
        ds_write_b8 v1, v1
        s_mov_b32 s1, 2
        s_setvskip 0, 0
        v_mov_b32 v1, 3""")
    before = Waves(2, vgprs=2, lds_size=64)
    before.sgpr[:, 0], before.vgpr[:, 1] = [0x10, 0xEF], 9
    expected = before.copy()
    expected.vgpr[1, 0], expected.lds[1, 9], expected.sgpr[:, 1], expected.vgpr[:, 1] = 1, 9, 2, 3
    check(program, before, expected)


MODE_FIELDS = [(0, 2), (2, 2), (4, 4), (0, 10), (9, 1), (23, 1)]


@pytest.mark.executes("s_getreg_b32 s_setreg_b32 s_setreg_imm32_b32")
def test_fields_of_mode():
    text = "s_getreg_b32 s1, {0}\ns_setreg_b32 {0}, s0\ns_getreg_b32 s2, {0}\ns_setreg_imm32_b32 {0}, 0x3a5"
    programs = [
        Program(text.format(f"hwreg(HW_REG_MODE, {shift}, {width})"), WAVE64) for shift, width in MODE_FIELDS
    ]
    for (shift, width), program in zip(MODE_FIELDS, programs, strict=True):
        before = Waves(16, seed=shift)
        before.mode = before.sgpr[:, 9] & 0x8003FF
        expected, ones = before.copy(), 2**width - 1
        expected.sgpr[:, 1], expected.sgpr[:, 2] = before.mode >> shift & ones, before.sgpr[:, 0] & ones
        expected.mode = before.mode & ~np.uint32(ones << shift) | (0x3A5 & ones) << shift
        check(program, before, expected)


def test_a_change_of_mode_holds_from_the_next_instruction():
    changes = (mode(), mode(round32=machine.UP), mode(denorm32=machine.FLUSH_BOTH), mode())
    steps = [
        f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), {value & 255}\n"
        f"v_add_f32 v{n + 1}, 1.0, v0\nv_add_f32 v{n + 5}, v0, v0"
        for n, value in enumerate(changes)
    ]
    before = Waves(vgprs=9)
    before.vgpr[:, 0] = 3
    expected = before.copy()
    expected.vgpr[0, 1:] = np.array([F32.one, F32.one + 1, F32.one, F32.one, 6, 6, 0, 6])[:, None]
    check(Program("\n".join(steps)), before, expected)


@pytest.mark.executes("s_round_mode s_denorm_mode")
def test_short_changes_of_mode():
    before = Waves(vgprs=3, architecture=RDNA32)
    before.vgpr[:, 0] = 3
    expected = before.copy()
    expected.mode = mode(machine.UP, machine.DOWN, machine.FLUSH_BOTH, machine.FLUSH_RESULTS)
    expected.write(1, F32.one + 1)
    expected.write(2, 0)
    text = "s_round_mode 9\nv_add_f32 v1, 1.0, v0\ns_denorm_mode 4\nv_add_f32 v2, v0, v0"
    check(Program(text, WAVE32), before, expected)


@pytest.mark.executes("s_movrelsd_2_b32")
def test_scalar_move_with_two_indexes():
    before = Waves(architecture=RDNA32)
    before.sgpr[:, M0] = 0xFC07_FC09
    expected = before.copy()
    expected.sgpr[:, 8] = before.sgpr[:, 11]
    check(Program("s_movrelsd_2_b32 s1, s2", WAVE32), before, expected)


def test_rdna_has_a_null_register_and_four_more_sgprs():
    text = """
        s_add_u32 null, -1, 1
        s_mov_b64 null, -1
        s_mov_b64 s[104:105], null
        s_mov_b32 s102, m0
        v_add_co_u32 v0, null, -1, -1
        v_mov_b32 v1, null"""
    before = Waves(vgprs=2, architecture=RDNA32)
    expected = before.copy()
    expected.scc, expected.sgpr[:, 104:106], expected.sgpr[:, 102] = 1, 0, before.sgpr[:, M0]
    expected.write(0, 2**32 - 2)
    expected.write(1, 0)
    check(Program(text, WAVE32), before, expected)


def test_freeing_the_registers_before_the_end_is_no_message():
    before = Waves(architecture=RDNA32)
    check(Program("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", WAVE32), before, before)


@pytest.mark.executes("s_sendmsg_rtn_b32 s_sendmsg_rtn_b64")
def test_real_time_by_message_fills_one_or_two_registers():
    lines = [
        f"s_sendmsg_rtn_{to}, sendmsg(MSG_RTN_GET_REALTIME)" for to in ("b64 s[0:1]", "b32 s2", "b64 s[4:5]")
    ]
    before = Waves()
    for _, after in run_each(Program("\n".join(lines), WAVE64), before):
        first, last = int(after.pair(0)[0]), int(after.pair(4)[0])
        assert (int(after.sgpr[0, 2]) - first) % 2**32 <= last - first < 2**40
        assert after.sgpr[0, 3] == before.sgpr[0, 3]


def test_identity_and_status_registers():
    program = Program("""
        s_getreg_b32 s0, hwreg(HW_REG_HW_ID)
        s_getreg_b32 s1, hwreg(HW_REG_HW_ID, 8, 4)
        s_getreg_b32 s2, hwreg(HW_REG_STATUS, 0, 1)
        s_getreg_b32 s3, hwreg(HW_REG_STATUS, 9, 2)
        s_getreg_b32 s4, hwreg(HW_REG_SH_MEM_BASES)""")
    before = varied_masks()
    expected = before.copy()
    expected.sgpr[:, 0:2] = machine.HW_ID, machine.HW_ID >> 8 & 15
    expected.sgpr[:, 2], expected.sgpr[:, 3] = before.scc, (before.exec == 0) + 2 * (before.vcc == 0)
    expected.sgpr[:, 4] = machine.SHARED_APERTURE | machine.PRIVATE_APERTURE >> 16
    check(program, before, expected)
    expected = before.copy()
    expected.sgpr[:, 0] = machine.XCC_ID
    check(Program("s_getreg_b32 s0, hwreg(HW_REG_XCC_ID)"), before, expected)


def test_gfx12_keeps_scc_in_a_register_of_its_own():
    text = "s_getreg_b32 s0, hwreg(HW_REG_STATE_PRIV, 9, 1)\ns_getreg_b32 s1, hwreg(HW_REG_STATUS, 0, 11)"
    before = varied_masks()
    expected = before.copy()
    expected.sgpr[:, 0], expected.sgpr[:, 1] = before.scc, (before.exec == 0) + 2 * (before.vcc == 0) << 9
    check(Program(text, ("gfx1201w64",)), before, expected)


SPECIAL_SOURCES = {
    "src_scc": lambda w: w.scc,
    "src_vccz": lambda w: w.vcc == 0,
    "src_execz": lambda w: w.exec == 0,
    "vcc_hi": lambda w: w.vcc >> 32,
    "exec_hi": lambda w: w.exec >> 32,
    "m0": lambda w: w.sgpr[:, M0],
    "ttmp7": lambda w: w.sgpr[:, TTMP + 7],
    "flat_scratch_hi": lambda w: w.sgpr[:, machine.FLAT_SCRATCH + 1],
    "s101": lambda w: w.sgpr[:, 101],
}


@pytest.mark.parametrize(
    ("source", "program"),
    [(s, Program(f"s_mov_b32 s0, {s}\nv_mov_b32 v0, {s}")) for s in SPECIAL_SOURCES],
    ids=str,
)
def test_special_source(source, program):
    before = varied_masks(vgprs=1)
    expected = before.copy()
    expected.sgpr[:, 0] = SPECIAL_SOURCES[source](before)
    expected.write(0, expected.sgpr[:, :1])
    check(program, before, expected)


def test_apertures_are_whole_addresses():
    names = ("shared_base", "shared_limit", "private_base", "private_limit")
    before = Waves()
    expected = before.copy()
    shared, private = machine.SHARED_APERTURE, machine.PRIVATE_APERTURE
    expected.sgpr[:, :8] = 0, shared, 2**32 - 1, shared, 0, private, 2**32 - 1, private
    lines = [f"s_mov_b64 s[{2 * n}:{2 * n + 1}], src_{name}" for n, name in enumerate(names)]
    check(Program("\n".join(lines)), before, expected)


@instructions(
    "s_memtime s[0:1]", "s_memrealtime s[0:1]", "s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)"
)
def test_clock_counts_at_its_rate(mnemonic, program):
    """Each reading lies between two of the host's, so no delay can make this fail."""
    per_nanosecond = (machine.SHADER_CLOCK_MHZ if mnemonic == "s_memtime" else 100) / 1000

    def reading():
        start = time.monotonic_ns()
        _, after = next(run_each(program, Waves()))
        return start, int(after.pair(0)[0]), time.monotonic_ns()

    list(run_each(program, Waves()))
    first = reading()
    time.sleep(0.05)
    second = reading()
    nanoseconds = (second[1] - first[1]) / per_nanosecond
    assert 0.99 * (second[0] - first[2]) <= nanoseconds <= 1.01 * (second[2] - first[0])


POLLS = {
    "global_load_dword v2, v0, s[0:1] sc1": Stop.SPIN,
    "global_load_dword v2, v0, s[0:1] glc": Stop.SPIN,
    "flat_load_dwordx2 v[2:3], v[4:5] sc0 sc1": Stop.SPIN,
    "global_atomic_or v2, v0, v0, s[0:1] sc0": Stop.SPIN,
    "global_atomic_cmpswap v2, v0, v[0:1], s[0:1] sc0": Stop.SPIN,
    "s_load_dword s2, s[0:1], 0 glc": Stop.SPIN,
    "ds_read_b32 v2, v0": Stop.SPIN_LDS,
    "ds_read_b32 v2, v0\nglobal_load_dword v2, v0, s[0:1] sc1": Stop.SPIN,
    "v_add_u32 v2, 1, v2": Stop.BUDGET,
    "global_atomic_add v2, v0, v1, s[0:1] sc0": Stop.BUDGET,
    "ds_add_rtn_u32 v2, v0, v1": Stop.BUDGET,
    "v_add_u32 v0, 4, v0\nglobal_load_dword v2, v0, s[0:1] sc1": Stop.BUDGET,
}


@pytest.mark.parametrize(
    ("program", "stop"),
    [(Program(f"1: {body}\ns_add_u32 s3, s3, 1\ns_branch 1b"), stop) for body, stop in POLLS.items()],
    ids=list(POLLS),
)
def test_only_rereading_unchanged_memory_is_a_spin(program, stop):
    base = 0x10000
    before = Waves(vgprs=6, lds_size=64, mappings=[machine.Mapping(base, 0x10000)])
    before.set_pair(0, base)
    before.vgpr[:, 0], before.vgpr[:, 1], before.memory = 0, 1, 0xAA
    before.write(4, base + 0 * before.read64(4), dwords=2)
    assert run(program, before, stop=None, budget=20_000).outcome["stop"] == stop
