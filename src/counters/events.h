/* The events that `--counters` adds to a journal. */
#pragma once

#include "counters/chip.h"
#include "journal/format.h"

/* Turns counting on. Its value is MG_COUNTERS_ALL, or else workgroups may be sampled. */
#define MG_COUNTERS_VARIABLE "MORGANA_COUNTERS"
#define MG_COUNTERS_ALL "all"

/* Beside the journals, a copy of each code object that has source lines. */
#define MG_COUNTERS_IMAGE_FORMAT "%s/%016" PRIx64 ".co"

/* L1 passes stores on in pieces of this size. */
#define MG_WRITE_REQUEST_BYTES 64

enum mg_count {
#define COUNT(name, field) MG_COUNT_##name,
#include "counters/counts.def"
#undef COUNT
    MG_COUNTS,
};

struct mg_launch_shape {
    uint32_t code, gpu;
    uint32_t work_items, lanes;
    uint32_t vgprs, sgprs;             /* No SGPRs where every wave has all. */
    uint32_t lds_bytes, scratch_bytes; /* Of a workgroup, and of a work-item. */
    uint32_t cus_per_site;             /* That a workgroup can span. */
    uint32_t grid_order;               /* Its grid has less than 2 to this power of workgroups. */
};

/* The launches of one shape in one process. Those of a journal are numbered from 0. */
struct mg_event_series {
    struct mg_event event;
    uint32_t number;
    uint32_t unused;
    struct mg_launch_shape shape;
    struct mg_chip chip;
    uint64_t polling; /* Instructions that counted workgroups have spent waiting for something outside. */
    uint64_t image, entry_in_image; /* `image` names a file, or is 0. */
};

/* One instruction's counts over a series. Each counted launch has added its own, times its weight. */
struct mg_event_instruction {
    struct mg_event event;
    uint32_t series;
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    int64_t offset; /* From the kernel's entry. */
    uint64_t counts[MG_COUNTS];
};

/* A workgroup does not know where it will find a line that it touches for the first time. So its waves keep a
 * clock for each case. */
enum mg_source_level {
    MG_FROM_L2,
    MG_FROM_L3,
    MG_FROM_MEMORY,
    MG_SOURCE_LEVELS,
};

/* In cycles. They are those of MI300A, as RRZE-HPC's gpu-benches measured them. */
static const uint32_t mg_source_latency[MG_SOURCE_LEVELS] = {212, 450, 820};

/* What a launch asks of the GPU, summed over its workgroups. */
enum mg_demand {
    MG_DEMAND_VECTOR_CYCLES, /* Of a SIMD, as are the next. */
    MG_DEMAND_MATRIX_CYCLES,
    MG_DEMAND_SCALAR_CYCLES, /* Of a CU, as are the next three. */
    MG_DEMAND_LDS_CYCLES,
    MG_DEMAND_L1_CYCLES,
    MG_DEMAND_PEAK_CYCLES, /* That its FLOPs would take at the peak rates. */
    MG_DEMAND_L2_READ_BYTES,
    MG_DEMAND_L2_WRITE_BYTES,
    MG_DEMAND_PEER_BYTES,
    MG_DEMAND_HOST_BYTES,
    MG_DEMAND_PATH_CYCLES, /* Until the workgroup ends if it has a CU to itself, for each enum
                              mg_source_level. */
    MG_DEMANDS = MG_DEMAND_PATH_CYCLES + MG_SOURCE_LEVELS,
};

/* The bytes of the cache lines that a launch reads, or writes, with each line counted once. */
struct mg_traffic {
    double for_each_group, for_each_xcc, in_all;
    uint64_t low, high; /* The largest part of them lies in between. */
};

/* A launch that has ended. The event ends before `demands` unless the launch was counted. */
struct mg_event_launch {
    struct mg_event event;
    uint32_t series, queue;
    uint64_t start_ns; /* As in its kernel's event. */
    uint64_t groups, instructions;
    uint64_t counted_groups;
    double weight; /* How many launches it stands for. */

    double demands[MG_DEMANDS];
    double longest_cycles; /* The path of the slowest counted workgroup, from L3. */

    struct mg_traffic reads, writes;
    double distinct_bytes; /* Of both together. */
};

enum mg_order {
    MG_ORDER_SIGNAL, /* The queue has written to a signal, after its earlier work. */
    MG_ORDER_WAIT,   /* Its wait for one is over. */
    MG_ORDER_WAKE,   /* It was idle until the host gave it more. */
    MG_ORDERS,
};

/* What orders the work of one queue after that of another. */
struct mg_event_order {
    struct mg_event event;
    uint32_t kind, queue;
    uint64_t time_ns, address;
};
