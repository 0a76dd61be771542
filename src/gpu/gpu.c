/* Creating and destroying a GPU, and asking what it runs. */
#include "gpu/gpu.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/log.h"
#include "gpu/device.h"
#include "gpu/pool.h"
#include "gpu/queue.h"

struct mg_gpu *mg_gpu_create(const struct mg_profile *profile, unsigned index,
                             const struct mg_gpu_callbacks *callbacks, void *driver)
{
    enum mg_target target;
    if (!mg_isa_find_target(profile->target, &target))
        mg_log_fatal("profile %s has the target %s, which morgana cannot run", profile->name,
                     profile->target);
    struct mg_gpu *gpu = mg_alloc(sizeof *gpu);
    *gpu = (struct mg_gpu){
        .profile = profile,
        .features = mg_isa_features(target),
        .index = index,
        .callbacks = callbacks,
        .driver = driver,
        .space = mg_space_create(target),
        .code = {index, driver, callbacks->name_kernel, callbacks->locate_code},
        .gws = {.lock = PTHREAD_MUTEX_INITIALIZER},
    };
    mg_space_set_hole_finder(gpu->space, callbacks->measure_hole, driver);
    if (mg_weak_is_on())
        gpu->caches = mg_weak_create(target, profile->xccs, profile->l1_bytes, profile->l2_bytes);
    return gpu;
}

static struct mg_queue *any_queue(const struct mg_gpu *gpu)
{
    mg_pool_lock();
    struct mg_queue *queue = mg_pool_queues();
    while (queue && queue->gpu != gpu)
        queue = queue->next;
    mg_pool_unlock();
    return queue;
}

void mg_gpu_destroy(struct mg_gpu *gpu)
{
    for (struct mg_queue *queue = any_queue(gpu); queue; queue = any_queue(gpu))
        mg_gpu_destroy_queue(queue);
    if (gpu->caches) {
        mg_weak_flush(gpu->caches);
        mg_weak_destroy(gpu->caches);
    }
    mg_space_destroy(gpu->space);
    free(gpu);
}

struct mg_space *mg_gpu_space(struct mg_gpu *gpu)
{
    return gpu->space;
}

void mg_gpu_mark_queues(struct mg_queue_marks *marks)
{
    marks->count = 0;
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next)
        if (queue->type == MG_QUEUE_AQL && marks->count < MG_COUNT(marks->queues))
            marks->queues[marks->count++] =
                (struct mg_queue_mark){queue->id, mg_queue_read_doorbell(queue) + 1};
    mg_pool_unlock();
}

size_t mg_gpu_list_kernels(struct mg_gpu *gpu, struct mg_running_kernel *kernels, size_t capacity)
{
    size_t count = 0;
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next) {
        if (queue->gpu != gpu)
            continue;
        const struct mg_dispatch *dispatch = queue->schedule.dispatches;
        for (; dispatch && count < capacity; dispatch = dispatch->next)
            kernels[count++] = (struct mg_running_kernel){
                .queue_id = queue->id,
                .kernel_object = dispatch->launch.kernel_object,
                .workgroups = dispatch->group_count,
                .finished_workgroups = dispatch->finished,
                .start_ns = dispatch->start_ns,
            };
    }
    mg_pool_unlock();

    for (struct mg_running_kernel *kernel = kernels; kernel < kernels + count; kernel++)
        if (!gpu->callbacks->name_kernel || !gpu->callbacks->name_kernel(gpu->driver, kernel->kernel_object,
                                                                         kernel->name, sizeof kernel->name))
            kernel->name[0] = '\0';
    return count;
}
