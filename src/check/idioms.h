/* What the code after an access shows of its purpose. */
#pragma once

#include "base/macros.h"
#include "check/plan.h"

struct mg_idioms mg_idioms_examine(struct mg_wave *wave, uint64_t pc);

/* Of a load, or of an atomic that returns a value. They are worked out when it first runs. */
static inline struct mg_idioms mg_idioms_of(struct mg_wave *wave, const struct mg_access_plan *plan)
{
    struct mg_idioms idioms = plan->idioms;
    if (MG_UNLIKELY(!idioms.is_known))
        ((struct mg_access_plan *)plan)->idioms = idioms = mg_idioms_examine(wave, plan->step.pc);
    return idioms;
}

/* Whether the load at `pc` fetches the first guess of a loop of compare-and-swap. */
bool mg_idiom_begins_compare_swap(struct mg_wave *wave, uint64_t pc);

/* Whether the store is that of an HSA signal to its mailbox, which is atomic. Device printf makes one. */
bool mg_idiom_fills_mailbox(struct mg_wave *wave, uint64_t pc);
