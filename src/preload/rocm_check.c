/* Names a ROCm that is too old for the profile. */
#include "preload/rocm_check.h"

#include <stdlib.h>

#include "base/log.h"
#include "driver/paths.h"
#include "preload/library.h"

/* ROCr lists its targets by name, and every release has this one. */
#define OLDEST_TARGET "gfx900"

void mg_rocm_check_runtime(const void *caller)
{
    const struct mg_profile *profile = &mg_paths_node_config()->profile;
    struct mg_library_place library;
    if (getenv("HSA_OVERRIDE_GFX_VERSION") || !mg_library_find(caller, &library) ||
        mg_library_mentions(&library, profile->target) || !mg_library_mentions(&library, OLDEST_TARGET) ||
        !mg_library_mentions(&library, "HSA_STATUS_SUCCESS"))
        return;
    mg_log("%s is too old for profile %s: it does not know %s, and will find no GPU\n"
           "  use ROCm %s or later, or the profile of an older GPU (see `morgana profile list`)",
           library.path, profile->name, profile->target, profile->first_rocm);
}
