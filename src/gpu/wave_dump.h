/* A wave's registers, its workgroup's LDS and the code around its pc, as a text file in the run's record. */
#pragma once

#include "gpu/workgroup.h"

struct mg_wave_dump;

void mg_wave_dump_configure(void);
bool mg_wave_dump_is_wanted(void);

/* A copy of the wave, at the instruction at `pc`. */
struct mg_wave_dump *mg_wave_dump_take(const struct mg_workgroup *group, unsigned index, uint64_t pc);

/* Frees the dump too. It replaces this process's file of the same kind and number. `tlb` has entered the
 * GPU's space. */
void mg_wave_dump_write(struct mg_wave_dump *dump, struct mg_tlb *tlb, const char *kind, unsigned number,
                        const char *title);

/* Removes a file of an earlier occasion. */
void mg_wave_dump_remove(const char *kind, unsigned number);

/* These dump the worker's wave: for its incident, and at the first few of the kernels' debug traps. */
void mg_wave_dump_incident(struct mg_worker *worker, bool is_exact);
void mg_wave_dump_debug_trap(struct mg_worker *worker);
