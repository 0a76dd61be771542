/* What a wait instruction leaves outstanding, whichever counters its target has. */
#pragma once

#include "isa/instruction.h"

#define MG_NO_WAIT UINT8_MAX

/* Where two kinds share a counter, both get its limit. */
struct mg_wait_counts {
    uint8_t loads, stores, lds, scalar;
    uint8_t async, tensors; /* Copies to and from LDS. */
};

/* MG_NO_WAIT for each kind that the instruction does not limit. */
struct mg_wait_counts mg_isa_wait_counts(const struct mg_instruction *instruction);
