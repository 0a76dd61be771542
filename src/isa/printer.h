/* What the printers of the formats share. Private to this module. */
#pragma once

#include "base/macros.h"
#include "isa/disassemble.h"

struct mg_printer {
    const struct mg_instruction *instruction;
    const struct mg_op_info *info;
    const struct mg_features *features;
    struct mg_instruction_text out;
    size_t length;
    bool has_operands;
};

void mg_isa_print(struct mg_printer *printer, const char *format, ...) MG_PRINTF(2);

/* Prints a space and the word, if the condition holds. */
void mg_isa_print_flag(struct mg_printer *printer, bool condition, const char *word);

/* Prints " name:value", unless the value is 0. */
void mg_isa_print_number(struct mg_printer *printer, const char *name, int value);

/* Prints what comes before an operand: a space for the first, and a comma too for the others. */
void mg_isa_print_separator(struct mg_printer *printer);

/* The operand alone. The type decides how a literal is written; NONE is for one that is always there. */
void mg_isa_print_value(struct mg_printer *printer, const struct mg_operand *operand, enum mg_type type);

/* Prints 32 bits as the inline constant that has them, or else in hexadecimal. */
void mg_isa_print_constant(struct mg_printer *printer, uint32_t value);

/* The separator and the operand, or nothing for NONE. */
void mg_isa_print_operand(struct mg_printer *printer, const struct mg_operand *operand, enum mg_type type);

/* How many sources the text has, and the type by which a constant among them is written. */
unsigned mg_isa_written_sources(const struct mg_printer *printer);
enum mg_type mg_isa_constant_type(const struct mg_printer *printer, unsigned n);

/* Prints the simm16 of the instructions that have a symbolic form for it, and says whether this is one. */
bool mg_isa_print_symbolic_immediate(struct mg_printer *printer);

/* Prints the two instructions of a VOPD, with their mnemonics. */
void mg_isa_print_dual(struct mg_printer *printer);

/* Each prints what follows the mnemonic. */
void mg_isa_print_scalar(struct mg_printer *printer);
void mg_isa_print_vector(struct mg_printer *printer);
void mg_isa_print_smem(struct mg_printer *printer);
void mg_isa_print_ds(struct mg_printer *printer);
void mg_isa_print_flat(struct mg_printer *printer);
void mg_isa_print_buffer(struct mg_printer *printer);
void mg_isa_print_image(struct mg_printer *printer);
