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
    uint32_t has_waited; /* A counted workgroup has polled for something outside itself. */
    struct mg_launch_shape shape;
    struct mg_chip chip;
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

/* What a wave's time goes to. */
enum mg_delay {
    MG_DELAY_ISSUE,
    MG_DELAY_L1,
    MG_DELAY_L2,     /* A line that the workgroup has had, and lost. */
    MG_DELAY_MEMORY, /* One that it has never had. */
    MG_DELAY_SCALAR, /* The same, for a scalar load. */
    MG_DELAY_STORE,
    MG_DELAY_LDS,
    MG_DELAYS,
};

/* The latencies that counted waves see, in cycles. A model of the whole GPU scales the delays that result.
 * Those of L1, L2 and the last-level cache are MI300's, as RRZE-HPC's gpu-benches measured them. */
static const uint32_t mg_nominal_latency[MG_DELAYS] = {
    [MG_DELAY_L1] = 116,     [MG_DELAY_L2] = 212,    [MG_DELAY_MEMORY] = 450,
    [MG_DELAY_SCALAR] = 212, [MG_DELAY_STORE] = 212, [MG_DELAY_LDS] = 64,
};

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
    MG_DEMAND_ATOMIC_LANES,
    MG_DEMAND_NEW_READ_BYTES, /* Of the lines that each workgroup reads for the first time. */
    MG_DEMAND_NEW_WRITE_BYTES,
    MG_DEMAND_PEER_BYTES,
    MG_DEMAND_HOST_BYTES,
    MG_DEMAND_DELAYS, /* The cycles of each enum mg_delay, in each workgroup's slowest wave. */
    MG_DEMANDS = MG_DEMAND_DELAYS + MG_DELAYS,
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
    double longest_cycles; /* Of the slowest counted workgroup. */

    /* The memory that lies between each instruction's lowest and highest address: for the loads, for the
     * stores, and for both. No more than this is touched. */
    double read_span, write_span, span;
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
