/* Keeps the recent kernels and segments, and the horizons of queues. */
#include "check/order.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/macros.h"

/* Whatever is older than these many is taken to precede everything. */
enum {
    KERNELS = 1 << 14,
    SEGMENTS = 1 << 20,
};

#define PENDING_HORIZONS 64

struct mg_queue_order {
    LIST_ENTRY(mg_queue_order) among_queues;
    const uint64_t *doorbell;
    _Atomic uint64_t horizon;
    unsigned running;
    uint64_t published_at;
    _Atomic uint32_t unpublished; /* The last kernel to end, of a chain of those that nobody knows of. */

    /* The host may have learned of `moment` before it submitted the packets from `packet` on. */
    struct {
        uint64_t packet, moment;
    } pending[PENDING_HORIZONS];
    unsigned pending_count;
};

struct past_kernel {
    _Atomic uint32_t serial;
    uint32_t earlier_unpublished;
    const struct mg_queue_order *queue;
    struct mg_kernel kernel;
    _Atomic uint64_t ended_at, published_at; /* 0 until then. */
};

struct segment {
    _Atomic uint32_t number;
    uint32_t kernel, first_segment;
    uint32_t workgroup[3];
    _Atomic uint64_t signalled_at; /* 0 until then. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mg_queue_order) queues;
static _Atomic uint64_t now = 1, last_signal_to_host;
static _Atomic uint32_t kernel_count, segment_count;
static struct past_kernel *kernels;
static struct segment *segments;

struct mg_queue_order *mg_order_add_queue(const uint64_t *doorbell)
{
    struct mg_queue_order *queue = mg_alloc(sizeof *queue);
    queue->doorbell = doorbell;
    queue->horizon = now;
    pthread_mutex_lock(&lock);
    if (!kernels) {
        kernels = mg_alloc_sparse(KERNELS * sizeof *kernels);
        segments = mg_alloc_sparse(SEGMENTS * sizeof *segments);
    }
    LIST_INSERT_HEAD(&queues, queue, among_queues);
    pthread_mutex_unlock(&lock);
    return queue;
}

void mg_order_remove_queue(struct mg_queue_order *queue)
{
    mg_order_publish(queue);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(queue, among_queues);
    pthread_mutex_unlock(&lock);
    free(queue);
}

static void add_pending_horizon(struct mg_queue_order *queue, uint64_t moment)
{
    uint64_t packet = __atomic_load_n(queue->doorbell, __ATOMIC_ACQUIRE) + 1;
    unsigned count = queue->pending_count;
    if (!count || (count < PENDING_HORIZONS && queue->pending[count - 1].packet < packet))
        queue->pending[queue->pending_count++].packet = packet;
    queue->pending[queue->pending_count - 1].moment = moment;
}

void mg_order_publish(struct mg_queue_order *queue)
{
    if (!queue->unpublished)
        return;
    pthread_mutex_lock(&lock);
    uint64_t moment = ++now;
    for (uint32_t serial = queue->unpublished; serial && kernels[serial % KERNELS].serial == serial;) {
        kernels[serial % KERNELS].published_at = moment;
        serial = kernels[serial % KERNELS].earlier_unpublished;
    }
    queue->published_at = moment;
    for (struct mg_queue_order *other = LIST_FIRST(&queues); other; other = LIST_NEXT(other, among_queues))
        if (other->doorbell)
            add_pending_horizon(other, moment);
    queue->unpublished = 0; /* Last, since other workers then return at once and tell the host. */
    pthread_mutex_unlock(&lock);
}

static void raise_to(_Atomic uint64_t *moment, uint64_t least)
{
    for (uint64_t old = *moment; old < least && !atomic_compare_exchange_weak(moment, &old, least);)
        continue;
}

void mg_order_learn(struct mg_queue_order *queue)
{
    raise_to(&queue->horizon, now);
}

static uint32_t next_number(_Atomic uint32_t *count)
{
    uint32_t number = ++*count;
    return number ? number : ++*count;
}

static bool follows_all(const struct mg_queue_order *queue)
{
    for (const struct mg_queue_order *other = LIST_FIRST(&queues); other;
         other = LIST_NEXT(other, among_queues))
        if (other->running ||
            (other != queue && (other->unpublished || other->published_at > queue->horizon)))
            return false;
    return true;
}

struct mg_kernel_order mg_order_launch(struct mg_queue_order *queue, uint64_t packet,
                                       const struct mg_kernel *kernel)
{
    pthread_mutex_lock(&lock);
    unsigned passed = 0;
    for (; passed < queue->pending_count && queue->pending[passed].packet <= packet; passed++)
        raise_to(&queue->horizon, queue->pending[passed].moment);
    queue->pending_count -= passed;
    memmove(queue->pending, queue->pending + passed, queue->pending_count * sizeof *queue->pending);
    raise_to(&queue->horizon, queue->doorbell ? last_signal_to_host : now);

    struct mg_kernel_order order = {queue,         next_number(&kernel_count), now, queue->horizon,
                                    segment_count, follows_all(queue)};
    queue->running++;
    struct past_kernel *past = &kernels[order.serial % KERNELS];
    past->serial = order.serial;
    past->queue = queue;
    past->kernel = *kernel;
    past->ended_at = 0;
    past->published_at = !queue->doorbell;
    pthread_mutex_unlock(&lock);
    return order;
}

void mg_order_end_kernel(const struct mg_kernel_order *kernel)
{
    pthread_mutex_lock(&lock);
    struct past_kernel *past = &kernels[kernel->serial % KERNELS];
    kernel->queue->running--;
    if (past->serial == kernel->serial) {
        past->ended_at = ++now;
        past->earlier_unpublished = kernel->queue->unpublished;
        kernel->queue->unpublished = kernel->serial;
    }
    pthread_mutex_unlock(&lock);
}

uint32_t mg_order_segment(struct mg_group_order *group)
{
    const struct segment *open = &segments[group->segment % SEGMENTS];
    if (MG_LIKELY(group->segment && open->number == group->segment && !open->signalled_at))
        return group->segment;
    group->segment = next_number(&segment_count);
    if (!group->first_segment)
        group->first_segment = group->segment;
    struct segment *segment = &segments[group->segment % SEGMENTS];
    segment->number = group->segment;
    segment->kernel = group->kernel->serial;
    segment->first_segment = group->first_segment;
    memcpy(segment->workgroup, group->id, sizeof segment->workgroup);
    segment->signalled_at = 0;
    return group->segment;
}

void mg_order_mark_signalled(uint32_t number)
{
    struct segment *segment = &segments[number % SEGMENTS];
    uint64_t never = 0;
    if (number && segment->number == number && !segment->signalled_at)
        atomic_compare_exchange_strong(&segment->signalled_at, &never, ++now);
}

void mg_order_signal(struct mg_group_order *group, bool host_may_see)
{
    mg_order_publish(group->kernel->queue);
    mg_order_mark_signalled(group->segment);
    group->segment = 0;
    if (host_may_see)
        raise_to(&last_signal_to_host, now);
}

void mg_order_listen(struct mg_group_order *group)
{
    group->horizon = now;
    mg_order_learn(group->kernel->queue);
}

static bool is_by(uint64_t moment, uint64_t horizon)
{
    return moment && moment <= horizon;
}

bool mg_order_precedes(uint32_t number, const struct mg_group_order *group)
{
    const struct segment *segment = &segments[number % SEGMENTS];
    const struct mg_kernel_order *own = group->kernel;
    uint64_t horizon = mg_max(group->horizon, own->horizon);
    if (segment->number != number || segment->first_segment == group->first_segment ||
        is_by(segment->signalled_at, horizon))
        return true;
    if (segment->kernel == own->serial)
        return false;
    const struct past_kernel *past = &kernels[segment->kernel % KERNELS];
    return past->serial != segment->kernel || is_by(past->published_at, horizon) ||
           (past->queue == own->queue && is_by(past->ended_at, own->launched_at));
}

bool mg_order_identify(uint32_t number, const struct mg_group_order *group, struct mg_position *position)
{
    const struct segment *segment = &segments[number % SEGMENTS];
    memcpy(position->workgroup, segment->workgroup, sizeof position->workgroup);
    if (segment->kernel == group->kernel->serial)
        return true;
    pthread_mutex_lock(&lock);
    position->kernel = kernels[segment->kernel % KERNELS].kernel;
    pthread_mutex_unlock(&lock);
    return false;
}
