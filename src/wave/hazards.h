/* How a wave tells of code that goes wrong on a GPU, though nothing faults. */
#pragma once

#include "wave/wave.h"

/* The functions are called on the wave's thread, in the middle of the instruction. */
struct mg_hazard_listener {
    bool with_doubtful;
    void (*too_few_wait_states)(struct mg_wave *wave, const struct mg_hazard *hazard);
    void (*unallocated_register)(struct mg_wave *wave, uint64_t pc, const struct mg_excess *excess);
    void (*lost_atomic)(struct mg_wave *wave, uint64_t pc, unsigned lane, uint64_t address,
                        enum mg_home home);
};

/* NULL for none. Set it before any code is decoded. */
extern const struct mg_hazard_listener *mg_wave_hazard_listener;
