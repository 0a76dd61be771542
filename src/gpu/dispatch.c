/* Turning a dispatch packet and its kernel descriptor into a dispatch. */
#include "gpu/dispatch.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "gpu/access.h"
#include "gpu/device.h"
#include "gpu/queue.h"

struct kernel_descriptor {
    uint32_t group_segment_size, private_segment_size, kernarg_size, reserved0;
    int64_t entry_offset;
    uint32_t reserved1[5];
    uint32_t rsrc3, rsrc1, rsrc2;
    uint16_t properties, kernarg_preload;
    uint32_t reserved2;
};

static_assert(sizeof(struct kernel_descriptor) == 64, "a kernel descriptor is 64 bytes");

enum {
    RSRC1_DX10_CLAMP = 1 << 21,
    RSRC1_IEEE = 1 << 23,
    RSRC1_FP16_OVERFLOW = 1 << 26,
};

enum {
    RSRC2_SCRATCH = 1 << 0,
    RSRC2_GROUP_ID_X = 1 << 7,
    RSRC2_GROUP_INFO = 1 << 10,
};

enum {
    /* A kernel with preloaded arguments opens with this much code that loads them, for older firmware. */
    PRELOAD_PROLOGUE_SIZE = 256,
    WORK_ITEM_ID_BITS = 10,
};

static uint32_t divide_up(uint64_t value, uint32_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static void lay_out_grid(struct mg_worker *worker, const struct mg_aql_dispatch *packet,
                         struct mg_dispatch *dispatch)
{
    unsigned dimensions = mg_bits(packet->dimensions, 1, 0);
    uint64_t work_items = 1;
    for (unsigned i = 0; i < 3; i++) {
        uint32_t least = i < dimensions ? 0 : 1;
        dispatch->group_size[i] = mg_max(packet->workgroup_size[i], least);
        dispatch->grid_size[i] = mg_max(packet->grid_size[i], least);
        work_items *= dispatch->group_size[i];
    }
    if (work_items == 0 || work_items > MG_MAX_WORKGROUP_SIZE)
        mg_worker_raise(worker, MG_EXCEPTION_WORKGROUP_SIZE_INVALID,
                        "a workgroup must have 1 to %u work-items, not %u x %u x %u", MG_MAX_WORKGROUP_SIZE,
                        dispatch->group_size[0], dispatch->group_size[1], dispatch->group_size[2]);
    dispatch->waves_per_group = divide_up(work_items, dispatch->lanes);
    dispatch->group_count = 1;
    for (unsigned i = 0; i < 3; i++) {
        dispatch->groups[i] = divide_up(dispatch->grid_size[i], dispatch->group_size[i]);
        if (__builtin_mul_overflow(dispatch->group_count, dispatch->groups[i], &dispatch->group_count))
            mg_worker_raise(worker, MG_EXCEPTION_DIMENSIONS_INVALID, "a grid has more than 2^64 workgroups");
    }
}

static void fit_in_compute_unit(struct mg_worker *worker, uint32_t lds_size, uint32_t rsrc1,
                                struct mg_dispatch *dispatch)
{
    const struct mg_profile *profile = worker->queue->gpu->profile;
    const struct mg_gpu_traits *traits = worker->queue->gpu->traits;

    uint32_t lds_limit = mg_min(profile->lds_bytes, MG_MAX_LDS_SIZE);
    if (lds_size > lds_limit)
        mg_worker_raise(worker, MG_EXCEPTION_GROUP_SEGMENT_SIZE_INVALID,
                        "a workgroup asks for %u bytes of LDS, and %s has %u", lds_size, profile->name,
                        lds_limit);
    dispatch->lds_size = mg_min(mg_round_up(lds_size, traits->lds_granule), lds_limit);

    uint32_t vgprs = (mg_bits(rsrc1, 5, 0) + 1) * traits->vgpr_granule;
    uint32_t waves = mg_min(profile->waves_per_simd, traits->vgprs_per_simd / vgprs) * profile->simds_per_cu;
    if (waves < dispatch->waves_per_group)
        mg_worker_raise(worker, MG_EXCEPTION_REGISTERS_INVALID,
                        "a workgroup has %u waves of %u VGPRs, and a CU holds %u of them",
                        dispatch->waves_per_group, vgprs, waves);
    dispatch->groups_per_cu = mg_min(waves / dispatch->waves_per_group, lds_limit / mg_max(lds_size, 1));

    if (dispatch->scratch.slot_size && dispatch->scratch.slot_count < dispatch->waves_per_group)
        mg_worker_raise(worker, MG_EXCEPTION_WORKGROUP_SIZE_INVALID,
                        "a workgroup has %u waves, and its queue has scratch for %u",
                        dispatch->waves_per_group, dispatch->scratch.slot_count);
}

/* Returns how many it filled. */
static unsigned fill_user_sgprs(const struct mg_launch *launch, unsigned properties, uint32_t *sgprs)
{
    uint32_t private_size = mg_round_up(launch->packet->private_segment_size, 4);
    /* In the order of their bits in the descriptor's properties. */
    const struct {
        const void *value;
        unsigned dwords;
    } sources[] = {
        {launch->scratch.resource, 4},
        {&launch->packet_address, 2},
        {&launch->queue_address, 2},
        {&launch->packet->kernarg_address, 2},
        {&launch->packet_index, 2},
        {&launch->scratch.base, 2},
        {&private_size, 1},
    };
    unsigned count = 0;
    for (unsigned i = 0; i < MG_COUNT(sources); i++) {
        if (properties & 1U << i) {
            memcpy(&sgprs[count], sources[i].value, sources[i].dwords * sizeof *sgprs);
            count += sources[i].dwords;
        }
    }
    return count;
}

static void set_up_sgprs(struct mg_worker *worker, const struct mg_launch *launch,
                         const struct kernel_descriptor *kernel, struct mg_dispatch *dispatch)
{
    unsigned filled = fill_user_sgprs(launch, kernel->properties, dispatch->user_sgprs);
    unsigned next = mg_bits(kernel->rsrc2, 5, 1);

    /* Descriptors of code object version 2 use these bits for other things, and leave no room. */
    uint64_t preloaded = mg_bits(kernel->kernarg_preload, 6, 0);
    if (preloaded && filled + preloaded <= next) {
        mg_access_read(worker, launch->packet->kernarg_address + mg_bits(kernel->kernarg_preload, 15, 7) * 4,
                       &dispatch->user_sgprs[filled], preloaded * 4);
        dispatch->entry += PRELOAD_PROLOGUE_SIZE;
    }

    for (unsigned i = 0; i < 3; i++)
        dispatch->group_id_sgpr[i] = kernel->rsrc2 & RSRC2_GROUP_ID_X << i ? next++ : MG_SGPR_UNUSED;
    dispatch->group_info_sgpr = kernel->rsrc2 & RSRC2_GROUP_INFO ? next++ : MG_SGPR_UNUSED;
    dispatch->scratch_offset_sgpr =
        (kernel->rsrc2 & RSRC2_SCRATCH) && !dispatch->architected_flat_scratch ? next : MG_SGPR_UNUSED;
}

static uint32_t initial_mode(uint32_t rsrc1)
{
    return mg_bits(rsrc1, 19, 12) | (rsrc1 & RSRC1_DX10_CLAMP ? MG_MODE_DX10_CLAMP : 0) |
           (rsrc1 & RSRC1_IEEE ? MG_MODE_IEEE : 0) |
           (rsrc1 & RSRC1_FP16_OVERFLOW ? MG_MODE_FP16_OVERFLOW : 0);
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
    const struct mg_aql_dispatch *packet = launch->packet;
    if (!packet->kernel_object)
        mg_worker_raise(worker, MG_EXCEPTION_CODE_INVALID, "a dispatch has no kernel");
    struct kernel_descriptor kernel;
    mg_access_read(worker, packet->kernel_object, &kernel, sizeof kernel);

    /* It stays on the stack for as long as an error can end the work. */
    struct mg_dispatch dispatch = {
        .kernel_object = packet->kernel_object,
        .code = packet->kernel_object + (uint64_t)kernel.entry_offset,
        .entry = packet->kernel_object + (uint64_t)kernel.entry_offset,
        .lanes = gpu->profile->wave_size,
        .scratch = launch->scratch,
        .mode = initial_mode(kernel.rsrc1),
        .shader_clock_mhz = gpu->profile->engine_mhz,
        .architected_flat_scratch = gpu->traits->architected_flat_scratch,
        .work_item_id_mask = (1U << WORK_ITEM_ID_BITS * mg_min(mg_bits(kernel.rsrc2, 12, 11) + 1, 3)) - 1,
        .start_ns = mg_clock_ns(),
        .end_ticks = launch->end_ticks,
    };
    lay_out_grid(worker, packet, &dispatch);
    fit_in_compute_unit(worker, packet->group_segment_size, kernel.rsrc1, &dispatch);
    set_up_sgprs(worker, launch, &kernel, &dispatch);
    mg_dispatch_number_work_items(&dispatch, dispatch.group_size, 0,
                                  dispatch.waves_per_group * dispatch.lanes, dispatch.work_item_ids);
    return memcpy(mg_alloc(sizeof dispatch), &dispatch, sizeof dispatch);
}

void mg_dispatch_destroy(struct mg_dispatch *dispatch)
{
    free(dispatch->returned);
    free(dispatch);
}
