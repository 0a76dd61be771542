/* One launch of a kernel: its grid, and the state in which each of its waves starts. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "check/waves.h"
#include "gpu/barriers.h"
#include "gpu/device.h"
#include "gpu/scratch.h"
#include "gpu/tracing.h"
#include "gpu/worker.h"
#include "jit/lockstep/frame.h"

#define MG_MAX_WORKGROUP_SIZE 1024
#define MG_MAX_LDS_SIZE (320 << 10)
#define MG_MAX_CLUSTER_SIZE 16
#define MG_MAX_USER_SGPRS 32

#define MG_RSRC2_SCRATCH 1U

/* What a packet asks for, in the terms of the hardware's registers. */
struct mg_launch {
    uint64_t kernel_object; /* What names the kernel. */
    uint64_t code;
    uint32_t skipped_bytes; /* Waves start this far into the code. */
    uint64_t grid_size[3];  /* In work-items. */
    uint32_t group_size[3], first_group[3];
    uint32_t cluster_size[3]; /* In workgroups. 0 counts as 1. */
    uint32_t lanes, rsrc1, rsrc2, rsrc3, lds_size;
    uint32_t private_size; /* Of a work-item's scratch, before rounding. */
    uint64_t packet;       /* Its index in an AQL queue. */
    struct mg_origin origin;
    uint32_t user_sgprs[MG_MAX_USER_SGPRS];
    struct mg_scratch scratch;   /* Zero if the kernel needs none. */
    _Atomic uint64_t *end_ticks; /* Unless NULL, it gets the time when the last workgroup ends. */
};

/* Workgroups by their flat index, from `first` to before `end`. */
struct mg_group_range {
    uint64_t first, end;
};

struct mg_dispatch {
    struct mg_launch launch;
    uint32_t groups[3];
    uint64_t group_count;
    uint32_t waves_per_group, groups_per_cluster, named_barriers;
    struct mg_clusters clusters;
    uint32_t groups_per_site, cus_per_site; /* The real device holds that many at once on that many CUs. */
    uint32_t lds_size;

    uint32_t mode;
    mg_allocation allocation;
    uint32_t shader_clock_mhz;
    /* The registers that get each of these. MG_SGPR_UNUSED takes those that the kernel does not want. */
    uint8_t group_id_sgpr[3], group_info_sgpr, scratch_offset_sgpr;
    const struct mg_features *features;
    uint32_t work_item_id_mask;

    struct mg_traced_kernel traced;
    struct mg_counted_launch *counted; /* NULL without --counters. */
    struct mg_checked_kernel checked;
    uint64_t shuffle_seed, shuffle_window; /* 0 without --schedule-seed. */

    /* The scheduler's, under the pool's lock. */
    struct mg_dispatch *next;
    uint64_t unclaimed, finished;
    struct mg_group_range *returned; /* Claimed but never started, the lowest last. */
    size_t returned_count, returned_capacity;
    uint64_t cost_per_group; /* Of late, or 0 if none has finished. */
    uint64_t executed, interpreted;
    uint64_t start_ns;
    atomic_bool holds_signals; /* Not all workgroups are under way yet. Workers read it without the lock. */

    uint32_t work_item_ids[]; /* v0 across a whole workgroup. */
};

#define MG_SGPR_UNUSED MG_SGPR_COUNT

/* Where they are architected. */
#define MG_SGPR_GROUP_ID_X (MG_SGPR_TTMP + 9)
#define MG_SGPR_GROUP_ID_YZ (MG_SGPR_TTMP + 7)
#define MG_SGPR_PLACE_IN_CLUSTER (MG_SGPR_TTMP + 6)

static inline unsigned mg_dispatch_user_sgpr_count(const struct mg_features *features, uint32_t rsrc2)
{
    return mg_min(mg_bits(rsrc2, features->has_32_user_sgprs ? 6 : 5, 1), MG_MAX_USER_SGPRS);
}

void mg_dispatch_set_cluster_sgprs(const struct mg_dispatch *dispatch, const uint32_t id[3], uint32_t *sgprs);

/* Gives `sgprs` those that all waves of a workgroup start with. */
static inline void mg_dispatch_set_shared_sgprs(const struct mg_dispatch *dispatch, const uint32_t id[3],
                                                uint32_t *sgprs)
{
    enum {
        USUAL = 16
    };
    const uint32_t *user = dispatch->launch.user_sgprs;
    memcpy(sgprs, user, USUAL * sizeof *user);
    if (mg_dispatch_user_sgpr_count(dispatch->features, dispatch->launch.rsrc2) > USUAL)
        memcpy(sgprs + USUAL, user + USUAL, (MG_MAX_USER_SGPRS - USUAL) * sizeof *user);
#pragma GCC unroll 3
    for (unsigned i = 0; i < 3; i++)
        sgprs[dispatch->group_id_sgpr[i]] = id[i];
    if (dispatch->features->has_architected_sgprs) {
        sgprs[MG_SGPR_PLACE_IN_CLUSTER] = 0;
        sgprs[MG_SGPR_GROUP_ID_X] = id[0];
        sgprs[MG_SGPR_GROUP_ID_YZ] = (id[1] & 0xffff) | id[2] << 16;
        if (MG_UNLIKELY(dispatch->groups_per_cluster > 1))
            mg_dispatch_set_cluster_sgprs(dispatch, id, sgprs);
    }
}

static inline bool mg_dispatch_has_other_barriers(const struct mg_dispatch *dispatch)
{
    return dispatch->groups_per_cluster > 1 || dispatch->named_barriers;
}

/* Workgroups start cluster by cluster. Returns the flat index in the grid of the one in that place. */
uint64_t mg_dispatch_index_in_grid(const struct mg_dispatch *dispatch, uint64_t place);

/* Those that each wave is given. */
void mg_dispatch_count_vgprs(const struct mg_dispatch *dispatch, unsigned *vgprs, unsigned *acc_vgprs);

/* A launch that the device cannot carry out ends the worker's work. */
struct mg_dispatch *mg_dispatch_create(struct mg_worker *worker, const struct mg_launch *launch);
void mg_dispatch_destroy(struct mg_dispatch *dispatch);

/* The packed ids of `count` work-items from `first`, in a workgroup of the given size. */
void mg_dispatch_number_work_items(const struct mg_dispatch *dispatch, const uint32_t size[3], uint32_t first,
                                   uint32_t count, uint32_t *ids);
