/* What is known to have happened before what, among a process's kernels and workgroups.
 *
 * Time is a counter of moments. Work is *published* at the moment when others could learn that it has
 * ended, and whatever starts has a *horizon*: the last moment that it could have learned of. Every doubt
 * is settled for order, so a race may be missed but is not made up. */
#pragma once

#include <stdatomic.h>

#include "finding/site.h"

struct mg_queue_order;

/* `doorbell` is an AQL queue's. With NULL, the queue's kernels race with no other queue's. */
struct mg_queue_order *mg_order_add_queue(const uint64_t *doorbell);
void mg_order_remove_queue(struct mg_queue_order *queue);

/* A queue is about to signal the completion of a packet, or has waited for a signal. */
void mg_order_publish(struct mg_queue_order *queue);
void mg_order_learn(struct mg_queue_order *queue);

struct mg_kernel_order {
    struct mg_queue_order *queue;
    uint32_t serial;
    uint64_t launched_at, horizon;
    uint32_t last_segment_before; /* Its launch. */
    bool follows_all;             /* Those up to that one, so they need not be asked about. */
};

struct mg_kernel_order mg_order_launch(struct mg_queue_order *queue, uint64_t packet,
                                       const struct mg_kernel *kernel);
void mg_order_end_kernel(const struct mg_kernel_order *kernel);

/* A workgroup's accesses fall into *segments*, each of which ends when the workgroup signals. */
struct mg_group_order {
    const struct mg_kernel_order *kernel;
    const uint32_t *id;
    uint32_t first_segment, segment; /* 0 for none. */
    uint64_t horizon;
};

/* The number of the workgroup's open segment, which is not 0. */
uint32_t mg_order_segment(struct mg_group_order *group);

/* The workgroup makes a store or atomic that others may be watching, or has made such a load. */
void mg_order_signal(struct mg_group_order *group, bool host_may_see);
void mg_order_listen(struct mg_group_order *group);

/* A plain store of that segment has turned out to be a signal. */
void mg_order_mark_signalled(uint32_t segment);

bool mg_order_precedes(uint32_t segment, const struct mg_group_order *group);

/* Fills in the kernel and the workgroup of a segment. Returns whether it is of the group's own launch. */
bool mg_order_identify(uint32_t segment, const struct mg_group_order *group, struct mg_position *position);
