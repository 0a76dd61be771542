/* KFD's queues: their ids and doorbells. The device runs them. */
#include "driver/queues.h"
#include "driver/activity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "driver/ioctls.h"
#include "driver/save_area.h"
#include "quirks/teardown.h"
#include "wave/weak_memory.h"

#define MIN_RING_BYTES 1024U
#define MAX_CU_MASK_BITS 1024U

int mg_queues_hold_doorbells(struct mg_device *device, struct mg_backing **doorbells)
{
    int error = device->doorbells
                    ? 0
                    : mg_backing_allocate(device, MG_DOORBELL_BYTES, KFD_MEMORY_DOORBELL, &device->doorbells);
    if (!error && doorbells) {
        device->doorbells->references++;
        *doorbells = device->doorbells;
    }
    return error;
}

static int choose_type(const struct mg_profile *profile, const struct kfd_create_queue *request,
                       enum mg_queue_type *type)
{
    *type = request->type == KFD_QUEUE_AQL ? MG_QUEUE_AQL : MG_QUEUE_SDMA;
    switch (request->type) {
    case KFD_QUEUE_AQL:
        return 0;
    case KFD_QUEUE_SDMA:
        return profile->sdma_engines ? 0 : ENOMEM;
    case KFD_QUEUE_SDMA_XGMI:
        return profile->sdma_xgmi_engines ? 0 : ENOMEM;
    case KFD_QUEUE_SDMA_ON_ENGINE:
        return request->sdma_engine < profile->sdma_engines + profile->sdma_xgmi_engines ? 0 : EINVAL;
    case KFD_QUEUE_PM4:
        *type = MG_QUEUE_PM4;
        return 0;
    default:
        return ENOTSUP;
    }
}

/* The second byte of the percentage names an XCC, for PM4 queues only. */
static int read_settings(uint64_t ring, uint32_t ring_size, uint32_t percentage, uint32_t priority,
                         struct mg_queue_settings *settings)
{
    *settings =
        (struct mg_queue_settings){ring, mg_max(ring_size, MIN_RING_BYTES), percentage & 0xff, priority};
    return settings->percentage > 100 || (ring_size & (ring_size - 1)) ? EINVAL : 0;
}

static void remove_queue(struct mg_process *process, uint32_t id)
{
    struct mg_user_queue *queue = mg_table_get(&process->queues, id);
    pthread_mutex_lock(&process->shared_lock);
    mg_table_remove(&process->queues, id);
    pthread_mutex_unlock(&process->shared_lock);
    mg_table_remove(&queue->device->queues, queue->doorbell);
    free(queue);
}

static struct kfd_queue_snapshot describe_queue(const struct mg_process *process,
                                                const struct kfd_create_queue *request, uint32_t id)
{
    return (struct kfd_queue_snapshot){
        .exceptions = process->debugging.is_enabled ? KFD_EXCEPTION_QUEUE_NEW : 0,
        .ring = request->ring,
        .write_pointer = request->write_pointer,
        .read_pointer = request->read_pointer,
        .save_area = request->save_area,
        .queue_id = id,
        .gpu_id = request->gpu_id,
        .ring_size = request->ring_size,
        .type = request->type == KFD_QUEUE_SDMA_ON_ENGINE ? KFD_QUEUE_SDMA : request->type,
        .save_area_size = request->save_area_size,
    };
}

int mg_kfd_create_queue(const struct mg_ioctl_call *call)
{
    struct kfd_create_queue *request = call->argument;
    struct mg_process *process = call->process;
    struct mg_device *device = mg_process_find_device(process, request->gpu_id);
    struct mg_queue_config config = {.read_pointer = request->read_pointer,
                                     .write_pointer = request->write_pointer};
    int error = device ? choose_type(&process->config->profile, request, &config.type) : EINVAL;
    if (!error)
        error = read_settings(request->ring, request->ring_size, request->percentage, request->priority,
                              &config.settings);
    if (!error && config.type != MG_QUEUE_SDMA)
        error = mg_save_area_check(&process->config->profile, request->save_area_size,
                                   request->control_stack_size);
    if (!error)
        error = mg_queues_hold_doorbells(device, NULL);
    if (error)
        return error;

    struct mg_user_queue *queue = mg_alloc(sizeof *queue);
    queue->device = device;
    if (config.type != MG_QUEUE_SDMA)
        queue->save_area =
            (struct mg_debug_area){request->save_area, request->save_area_size, request->control_stack_size};
    queue->doorbell = mg_table_add(&device->queues, queue);
    pthread_mutex_lock(&process->shared_lock);
    config.id = mg_table_add(&process->queues, queue);
    queue->snapshot = describe_queue(process, request, config.id);
    pthread_mutex_unlock(&process->shared_lock);
    config.doorbell = (uint64_t *)(void *)device->doorbells->host + queue->doorbell;
    if (!device->has_had_queues && !device->activity)
        device->activity = mg_activity_open(device->index);

    error = config.id < MG_MAX_QUEUES ? mg_gpu_create_queue(mg_process_gpu(device), &config, &queue->running)
                                      : ENOMEM;
    if (error) {
        remove_queue(process, config.id);
        return error;
    }
    if (!device->has_had_queues)
        mg_client_call(process->node,
                       &(struct mg_message){.kind = MG_REQUEST_QUEUES, .block.gpu = device->index}, -1, NULL);
    if (!device->has_had_queues && mg_weak_is_on() && !process->config->in_process)
        mg_gpu_users_join(&device->users, device->index);
    device->has_had_queues = true;
    mg_teardown_prepare_for_exit();
    request->queue_id = config.id;
    request->doorbell_offset = device->doorbells->block.offset + queue->doorbell * sizeof(uint64_t);
    return 0;
}

int mg_kfd_destroy_queue(const struct mg_ioctl_call *call)
{
    uint32_t id = ((const struct kfd_id *)call->argument)->id;
    struct mg_user_queue *queue;
    /* The debugger may still write to its context-save area. */
    while ((queue = mg_table_get(&call->process->queues, id)) && queue->is_suspended)
        pthread_cond_wait(&call->process->debugging.changed, &call->process->lock);
    if (!queue)
        return EINVAL;
    mg_gpu_destroy_queue(queue->running);
    remove_queue(call->process, id);
    return 0;
}

int mg_kfd_update_queue(const struct mg_ioctl_call *call)
{
    const struct kfd_update_queue *request = call->argument;
    struct mg_user_queue *queue = mg_table_get(&call->process->queues, request->queue_id);
    struct mg_queue_settings settings;
    int error =
        read_settings(request->ring, request->ring_size, request->percentage, request->priority, &settings);
    if (error)
        return error;
    return queue ? mg_gpu_update_queue(queue->running, &settings) : EFAULT;
}

int mg_kfd_set_cu_mask(const struct mg_ioctl_call *call)
{
    const struct kfd_cu_mask *request = call->argument;
    struct mg_user_queue *queue = mg_table_get(&call->process->queues, request->queue_id);
    if (!request->bits || request->bits % 32)
        return EINVAL;
    unsigned bits = (unsigned)mg_min(request->bits, MAX_CU_MASK_BITS);
    uint32_t mask[MAX_CU_MASK_BITS / 32];
    if (!queue || !mg_user_read(request->mask, mask, bits / 8))
        return EFAULT;
    return mg_gpu_set_cu_mask(queue->running, mask, bits);
}

/* All of a GPU's global wave sync goes to one queue of the process at a time. */
int mg_kfd_allocate_gws(const struct mg_ioctl_call *call)
{
    struct kfd_queue_gws *request = call->argument;
    struct mg_user_queue *queue = mg_table_get(&call->process->queues, request->queue_id);
    if (!queue)
        return EINVAL;
    if (!call->process->config->profile.gws_entries)
        return ENODEV;
    for (uint32_t i = 0; request->count && i < queue->device->queues.end; i++) {
        const struct mg_user_queue *other = mg_table_get(&queue->device->queues, i);
        if (other && other->has_gws)
            return EBUSY;
    }
    queue->has_gws = request->count > 0;
    request->first = 0;
    return 0;
}

/* ROCr leaves the address of a signal's value, and the signal's event, in the context-save area. */
static bool raise_through_save_area(struct mg_process *process, uint64_t save_area, uint64_t exceptions)
{
    struct kfd_save_area_header header;
    uint64_t raised;
    if (!mg_user_peek(save_area, &header, sizeof header) || header.error_payload % sizeof raised ||
        !mg_user_peek(header.error_payload, &raised, sizeof raised))
        return false;
    atomic_fetch_or((_Atomic uint64_t *)mg_user_pointer(header.error_payload), exceptions);
    mg_events_set(&process->events, header.error_event);
    return true;
}

void mg_queues_raise(struct mg_device *device, uint32_t queue_id, uint64_t exceptions)
{
    struct mg_process *process = device->process;
    pthread_mutex_lock(&process->shared_lock);
    const struct mg_user_queue *queue = mg_table_get(&process->queues, queue_id);
    uint64_t save_area = queue ? queue->save_area.address : 0;
    pthread_mutex_unlock(&process->shared_lock);
    /* A queue that has no way to report hangs its engine, and the driver reports the hang. */
    if (!raise_through_save_area(process, save_area, exceptions))
        mg_events_broadcast(&process->events, KFD_EVENT_HARDWARE_EXCEPTION,
                            (union kfd_event_payload){.hardware.gpu_id = device->id});
}

void mg_queues_describe(void *context, struct mg_process_status *status)
{
    struct mg_process *process = context;
    pthread_mutex_lock(&process->shared_lock);
    for (uint32_t id = 0; id < process->queues.end; id++)
        status->queue_count += mg_table_get(&process->queues, id) != NULL;
    pthread_mutex_unlock(&process->shared_lock);

    for (unsigned index = 0; index < process->config->gpu_count; index++) {
        struct mg_gpu *gpu = process->devices[index].gpu;
        struct mg_running_kernel running[MG_STATUS_MAX_KERNELS];
        size_t count =
            gpu ? mg_gpu_list_kernels(gpu, running, MG_STATUS_MAX_KERNELS - status->kernel_count) : 0;
        for (size_t i = 0; i < count; i++) {
            struct mg_kernel_status *kernel = &status->kernels[status->kernel_count++];
            kernel->gpu = index;
            snprintf(kernel->name, sizeof kernel->name, "%.*s", (int)sizeof kernel->name - 1,
                     running[i].name);
        }
    }
}
