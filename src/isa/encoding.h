/* The encodings of the rows: from an opcode to its instruction, and back. */
#pragma once

#include "isa/instruction.h"

/* Where the long forms of the short vector encodings lie among the VOP3 opcodes. */
enum {
    MG_VOP3_FROM_VOPC = 0,
    MG_VOP3_FROM_VOP2 = 0x100,
    MG_VOP3_FROM_VOP1 = 0x140,
};

struct mg_encoding {
    uint8_t targets; /* Bit n stands for enum mg_target n. */
    uint8_t format;  /* enum mg_format: the shortest that the instruction has. */
    uint16_t opcode;
    const char *mnemonic; /* NULL where it is the row's name. */
};

/* NULL when the target lacks the instruction. */
const struct mg_encoding *mg_isa_encoding(enum mg_op op, enum mg_target target);

/* What the target's assembler calls the instruction, or else the row's name. */
const char *mg_isa_mnemonic(enum mg_op op, enum mg_target target);

/* MG_OP_INVALID when the opcode is not assigned. */
enum mg_op mg_isa_find_op(enum mg_target target, enum mg_format format, unsigned opcode);
