/* Which of a queue's workgroups runs next, and when another becomes resident. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "gpu/dispatch.h"
#include "gpu/worker.h"

struct mg_group_list {
    TAILQ_HEAD(, mg_workgroup) groups;
    unsigned count;
};

struct mg_schedule {
    struct mg_dispatch *dispatches; /* In the order of their packets. */
    atomic_uint unfinished;         /* How many there are, for the command processor. */
    atomic_bool launching;          /* The last has workgroups that nobody has claimed. */

    /* All resident workgroups, in the order in which the real device would have started them. */
    TAILQ_HEAD(mg_residents, mg_workgroup) residents;
    struct mg_group_list ready, waiting; /* Those that no worker is running. */
    struct mg_group_list halted;         /* And those that wait for a debugger. */

    bool poll_next;         /* A waiting workgroup has the next turn. */
    bool waits_are_ending;  /* The last one to have a turn made progress. */
    unsigned stalled_turns; /* Since a workgroup last ended. */
    struct mg_scratch_slots scratch_slots[MG_SCRATCH_KINDS];
};

void mg_schedule_init(struct mg_schedule *schedule);

/* Takes over a new dispatch. The pool's lock must not be held. */
void mg_schedule_add(const struct mg_worker *worker, struct mg_dispatch *dispatch);

enum mg_turn {
    MG_TURN_FRUITLESS,
    MG_TURN_POLLED, /* A waiting workgroup still waits, but there is other work. */
    MG_TURN_PROGRESSED,
};

/* Gives a workgroup of the worker's queue, or a batch of new ones, a turn. It is called with the pool's
 * lock, and drops it meanwhile. */
enum mg_turn mg_schedule_take_turn(struct mg_worker *worker);

/* How many workgroups of the dispatch the real device holds at once. */
uint64_t mg_schedule_capacity(const struct mg_queue *queue, const struct mg_dispatch *dispatch);

/* Roughly how many more workers the queue could keep busy. Under the pool's lock. */
unsigned mg_schedule_demand(struct mg_queue *queue);

/* For a paused queue, under the pool's lock. The first starts some of the workgroups that the real device
 * would have resident by now, and the second follows the debugger's halting and resuming of waves. */
void mg_schedule_fill_for_debugger(struct mg_worker *worker);
void mg_schedule_sort_halted(struct mg_schedule *schedule);

/* Frees all that is left, once no worker can reach the queue. */
void mg_schedule_abandon(struct mg_schedule *schedule);
