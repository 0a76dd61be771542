/* Running a piece of a queue's work, so that an error anywhere in it stops only that queue. */
#include "gpu/worker.h"

#include <stdarg.h>
#include <stdio.h>

#include "gpu/device.h"
#include "gpu/guard.h"
#include "gpu/incident.h"
#include "gpu/queue.h"

/* Other TLS models may allocate on first use, which a signal handler must not. */
static _Thread_local struct mg_worker *volatile working __attribute__((tls_model("initial-exec")));

bool mg_worker_run(struct mg_worker *worker, void (*work)(struct mg_worker *worker, void *context),
                   void *context)
{
    mg_wave_prepare_thread();
    mg_executor_enter(worker->executor, worker->queue->gpu->space);
    if (sigsetjmp(worker->escape, 0) == 0) {
        working = worker;
        work(worker, context);
        working = NULL;
        mg_tlb_leave(worker->tlb);
        return true;
    }
    working = NULL;
    mg_tlb_leave(worker->tlb);
    mg_guard_set_worker_mask(NULL); /* A jump out of a handler leaves its signal blocked. */
    if (!atomic_exchange(&worker->queue->stopped, true))
        mg_incident_report(worker);
    return false;
}

void mg_worker_raise(struct mg_worker *worker, uint64_t exceptions, const char *format, ...)
{
    worker->incident = (struct mg_incident){.exceptions = exceptions};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(worker->incident.text, sizeof worker->incident.text, format, arguments);
    va_end(arguments);
    siglongjmp(worker->escape, 1);
}

void mg_worker_fault(struct mg_worker *worker, struct mg_wave_fault fault)
{
    worker->incident = (struct mg_incident){.fault = fault};
    siglongjmp(worker->escape, 1);
}

void mg_worker_catch_host_fault(void *address, bool write)
{
    struct mg_worker *worker = working;
    /* Nothing is ever mapped there, so that is a mistake of morgana's and not the program's. */
    if (!worker || (uintptr_t)address < MG_PAGE_SIZE)
        return;
    worker->incident = (struct mg_incident){
        .fault = {.address = (uintptr_t)address, .rights = write ? MG_WRITE : MG_READ},
        .vanished = true,
    };
    siglongjmp(worker->escape, 1);
}
