/* What the two ways of compiling share: for one wave, and for a workgroup in lockstep. */
#pragma once

#include "jit/units.h"

extern enum mg_jit_choice {
    MG_JIT_NEVER,
    MG_JIT_WHEN_HOT,
    MG_JIT_ALWAYS,
} mg_jit_choice;

/* One thread at a time turns code into C. Returns false if another does, unless the choice is to wait. */
bool mg_jit_begin_forming(void);
void mg_jit_end_forming(void);

/* Each lives as long as the wave's code cache. */
void *mg_jit_keep(const struct mg_wave *wave, const void *bytes, size_t size);
struct mg_unit *mg_jit_hold_unit(const struct mg_wave *wave, const char *source);
