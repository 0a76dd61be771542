/* The operands of scalar arithmetic and control, with the symbolic forms of their immediates. */
#include "isa/printer.h"

static void print_wait_counts(struct mg_printer *printer, unsigned simm16)
{
    const struct {
        const char *name;
        unsigned count, no_wait;
    } counters[] = {
        {"vmcnt", mg_bits(simm16, 15, 14) << 4 | mg_bits(simm16, 3, 0), 63},
        {"expcnt", mg_bits(simm16, 6, 4), 7},
        {"lgkmcnt", mg_bits(simm16, 11, 8), 15},
    };
    bool waits = false;
    for (size_t i = 0; i < MG_COUNT(counters); i++)
        waits |= counters[i].count != counters[i].no_wait;
    for (size_t i = 0; i < MG_COUNT(counters); i++) {
        if (!waits || counters[i].count != counters[i].no_wait)
            mg_isa_print(printer, " %s(%u)", counters[i].name, counters[i].count);
    }
}

static const char *hardware_register_name(enum mg_target target, unsigned id)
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
    const unsigned known_to_gfx90a = 20;
    return id < (target == MG_GFX90A ? known_to_gfx90a : MG_COUNT(names)) ? names[id] : NULL;
}

static void print_hardware_register(struct mg_printer *printer, unsigned simm16)
{
    unsigned id = mg_bits(simm16, 5, 0);
    unsigned offset = mg_bits(simm16, 10, 6);
    unsigned width = mg_bits(simm16, 15, 11) + 1;
    const char *name = hardware_register_name(printer->instruction->target, id);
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
    MESSAGE_SYSTEM = 15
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

static void print_message(struct mg_printer *printer, unsigned simm16)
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

static void print_sopp(struct mg_printer *printer, unsigned simm16)
{
    switch (printer->instruction->op) {
    case MG_OP_s_waitcnt:
        print_wait_counts(printer, simm16);
        break;
    case MG_OP_s_sendmsg:
    case MG_OP_s_sendmsghalt:
        print_message(printer, simm16);
        break;
    case MG_OP_s_set_gpr_idx_mode:
        print_index_mode(printer, simm16);
        break;
    case MG_OP_s_nop:
    case MG_OP_s_setkill:
    case MG_OP_s_sethalt:
    case MG_OP_s_sleep:
    case MG_OP_s_setprio:
    case MG_OP_s_trap:
    case MG_OP_s_incperflevel:
    case MG_OP_s_decperflevel:
        mg_isa_print_separator(printer);
        mg_isa_print_constant(printer, simm16);
        break;
    default:
        if (simm16 != 0 || printer->info->shape == MG_SHAPE_BRANCH)
            mg_isa_print(printer, " %u", simm16);
    }
}

static void print_sopk(struct mg_printer *printer, unsigned simm16)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (instruction->op == MG_OP_s_setreg_b32 || instruction->op == MG_OP_s_setreg_imm32_b32) {
        print_hardware_register(printer, simm16);
        mg_isa_print_separator(printer);
        if (instruction->src[0].kind == MG_OPERAND_LITERAL)
            mg_isa_print_constant(printer, instruction->src[0].value);
        else
            mg_isa_print_value(printer, &instruction->src[0], MG_TYPE_U32);
        return;
    }
    bool has_dst = instruction->dst.kind != MG_OPERAND_NONE;
    mg_isa_print_operand(printer, has_dst ? &instruction->dst : &instruction->src[0], MG_TYPE_NONE);
    if (instruction->op == MG_OP_s_getreg_b32)
        print_hardware_register(printer, simm16);
    else if (instruction->op == MG_OP_s_call_b64 || instruction->op == MG_OP_s_cbranch_i_fork)
        mg_isa_print(printer, ", %u", simm16);
    else
        mg_isa_print(printer, ", 0x%x", simm16);
}

void mg_isa_print_scalar(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (instruction->format == MG_FORMAT_SOPP) {
        print_sopp(printer, instruction->simm16);
    } else if (instruction->format == MG_FORMAT_SOPK) {
        print_sopk(printer, instruction->simm16);
    } else {
        mg_isa_print_operand(printer, &instruction->dst, printer->info->dst);
        mg_isa_print_operand(printer, &instruction->src[0], printer->info->src[0]);
        if (instruction->op == MG_OP_s_set_gpr_idx_on)
            print_index_mode(printer, instruction->simm16);
        else if (instruction->format != MG_FORMAT_SOP1)
            mg_isa_print_operand(printer, &instruction->src[1], printer->info->src[1]);
    }
}
