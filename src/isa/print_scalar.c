/* The operands of scalar arithmetic and control. */
#include "isa/printer.h"

static void print_sopp(struct mg_printer *printer, unsigned simm16)
{
    switch (printer->instruction->op) {
    case MG_OP_s_nop:
    case MG_OP_s_setkill:
    case MG_OP_s_sethalt:
    case MG_OP_s_sleep:
    case MG_OP_s_setprio:
    case MG_OP_s_trap:
    case MG_OP_s_incperflevel:
    case MG_OP_s_decperflevel:
    case MG_OP_s_denorm_mode:
    case MG_OP_s_barrier_wait:
    case MG_OP_s_monitor_sleep:
    case MG_OP_s_set_vgpr_msb:
    case MG_OP_s_setprio_inc_wg:
        mg_isa_print_separator(printer);
        mg_isa_print_constant(printer, simm16);
        break;
    case MG_OP_s_set_inst_prefetch_distance:
    case MG_OP_s_clause:
    case MG_OP_s_wait_event:
    case MG_OP_s_round_mode:
    case MG_OP_s_ttracedata_imm:
        mg_isa_print(printer, " 0x%x", simm16);
        break;
    default:
        if (printer->info->flags & MG_OP_FLAG_COUNTER_WAIT)
            mg_isa_print(printer, " 0x%x", simm16);
        else if (!mg_isa_print_symbolic_immediate(printer) &&
                 (simm16 != 0 || printer->info->shape == MG_SHAPE_BRANCH))
            mg_isa_print(printer, " %u", simm16);
    }
}

static void print_sopk(struct mg_printer *printer, unsigned simm16)
{
    const struct mg_instruction *instruction = printer->instruction;
    enum mg_op op = instruction->op;
    if (op == MG_OP_s_setreg_b32 || op == MG_OP_s_setreg_imm32_b32) {
        mg_isa_print_symbolic_immediate(printer);
        mg_isa_print_separator(printer);
        if (instruction->src[0].kind == MG_OPERAND_LITERAL)
            mg_isa_print_constant(printer, instruction->src[0].value);
        else
            mg_isa_print_value(printer, &instruction->src[0], MG_TYPE_U32);
        return;
    }
    bool has_dst = instruction->dst.kind != MG_OPERAND_NONE;
    bool branches = op == MG_OP_s_call_b64 || op == MG_OP_s_cbranch_i_fork ||
                    op == MG_OP_s_subvector_loop_begin || op == MG_OP_s_subvector_loop_end;
    mg_isa_print_operand(printer, has_dst ? &instruction->dst : &instruction->src[0], MG_TYPE_NONE);
    if (!mg_isa_print_symbolic_immediate(printer))
        mg_isa_print(printer, branches ? ", %u" : ", 0x%x", simm16);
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
        for (unsigned n = 0; n < mg_isa_written_sources(printer); n++)
            mg_isa_print_operand(printer, &instruction->src[n], mg_isa_constant_type(printer, n));
        mg_isa_print_symbolic_immediate(printer);
    }
}
