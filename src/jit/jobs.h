/* When units are compiled, and in which order. */
#pragma once

#include "jit/units.h"

/* The time that a unit's code must have been interpreted for, in all ranks and runs together, unless
 * MORGANA_JIT_AFTER_MS says otherwise. */
#define MG_JIT_WORTH_COMPILING_NS 25000000U

/* Counts time that was spent interpreting a unit's code. Once that is enough, a thread compiles it. */
void mg_jit_charge_unit(struct mg_unit *unit, uint64_t nanoseconds);

/* Compiles a unit on this thread, unless that was tried before. Failure leaves it without code. */
void mg_jit_compile_unit(struct mg_unit *unit);

/* Takes on what earlier runs of this program left undone, and makes exit wait for the compilations in hand.
 */
void mg_jit_begin_jobs(void);

/* In the child of a fork, which has no compiling thread. */
void mg_jit_forget_jobs(void);
