/* The firmware's side of ROCr's scratch protocol. */
#include "gpu/scratch.h"

#include "gpu/access.h"
#include "gpu/amd_queue.h"
#include "gpu/device.h"
#include "gpu/hsa_signal.h"

/* Values of the queue's inactive signal. */
enum {
    NEED_SCRATCH = 1,
    DONE_WITH_SCRATCH = 512,
    NEED_WAVE32_SCRATCH = 1024,
};

static const struct {
    enum mg_amd_queue_field tmpring_size, resource, base, max_use;
} fields[MG_SCRATCH_KINDS] = {
    [MG_SCRATCH_MAIN] = {MG_AMD_QUEUE_TMPRING_SIZE, MG_AMD_QUEUE_SCRATCH_RESOURCE, MG_AMD_QUEUE_SCRATCH_BASE,
                         MG_AMD_QUEUE_SCRATCH_MAX_USE},
    [MG_SCRATCH_ALTERNATE] = {MG_AMD_QUEUE_ALT_TMPRING_SIZE, MG_AMD_QUEUE_ALT_SCRATCH_RESOURCE,
                              MG_AMD_QUEUE_ALT_SCRATCH_BASE, MG_AMD_QUEUE_ALT_SCRATCH_MAX_USE},
};

static uint64_t load_field(struct mg_worker *worker, enum mg_amd_queue_field field, unsigned size)
{
    return mg_access_load(worker, mg_amd_queue_address(worker->queue, field), size);
}

void mg_scratch_connect(struct mg_worker *worker)
{
    mg_access_atomic(worker, MG_ATOMIC_OR, mg_amd_queue_address(worker->queue, MG_AMD_QUEUE_CAPS),
                     MG_AMD_QUEUE_CAP_FIRMWARE_RECLAIMS, 0);
}

struct mg_scratch mg_scratch_describe(const struct mg_gpu *gpu, uint64_t base, uint32_t tmpring_size,
                                      uint32_t xccs)
{
    uint64_t slots = mg_bits(tmpring_size, 11, 0) *
                     (gpu->features->counts_scratch_by_engine ? gpu->profile->shader_engines : xccs);
    uint32_t slot_size = mg_bits(tmpring_size, 29, 12) * gpu->features->scratch_granule;
    if (slot_size && !gpu->features->has_architected_scratch) /* A slot's offset is then a 32-bit register. */
        slots = mg_min(slots, (1ULL << 32) / slot_size);
    return (struct mg_scratch){
        .base = base, .slot_size = slot_size, .slot_count = mg_min(slots, MG_SCRATCH_MAX_SLOTS)};
}

/* Describes one of the queue's two allocations, and returns whether a wave fits in it. */
static bool fits(struct mg_worker *worker, uint64_t wave_size, enum mg_scratch_kind kind,
                 struct mg_scratch *scratch)
{
    const struct mg_gpu *gpu = worker->queue->gpu;
    *scratch = mg_scratch_describe(gpu, load_field(worker, fields[kind].base, 8),
                                   load_field(worker, fields[kind].tmpring_size, 4), gpu->profile->xccs);
    scratch->kind = kind;
    mg_access_read(worker, mg_amd_queue_address(worker->queue, fields[kind].resource), scratch->resource,
                   sizeof scratch->resource);
    return scratch->slot_count > 0 && scratch->slot_size >= wave_size;
}

static bool fits_alternate_grid(struct mg_worker *worker, const struct mg_aql_dispatch *packet)
{
    uint32_t limits[3];
    mg_access_read(worker, mg_amd_queue_address(worker->queue, MG_AMD_QUEUE_ALT_GRID_LIMITS), limits,
                   sizeof limits);
    return packet->grid_size[0] <= limits[0] && packet->grid_size[1] <= limits[1] &&
           packet->grid_size[2] <= limits[2];
}

/* To take scratch back, ROCr suspends the queue, lowers the limit to the last use, and waits for that
 * packet to retire. So each use is checked against the limit and then recorded. */
static bool claim(struct mg_worker *worker, enum mg_scratch_kind kind)
{
    const struct mg_queue *queue = worker->queue;
    if (queue->aql.launched > load_field(worker, fields[kind].max_use, 8))
        return false;
    uint64_t last_uses = mg_amd_queue_address(queue, MG_AMD_QUEUE_SCRATCH_LAST_USE);
    for (uint64_t xcc = 0; xcc < queue->gpu->profile->xccs; xcc++)
        mg_access_store(worker, last_uses + (xcc * MG_SCRATCH_KINDS + kind) * 8, 8, queue->aql.launched);
    return true;
}

static void signal_runtime(struct mg_worker *worker, int64_t request, enum mg_scratch_state next)
{
    uint64_t signal = load_field(worker, MG_AMD_QUEUE_INACTIVE_SIGNAL, 8);
    if (!signal)
        mg_worker_raise(
            worker, MG_EXCEPTION_PACKET_UNSUPPORTED,
            "a kernel needs more scratch than its queue has, and the queue has no signal to ask on");
    mg_signal_store(worker, signal, request);
    worker->queue->aql.scratch_state = next;
}

static bool must_use_once(struct mg_worker *worker)
{
    return load_field(worker, MG_AMD_QUEUE_PROPERTIES, 4) & MG_AMD_QUEUE_USE_SCRATCH_ONCE;
}

bool mg_scratch_acquire(struct mg_worker *worker, const struct mg_aql_dispatch *packet, uint32_t lanes,
                        struct mg_scratch *scratch)
{
    struct mg_aql *aql = &worker->queue->aql;
    uint64_t wave_size = (uint64_t)packet->private_segment_size * lanes;
    bool reclaims = load_field(worker, MG_AMD_QUEUE_CAPS, 4) & MG_AMD_QUEUE_CAP_RUNTIME_RECLAIMS;
    if (fits(worker, wave_size, MG_SCRATCH_MAIN, scratch) && (!reclaims || claim(worker, MG_SCRATCH_MAIN))) {
        if (must_use_once(worker))
            aql->scratch_state = MG_SCRATCH_USING_ONCE;
        return true;
    }
    if (reclaims && fits(worker, wave_size, MG_SCRATCH_ALTERNATE, scratch) &&
        fits_alternate_grid(worker, packet) && claim(worker, MG_SCRATCH_ALTERNATE))
        return true;

    /* ROCr frees the old allocation, and sizes the new one for the packet at the read index. */
    if (aql->retired == aql->launched)
        signal_runtime(worker, lanes == 32 ? NEED_WAVE32_SCRATCH : NEED_SCRATCH, MG_SCRATCH_REQUESTED);
    return false;
}

bool mg_scratch_settle(struct mg_worker *worker)
{
    struct mg_aql *aql = &worker->queue->aql;
    if (aql->scratch_state == MG_SCRATCH_SETTLED)
        return true;
    if (aql->scratch_state == MG_SCRATCH_USING_ONCE) {
        if (aql->retired == aql->launched)
            signal_runtime(worker, DONE_WITH_SCRATCH, MG_SCRATCH_RETURNED);
        return false;
    }
    if (mg_signal_load(worker, load_field(worker, MG_AMD_QUEUE_INACTIVE_SIGNAL, 8)) != 0 ||
        (aql->scratch_state == MG_SCRATCH_RETURNED && must_use_once(worker)))
        return false;
    aql->scratch_state = MG_SCRATCH_SETTLED;
    return true;
}

uint32_t mg_scratch_take_slot(struct mg_scratch_slots *slots)
{
    uint32_t word = 0;
    while (slots->taken[word] == UINT64_MAX)
        word++;
    uint32_t bit = __builtin_ctzll(~slots->taken[word]);
    slots->taken[word] |= 1ULL << bit;
    slots->taken_count++;
    return word * 64 + bit;
}

void mg_scratch_give_slot(struct mg_scratch_slots *slots, uint32_t slot)
{
    slots->taken[slot / 64] &= ~(1ULL << (slot % 64));
    slots->taken_count--;
}
