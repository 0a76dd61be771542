/* The life of a queue, as the driver directs it. */
#include "gpu/queue.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "check/settings.h"
#include "gpu/debug.h"
#include "gpu/device.h"
#include "gpu/pool.h"
#include "link/unchecked.h"
#include "wave/tlb.h"

enum {
    MAX_PRIORITY = 15,
    MAX_PERCENTAGE = 100,
    MIN_RING_SIZE = 64,
    HIP_DEFAULT_HW_QUEUES = 4,
};

const char *mg_queue_type_name(enum mg_queue_type type)
{
    static const char *const names[] = {
        [MG_QUEUE_AQL] = "AQL", [MG_QUEUE_SDMA] = "SDMA", [MG_QUEUE_PM4] = "PM4"};
    return names[type];
}

bool mg_queue_is_hip_at_limit(const struct mg_gpu *gpu)
{
    uint32_t count = 0, limit;
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next)
        count += queue->gpu == gpu && queue->type == MG_QUEUE_AQL;
    bool is_set = mg_text_to_number(getenv("GPU_MAX_HW_QUEUES"), &limit);
    /* One of them is ROCr's own. */
    return count > (is_set ? limit : HIP_DEFAULT_HW_QUEUES);
}

static bool are_valid(const struct mg_queue_settings *settings)
{
    bool ring_fits = settings->ring_size >= MIN_RING_SIZE && __builtin_popcountll(settings->ring_size) == 1;
    return (ring_fits || settings->ring == 0) && settings->priority <= MAX_PRIORITY &&
           settings->percentage <= MAX_PERCENTAGE;
}

/* KFD spreads the bits of a CU mask over the XCCs first, then their shader engines, then the arrays. On RDNA
 * it deals pairs, and HW_ID1 names the pair. */
static struct mg_compute_unit locate_compute_unit(const struct mg_gpu *gpu, uint32_t bit)
{
    const struct mg_profile *profile = gpu->profile;
    bool pairs = gpu->features->has_wgps;
    uint32_t engines = mg_max(profile->shader_engines / profile->xccs, 1);
    uint32_t in_xcc = bit / (pairs ? 2 : 1) / profile->xccs;
    uint32_t engine = in_xcc % engines;
    uint32_t array = in_xcc / engines % profile->arrays_per_engine;
    uint32_t unit = in_xcc / engines / profile->arrays_per_engine;
    return (struct mg_compute_unit){
        .hw_id = gpu->features->has_wave32 ? engine << 18 | array << 16 | unit << 10
                                           : engine << 13 | array << 12 | unit << 8,
        .xcc_id = bit % profile->xccs,
    };
}

/* A NULL mask allows all. */
static void apply_cu_mask(struct mg_queue *queue, const uint32_t *mask, unsigned bits)
{
    const struct mg_profile *profile = queue->gpu->profile;
    queue->compute_unit_count = 0;
    for (uint32_t bit = 0; bit < profile->compute_units; bit++)
        if (!mask || (bit < bits && (mask[bit / 32] >> (bit % 32) & 1)))
            queue->compute_units[queue->compute_unit_count++] = locate_compute_unit(queue->gpu, bit);
}

static void free_queue(struct mg_queue *queue)
{
    if (queue->race)
        mg_race_remove_queue(queue->race);
    free(queue->compute_units);
    free(queue);
}

static void note_shared_queues(const struct mg_gpu *gpu)
{
    mg_pool_lock();
    bool hides_races = mg_queue_is_hip_at_limit(gpu);
    mg_pool_unlock();
    if (hides_races)
        mg_unchecked_note(MG_UNCHECKED_SHARED_QUEUES);
}

int mg_gpu_create_queue(struct mg_gpu *gpu, const struct mg_queue_config *config, struct mg_queue **created)
{
    if (!are_valid(&config->settings))
        return EINVAL;
    struct mg_queue *queue = mg_alloc(sizeof *queue);
    queue->gpu = gpu;
    queue->type = config->type;
    queue->id = config->id;
    queue->settings = config->settings;
    queue->read_pointer = config->read_pointer;
    queue->write_pointer = config->write_pointer;
    queue->doorbell = config->doorbell;
    queue->compute_units = mg_alloc(gpu->profile->compute_units * sizeof *queue->compute_units);
    apply_cu_mask(queue, NULL, 0);
    mg_schedule_init(&queue->schedule);

    /* A write to the doorbell is detected as a change of its value. An AQL doorbell gets a packet's index, so
     * its first value is 0. */
    queue->last_doorbell = config->type == MG_QUEUE_AQL ? UINT64_MAX : 0;
    __atomic_store_n(config->doorbell, queue->last_doorbell, __ATOMIC_RELEASE);
    if (mg_check_enabled() & MG_CHECKS_OF_ORDER)
        queue->race = mg_race_add_queue(config->type == MG_QUEUE_SDMA ? MG_SLOT_COPIES : MG_SLOT_KERNELS,
                                        gpu->index, mg_space_target(gpu->space), config->doorbell);

    if (!mg_pool_add_queue(queue)) {
        free_queue(queue);
        return ENOMEM;
    }
    if (queue->race)
        note_shared_queues(gpu);
    *created = queue;
    return 0;
}

int mg_gpu_update_queue(struct mg_queue *queue, const struct mg_queue_settings *settings)
{
    if (!are_valid(settings))
        return EINVAL;
    mg_pool_pause_queue(queue);
    queue->settings = *settings;
    mg_pool_resume_queue(queue);
    return 0;
}

int mg_gpu_set_cu_mask(struct mg_queue *queue, const uint32_t *mask, unsigned bits)
{
    if (bits == 0 || bits % 32 != 0)
        return EINVAL;
    mg_pool_pause_queue(queue);
    apply_cu_mask(queue, mask, bits);
    bool empty = queue->compute_unit_count == 0;
    mg_pool_resume_queue(queue);
    if (empty)
        mg_log("GPU %u: the CU mask of queue %u allows no CU, so its kernels will wait", queue->gpu->index,
               queue->id);
    return 0;
}

void mg_gpu_destroy_queue(struct mg_queue *queue)
{
    mg_pool_remove_queue(queue);
    mg_schedule_abandon(&queue->schedule);
    /* Debuggers run instructions in its context-save area, which is about to be freed. */
    if (mg_debug.resumed_ns)
        mg_space_invalidate_code(queue->gpu->space);
    free_queue(queue);
}
