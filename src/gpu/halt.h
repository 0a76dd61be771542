/* Waves under a debugger: halting them as ROCr's trap handler does, and stepping them. */
#pragma once

#include "finding/finding.h"
#include "gpu/debug.h"
#include "gpu/worker.h"
#include "jit/lockstep/frame.h"

#define MG_TTMP_COUNT 16

/* Of s_trap. */
enum {
    MG_TRAP_BREAKPOINT = 1,
    MG_TRAP_ABORT,
    MG_TRAP_DEBUG,
};

/* Why a wave trapped, besides s_trap. context_save.c knows where each GPU has these bits. */
enum mg_wave_exception {
    MG_WAVE_WATCHPOINT_0, /* And the other three. */
    MG_WAVE_BAD_ADDRESS = MG_WATCHPOINTS,
    MG_WAVE_PAGE_FAULT,
    MG_WAVE_ILLEGAL_INSTRUCTION,
    MG_WAVE_STEPPED,
    MG_WAVE_EXCEPTIONS,
};

/* The state of a wave that only debuggers see. */
struct mg_wave_halt {
    uint32_t ttmp[MG_TTMP_COUNT];
    uint32_t exceptions; /* One bit for each enum mg_wave_exception. */
    bool is_stepping, is_watched;
    bool skips_observer; /* Which has already seen its next instruction. */
    uint64_t error_pc;   /* Of the instruction whose error has halted it, or 0. */
    uint64_t error;      /* The exception that its queue was given for that. */
    uint64_t saved_at;   /* Its place in the context-save area, or 0. */
};

/* Each has one bit for each wave of a workgroup. */
struct mg_group_halts {
    uint32_t known; /* It has a struct mg_wave_halt. */
    uint32_t halted;
    uint32_t asked;   /* To halt, by a finding. */
    uint32_t faulted; /* Part of its access may have been made, so it can never go on. */
};

/* Whether a debugger sees the waves of this queue. */
bool mg_halt_serves(const struct mg_queue *queue);

/* Of a wave that has started. */
struct mg_wave_halt *mg_halt_of(const struct mg_queue *queue, struct mg_workgroup *group, unsigned index);

/* Whether only the debugger can make it go on. */
bool mg_halt_holds_group(const struct mg_workgroup *group);

/* Around the turn of the worker's group, each pass over its waves, and each wave's run. The second returns
 * the waves that may not run, and the third the budget to run with. */
void mg_halt_begin_turn(struct mg_worker *worker);
uint32_t mg_halt_begin_pass(struct mg_worker *worker);
int64_t mg_halt_begin_run(struct mg_worker *worker, struct mg_wave *wave, int64_t budget);
void mg_halt_end_run(struct mg_worker *worker, struct mg_wave *wave);

/* Halts the wave that has caused the worker's incident. Returns false if the queue must stop instead. */
bool mg_halt_at_incident(struct mg_worker *worker);

void mg_halt_at_finding(struct mg_worker *worker, const struct mg_finding *finding);

/* When the debugger has gone. */
void mg_halt_release_group(struct mg_queue *queue, struct mg_workgroup *group);
