/* What a thread that runs waves keeps from one wave to the next. */
#pragma once

#include "wave/debugging.h"
#include "wave/holes.h"
#include "wave/pattern.h"

#define MG_PREFETCHED_INSTRUCTIONS 512

struct mg_executor {
    struct mg_tlb *tlb;
    const struct mg_features *features; /* Of the space that it has entered. */
    bool unfenced;                      /* The thread has stored to GPU memory since its last full fence. */
    bool awaits_lockstep;               /* The kernel that it runs is being compiled for whole workgroups. */
    uint64_t in_lockstep;               /* Instructions that no kernel has been credited with. */
    int64_t until_sample; /* Interpreted instructions before the compiling engine is next called. */
    struct mg_holes holes;
    struct mg_wave_watch watch;
    struct mg_pattern patterns[MG_PATTERNS];
    uintptr_t last_accesses[MG_PREFETCHED_INSTRUCTIONS]; /* See handlers/prefetch.h. */
};

struct mg_executor *mg_executor_create(void);
void mg_executor_destroy(struct mg_executor *executor);

/* Enters the space with its TLB, for running waves. Leave it with mg_tlb_leave. */
void mg_executor_enter(struct mg_executor *executor, struct mg_space *space);
