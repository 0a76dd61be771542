/* What has happened on a node's GPUs, as a graph of records that its processes share.
 *
 * A record points to earlier ones, and whoever knows of it knows of those too. Its number is also its time.
 * The oldest records are forgotten, and what they described is then taken to precede everything. */
#pragma once

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MG_HISTORY_RECORDS (1U << 22)
#define MG_HISTORY_SLOTS 1024
#define MG_HISTORY_MAX_BYTES (16 << 10) /* Of a record with its appendix. */

enum mg_record_kind {
    MG_RECORD_FORGOTTEN,
    MG_RECORD_SEGMENT,
    MG_RECORD_JOIN,
    MG_RECORD_FENCE,
    MG_RECORD_PROGRESS,
    MG_RECORD_DATA, /* Not a part of the graph. */
};

/* Accesses that one wave, or one copy engine, made while it learned nothing new. A store is also a signal:
 * whoever reads its value knows of the segment. */
struct mg_segment {
    uint8_t kind, wave;
    uint8_t reach;    /* The enum mg_scope to which its stores are available once they are complete. */
    bool is_complete; /* Its stores need no wait. */
    bool is_storing;  /* The shadow may show a store that memory does not have yet. */
    uint8_t fate;     /* See flags.h. */
    uint16_t slot;
    uint32_t launch, group;
    uint32_t time, completed; /* By the workgroup's clock: its own, and that of the last complete store. */
    uint32_t past;            /* What the wave knew from outside its workgroup. */
    uint32_t clocks;          /* What it knew of its workgroup. 0 for nothing. */
};

struct mg_join {
    uint8_t kind;
    bool is_guess;   /* `right` came from a load that may have been of mere data. */
    uint16_t slot;   /* With `launch`, the kernel that made all signals on both sides. */
    uint32_t launch; /* 0 if there is no such kernel. */
    uint32_t left, right;
};

/* What fences have done since a record was learned of. */
enum {
    MG_ACQUIRED_L0 = 1 << 0, /* RDNA's, of which a workgroup may use two. */
    MG_ACQUIRED_L1 = 1 << 1,
    MG_ACQUIRED_SCALAR = 1 << 2,
    MG_ACQUIRED_L2 = 1 << 3,
    MG_ACQUIRED_ALL = (1 << 4) - 1,
    MG_RELEASED_L2 = 1 << 4,
};

struct mg_fence {
    uint8_t kind, effects;
    uint16_t gpu;
    uint32_t group; /* 0 for a packet's, which acts on the whole GPU. */
    uint32_t past;
};

/* How far a queue has come: the last launch that has ended, and the last that each scope can see. */
struct mg_progress {
    uint32_t ended, agent, system;
};

union mg_record {
    uint8_t kind;
    struct mg_segment segment;
    struct mg_join join;
    struct mg_fence fence;
    struct {
        uint8_t kind;
        uint32_t slot_count; /* Its appendix has an mg_progress for each. */
        uint32_t past;
    } progress;
    struct {
        uint8_t kind;
        uint32_t id[3];
    } group;
    struct {
        uint8_t kind;
        uint32_t description; /* 0 for a copy. */
        int32_t pid, rank;
        uint64_t entry;
    } launch;
};

static_assert(sizeof(union mg_record) == 32, "a record's number is its place in the ring");

enum mg_slot_kind {
    MG_SLOT_HOST,
    MG_SLOT_KERNELS,
    MG_SLOT_COPIES,
    MG_SLOT_NIC,
};

/* A queue, or a process's host threads. */
struct mg_slot {
    _Atomic int32_t pid; /* 0 until the rest is filled in, and -1 while it is free. */
    uint16_t gpu;
    uint8_t kind;
    _Atomic uint32_t latest; /* A queue's last launch, or the record of what a host knows. */
};

struct mg_history {
    _Alignas(64) _Atomic uint64_t count;
    _Alignas(64) _Atomic uint32_t last_forgotten;
    _Atomic uint32_t slot_count;
    _Alignas(64) _Atomic uint32_t told_to_hosts; /* The signals that kernels have put in host memory. */
    _Atomic uint32_t known_to_hosts;             /* Those, and whatever else any host knows. */
    struct mg_slot slots[MG_HISTORY_SLOTS];
    /* A record that starts near the end runs on past it. */
    _Alignas(64) union mg_record ring[MG_HISTORY_RECORDS + MG_HISTORY_MAX_BYTES / sizeof(union mg_record)];
};

extern struct mg_history *mg_history;

/* Whether a segment is a copy engine's or a NIC's. */
static inline bool mg_history_is_copy(const struct mg_segment *segment)
{
    return mg_history->slots[segment->slot].kind >= MG_SLOT_COPIES;
}

/* Moves a record's number forward, which other threads may be doing too. */
static inline void mg_history_raise(_Atomic uint32_t *number, uint32_t least)
{
    for (uint32_t old = *number; old < least && !atomic_compare_exchange_weak(number, &old, least);)
        continue;
}

/* Adds a record, and `size` bytes after it. Returns its number, or 0 once the numbers have run out. */
uint32_t mg_history_add(union mg_record record, const void *appendix, size_t size);

static inline bool mg_history_holds(uint32_t number)
{
    return number > atomic_load_explicit(&mg_history->last_forgotten, memory_order_acquire);
}

static inline union mg_record *mg_history_at(uint32_t number)
{
    return &mg_history->ring[number % MG_HISTORY_RECORDS];
}

/* Without a segment's `is_storing` and `fate`, which change. */
static inline union mg_record mg_history_get(uint32_t number)
{
    const union mg_record *stored = mg_history_at(number);
    union mg_record record = {0};
    __builtin_memcpy(&record, stored, offsetof(struct mg_segment, is_storing));
    if (record.kind == MG_RECORD_SEGMENT)
        __builtin_memcpy(&record.segment.slot, &stored->segment.slot,
                         sizeof record - offsetof(struct mg_segment, slot));
    else
        record = *stored;
    atomic_signal_fence(memory_order_acquire);
    if (!mg_history_holds(number))
        record.kind = MG_RECORD_FORGOTTEN;
    return record;
}

/* Copies a part of a record's appendix. Returns false if it has been forgotten. */
bool mg_history_read(uint32_t number, size_t offset, void *to, size_t size);

/* A record that stands for both. Either may be 0. */
uint32_t mg_history_join(uint32_t left, uint32_t right);

/* The same, for a number that other threads also add to. */
void mg_history_accumulate(_Atomic uint32_t *number, uint32_t added);

uint32_t mg_history_fence(uint32_t past, unsigned effects, unsigned gpu, uint32_t group);

/* Returns -1 if none is left. */
int mg_history_take_slot(enum mg_slot_kind kind, unsigned gpu);
void mg_history_free_slot(unsigned slot);
