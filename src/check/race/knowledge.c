/* Merges and records knowledge. */
#include "check/race/knowledge.h"

#include <string.h>

#include "base/macros.h"

void mg_knowledge_advance(struct mg_knowledge *knowledge, unsigned slot, struct mg_progress progress)
{
    struct mg_progress *known = &knowledge->progress[slot];
    if (progress.ended <= known->ended && progress.agent <= known->agent && progress.system <= known->system)
        return;
    known->ended = (uint32_t)mg_max(known->ended, progress.ended);
    known->agent = (uint32_t)mg_max(known->agent, progress.agent);
    known->system = (uint32_t)mg_max(known->system, progress.system);
    knowledge->record = 0;
}

void mg_knowledge_set_past(struct mg_knowledge *knowledge, uint32_t past)
{
    if (past != knowledge->past)
        knowledge->record = 0;
    knowledge->past = past;
}

void mg_knowledge_learn(struct mg_knowledge *knowledge, uint32_t number)
{
    union mg_record record = mg_history_get(number);
    uint32_t rest = record.kind == MG_RECORD_PROGRESS ? record.progress.past : number;
    if (record.kind == MG_RECORD_FORGOTTEN || number == knowledge->record)
        return;
    /* Of the signals at one address, the last is the one that kernels will ask about. */
    if (record.kind == MG_RECORD_JOIN) {
        number = record.join.right;
        record = mg_history_get(number);
    }
    struct mg_progress progress[MG_HISTORY_SLOTS];
    if (record.kind == MG_RECORD_PROGRESS &&
        mg_history_read(number, 0, progress, record.progress.slot_count * sizeof *progress))
        for (unsigned slot = 0; slot < record.progress.slot_count; slot++)
            mg_knowledge_advance(knowledge, slot, progress[slot]);
    mg_knowledge_set_past(knowledge, mg_history_join(knowledge->past, rest));
}

void mg_knowledge_copy(struct mg_knowledge *to, const struct mg_knowledge *from)
{
    memcpy(to, from,
           offsetof(struct mg_knowledge, progress) + mg_history->slot_count * sizeof *from->progress);
}

uint32_t mg_knowledge_record(struct mg_knowledge *knowledge)
{
    if (!mg_history_holds(knowledge->record)) {
        union mg_record record = {.progress = {MG_RECORD_PROGRESS, mg_history->slot_count, knowledge->past}};
        knowledge->record = mg_history_add(record, knowledge->progress,
                                           record.progress.slot_count * sizeof *knowledge->progress);
    }
    return knowledge->record;
}
