/* Which built-in profile runs which target. Needs no parser, so libmorgana.so can ask. */
#include <string.h>

#include "base/macros.h"
#include "profile/profile.h"

const char *mg_profile_for_target(const char *target)
{
    static const struct {
        const char *target, *profile;
    } rows[] = {
#include "targets.inc"
    };
    for (size_t i = 0; i < MG_COUNT(rows); i++)
        if (strcasecmp(rows[i].target, target) == 0)
            return rows[i].profile;
    return NULL;
}
