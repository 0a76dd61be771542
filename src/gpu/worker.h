/* What a worker thread carries while it serves a queue, and how it gives up on one. */
#pragma once

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "gpu/free_list.h"
#include "wave/executor.h"
#include "wave/wave.h"

/* Why the host refused a worker a page that the GPU's page table has. */
enum mg_host_fault {
    MG_HOST_FAULT_NONE,
    MG_HOST_FAULT_UNMAPPED, /* SIGSEGV */
    MG_HOST_FAULT_UNBACKED, /* SIGBUS */
};

/* The error that stops a queue: either exceptions with their text, or else a memory fault. */
struct mg_incident {
    uint64_t exceptions;
    char text[200];
    struct mg_wave_fault fault;
    enum mg_host_fault host_fault; /* With one, the address in `fault` is the host's. */
    uint64_t gpu_address;          /* Of a host fault. */
};

struct mg_worker {
    struct mg_executor *executor;
    struct mg_tlb *tlb; /* The executor's. */
    struct mg_queue *queue;
    int64_t budget; /* What is left of this visit to the queue, in instructions or their worth. */

    struct mg_workgroup *group; /* NULL while it is the command processor. */
    unsigned wave_index;
    struct mg_wave *volatile *lockstep_wave; /* Stands for the index while lockstep code runs. */
    uint64_t traced_slices;

    /* Under a debugger. */
    struct mg_wave *debugged_wave;            /* The one that is running, or NULL. */
    enum mg_observation observation;          /* That wave's own, while it skips the observer. */
    const struct mg_code_cache *checked_code; /* The last that it has compared with memory, and when. */
    uint64_t code_checked_ns;

    struct mg_free_list_cache spare_waves, spare_groups;
    struct mg_incident incident;
    sigjmp_buf escape;
};

/* Makes the calling thread a worker for good. */
void mg_worker_init(struct mg_worker *worker);

/* Calls `work` with access to the memory of the worker's queue. If an error ends the work early, it
 * stops the queue, reports why and returns false. The pool's lock must not be held. */
bool mg_worker_run(struct mg_worker *worker, void (*work)(struct mg_worker *worker, void *context),
                   void *context);

/* The calling thread's worker, inside mg_worker_run. */
struct mg_worker *mg_worker_current(void);

/* These end the work that mg_worker_run called. */
_Noreturn void mg_worker_raise(struct mg_worker *worker, uint64_t exceptions, const char *format, ...)
    MG_PRINTF(3);
_Noreturn void mg_worker_fault(struct mg_worker *worker, struct mg_wave_fault fault);

/* For the handler of SIGSEGV and SIGBUS. It returns unless this thread is a worker that touched memory of its
 * GPU. Any other crash of a worker is morgana's own, which it says first. */
void mg_worker_catch_host_fault(const siginfo_t *info, bool write, uintptr_t instruction);
