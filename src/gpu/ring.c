/* Finds kernels in the ring of an AQL queue. */
#include "gpu/ring.h"

#include <sys/uio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/intern.h"
#include "gpu/amd_queue.h"
#include "gpu/device.h"
#include "gpu/packet.h"
#include "gpu/pool.h"
#include "link/call.h"
#include "wave/tlb.h"

/* Through a system call, since registered host memory may be gone and only workers catch faults. */
bool mg_ring_peek(struct mg_tlb *tlb, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {mg_tlb_translate(tlb, address, MG_READ, NULL), size};
    return process_vm_readv(gettid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

struct mg_ring_range mg_ring_range_of(const struct mg_queue *queue, uint64_t first, uint64_t end)
{
    uint32_t ring_packets = queue->settings.ring ? queue->settings.ring_size / MG_AQL_PACKET_SIZE : 0;
    return (struct mg_ring_range){.gpu = queue->gpu,
                                  .hsa_queue = mg_amd_queue_address(queue, MG_AMD_QUEUE_START),
                                  .ring = queue->settings.ring,
                                  .ring_packets = ring_packets,
                                  .first = first,
                                  .end = mg_min(end, first + ring_packets)};
}

struct mg_origin mg_ring_origin(const struct mg_queue *queue, uint64_t packet)
{
    return mg_origin_find(mg_amd_queue_address(queue, MG_AMD_QUEUE_START),
                          queue->settings.ring_size / MG_AQL_PACKET_SIZE, packet);
}

uint64_t mg_ring_oldest_time(void)
{
    uint64_t oldest = UINT64_MAX;
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next)
        if (queue->type == MG_QUEUE_AQL)
            oldest = mg_min(oldest, mg_ring_origin(queue, queue->aql.retired).blocks_time ?: UINT64_MAX);
    mg_pool_unlock();
    return oldest;
}

/* Zeros if it cannot be read. */
static struct mg_aql_dispatch read_packet(const struct mg_ring_range *range, struct mg_tlb *tlb,
                                          uint64_t index)
{
    struct mg_aql_dispatch packet = {0};
    mg_tlb_enter(tlb, range->gpu->space);
    mg_ring_peek(tlb, range->ring + index % range->ring_packets * MG_AQL_PACKET_SIZE, &packet, sizeof packet);
    mg_tlb_leave(tlb);
    return packet;
}

bool mg_ring_find_next_kernel(const struct mg_ring_range *range, struct mg_tlb *tlb, struct mg_kernel *kernel)
{
    for (uint64_t index = range->first; index < range->end; index++) {
        struct mg_aql_dispatch packet = read_packet(range, tlb, index);
        if ((packet.header & 0xff) != MG_AQL_KERNEL_DISPATCH)
            continue;
        *kernel = (struct mg_kernel){&range->gpu->code, packet.kernel_object,
                                     .origin = mg_origin_find(range->hsa_queue, range->ring_packets, index)};
        return true;
    }
    return false;
}

/* The answer is remembered, since finding a name takes a search of the code objects and their symbols. */
static bool is_rccl_kernel(const struct mg_gpu *gpu, uint64_t kernel_object)
{
    static struct mg_intern_table answers;
    uint64_t key = mg_hash_mix(gpu->index, kernel_object);
    const bool *known = mg_intern_find(&answers, key);
    if (known)
        return *known;
    char name[MG_KERNEL_NAME_SIZE];
    mg_site_name_kernel(&(struct mg_kernel){&gpu->code, .object = kernel_object}, name);
    bool answer = mg_call_is_rccl_kernel(name);
    mg_intern_add(&answers, key, &answer, sizeof answer);
    return answer;
}

void mg_ring_list_rccl_kernels(uint32_t queue_id, uint64_t first, uint64_t end,
                               void (*visit)(void *context, uint32_t queue, uint64_t packet), void *context)
{
    struct mg_ring_range range = {0};
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next)
        if (queue->id == queue_id)
            range = mg_ring_range_of(queue, first, end);
    mg_pool_unlock();

    struct mg_tlb *tlb = mg_tlb_create();
    for (uint64_t index = range.first; index < range.end; index++) {
        /* A packet that has retired has lost its type, but keeps its kernel. */
        struct mg_aql_dispatch packet = read_packet(&range, tlb, index);
        unsigned type = packet.header & 0xff;
        if ((type == MG_AQL_KERNEL_DISPATCH || type == MG_AQL_INVALID) &&
            is_rccl_kernel(range.gpu, packet.kernel_object))
            visit(context, queue_id, index);
    }
    mg_tlb_destroy(tlb);
}
