/* What is worked out about an instruction once, when it is decoded, for the checkers. */
#pragma once

#include <stdatomic.h>

#include "wave/code_cache.h"
#include "wave/coherence.h"

/* Scalar and vector registers in one row of numbers, with slack for a tuple that starts at the last. */
enum {
    MG_FIRST_VECTOR = MG_SGPR_COUNT,
    MG_REGISTERS = MG_FIRST_VECTOR + MG_VGPR_FIRST_TEMPORARY,
};

struct mg_registers {
    uint16_t first, count;
};

/* A constant, NULL and an absent operand have none. */
static inline struct mg_registers mg_plan_registers(const struct mg_operand *operand)
{
    if (operand->kind == MG_OPERAND_VGPR)
        return (struct mg_registers){(uint16_t)(MG_FIRST_VECTOR + operand->index), operand->dwords};
    bool is_scalar = operand->kind == MG_OPERAND_SGPR && operand->index != MG_SGPR_NULL;
    return (struct mg_registers){operand->index, is_scalar ? operand->dwords : 0};
}

/* Where the result of a load is counted until it arrives. */
enum mg_counter {
    MG_COUNTER_NONE,
    MG_COUNTER_VECTOR,      /* vmcnt or loadcnt */
    MG_COUNTER_LDS,         /* lgkmcnt or dscnt, in order */
    MG_COUNTER_SCALAR,      /* lgkmcnt or kmcnt, in any order */
    MG_COUNTER_ASYNC,       /* asynccnt, of loads that go to LDS */
    MG_COUNTER_ASYNC_STORE, /* The same counter, but stores from LDS keep their order only with each other. */
    MG_COUNTER_TENSOR,
    MG_COUNTERS,
    MG_REGISTER_COUNTERS = MG_COUNTER_ASYNC, /* The others guard only LDS. */
    MG_COUNTER_FLAT = MG_COUNTERS, /* Both vmcnt and lgkmcnt. Its address says which brings the result. */
};

struct mg_instruction_plan {
    uint64_t pc;
    uint8_t read_count, write_count;
    struct mg_registers reads[12], writes[3];
    uint8_t counter;           /* enum mg_counter */
    bool waits;                /* It is an s_waitcnt. */
    uint8_t most[MG_COUNTERS]; /* That it leaves outstanding. UINT8_MAX for any number. */
    uint8_t most_stores;       /* The same for the counter that has the stores to global memory. */
    bool orders_memory;
    struct mg_cache_operation cache_operation;
    const struct mg_op_info *info;
    struct mg_instruction instruction;
};

/* What the code after a load does with its value. See idioms.h. */
struct mg_idioms {
    bool is_known : 1;
    bool is_tested : 1;
    bool polls : 1;               /* Its loop waits for the value to change. */
    bool precedes_atomic : 1;     /* It only guesses what an atomic will find. */
    bool is_pointer : 1;          /* A load goes through it. */
    uint8_t loop_invalidates : 2; /* The enum mg_scope of an acquire in that loop. */
};

struct mg_access_plan {
    struct mg_step step;
    unsigned rights;
    unsigned bytes;           /* That each lane is sure to touch. */
    struct mg_registers data; /* Loaded or stored. None if they are the interpreter's own. */
    bool is_verbatim;         /* The registers at step.dst hold the very bytes that are stored. */
    bool is_scalar, is_atomic;
    bool replaces;        /* An atomic that takes no notice of the old value. */
    bool returns;         /* An atomic that gives the old value. */
    bool is_float_atomic; /* It adds to a sum, and is no signal. */
    bool counts_as_store; /* On the counter that a wait for stores looks at. */
    struct mg_cache_policy policy;

    /* These change as it runs. */
    _Atomic struct mg_idioms idioms;
    atomic_bool has_raced;
};

/* Fills in the reads and writes of a plan that has only its instruction. */
void mg_plan_list_registers(struct mg_instruction_plan *plan);

#define MG_WAIT_ADVICE_SIZE 32

/* Writes the instruction that waits until at most so many are outstanding, and returns `text`. */
const char *mg_plan_wait_advice(char text[MG_WAIT_ADVICE_SIZE], const struct mg_features *features,
                                enum mg_counter counter, unsigned most);

/* Whether it is a wait for stores, or a cache instruction. */
bool mg_plan_orders_memory(const struct mg_instruction *instruction);

/* Fills in all the rest of a plan that has only its instruction and its pc. */
void mg_plan_complete(struct mg_instruction_plan *plan);

const struct mg_instruction_plan *mg_plan_instruction(struct mg_code_cache *cache,
                                                      const struct mg_instruction *instruction, uint64_t pc);
const struct mg_access_plan *mg_plan_access(struct mg_code_cache *cache,
                                            const struct mg_instruction *instruction,
                                            const struct mg_step *step, unsigned rights);
