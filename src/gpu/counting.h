/* Shows launches and their workgroups to `--counters`. */
#pragma once

#include "counters/counters.h"
#include "gpu/workgroup.h"

/* For a traced launch, while counters are on. */
void mg_counting_begin_kernel(struct mg_worker *worker, struct mg_dispatch *dispatch);

/* Before each turn of a workgroup of such a launch. One that is counted must run wave by wave. */
bool mg_counting_takes_group(struct mg_worker *worker, struct mg_workgroup *group);

/* After that turn. Returns `state`. */
enum mg_group_state mg_counting_end_turn(struct mg_workgroup *group, enum mg_group_state state,
                                         const struct mg_group_tally *tally);

/* Does nothing unless counters are on. */
void mg_counting_note_order(const struct mg_queue *queue, enum mg_order kind, uint64_t address);
