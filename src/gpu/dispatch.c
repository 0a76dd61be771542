/* Checking a launch against the device, and working out what its waves share. */
#include "gpu/dispatch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "gpu/counting.h"
#include "gpu/queue.h"
#include "wave/tlb.h"

enum {
    RSRC1_DX10_CLAMP = 1 << 21,
    RSRC1_IEEE = 1 << 23,
    RSRC1_FP16_OVERFLOW = 1 << 26,
    RSRC1_WGP_MODE = 1 << 29,
};

enum {
    RSRC2_GROUP_ID_X = 1 << 7,
    RSRC2_GROUP_INFO = 1 << 10,
};

enum {
    WORK_ITEM_ID_BITS = 10,
};

static uint32_t divide_up(uint64_t value, uint32_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static void lay_out_grid(struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    const uint32_t *size = dispatch->launch.group_size;
    uint64_t work_items = (uint64_t)size[0] * size[1] * size[2];
    if (work_items == 0 || work_items > MG_MAX_WORKGROUP_SIZE)
        mg_worker_raise(worker, MG_EXCEPTION_WORKGROUP_SIZE_INVALID,
                        "a workgroup must have 1 to %u work-items, not %u x %u x %u", MG_MAX_WORKGROUP_SIZE,
                        size[0], size[1], size[2]);
    dispatch->waves_per_group = divide_up(work_items, dispatch->launch.lanes);
    dispatch->group_count = 1;
    for (unsigned i = 0; i < 3; i++) {
        dispatch->groups[i] = divide_up(dispatch->launch.grid_size[i], size[i]);
        if (__builtin_mul_overflow(dispatch->group_count, dispatch->groups[i], &dispatch->group_count))
            mg_worker_raise(worker, MG_EXCEPTION_DIMENSIONS_INVALID, "a grid has more than 2^64 workgroups");
    }
}

static void lay_out_clusters(struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    uint32_t *size = dispatch->launch.cluster_size;
    dispatch->groups_per_cluster = 1;
    for (unsigned i = 0; i < 3; i++) {
        size[i] = mg_max(size[i], 1);
        dispatch->groups_per_cluster *= size[i];
    }
    if (dispatch->groups_per_cluster > MG_MAX_CLUSTER_SIZE)
        mg_worker_raise(worker, MG_EXCEPTION_WORKGROUP_SIZE_INVALID,
                        "a cluster can have %u workgroups, and not %u x %u x %u", MG_MAX_CLUSTER_SIZE,
                        size[0], size[1], size[2]);
    dispatch->mode |= dispatch->groups_per_cluster > 1 ? MG_MODE_IN_CLUSTER : 0;
    if (dispatch->features->has_clusters)
        dispatch->named_barriers = mg_min(4 * mg_bits(dispatch->launch.rsrc3, 16, 14), MG_MAX_NAMED_BARRIERS);
}

uint64_t mg_dispatch_index_in_grid(const struct mg_dispatch *dispatch, uint64_t place)
{
    uint64_t cluster = place / dispatch->groups_per_cluster, member = place % dispatch->groups_per_cluster;
    uint64_t index = 0, stride = 1;
    for (unsigned i = 0; i < 3; i++) {
        uint32_t size = dispatch->launch.cluster_size[i], clusters = dispatch->groups[i] / size;
        index += (cluster % clusters * size + member % size) * stride;
        cluster /= clusters;
        member /= size;
        stride *= dispatch->groups[i];
    }
    return index;
}

/* The registers of the workgroup's id get its cluster's. TTMP6 has four bits for each of the workgroup's
 * places there, then for each last place, and then for the last flat index. */
void mg_dispatch_set_cluster_sgprs(const struct mg_dispatch *dispatch, const uint32_t id[3], uint32_t *sgprs)
{
    const uint32_t *size = dispatch->launch.cluster_size;
    uint32_t place = (dispatch->groups_per_cluster - 1) << 24;
    for (unsigned i = 0; i < 3; i++)
        place |= (id[i] % size[i] | (size[i] - 1) << 12) << 4 * i;
    sgprs[MG_SGPR_PLACE_IN_CLUSTER] = place;
    sgprs[MG_SGPR_GROUP_ID_X] = id[0] / size[0];
    sgprs[MG_SGPR_GROUP_ID_YZ] = (id[1] / size[1] & 0xffff) | id[2] / size[2] << 16;
}

/* A workgroup's site is one CU, or in RDNA's WGP mode a pair of them. */
static void fit_in_site(struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    const struct mg_profile *profile = worker->queue->gpu->profile;
    const struct mg_launch *launch = &dispatch->launch;
    uint32_t cus = dispatch->features->has_wgps && (launch->rsrc1 & RSRC1_WGP_MODE) ? 2 : 1;

    uint32_t lds_limit = mg_min(profile->lds_bytes, MG_MAX_LDS_SIZE);
    if (launch->lds_size > lds_limit)
        mg_worker_raise(worker, MG_EXCEPTION_GROUP_SEGMENT_SIZE_INVALID,
                        "a workgroup asks for %u bytes of LDS, and %s has %u", launch->lds_size,
                        profile->name, lds_limit);
    dispatch->lds_size = mg_min(mg_round_up(launch->lds_size, dispatch->features->lds_block), lds_limit);

    uint32_t vgpr_dwords = (mg_bits(launch->rsrc1, 5, 0) + 1) * dispatch->features->vgpr_granule_dwords;
    uint64_t simd_dwords = profile->vgpr_bytes / profile->simds_per_cu / sizeof(uint32_t);
    uint32_t waves = mg_min(profile->waves_per_simd, simd_dwords / vgpr_dwords) * profile->simds_per_cu * cus;
    if (waves < dispatch->waves_per_group)
        mg_worker_raise(worker, MG_EXCEPTION_REGISTERS_INVALID,
                        "a workgroup has %u waves of %u VGPRs, and a %s holds %u of them",
                        dispatch->waves_per_group, vgpr_dwords / launch->lanes, cus == 2 ? "WGP" : "CU",
                        waves);
    dispatch->cus_per_site = cus;
    dispatch->groups_per_site =
        mg_min(waves / dispatch->waves_per_group, lds_limit * cus / mg_max(launch->lds_size, 1));

    if (launch->scratch.slot_size && launch->scratch.slot_count < dispatch->waves_per_group)
        mg_worker_raise(worker, MG_EXCEPTION_WORKGROUP_SIZE_INVALID,
                        "a workgroup has %u waves, and its queue has scratch for %u",
                        dispatch->waves_per_group, launch->scratch.slot_count);
}

static void place_system_sgprs(struct mg_dispatch *dispatch)
{
    uint32_t rsrc2 = dispatch->launch.rsrc2;
    unsigned next = mg_dispatch_user_sgpr_count(dispatch->features, rsrc2);
    if (dispatch->features->has_architected_sgprs)
        rsrc2 &= ~(7U * RSRC2_GROUP_ID_X);
    for (unsigned i = 0; i < 3; i++)
        dispatch->group_id_sgpr[i] = rsrc2 & RSRC2_GROUP_ID_X << i ? next++ : MG_SGPR_UNUSED;
    dispatch->group_info_sgpr = rsrc2 & RSRC2_GROUP_INFO ? next++ : MG_SGPR_UNUSED;
    dispatch->scratch_offset_sgpr =
        (rsrc2 & MG_RSRC2_SCRATCH) && !dispatch->features->has_architected_scratch ? next : MG_SGPR_UNUSED;
}

static uint32_t initial_mode(const struct mg_features *features, uint32_t rsrc1)
{
    if (!features->has_ieee_mode)
        rsrc1 &= ~(uint32_t)(RSRC1_DX10_CLAMP | RSRC1_IEEE);
    return mg_bits(rsrc1, 19, 12) | (rsrc1 & RSRC1_DX10_CLAMP ? MG_MODE_DX10_CLAMP : 0) |
           (rsrc1 & RSRC1_IEEE ? MG_MODE_IEEE : 0) |
           (rsrc1 & RSRC1_FP16_OVERFLOW ? MG_MODE_FP16_OVERFLOW : 0);
}

void mg_dispatch_count_vgprs(const struct mg_dispatch *dispatch, unsigned *vgprs, unsigned *acc_vgprs)
{
    const struct mg_launch *launch = &dispatch->launch;
    unsigned total =
        (mg_bits(launch->rsrc1, 5, 0) + 1) * dispatch->features->vgpr_granule_dwords / launch->lanes;
    *vgprs =
        dispatch->features->has_acc_vgprs ? mg_min((mg_bits(launch->rsrc3, 5, 0) + 1) * 4, total) : total;
    *acc_vgprs = total - *vgprs;
}

void mg_dispatch_number_work_items(const struct mg_dispatch *dispatch, const uint32_t size[3], uint32_t first,
                                   uint32_t count, uint32_t *ids)
{
    uint32_t x = first % size[0];
    uint32_t y = first / size[0] % size[1];
    uint32_t z = first / size[0] / size[1];
    uint32_t mask = dispatch->work_item_id_mask;
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = (x | y << WORK_ITEM_ID_BITS | z << 2 * WORK_ITEM_ID_BITS) & mask;
        if (++x == size[0]) {
            x = 0;
            if (++y == size[1]) {
                y = 0;
                z++;
            }
        }
    }
}

struct mg_dispatch *mg_dispatch_create(struct mg_worker *worker, const struct mg_launch *launch)
{
    const struct mg_gpu *gpu = worker->queue->gpu;

    /* It stays on the stack for as long as an error can end the work. */
    struct mg_dispatch dispatch = {
        .launch = *launch,
        .mode = initial_mode(gpu->features, launch->rsrc1),
        .allocation = mg_isa_allocation(mg_space_target(gpu->space), launch->rsrc1, launch->rsrc3),
        .shader_clock_mhz = gpu->profile->engine_mhz,
        .features = gpu->features,
        .work_item_id_mask = (1U << WORK_ITEM_ID_BITS * mg_min(mg_bits(launch->rsrc2, 12, 11) + 1, 3)) - 1,
        .checked = {.kernel = {&gpu->code, launch->kernel_object, launch->code, launch->lanes,
                               launch->origin},
                    .lds_size = launch->lds_size,
                    .private_size = launch->private_size},
        .start_ns = mg_clock_ns(),
    };
    lay_out_grid(worker, &dispatch);
    lay_out_clusters(worker, &dispatch);
    fit_in_site(worker, &dispatch);
    place_system_sgprs(&dispatch);
    uint32_t work_items = dispatch.waves_per_group * launch->lanes;
    struct mg_dispatch *kept = mg_alloc(sizeof dispatch + work_items * sizeof *dispatch.work_item_ids);
    *kept = dispatch;
    pthread_mutex_init(&kept->clusters.lock, NULL);
    mg_dispatch_number_work_items(kept, launch->group_size, 0, work_items, kept->work_item_ids);
    if (MG_UNLIKELY(mg_journal_is_open))
        mg_tracing_begin_kernel(worker, kept);
    if (MG_UNLIKELY(kept->traced.event) && mg_counters_are_on())
        mg_counting_begin_kernel(worker, kept);
    return kept;
}

void mg_dispatch_destroy(struct mg_dispatch *dispatch)
{
    mg_race_free_launch(&dispatch->checked.race);
    if (MG_UNLIKELY(dispatch->counted))
        mg_counters_destroy_launch(dispatch->counted);
    mg_barriers_free_clusters(&dispatch->clusters);
    free(dispatch->returned);
    free(dispatch);
}
