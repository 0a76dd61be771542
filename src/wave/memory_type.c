/* The choice of an MTYPE, as in Linux 7.2's gmc_v9_0.c and gmc_v11_0.c. */
#include "wave/memory_type.h"

static enum mg_mtype choose(enum mg_target target, enum mg_grain grain, enum mg_home home)
{
    bool is_coarse = grain == MG_GRAIN_COARSE;
    if (grain == MG_GRAIN_UNCACHED)
        return MG_MTYPE_UC;
    if (target == MG_GFX90A && home == MG_HOME_OWN)
        return is_coarse ? MG_MTYPE_RW : MG_MTYPE_CC;
    if (target != MG_GFX942 && target != MG_GFX950)
        return is_coarse ? MG_MTYPE_NC : MG_MTYPE_UC;
    if (home == MG_HOME_OWN)
        return grain == MG_GRAIN_EXTENDED ? MG_MTYPE_CC : MG_MTYPE_RW;
    return grain == MG_GRAIN_EXTENDED || (target == MG_GFX942 && home == MG_HOME_HOST) ? MG_MTYPE_UC
                                                                                       : MG_MTYPE_NC;
}

struct mg_memory_type mg_memory_type_of(enum mg_target target, enum mg_grain grain, enum mg_home home)
{
    return (struct mg_memory_type){.mtype = choose(target, grain, home), .grain = grain, .home = home};
}
