/* What a queue or a host knows: how far each queue has come, and the signals that their kernels heard. */
#pragma once

#include "check/race/history.h"

struct mg_knowledge {
    uint32_t past;
    uint32_t record; /* One that says all this, or 0 since a change. */
    struct mg_progress progress[MG_HISTORY_SLOTS];
};

/* Takes in a record of any kind. */
void mg_knowledge_learn(struct mg_knowledge *knowledge, uint32_t number);

void mg_knowledge_copy(struct mg_knowledge *to, const struct mg_knowledge *from);

/* Raises what is known of one queue. */
void mg_knowledge_advance(struct mg_knowledge *knowledge, unsigned slot, struct mg_progress progress);

void mg_knowledge_set_past(struct mg_knowledge *knowledge, uint32_t past);

uint32_t mg_knowledge_record(struct mg_knowledge *knowledge);
