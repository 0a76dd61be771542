/* What a process's host threads know of the GPUs' work, which the packets that they then submit know too.
 *
 * The host's own loads cannot be seen, so it is taken to know of a signal as soon as that is written. The
 * exception is a signal of HIP's, which reads them only through functions of ROCr's. */
#pragma once

#include <sys/queue.h>

#include "check/race/knowledge.h"
#include "check/race/shadow.h"

/* Joins the node's history. Call it before any queue is made, and again in the child of a fork. */
void mg_race_open(struct mg_shadow_file file);

/* For the hooks on ROCr's signals, by the address of the value. HIP is about to give the signal to a packet,
 * has seen it complete, or will be called when it does. */
void mg_race_host_arm(uint64_t address);
void mg_race_host_see(uint64_t address);
void mg_race_host_disarm(uint64_t address);

/* ROCr is about to look at the signal by itself, or has finished. */
void mg_race_host_watch(uint64_t address, bool begins);

/* The rest is for queues. */

#define MG_PENDING_LESSONS 64

/* What the host has learned, until a queue comes to the packets that were submitted after it. */
struct mg_host_lessons {
    LIST_ENTRY(mg_host_lessons) among_queues;
    const uint64_t *doorbell;
    uint64_t doorbell_lag; /* What to add to it for the position of the next packet. */
    _Atomic unsigned count;
    struct {
        uint64_t position;
        uint32_t record;
    } pending[MG_PENDING_LESSONS];
};

void mg_host_add_queue(struct mg_host_lessons *lessons);
void mg_host_remove_queue(struct mg_host_lessons *lessons);

/* What the host knew when it submitted the packet at `position`, or 0 if that has been taken before. */
uint32_t mg_host_take_lesson(struct mg_host_lessons *lessons, uint64_t position);

/* The slot of this process's host, or -1. */
int mg_host_slot(void);

void mg_host_learn(uint32_t record);

/* A queue is about to write a signal. Returns false, having done nothing, unless the signal is armed. */
bool mg_host_keep_for_signal(uint64_t address, uint32_t record);

/* Whether a queue has written the signal since it was armed, so that the host did not. */
bool mg_host_is_written_by_queue(uint64_t address);
