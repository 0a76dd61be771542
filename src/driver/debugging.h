/* KFD's debug interface: the exceptions that wait for a debugger, and what it may ask of the GPUs. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/kept_file.h"
#include "driver/kfd_abi.h"

struct mg_debug_message;
struct mg_device;
struct mg_process;

struct mg_debugging {
    atomic_bool has_listened;
    struct mg_kept_file listener, connection;

    /* Under the process's lock. */
    bool is_enabled;
    bool awaits_debugger;   /* Which has yet to take note that the runtime has come or gone. */
    pthread_cond_t changed; /* That, or a queue's suspension. */

    /* Under its shared lock, as are the exceptions of its devices and queues. */
    uint64_t wanted, exceptions;
    struct mg_kept_file notifier;
};

void mg_debugging_init(struct mg_debugging *debugging);

/* These need the process's lock, and return as an ioctl's handler does. The first keeps the notifier. */
int mg_debugging_enable(struct mg_process *process, struct mg_debug_message *message, int notifier);
int mg_debugging_answer(struct mg_process *process, struct mg_debug_message *message);
void mg_debugging_disable(struct mg_process *process);

/* Waits until any debugger has seen the change in `r_debug`. It needs the lock, and drops it meanwhile. */
void mg_debugging_announce_runtime(struct mg_process *process);

/* These return whether a debugger has taken the exception, which then reaches the runtime only through it. */
bool mg_debugging_take_queue_exception(struct mg_process *process, uint32_t queue_id, uint64_t exceptions);
bool mg_debugging_take_fault(struct mg_device *device, union kfd_event_payload fault);
