/* One budget of CPU time for all of a run's processes on this host. They count themselves in a shared file.
 * The more there are to a core, the fewer workers each has, and the less often each polls. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Makes the node's processes count with those of the run's other nodes. */
bool mg_budget_add_node(const char *run_directory, const char *node_directory, struct mg_error *error);

/* Until this is called, the process is taken to be alone. */
void mg_budget_join(const char *node_directory, uint32_t node);

/* The processes that poll, for each core, and at least 1. Asking counts this process as one of them. */
unsigned mg_budget_crowding(void);

/* How long to sleep before the next poll, after polling in vain for `waited_ns`. With cores to spare it is
 * 1/`divisor` of that, up to 1 ms. Without, it is longer, so let base/wakeup.h end it. */
uint64_t mg_budget_sleep_ns(uint64_t waited_ns, unsigned divisor);

/* The same for a thread that has had nothing to do for MG_BUDGET_LONG_IDLE_NS. */
#define MG_BUDGET_LONG_IDLE_NS 500000000
uint64_t mg_budget_idle_sleep_ns(void);

/* How much later than asked a sleep has ended. Where even polling gets too little time, as when other
 * programs fill the host, the sleeps of a long wait grow with that, up to this. */
void mg_budget_note_lateness(uint64_t late_ns);
#define MG_BUDGET_LONGEST_SLEEP_NS 400000000

/* This process's share of the cores, or UINT_MAX if no other wants any. Asking counts it as wanting them. */
unsigned mg_budget_workers(void);

/* A futex that the node's processes share, for base/wakeup.c. */
_Atomic uint32_t *mg_budget_node_futex(void);
