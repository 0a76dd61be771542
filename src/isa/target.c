/* The names of the targets. */
#include "isa/target.h"

#include <assert.h>
#include <string.h>

static const char *const names[MG_TARGET_COUNT] = {
    [MG_GFX90A] = "gfx90a",   [MG_GFX942] = "gfx942",   [MG_GFX950] = "gfx950",
    [MG_GFX1100] = "gfx1100", [MG_GFX1151] = "gfx1151",
};

const char *mg_isa_target_name(enum mg_target target)
{
    assert(target < MG_TARGET_COUNT);
    return names[target];
}

bool mg_isa_find_target(const char *name, enum mg_target *target)
{
    for (enum mg_target candidate = 0; candidate < MG_TARGET_COUNT; candidate++) {
        if (strcmp(name, names[candidate]) == 0) {
            *target = candidate;
            return true;
        }
    }
    return false;
}
