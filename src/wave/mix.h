/* The instruction mix: how many instructions of each class a wave runs. */
#pragma once

#include "wave/wave.h"

/* Journals store these numbers. */
enum mg_mix_class {
    MG_MIX_MATRIX,
    MG_MIX_VECTOR,
    MG_MIX_SCALAR,
    MG_MIX_VECTOR_MEMORY,
    MG_MIX_LDS,
    MG_MIX_SCALAR_MEMORY,
    MG_MIX_BRANCH,
    MG_MIX_CONTROL, /* Waits, barriers, hints and the end of the program. */
    MG_MIX_CLASSES,
};

struct mg_mix {
    uint32_t counts[MG_MIX_CLASSES];
};

const char *mg_mix_class_name(enum mg_mix_class class);
enum mg_mix_class mg_mix_class_of(const struct mg_instruction *instruction);

/* As mg_wave_run, but it interprets even compiled code, and adds each block that it runs to `mix`. */
enum mg_stop mg_wave_run_counting(struct mg_wave *wave, struct mg_executor *executor, int64_t budget,
                                  struct mg_mix *mix) __attribute__((nonnull));

void mg_mix_add_block(struct mg_mix *mix, const struct mg_wave *wave, uint64_t pc, uint32_t instructions);
