/* The order that packets make: barriers, fences and signals. A queue's command processor calls these. */
#pragma once

#include "check/race/cached_lines.h"
#include "finding/site.h"
#include "wave/coherence.h"

struct mg_race_queue;

/* Returns NULL if the node has too many. A NIC has no GPU, target or doorbell. */
struct mg_race_queue *mg_race_add_queue(enum mg_slot_kind kind, unsigned gpu, enum mg_target target,
                                        const uint64_t *doorbell);
void mg_race_remove_queue(struct mg_race_queue *queue);

/* The doorbell has changed. Whoever rang it first moved the write pointer, and that may have been a kernel.
 */
void mg_race_see_doorbell(struct mg_race_queue *queue, struct mg_tlb *tlb, uint64_t write_pointer);

/* `position` is in the doorbell's units. */
void mg_race_begin_packet(struct mg_race_queue *queue, uint64_t position, bool has_barrier);

/* A packet's fences, with MG_SCOPE_WAVE for none. The second follows the end of all launches up to one. */
void mg_race_acquire(struct mg_race_queue *queue, enum mg_scope scope);
void mg_race_retire(struct mg_race_queue *queue, uint32_t launch, enum mg_scope scope);

uint32_t mg_race_last_launch(const struct mg_race_queue *queue);

/* The record of what a signal of the queue's would tell now. */
uint32_t mg_race_known_to(struct mg_race_queue *queue);

/* The queue is about to write a word that others may wait for, or has finished waiting for one. The mapping
 * is the address's, or NULL. */
void mg_race_signal(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address);
void mg_race_hear(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address);

/* A signal that only kernels read. */
void mg_race_signal_kernels(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address);

/* The two parts of mg_race_hear: the signals at the word, and what the hosts know. */
void mg_race_hear_word(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address);
void mg_race_hear_hosts(struct mg_race_queue *queue);

/* A copy engine is about to access bytes that lie in one mapping. */
void mg_race_copy(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address,
                  uint64_t size, bool writes);

/* What a launch knows from its start. */
struct mg_race_launch {
    struct mg_race_queue *queue; /* NULL if it is not checked. */
    uint32_t number, past;
    uint32_t visible_before; /* Every access in an earlier record is ordered and visible. */
    uint16_t slot, gpu;
    enum mg_target target;
    bool only_copies;      /* It is a copy engine's, or a kernel with which the runtime copies or fills. */
    bool spans_two_caches; /* Its workgroups may use both CUs of an RDNA workgroup processor. */

    unsigned slot_count;
    struct mg_race_known {
        struct mg_progress progress;
        uint32_t acquired; /* The last launch that had ended when a packet of this GPU's acquired. */
    } * known;

    _Atomic uint32_t heard; /* By its workgroups that have ended. */
    atomic_bool has_released_l2;
    struct mg_cached_lines scalar_cache;
};

/* `is_timed_by_packets` is false for a launch by PM4, whose end and fences are not followed. */
void mg_race_launch(struct mg_race_queue *queue, struct mg_race_launch *launch,
                    const struct mg_kernel *kernel, struct mg_tlb *tlb, bool is_timed_by_packets);

/* Any worker may call it. */
void mg_race_end_launch(struct mg_race_launch *launch);
void mg_race_free_launch(struct mg_race_launch *launch);
