/* Keeps a ring of origins beside each queue's ring of packets. */
#include "finding/origin.h"

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/intern.h"

/* A producer takes its slots before it waits for the ring to have space, so it can be a lap ahead. */
#define LAPS 2

struct slot {
    _Atomic uint64_t packets_after; /* One more than its packet's index, so 0 in a slot never used. */
    struct mg_origin origin;
};

static struct mg_intern_table rings;

static struct slot *find_slot(uint64_t queue, uint32_t ring_packets, uint64_t packet, bool creates)
{
    uint64_t key = mg_hash_mix(queue, ring_packets), count = (uint64_t)LAPS * ring_packets;
    void **ring = mg_intern_find(&rings, key);
    if (!ring && creates)
        ring = mg_intern_add(&rings, key, &(void *){mg_alloc(count * sizeof(struct slot))}, sizeof(void *));
    return ring ? (struct slot *)*ring + packet % count : NULL;
}

void mg_origin_note(uint64_t queue, uint32_t ring_packets, uint64_t packet, struct mg_origin origin)
{
    struct slot *slot = find_slot(queue, ring_packets, packet, true);
    slot->origin = origin;
    atomic_store_explicit(&slot->packets_after, packet + 1, memory_order_release);
}

struct mg_origin mg_origin_find(uint64_t queue, uint32_t ring_packets, uint64_t packet)
{
    const struct slot *slot = find_slot(queue, ring_packets, packet, false);
    return slot && slot->packets_after == packet + 1 ? slot->origin : (struct mg_origin){0};
}
