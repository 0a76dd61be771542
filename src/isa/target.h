/* The instruction sets that morgana knows. */
#pragma once

#include <stdbool.h>

enum mg_target {
    MG_GFX90A,
    MG_GFX942,
    MG_GFX950,
    MG_TARGET_COUNT,
};

const char *mg_isa_target_name(enum mg_target target);

/* Takes a name such as "gfx950". Returns false for any other. */
bool mg_isa_find_target(const char *name, enum mg_target *target);
