/* Prints the mnemonic, and hands the rest to the printer of the format. */
#include <stdarg.h>
#include <stdio.h>

#include "isa/encoding.h"
#include "isa/printer.h"

static void (*const printers[MG_FORMAT_COUNT])(struct mg_printer *printer) = {
    [MG_FORMAT_SOP1] = mg_isa_print_scalar,    [MG_FORMAT_SOP2] = mg_isa_print_scalar,
    [MG_FORMAT_SOPK] = mg_isa_print_scalar,    [MG_FORMAT_SOPC] = mg_isa_print_scalar,
    [MG_FORMAT_SOPP] = mg_isa_print_scalar,    [MG_FORMAT_SMEM] = mg_isa_print_smem,
    [MG_FORMAT_VOP1] = mg_isa_print_vector,    [MG_FORMAT_VOP2] = mg_isa_print_vector,
    [MG_FORMAT_VOPC] = mg_isa_print_vector,    [MG_FORMAT_VOP3] = mg_isa_print_vector,
    [MG_FORMAT_VOP3P] = mg_isa_print_vector,   [MG_FORMAT_VOP3PX2] = mg_isa_print_vector,
    [MG_FORMAT_DS] = mg_isa_print_ds,          [MG_FORMAT_FLAT] = mg_isa_print_flat,
    [MG_FORMAT_GLOBAL] = mg_isa_print_flat,    [MG_FORMAT_SCRATCH] = mg_isa_print_flat,
    [MG_FORMAT_MUBUF] = mg_isa_print_buffer,   [MG_FORMAT_MTBUF] = mg_isa_print_buffer,
    [MG_FORMAT_MIMG] = mg_isa_print_image,     [MG_FORMAT_VOPD] = mg_isa_print_dual,
    [MG_FORMAT_VINTERP] = mg_isa_print_vector,
};

void mg_isa_print(struct mg_printer *printer, const char *format, ...)
{
    size_t bytes_left = sizeof printer->out.text - printer->length;
    va_list arguments;
    va_start(arguments, format);
    printer->length +=
        mg_min(vsnprintf(printer->out.text + printer->length, bytes_left, format, arguments), bytes_left - 1);
    va_end(arguments);
}

void mg_isa_print_flag(struct mg_printer *printer, bool condition, const char *word)
{
    if (condition)
        mg_isa_print(printer, " %s", word);
}

void mg_isa_print_number(struct mg_printer *printer, const char *name, int value)
{
    if (value != 0)
        mg_isa_print(printer, " %s:%d", name, value);
}

void mg_isa_print_separator(struct mg_printer *printer)
{
    mg_isa_print(printer, printer->has_operands ? ", " : " ");
    printer->has_operands = true;
}

unsigned mg_isa_written_sources(const struct mg_printer *printer)
{
    unsigned count = 0;
    while (count < 3 && printer->info->src[count] != MG_TYPE_NONE)
        count++;
    return printer->info->flags & MG_OP_FLAG_READS_DST ? count - 1 : count;
}

struct mg_instruction_text mg_isa_disassemble(const struct mg_instruction *instruction)
{
    struct mg_printer printer = {.instruction = instruction,
                                 .info = mg_isa_op_info(instruction->op),
                                 .features = mg_isa_features(instruction->target)};
    if (instruction->format != MG_FORMAT_VOPD)
        mg_isa_print(&printer, "%s", mg_isa_mnemonic(instruction->op, instruction->target));
    if (instruction->op != MG_OP_INVALID)
        printers[instruction->format](&printer);
    return printer.out;
}
