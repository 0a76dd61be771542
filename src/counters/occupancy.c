/* Finds which resource of a CU runs out first, as LLVM's calculation of occupancy does. */
#include "counters/occupancy.h"

#include "base/macros.h"

enum {
    SGPRS_PER_SIMD = 800,
    SGPR_BLOCK = 16,
};

static void limit_to(struct mg_occupancy *occupancy, uint64_t groups, const char *resource)
{
    if (groups < occupancy->groups_per_site) {
        occupancy->groups_per_site = (uint32_t)mg_max(groups, 1);
        occupancy->limit = resource;
    }
}

struct mg_occupancy mg_occupancy_of(const struct mg_chip *chip, const struct mg_launch_shape *shape)
{
    const struct mg_features *features = mg_isa_features(chip->target);
    uint32_t waves = (shape->work_items + shape->lanes - 1) / shape->lanes;
    uint64_t simds = chip->simds_per_cu * shape->cus_per_site;
    struct mg_occupancy occupancy = {waves, UINT32_MAX,
                                     .sites = mg_max(chip->compute_units / shape->cus_per_site, 1)};
    uint64_t vgpr_dwords = mg_round_up((uint64_t)shape->vgprs * shape->lanes,
                                       features->vgpr_granule_dwords * features->vgpr_granules_per_block);
    limit_to(&occupancy, chip->waves_per_simd * simds / waves, "waves");
    limit_to(&occupancy,
             chip->vgpr_bytes / chip->simds_per_cu / sizeof(uint32_t) / vgpr_dwords * simds / waves, "vgprs");
    if (shape->sgprs)
        limit_to(&occupancy, SGPRS_PER_SIMD / mg_round_up(shape->sgprs, SGPR_BLOCK) * simds / waves, "sgprs");
    if (shape->lds_bytes)
        limit_to(&occupancy, (uint64_t)chip->lds_bytes * shape->cus_per_site / shape->lds_bytes, "lds");
    return occupancy;
}

uint32_t mg_occupancy_resident(struct mg_occupancy occupancy, uint64_t groups)
{
    return (uint32_t)mg_min(occupancy.groups_per_site, (mg_max(groups, 1) - 1) / occupancy.sites + 1);
}
