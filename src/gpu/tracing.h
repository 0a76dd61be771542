/* Kernels and copies, as events in the process's journal. */
#pragma once

#include "gpu/worker.h"
#include "journal/journal.h"

struct mg_dispatch;

struct mg_workgroup;

/* Both are NULL unless the launch is traced. */
struct mg_traced_kernel {
    struct mg_event_kernel *event;
    struct mg_event_code *code;
};

/* Only while mg_journal_is_open. */
void mg_tracing_begin_kernel(struct mg_worker *worker, struct mg_dispatch *dispatch);

/* The next four are for traced launches only. This one stands in for mg_wave_run. */
void mg_tracing_run_wave(struct mg_worker *worker, struct mg_event_code *code, struct mg_wave *wave,
                         int64_t budget);

/* After each turn, under the pool's lock. */
/* Lockstep code counts no mix, so its workgroups are sampled whole. Returns whether this one may go
 * uncounted. */
bool mg_tracing_skips_group(struct mg_worker *worker, struct mg_workgroup *group);

void mg_tracing_update_kernel(const struct mg_dispatch *dispatch);

/* After an error, which may end the process before the turn is over. */
void mg_tracing_stop_kernel(const struct mg_dispatch *dispatch);

/* An SDMA packet starts to move data. `from` is NULL for a fill. Only while mg_journal_is_open. */
void mg_tracing_begin_copy(struct mg_queue *queue, uint64_t to, const uint64_t *from);

/* These two need the queue's `traced_copy`. */
void mg_tracing_advance_copy(struct mg_queue *queue, uint64_t bytes);
void mg_tracing_end_packet(struct mg_queue *queue, bool moved_data);
