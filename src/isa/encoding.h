/* The encodings of the rows: from an opcode to its instruction, and back. */
#pragma once

#include "isa/instruction.h"

struct mg_encoding {
    uint16_t targets; /* Bit n stands for enum mg_target n. */
    uint8_t format;   /* enum mg_format: the shortest that the instruction has. */
    uint16_t opcode;
    const char *mnemonic; /* NULL where it is the row's name. */
};

/* NULL when the target lacks the instruction. It is the VOPD one only if there is no other. */
const struct mg_encoding *mg_isa_encoding(enum mg_op op, enum mg_target target);

/* What the target's assembler calls the instruction, or else the row's name. */
const char *mg_isa_mnemonic(enum mg_op op, enum mg_target target);

/* Whether the instruction lacks a VOP3 form of its short encoding. */
bool mg_isa_is_short_only(enum mg_op op, enum mg_target target);

/* MG_OP_INVALID when the opcode is not assigned. */
enum mg_op mg_isa_find_op(enum mg_target target, enum mg_format format, unsigned opcode);
