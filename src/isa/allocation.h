/* The registers that a kernel's descriptor gives each of its waves. */
#pragma once

#include "isa/hazard.h"

/* Fields of COMPUTE_PGM_RSRC1 and RSRC3, in MG_ALLOCATION_BITS bits. */
typedef uint16_t mg_allocation;

#define MG_ALLOCATION_BITS 15

mg_allocation mg_isa_allocation(enum mg_target target, uint32_t rsrc1, uint32_t rsrc3);

struct mg_excess {
    uint16_t register_number; /* As in struct mg_usage. */
    uint16_t allocated;       /* Of that kind. */
    bool is_doubtful;         /* The wave has the register, though the descriptor does not ask for it. */
};

/* Whether the instruction names a register beyond the allocation. */
bool mg_isa_find_excess(enum mg_target target, unsigned lanes, mg_allocation allocation,
                        const struct mg_usage *usage, struct mg_excess *excess);

struct mg_hazard_text mg_isa_explain_excess(const struct mg_excess *excess, enum mg_target target);
