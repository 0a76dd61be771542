/* Instructions as text, in the syntax of LLVM's assembler. */
#pragma once

#include "isa/instruction.h"

struct mg_instruction_text {
    char text[256];
};

struct mg_instruction_text mg_isa_disassemble(const struct mg_instruction *instruction);
