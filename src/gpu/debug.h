/* What a GPU does for a debugger, as the driver directs it. The rules of gpu/gpu.h apply.
 *
 * While one is attached, a trap or an error halts its wave as ROCr's trap handler would, and the queue goes
 * on. */
#pragma once

#include <stdatomic.h>

#include "gpu/gpu.h"
#include "wave/debugging.h"

/* For all of the process's GPUs. */
extern struct mg_debug_settings {
    atomic_bool is_attached;
    atomic_bool holds_launches;    /* No workgroup starts. */
    atomic_bool watches_new_waves; /* They start with watchpoints enabled. */
    atomic_bool has_precise_memory;
    _Atomic uint64_t resumed_ns; /* Until then it may have changed code. 0 if there has been no debugger. */
} mg_debug;

void mg_debug_attach(void);

/* Call it when no queue is suspended. Halted waves go on, and errors that halted any reach the runtime. */
void mg_debug_detach(void);

/* Whether debuggers know the context-save area that this GPU would write. */
bool mg_debug_supports(const struct mg_profile *profile);

/* A queue's context-save area, in the process's memory. Each XCC has `bytes` of it. */
struct mg_debug_area {
    uint64_t address;
    uint32_t bytes, control_stack_bytes;
};

/* Stops a queue, and writes its waves to the area. Returns false if that cannot be written. */
bool mg_debug_suspend_queue(struct mg_queue *queue, const struct mg_debug_area *area);

/* Reads them back, as the debugger has left them. */
void mg_debug_resume_queue(struct mg_queue *queue);

/* Returns the watchpoint's number, or -1 if all are taken. */
int mg_debug_set_watchpoint(struct mg_gpu *gpu, struct mg_watchpoint point);

/* Returns false if it was not set. */
bool mg_debug_clear_watchpoint(struct mg_gpu *gpu, uint32_t number);

/* Whether the debugger keeps waves or the main thread from running. It takes the pool's lock. */
bool mg_debug_holds_process(void);
