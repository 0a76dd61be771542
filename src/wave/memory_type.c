/* The choice of an MTYPE, as in Linux 7.2's gmc_v9_0.c, gmc_v11_0.c and gmc_v12_0.c. */
#include "wave/memory_type.h"

static enum mg_mtype choose(enum mg_target target, enum mg_grain grain, enum mg_home home)
{
    const struct mg_features *features = mg_isa_features(target);
    if (grain == MG_GRAIN_UNCACHED)
        return MG_MTYPE_UC;
    bool is_cached = grain == MG_GRAIN_COARSE || (grain == MG_GRAIN_FINE ? features->caches_fine_grained
                                                                         : features->caches_extended_grained);
    if (home == MG_HOME_OWN && features->keeps_own_memory_coherent)
        return is_cached ? MG_MTYPE_RW : MG_MTYPE_CC;
    return is_cached && !(home == MG_HOME_HOST && features->never_caches_host) ? MG_MTYPE_NC : MG_MTYPE_UC;
}

struct mg_memory_type mg_memory_type_of(enum mg_target target, enum mg_grain grain, enum mg_home home)
{
    return (struct mg_memory_type){.mtype = choose(target, grain, home), .grain = grain, .home = home};
}
