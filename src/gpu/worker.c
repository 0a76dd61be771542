/* Running a piece of a queue's work, so that an error anywhere in it stops only that queue. */
#include "gpu/worker.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "gpu/device.h"
#include "gpu/guard.h"
#include "gpu/halt.h"
#include "gpu/incident.h"
#include "gpu/queue.h"
#include "wave/host_address.h"

/* Other TLS models may allocate on first use, which a signal handler must not. */
static _Thread_local struct mg_worker *volatile working __attribute__((tls_model("initial-exec")));
static _Thread_local volatile bool is_worker __attribute__((tls_model("initial-exec")));

void mg_worker_init(struct mg_worker *worker)
{
    struct mg_executor *executor = mg_executor_create();
    *worker = (struct mg_worker){.executor = executor, .tlb = executor->tlb};
    is_worker = true;
}

bool mg_worker_run(struct mg_worker *worker, void (*work)(struct mg_worker *worker, void *context),
                   void *context)
{
    const struct mg_gpu *gpu = worker->queue->gpu;
    if (gpu->callbacks->note_work)
        gpu->callbacks->note_work(gpu->driver);
    mg_wave_prepare_thread();
    mg_executor_enter(worker->executor, gpu->space);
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
    if (!mg_halt_at_incident(worker) && !atomic_exchange(&worker->queue->stopped, true))
        mg_incident_report(worker);
    return false;
}

struct mg_worker *mg_worker_current(void)
{
    return working;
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

void mg_worker_catch_host_fault(const siginfo_t *info, bool write, uintptr_t instruction)
{
    struct mg_worker *worker = working;
    uint64_t gpu_address;
    if (worker && mg_space_find_by_host(worker->tlb, info->si_addr, &gpu_address)) {
        worker->incident = (struct mg_incident){
            .fault = {.address = (uintptr_t)info->si_addr,
                      .rights = write ? MG_WRITE : MG_READ,
                      .engine = worker->lockstep_wave ? MG_FAULT_IN_LOCKSTEP : MG_FAULT_IN_REGION},
            .host_fault = info->si_signo == SIGBUS ? MG_HOST_FAULT_UNBACKED : MG_HOST_FAULT_UNMAPPED,
            .gpu_address = gpu_address,
        };
        if (worker->lockstep_wave)
            worker->wave_index = (*worker->lockstep_wave)->number;
        worker->lockstep_wave = NULL;
        siglongjmp(worker->escape, 1);
    }
    if (!is_worker)
        return;
    is_worker = false; /* Once, even if the program's handler returns and the fault repeats. */
    mg_log("internal error: a worker thread of morgana's crashed with %s at 0x%" PRIxPTR
           ", in host code at 0x%" PRIxPTR "\n"
           "  that address is in no memory of the GPU, so no kernel is at fault\n"
           "  this is a bug in morgana, unless the program's host code has overwritten morgana's memory: "
           "please report it",
           info->si_signo == SIGBUS ? "SIGBUS" : "SIGSEGV", (uintptr_t)info->si_addr, instruction);
}
