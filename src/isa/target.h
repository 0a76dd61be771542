/* The instruction sets that morgana knows. */
#pragma once

#include <stdbool.h>

enum mg_target {
    MG_GFX90A,
    MG_GFX942,
    MG_GFX950,
    MG_GFX1100,
    MG_GFX1151,
    MG_TARGET_COUNT,
};

/* The others are CDNA. */
static inline bool mg_isa_is_rdna(enum mg_target target)
{
    return target >= MG_GFX1100;
}

/* The wave size that compilers choose. CDNA has no other. */
static inline unsigned mg_isa_usual_lanes(enum mg_target target)
{
    return mg_isa_is_rdna(target) ? 32 : 64;
}

const char *mg_isa_target_name(enum mg_target target);

/* Takes a name such as "gfx950". Returns false for any other. */
bool mg_isa_find_target(const char *name, enum mg_target *target);
