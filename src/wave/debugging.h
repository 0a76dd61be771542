/* What a debugger needs of the interpreter: single steps, watchpoints, and halting at a finding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MG_WATCHPOINTS 4

struct mg_step;
struct mg_wave;

/* Bits that no GPU has in MODE. They are set only while a wave runs, and give it interpreted blocks of its
 * own at no cost to other waves. */
enum {
    MG_MODE_WATCHED = 1 << 20,  /* Its accesses meet the watchpoints, and it halts where a checker asks. */
    MG_MODE_STEPPING = 1 << 22, /* Each block is one instruction. */
    MG_MODE_OF_DEBUGGER = MG_MODE_WATCHED | MG_MODE_STEPPING,
};

/* Kinds of access. */
enum {
    MG_WATCH_LOADS = 1,
    MG_WATCH_STORES = 2,
    MG_WATCH_ATOMICS = 4,
};

struct mg_watchpoint {
    uint64_t start, size;
    unsigned kinds; /* 0 if it is free. */
};

/* An executor's, under MG_MODE_WATCHED. A hit ends the run after its instruction. */
struct mg_wave_watch {
    const struct mg_watchpoint *points; /* MG_WATCHPOINTS of them, or NULL. */
    unsigned hits;                      /* One bit for each. */

    /* Unless it is NULL, it is asked before each access. If it refuses, the instruction is left out. */
    bool (*allows)(void *context, struct mg_wave *wave, const struct mg_step *access, unsigned kind);
    void *context;

    uint64_t last_access_pc, pc_after_access;
    bool has_halted_early; /* After the observer's steps for an instruction, and before its own. */
};

/* Those that make an access. */
uint64_t mg_watch_lanes(const struct mg_wave *wave, const struct mg_step *access);
