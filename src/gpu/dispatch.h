/* One launch of a kernel: its grid, and the state in which each of its waves starts. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "gpu/packet.h"
#include "gpu/scratch.h"
#include "gpu/worker.h"

#define MG_MAX_WORKGROUP_SIZE 1024
#define MG_MAX_GROUP_WAVES 32
#define MG_MAX_LDS_SIZE (320 << 10)
#define MG_MAX_USER_SGPRS 32

struct mg_launch {
    const struct mg_aql_dispatch *packet;
    uint64_t packet_address, packet_index, queue_address;
    struct mg_scratch scratch;   /* Zero if the kernel needs none. */
    _Atomic uint64_t *end_ticks; /* Gets the time when the last workgroup ends. */
};

/* Workgroups by their flat index, from `first` to before `end`. */
struct mg_group_range {
    uint64_t first, end;
};

struct mg_dispatch {
    uint64_t kernel_object;
    uint64_t code;  /* The kernel's first instruction. */
    uint64_t entry; /* Where waves start. */

    uint32_t grid_size[3], group_size[3], groups[3];
    uint64_t group_count;
    uint32_t lanes, waves_per_group;
    uint32_t groups_per_cu; /* That the real device can hold at once. */
    uint32_t lds_size;
    struct mg_scratch scratch;

    uint32_t mode;
    uint32_t shader_clock_mhz;
    uint32_t user_sgprs[MG_MAX_USER_SGPRS];
    /* The registers that get each of these. MG_SGPR_UNUSED takes those that the kernel does not want. */
    uint8_t group_id_sgpr[3], group_info_sgpr, scratch_offset_sgpr;
    bool architected_flat_scratch;
    uint32_t work_item_id_mask;
    uint32_t work_item_ids[MG_MAX_WORKGROUP_SIZE]; /* v0 across a whole workgroup. */

    /* The scheduler's, under the pool's lock. */
    struct mg_dispatch *next;
    uint64_t unclaimed, finished;
    struct mg_group_range *returned; /* Claimed but never started, the lowest last. */
    size_t returned_count, returned_capacity;
    uint64_t cost_per_group; /* Of late, or 0 if none has finished. */
    uint64_t executed;
    uint64_t start_ns;
    _Atomic uint64_t *end_ticks;
};

#define MG_SGPR_UNUSED MG_SGPR_COUNT

/* Checks the packet and reads the kernel descriptor. A bad one ends the worker's work. */
struct mg_dispatch *mg_dispatch_create(struct mg_worker *worker, const struct mg_launch *launch);
void mg_dispatch_destroy(struct mg_dispatch *dispatch);

/* The packed ids of `count` work-items from `first`, in a workgroup of the given size. */
void mg_dispatch_number_work_items(const struct mg_dispatch *dispatch, const uint32_t size[3], uint32_t first,
                                   uint32_t count, uint32_t *ids);
