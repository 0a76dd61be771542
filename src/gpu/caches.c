/* Flushes, and the CUs of workgroups. */
#include "gpu/caches.h"

#include "base/hash.h"
#include "gpu/pool.h"
#include "gpu/queue.h"
#include "gpu/workgroup.h"

enum {
    HW_ID_UNIT_SHIFT = 8, /* The bits below tell a CU's waves apart. */
    HW_ID1_ARRAY_SHIFT = 16,
};

void mg_caches_fence(struct mg_gpu *gpu)
{
    if (gpu->caches)
        mg_weak_flush(gpu->caches);
}

/* So no line outlives its memory, and keeps a store for whatever is allocated there next. */
void mg_gpu_flush_caches(struct mg_gpu *gpu)
{
    if (!gpu || !gpu->caches)
        return;
    mg_pool_pause_all();
    mg_weak_flush(gpu->caches);
    mg_pool_resume_all();
}

/* Kernels start on different CUs, and neighbours are on different pairs of RDNA's, since shared caches would
 * hide their mistakes. */
void mg_caches_place_group(struct mg_workgroup *group, const struct mg_queue *queue, uint64_t index)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    uint64_t first = (uint32_t)mg_hash_mix(dispatch->shuffle_seed, queue->id);
    uint64_t stride = dispatch->features->has_wgps ? 2 : 1;
    const struct mg_compute_unit *unit =
        &queue->compute_units[(first + index * stride) % queue->compute_unit_count];
    group->hw_id = unit->hw_id;
    group->xcc_id = unit->xcc_id;
    group->on_second_unit = (uint32_t)mg_hash_mix(group->shuffle_state, 1);
    for (unsigned i = 0; i < MG_COUNT(group->weak_units); i++) {
        struct mg_weak_location location = {
            .xcd = unit->xcc_id,
            .shader_array = unit->hw_id >> HW_ID1_ARRAY_SHIFT,
            .compute_unit = (unit->hw_id >> HW_ID_UNIT_SHIFT) + i % dispatch->cus_per_site,
        };
        group->weak_units[i] = mg_weak_begin_group(queue->gpu->caches, location, group->shuffle_state + i);
    }
}

void mg_caches_begin_turn(struct mg_workgroup *group, const struct mg_queue *queue)
{
    const struct mg_gpu *gpu = queue->gpu;
    if (gpu->callbacks->is_shared && gpu->callbacks->is_shared(gpu->driver))
        mg_weak_share(gpu->caches);
    for (unsigned i = 0; i < group->dispatch->cus_per_site; i++)
        mg_weak_begin_turn(group->weak_units[i], queue->schedule.waiting.count);
}
