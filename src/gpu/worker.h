/* What a worker thread carries while it serves a queue, and how it gives up on one. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "gpu/free_list.h"
#include "wave/executor.h"
#include "wave/wave.h"

/* The error that stops a queue: either exceptions with their text, or else a memory fault. */
struct mg_incident {
    uint64_t exceptions;
    char text[200];
    struct mg_wave_fault fault;
    bool vanished; /* The page table had the page but the host did not, and the address is the host's. */
};

struct mg_worker {
    struct mg_executor *executor;
    struct mg_tlb *tlb; /* The executor's. */
    struct mg_queue *queue;
    int64_t budget; /* What is left of this visit to the queue, in instructions or their worth. */

    struct mg_workgroup *group; /* NULL while it is the command processor. */
    unsigned wave_index;
    uint64_t traced_slices;

    struct mg_free_list_cache spare_waves, spare_groups;
    struct mg_incident incident;
    sigjmp_buf escape;
};

/* Calls `work` with access to the memory of the worker's queue. If an error ends the work early, it
 * stops the queue, reports why and returns false. The pool's lock must not be held. */
bool mg_worker_run(struct mg_worker *worker, void (*work)(struct mg_worker *worker, void *context),
                   void *context);

/* These end the work that mg_worker_run called. */
_Noreturn void mg_worker_raise(struct mg_worker *worker, uint64_t exceptions, const char *format, ...)
    MG_PRINTF(3);
_Noreturn void mg_worker_fault(struct mg_worker *worker, struct mg_wave_fault fault);

/* For the handler of SIGSEGV and SIGBUS. It returns if the fault cannot be a GPU's. */
void mg_worker_catch_host_fault(void *address, bool write);
