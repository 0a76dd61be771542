/* Notes where each packet comes from. However a kernel is launched, HIP takes its slot from this function of
 * ROCr's, on the thread that launches it. */
#include "preload/launches.h"

#include <stdatomic.h>

#include "base/thread.h"
#include "base/wakeup.h"
#include "check/blocks.h"
#include "check/settings.h"
#include "preload/library.h"
#include "preload/next.h"

struct hsa_queue {
    uint32_t type, features;
    uint64_t ring, doorbell;
    uint32_t ring_packets;
};

static MG_THREAD_LOCAL struct mg_origin last;

struct mg_origin mg_launches_take_last(void)
{
    struct mg_origin taken = last;
    last = (struct mg_origin){0};
    return taken;
}

MG_EXPORT uint64_t hsa_queue_add_write_index_screlease(const struct hsa_queue *queue, uint64_t count)
{
    static atomic_bool is_noting; /* Once it has begun, no slot may keep what an earlier queue left. */
    struct mg_origin origin = {mg_python_current_line(), .queue = (uintptr_t)queue};
    bool is_timed = mg_check_enabled() & MG_CHECK_MEMORY;
    if (!is_noting && (origin.line || is_timed))
        is_noting = true;
    uint64_t first = MG_LIBRARY_NEXT(hsa_queue_add_write_index_screlease, MG_LIBRARY_ROCR)(queue, count);
    for (uint64_t i = 0; is_noting && i < count; i++) {
        origin.blocks_time = is_timed ? mg_blocks_tick() : 0;
        mg_origin_note((uintptr_t)queue, queue->ring_packets, first + i, last = origin);
    }
    mg_wakeup_worker(MG_WAKEUP_SOON);
    return first;
}
