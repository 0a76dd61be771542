/* Reading a launch out of a dispatch packet and its kernel descriptor. */
#include "gpu/aql_dispatch.h"

#include <string.h>

#include "gpu/access.h"
#include "gpu/amd_queue.h"
#include "gpu/device.h"
#include "gpu/ring.h"
#include "isa/kernel_descriptor.h"

enum {
    /* On CDNA, a kernel with preloaded arguments opens with this much code that loads them, for older
     * firmware. */
    PRELOAD_PROLOGUE_SIZE = 256,
};

static void fill_user_sgprs(struct mg_worker *worker, const struct mg_aql_dispatch *packet,
                            const struct mg_kernel_descriptor *kernel, struct mg_launch *launch)
{
    const struct mg_queue *queue = worker->queue;
    uint64_t queue_address = mg_amd_queue_address(queue, MG_AMD_QUEUE_START);
    uint32_t private_size = mg_round_up(packet->private_segment_size, 4);

    /* In the order of their bits in the descriptor's properties. */
    const struct {
        const void *value;
        unsigned dwords;
    } sources[] = {
        {launch->scratch.resource, 4},
        {&queue->packet_address, 2},
        {&queue_address, 2},
        {&packet->kernarg_address, 2},
        {&queue->aql.launched, 2},
        {&launch->scratch.base, 2},
        {&private_size, 1},
    };
    unsigned filled = 0;
    for (unsigned i = 0; i < MG_COUNT(sources); i++) {
        if (kernel->properties & 1U << i) {
            memcpy(&launch->user_sgprs[filled], sources[i].value, sources[i].dwords * sizeof(uint32_t));
            filled += sources[i].dwords;
        }
    }

    /* Descriptors of code object version 2 use these bits for other things, and leave no room. */
    uint64_t preloaded = mg_bits(kernel->kernarg_preload, 6, 0);
    if (preloaded && filled + preloaded <= mg_dispatch_user_sgpr_count(queue->gpu->features, kernel->rsrc2)) {
        mg_access_read(worker, packet->kernarg_address + mg_bits(kernel->kernarg_preload, 15, 7) * 4,
                       &launch->user_sgprs[filled], preloaded * 4);
        launch->skipped_bytes =
            queue->gpu->features->encoding == MG_ENCODING_GFX9 ? PRELOAD_PROLOGUE_SIZE : 0;
    }
}

bool mg_aql_dispatch(struct mg_worker *worker, const struct mg_aql_dispatch *packet,
                     const uint8_t cluster_size[3], _Atomic uint64_t *end_ticks)
{
    unsigned dimensions = mg_bits(packet->dimensions, 1, 0);
    if (dimensions == 0)
        mg_worker_raise(worker, MG_EXCEPTION_DIMENSIONS_INVALID, "a dispatch has no dimensions");
    if (!packet->kernel_object)
        mg_worker_raise(worker, MG_EXCEPTION_CODE_INVALID, "a dispatch has no kernel");
    struct mg_kernel_descriptor kernel;
    mg_access_read(worker, packet->kernel_object, &kernel, sizeof kernel);

    struct mg_launch launch = {
        .kernel_object = packet->kernel_object,
        .code = packet->kernel_object + (uint64_t)kernel.entry_offset,
        .lanes = worker->queue->gpu->features->has_wave32 && (kernel.properties & MG_KERNEL_WAVE32) ? 32 : 64,
        .rsrc1 = kernel.rsrc1,
        .rsrc2 = kernel.rsrc2,
        .rsrc3 = kernel.rsrc3,
        .lds_size = packet->group_segment_size,
        .private_size = packet->private_segment_size,
        .packet = worker->queue->aql.launched,
        .origin = mg_ring_origin(worker->queue, worker->queue->aql.launched),
        .end_ticks = end_ticks,
    };
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t least = axis < dimensions ? 0 : 1;
        launch.group_size[axis] = mg_max(packet->workgroup_size[axis], least);
        launch.cluster_size[axis] = packet->grid_size[axis] ? cluster_size[axis] : 1;
        launch.grid_size[axis] = mg_max(packet->grid_size[axis], least);
    }
    if (packet->private_segment_size && !mg_scratch_acquire(worker, packet, launch.lanes, &launch.scratch))
        return false;
    fill_user_sgprs(worker, packet, &kernel, &launch);
    *end_ticks = 0;
    mg_schedule_add(worker, mg_dispatch_create(worker, &launch));
    return true;
}

void mg_aql_make_plain_dispatch(struct mg_worker *worker, union mg_aql_packet *packet)
{
    const struct mg_aql_vendor_dispatch given = packet->vendor_dispatch;
    const uint64_t clusters[3] = {given.clusters_in_x, given.clusters_in_y, given.clusters_in_z};
    packet->dispatch.header = (given.header & ~0xff) | MG_AQL_KERNEL_DISPATCH;
    packet->dispatch.dimensions = given.dimensions;
    for (unsigned axis = 0; axis < 3; axis++) {
        if (__builtin_mul_overflow(clusters[axis] * mg_max(given.cluster_size[axis], 1),
                                   given.workgroup_size[axis], &packet->dispatch.grid_size[axis]))
            mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED,
                            "a grid of 2^32 work-items or more along one axis is not implemented");
    }
}
