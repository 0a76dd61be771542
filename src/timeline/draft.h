/* A timeline while it is put together. Private to this module. */
#pragma once

#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "timeline/timeline.h"

/* Adds a zeroed element to a growing array, and gives its address. */
#define MG_PUSH(array, count, capacity)                                         \
    ((array) = mg_alloc_grow(array, &(capacity), (count) + 1, sizeof *(array)), \
     (__typeof__(array))memset(&(array)[(count)++], 0, sizeof *(array)))

/* The first group. */
#define MG_JOB_GROUP 0

/* Turns a host's clock into the timeline's. */
struct mg_record_clock {
    uint64_t start_ns, offset;
};

static inline uint64_t mg_draft_time(struct mg_record_clock clock, uint64_t clock_ns)
{
    return mg_max(clock_ns, clock.start_ns) - clock.start_ns + clock.offset;
}

/* What one thread handed to RCCL at once. */
struct mg_batch {
    uint32_t slice; /* The thread's time in RCCL. */
    int32_t rank;   /* Its process's. */
    uint32_t *kernels;
    size_t kernel_count, kernel_capacity;
};

struct mg_batched_call {
    struct mg_call call;
    uint32_t batch;
};

struct mg_timeline_draft {
    size_t label_capacity, group_capacity, track_capacity, slice_capacity, arrow_capacity, gauge_capacity;
    size_t counting_event_capacity;
    json_t *label_numbers, *track_numbers;
    struct mg_mapped_file *journals;
    size_t journal_count, journal_capacity;
    uint32_t *lives; /* The slices of processes. */
    size_t life_count, life_capacity;
    struct mg_batch *batches;
    size_t batch_count, batch_capacity;
    struct mg_batched_call *calls; /* Those that RCCL did not refuse. */
    size_t call_count, call_capacity;
};

/* draft.c. Those that return a number find the thing, or add it. */
struct mg_timeline *mg_draft_create(void);
uint32_t mg_draft_label(struct mg_timeline *timeline, enum mg_slice_kind kind, const char *text);
uint32_t mg_draft_node(struct mg_timeline *timeline, int32_t node);
uint32_t mg_draft_track(struct mg_timeline *timeline, uint32_t group, uint64_t order, int32_t gpu,
                        const char *format, ...) MG_PRINTF(5);
uint32_t mg_draft_add_process(struct mg_timeline *timeline, const struct mg_journal_header *header);
uint32_t mg_draft_add_slice(struct mg_timeline *timeline, struct mg_slice slice);
void mg_draft_add_arrow(struct mg_timeline *timeline, uint32_t one, uint32_t other, const char *name);
void mg_draft_change_memory(struct mg_timeline *timeline, int32_t node, int32_t gpu,
                            struct mg_reading change);
void mg_draft_warn(struct mg_timeline *timeline, const char *format, ...) MG_PRINTF(2);

/* process.c */
void mg_draft_read_journal(struct mg_timeline *timeline, const char *path, struct mg_record_clock clock);

/* collectives.c */
void mg_draft_join_calls(struct mg_timeline *timeline);

/* layout.c: names the groups, sums up, and puts everything in order. */
void mg_draft_lay_out(struct mg_timeline *timeline);
