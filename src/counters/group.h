/* A counted workgroup and its waves. Private to this module.
 *
 * Each wave keeps the time that it would take on a CU of its own: instructions issue in order, accesses
 * complete after a nominal latency, and waits and barriers hold the wave until then. */
#pragma once

#include "counters/counters.h"
#include "counters/l1_banks.h"
#include "counters/lines.h"
#include "counters/tally.h"
#include "wave/counter.h"

#define MG_PIPE_DEPTH 64

/* Latencies in cycles. gpu-benches measured that of L1, and that of a store is fitted. */
enum {
    MG_L1_LATENCY = 116,
    MG_LDS_LATENCY = 64,
    MG_SCALAR_LATENCY = 40,
    MG_STORE_LATENCY = 260,
};

struct mg_counted_wave {
    struct mg_counted_group *group;
    struct mg_tally_row *row; /* Of the current instruction. */
    struct mg_moment now, matrix_free;
    uint64_t issued;  /* Cycles that `now` has yet to get. */
    uint64_t touches; /* Of cache lines. */
    uint32_t barriers;
    bool is_at_barrier;
    struct mg_wave_pipe {
        uint64_t issued;
        struct mg_moment arrivals[MG_PIPE_DEPTH];
    } pipes[MG_PIPES];
};

struct mg_counted_group {
    struct mg_counted_launch *launch;
    unsigned level; /* See launch.c. */
    bool is_first;
    enum mg_target target;
    uint64_t accesses;
    struct mg_tally tally;
    struct mg_lines lines;
    struct mg_l1_results recent_cycles;
    struct mg_moment slowest;       /* Of the waves that have ended. */
    struct mg_moment at_barrier[2]; /* The last to arrive, at the barriers of even and odd number. */
    struct mg_counted_wave waves[];
};

extern const struct mg_wave_counter mg_counters_steps;

mg_handler mg_counters_count_access;

/* The current instruction is complete no sooner than this, and then keeps its pipe busy for some cycles. */
void mg_counters_delay_arrival(struct mg_counted_wave *wave, struct mg_moment arrival, unsigned busy_cycles);
