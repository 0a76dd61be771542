/* The symbolic forms of the immediates of waits, messages and hardware registers. */
#include "isa/printer.h"

struct counter {
    const char *name;
    unsigned count, no_wait;
};

/* Those that wait, or all if none does. */
static void print_counters(struct mg_printer *printer, const struct counter *counters, size_t count)
{
    bool waits = false;
    for (size_t i = 0; i < count; i++)
        waits |= counters[i].count != counters[i].no_wait;
    for (size_t i = 0; i < count; i++) {
        if (!waits || counters[i].count != counters[i].no_wait)
            mg_isa_print(printer, " %s(%u)", counters[i].name, counters[i].count);
    }
}

static void print_wait_counts(struct mg_printer *printer, unsigned simm16)
{
    const struct counter gfx9[] = {
        {"vmcnt", mg_bits(simm16, 15, 14) << 4 | mg_bits(simm16, 3, 0), 63},
        {"expcnt", mg_bits(simm16, 6, 4), 7},
        {"lgkmcnt", mg_bits(simm16, 11, 8), 15},
    };
    const struct counter gfx11[] = {
        {"vmcnt", mg_bits(simm16, 15, 10), 63},
        {"expcnt", mg_bits(simm16, 2, 0), 7},
        {"lgkmcnt", mg_bits(simm16, 9, 4), 63},
    };
    print_counters(printer, printer->features->encoding == MG_ENCODING_GFX9 ? gfx9 : gfx11, MG_COUNT(gfx9));
}

static const char *hardware_register_name(const struct mg_features *features, unsigned id)
{
    static const char *const names[] = {
        [1] = "MODE",
        "STATUS",
        "TRAPSTS",
        "HW_ID",
        "GPR_ALLOC",
        "LDS_ALLOC",
        "IB_STS",
        [15] = "SH_MEM_BASES",
        "TBA_LO",
        "TBA_HI",
        "TMA_LO",
        "TMA_HI",
        "XCC_ID",
        "SQ_PERF_SNAPSHOT_DATA",
        "SQ_PERF_SNAPSHOT_DATA1",
        "SQ_PERF_SNAPSHOT_PC_LO",
        "SQ_PERF_SNAPSHOT_PC_HI",
    };
    static const char *const gfx11_names[64] = {
        [1] = "MODE",
        "STATUS",
        "TRAPSTS",
        [5] = "GPR_ALLOC",
        "LDS_ALLOC",
        "IB_STS",
        [15] = "SH_MEM_BASES",
        [18] = "PERF_SNAPSHOT_PC_LO",
        "PERF_SNAPSHOT_PC_HI",
        "FLAT_SCR_LO",
        "FLAT_SCR_HI",
        [23] = "HW_ID1",
        "HW_ID2",
        [27] = "PERF_SNAPSHOT_DATA",
        [29] = "SHADER_CYCLES",
    };
    static const char *const gfx12_names[64] = {
        [1] = "WAVE_MODE",
        "WAVE_STATUS",
        [4] = "WAVE_STATE_PRIV",
        "WAVE_GPR_ALLOC",
        "WAVE_LDS_ALLOC",
        "IB_STS",
        [10] = "PERF_SNAPSHOT_DATA",
        "PERF_SNAPSHOT_PC_LO",
        "PERF_SNAPSHOT_PC_HI",
        [15] = "PERF_SNAPSHOT_DATA1",
        "PERF_SNAPSHOT_DATA2",
        "WAVE_EXCP_FLAG_PRIV",
        "WAVE_EXCP_FLAG_USER",
        "WAVE_TRAP_CTRL",
        "WAVE_SCRATCH_BASE_LO",
        "WAVE_SCRATCH_BASE_HI",
        [23] = "WAVE_HW_ID1",
        "WAVE_HW_ID2",
        [26] = "WAVE_SCHED_MODE",
        [29] = "SHADER_CYCLES_LO",
        "SHADER_CYCLES_HI",
        "WAVE_DVGPR_ALLOC_LO",
        "WAVE_DVGPR_ALLOC_HI",
    };
    static const char *const cluster_names[64] = {[28] = "IB_STS2", [33] = "XNACK_STATE_PRIV", "XNACK_MASK"};
    if (features->encoding == MG_ENCODING_GFX12)
        return features->has_clusters && cluster_names[id] ? cluster_names[id] : gfx12_names[id];
    if (features->encoding == MG_ENCODING_GFX11)
        return gfx11_names[id];
    const unsigned xcc_id = 20;
    return id < (features->has_xcc_id ? MG_COUNT(names) : xcc_id) ? names[id] : NULL;
}

static void print_hardware_register(struct mg_printer *printer, unsigned simm16)
{
    unsigned id = mg_bits(simm16, 5, 0);
    unsigned offset = mg_bits(simm16, 10, 6);
    unsigned width = mg_bits(simm16, 15, 11) + 1;
    const char *name = hardware_register_name(printer->features, id);
    mg_isa_print_separator(printer);
    if (name)
        mg_isa_print(printer, "hwreg(HW_REG_%s", name);
    else
        mg_isa_print(printer, "hwreg(%u", id);
    if (offset != 0 || width != 32)
        mg_isa_print(printer, ", %u, %u", offset, width);
    mg_isa_print(printer, ")");
}

enum {
    MESSAGE_GS = 2,
    MESSAGE_GS_DONE = 3,
    MESSAGE_STALL_WAVE_GEN = 5,
    MESSAGE_HALT_WAVES = 6,
    MESSAGE_SAVE_TENSORS = 10,
    MESSAGE_SYSTEM = 15,
    MESSAGE_CLUSTER_BARRIER = 136,
};

/* NULL if the message has no such operation. */
static const char *message_operation_name(unsigned id, unsigned operation)
{
    static const char *const geometry[8] = {"GS_OP_NOP", "GS_OP_CUT", "GS_OP_EMIT", "GS_OP_EMIT_CUT"};
    static const char *const system[8] = {
        [1] = "SYSMSG_OP_ECC_ERR_INTERRUPT", [2] = "SYSMSG_OP_REG_RD", [4] = "SYSMSG_OP_TTRACE_PC"};
    if (id == MESSAGE_SYSTEM)
        return system[operation];
    return id == MESSAGE_GS_DONE || (id == MESSAGE_GS && operation != 0) ? geometry[operation] : NULL;
}

static void print_gfx9_message(struct mg_printer *printer, unsigned simm16)
{
    static const char *const names[16] = {
        [1] = "INTERRUPT",
        "GS",
        "GS_DONE",
        "SAVEWAVE",
        "STALL_WAVE_GEN",
        "HALT_WAVES",
        "ORDERED_PS_DONE",
        "EARLY_PRIM_DEALLOC",
        "GS_ALLOC_REQ",
        "GET_DOORBELL",
        [MESSAGE_SYSTEM] = "SYSMSG",
    };
    unsigned id = mg_bits(simm16, 3, 0);
    unsigned operation = mg_bits(simm16, 6, 4);
    unsigned stream = mg_bits(simm16, 9, 8);
    const char *operation_name = message_operation_name(id, operation);
    bool takes_operation = id == MESSAGE_GS || id == MESSAGE_GS_DONE || id == MESSAGE_SYSTEM;

    if (operation_name && id != MESSAGE_SYSTEM && operation != 0)
        mg_isa_print(printer, " sendmsg(MSG_%s, %s, %u)", names[id], operation_name, stream);
    else if (operation_name && stream == 0)
        mg_isa_print(printer, " sendmsg(MSG_%s, %s)", names[id], operation_name);
    else if (names[id] && !takes_operation && operation == 0 && stream == 0)
        mg_isa_print(printer, " sendmsg(MSG_%s)", names[id]);
    else if (simm16 == (id | operation << 4 | stream << 8))
        mg_isa_print(printer, " sendmsg(%u, %u, %u)", id, operation, stream);
    else
        mg_isa_print(printer, " %u", simm16);
}

static void print_message(struct mg_printer *printer, unsigned simm16)
{
    static const char *const names[] = {[1] = "INTERRUPT",      "HS_TESSFACTOR", "DEALLOC_VGPRS",
                                        [5] = "STALL_WAVE_GEN", "HALT_WAVES",    [9] = "GS_ALLOC_REQ"};
    static const char *const questions[] = {"GET_DOORBELL", "GET_DDID", "GET_TMA",       "GET_REALTIME",
                                            "SAVE_WAVE",    "GET_TBA",  "GET_TBA_TO_PC", "GET_SE_AID_ID"};
    const unsigned first_question = 128;
    if (printer->features->encoding == MG_ENCODING_GFX9) {
        print_gfx9_message(printer, simm16);
        return;
    }
    unsigned id = mg_bits(simm16, 7, 0);
    bool is_gfx12 = printer->features->encoding == MG_ENCODING_GFX12;
    bool is_dropped = is_gfx12 && (id == MESSAGE_STALL_WAVE_GEN || id == MESSAGE_HALT_WAVES);
    mg_isa_print_separator(printer);
    if (printer->features->has_clusters && (id == MESSAGE_SAVE_TENSORS || id == MESSAGE_CLUSTER_BARRIER))
        mg_isa_print(printer, "sendmsg(MSG_%s)",
                     id == MESSAGE_SAVE_TENSORS ? "SAVEWAVE_HAS_TDM" : "RTN_GET_CLUSTER_BARRIER_STATE");
    else if (id < MG_COUNT(names) && names[id] && !is_dropped)
        mg_isa_print(printer, "sendmsg(MSG_%s)", names[id]);
    else if (id - first_question < MG_COUNT(questions) - !is_gfx12)
        mg_isa_print(printer, "sendmsg(MSG_RTN_%s)", questions[id - first_question]);
    else
        mg_isa_print(printer, id == simm16 ? "sendmsg(%u, 0, 0)" : "%u", simm16);
}

static void print_index_mode(struct mg_printer *printer, unsigned mode)
{
    static const char *const names[] = {"SRC0", "SRC1", "SRC2", "DST"};
    mg_isa_print_separator(printer);
    if (mode >> MG_COUNT(names)) {
        mg_isa_print(printer, "0x%x", mode);
        return;
    }
    mg_isa_print(printer, "gpr_idx(");
    for (unsigned bit = 0; bit < MG_COUNT(names); bit++) {
        if (mode >> bit & 1)
            mg_isa_print(printer, "%s%s", names[bit], mode >> (bit + 1) ? "," : "");
    }
    mg_isa_print(printer, ")");
}

static void print_dependency_counts(struct mg_printer *printer, unsigned simm16)
{
    const struct counter counters[] = {
        {"depctr_hold_cnt", mg_bits(simm16, 7, 7), 1},   {"depctr_sa_sdst", mg_bits(simm16, 0, 0), 1},
        {"depctr_va_vdst", mg_bits(simm16, 15, 12), 15}, {"depctr_va_sdst", mg_bits(simm16, 11, 9), 7},
        {"depctr_va_ssrc", mg_bits(simm16, 8, 8), 1},    {"depctr_va_vcc", mg_bits(simm16, 1, 1), 1},
        {"depctr_vm_vsrc", mg_bits(simm16, 4, 2), 7},
    };
    if (mg_bits(simm16, 6, 5) == 0)
        print_counters(printer, counters, MG_COUNT(counters));
    else
        mg_isa_print(printer, " 0x%x", simm16);
}

static void print_delay(struct mg_printer *printer, unsigned simm16)
{
    static const char *const causes[16] = {
        NULL,
        "VALU_DEP_1",
        "VALU_DEP_2",
        "VALU_DEP_3",
        "VALU_DEP_4",
        "TRANS32_DEP_1",
        "TRANS32_DEP_2",
        "TRANS32_DEP_3",
        "FMA_ACCUM_CYCLE_1",
        "SALU_CYCLE_1",
        "SALU_CYCLE_2",
        "SALU_CYCLE_3",
    };
    static const char *const skips[8] = {NULL, "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"};
    static const char *const fields[] = {"instid0", "instskip", "instid1"};
    unsigned first = mg_bits(simm16, 3, 0), skip = mg_bits(simm16, 6, 4), second = mg_bits(simm16, 10, 7);
    const char *values[] = {causes[first], skips[skip], causes[second]};
    bool is_reserved = (first && !causes[first]) || (skip && !skips[skip]) || (second && !causes[second]);
    bool any = false;
    for (size_t i = 0; i < MG_COUNT(fields) && !is_reserved; i++) {
        if (values[i])
            mg_isa_print(printer, "%s %s(%s)", any ? " |" : "", fields[i], values[i]);
        any |= values[i] != NULL;
    }
    if (!any)
        mg_isa_print(printer, " %u", simm16);
}

static void print_version(struct mg_printer *printer, unsigned simm16)
{
    static const char *const names[] = {[0] = "GFX7", [4] = "GFX10", [6] = "GFX11", [9] = "GFX12"};
    unsigned version = mg_bits(simm16, 7, 0);
    if (mg_bits(simm16, 12, 8) != 0) {
        mg_isa_print(printer, " 0x%x", simm16);
        return;
    }
    unsigned options = __builtin_popcount(simm16 >> 13);
    mg_isa_print(printer, " %.*s", options > 1 ? options - 1 : 0, "((");
    if (version < MG_COUNT(names) && names[version])
        mg_isa_print(printer, "UC_VERSION_%s", names[version]);
    else
        mg_isa_print(printer, "%u", version);
    for (unsigned bit = 13; bit < 16; bit++) {
        if (simm16 >> bit & 1)
            mg_isa_print(printer, "|UC_VERSION_%s_BIT%s",
                         bit == 13   ? "W64"
                         : bit == 14 ? "W32"
                                     : "MDP",
                         --options ? ")" : "");
    }
}

bool mg_isa_print_symbolic_immediate(struct mg_printer *printer)
{
    static void (*const printers[MG_OP_COUNT])(struct mg_printer *, unsigned) = {
        [MG_OP_s_waitcnt] = print_wait_counts,
        [MG_OP_s_waitcnt_depctr] = print_dependency_counts,
        [MG_OP_s_delay_alu] = print_delay,
        [MG_OP_s_version] = print_version,
        [MG_OP_s_sendmsg] = print_message,
        [MG_OP_s_sendmsghalt] = print_message,
        [MG_OP_s_sendmsg_rtn_b32] = print_message,
        [MG_OP_s_sendmsg_rtn_b64] = print_message,
        [MG_OP_s_getreg_b32] = print_hardware_register,
        [MG_OP_s_setreg_b32] = print_hardware_register,
        [MG_OP_s_setreg_imm32_b32] = print_hardware_register,
        [MG_OP_s_set_gpr_idx_on] = print_index_mode,
        [MG_OP_s_set_gpr_idx_mode] = print_index_mode,
    };
    enum mg_op op = printer->instruction->op;
    if (printers[op])
        printers[op](printer, printer->instruction->simm16);
    return printers[op] != NULL;
}
