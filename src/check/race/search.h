/* Decides whether an earlier access happens before a later one, and if not, what is missing. */
#pragma once

#include "check/race/queue.h"

/* From the worst to the best. */
enum mg_verdict {
    MG_UNORDERED,
    MG_UNRELEASED,
    MG_RELEASED_NARROWLY,
    MG_UNACQUIRED,
    MG_ACQUIRED_NARROWLY,
    MG_VISIBLE,
};

/* The times, by a workgroup's clock, up to which one wave's accesses precede, and up to which its stores are
 * complete and written back. */
struct mg_wave_clock {
    uint32_t issued, complete, agent, system;
};

struct mg_question {
    uint32_t number;
    struct mg_segment earlier;
    enum mg_scope distance; /* To which it must be available. MG_SCOPE_WAVE if order is enough. */
    unsigned acquires;      /* The MG_ACQUIRED_ bits that the later access needs. */
    bool is_signal;         /* Hearing of the segment itself shows that its store is complete. */
    bool is_observed;       /* And that it has left its cache. */
    bool wants_firm_order;  /* A fault counts only if the order rests on no guess. */
    bool is_brief;          /* Give up soon, and say nothing of it. */
};

/* By what the launch knew from its start. */
enum mg_verdict mg_search_launch(const struct mg_race_launch *launch, const struct mg_question *question);

/* By a wave's knowledge of the earlier access's own wave. `effects` are those of the fences since. */
enum mg_verdict mg_search_clock(struct mg_wave_clock clock, unsigned effects,
                                const struct mg_question *question);

/* By the signals that `past` stands for, as a workgroup of that GPU has heard them. */
enum mg_verdict mg_search_past(uint32_t past, unsigned gpu, uint32_t group,
                               const struct mg_question *question);

/* Whether `past` shows that a launch of a slot's has ended. Where the history has run out, it is taken to. */
bool mg_search_has_ended(uint32_t past, uint16_t slot, uint32_t launch);
