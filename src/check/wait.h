/* --check wait: what a wave has issued and not yet waited for. Private to this module. */
#pragma once

#include "check/footprint.h"

/* Writes to LDS that may not have happened yet, and the reads of copies from it. Each counter reaches 63, and
 * an instruction can make two. */
struct mg_unfinished_writes {
    unsigned count;
    struct mg_unfinished_write {
        uint64_t number, pc;
        enum mg_counter counter; /* Not that of LDS for a load that goes straight to LDS. */
        bool is_atomic, is_read;
        struct mg_footprint footprint;
    } list[3 * 64];
};

struct mg_waits {
    uint64_t issued[MG_COUNTERS], arrived[MG_COUNTERS];
    enum mg_counter writes_lds_on; /* Of the current instruction. */
    struct mg_awaited {
        uint64_t number; /* Of its load, on that counter. */
        uint64_t lanes, pc;
        enum mg_counter counter;
    } registers[MG_REGISTERS];

    /* A wave may be at the next barrier while its siblings still depend on the last, so it keeps two. */
    unsigned barriers; /* That it has come to. */
    struct mg_unfinished_writes writes, at_barrier[2];
};

/* Whether the code from `start` on has every wait that it needs, whichever path a wave takes. False also
 * where that cannot be told without running it. */
bool mg_wait_prove(struct mg_tlb *tlb, uint64_t start, unsigned lanes);

void mg_wait_begin_wave(struct mg_waits *waits);

/* Before each instruction, and then before each of its accesses to LDS. */
void mg_wait_check(struct mg_wave *wave, const struct mg_instruction_plan *plan);
void mg_wait_check_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                       const struct mg_footprint *footprint);

/* Between wait.c, wait_lds.c and wait_proof.c */

static inline bool mg_wait_is_barrier(const struct mg_instruction_plan *plan)
{
    return plan->info->flags & MG_OP_FLAG_ARRIVES &&
           (plan->instruction.op == MG_OP_s_barrier ||
            (int32_t)plan->instruction.src[0].value == MG_WORKGROUP_BARRIER);
}

/* A wave stalls while a counter is full. UINT8_MAX for one that tells nothing by that. */
static inline unsigned mg_wait_limit(const struct mg_features *features, enum mg_counter counter)
{
    return counter == MG_COUNTER_LDS      ? features->lds_counter_limit
           : counter == MG_COUNTER_SCALAR ? UINT8_MAX
                                          : 63;
}

void mg_wait_drop_finished_writes(struct mg_waits *waits);
void mg_wait_reach_barrier(struct mg_waits *waits);

/* The wave does what may tell its siblings of all that it cannot overtake. */
void mg_wait_signal(struct mg_waits *waits);
