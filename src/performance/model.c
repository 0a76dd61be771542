/* A kernel's time. Each unit of the GPU needs some time for its share of a launch, and the waves need some
 * for their own latencies. The launch takes a little longer than the longest of these. */
#include "performance/model.h"

#include <math.h>

#include "counters/occupancy.h"

/* Fitted. Rates are in bytes for each cycle. */
#define OVERLAP_EXPONENT 4.5 /* Of the norm that joins the times. */
#define COLD_START_NS 2500.0 /* What else a launch takes when it finds nothing in the caches. */
#define GROUP_START_CYCLES 50
#define CUS_PER_WAVE_STARTED 40 /* In one cycle. */
#define L1_FILL_RATE 46         /* Of a CU. */
#define L2_RATE 32              /* For each CU. */
#define CHIPLET_L2_RATE 2048    /* Of an XCC that is a chiplet, as are the next two. */
#define FABRIC_RATE 330
#define CDNA4_FABRIC_RATE 450
#define HBM2_EFFICIENCY 0.85 /* Of the memory's peak rate, as is the next. */
#define MEMORY_EFFICIENCY 0.70

/* The shares of a cache up to which data stays there from one launch to the next, and from which none does.
 */
#define L2_KEEPS 0.05
#define L2_LOSES 0.25
#define L3_KEEPS 0.75
#define L3_LOSES 1.25

const char *mg_model_bound_name(enum mg_bound bound)
{
    static const char *const names[MG_BOUNDS] = {
        [MG_BOUND_LAUNCH] = "launch",   [MG_BOUND_DISPATCH] = "dispatch",
        [MG_BOUND_LATENCY] = "latency", [MG_BOUND_VECTOR] = "vector",
        [MG_BOUND_MATRIX] = "matrix",   [MG_BOUND_SCALAR] = "scalar",
        [MG_BOUND_LDS] = "LDS",         [MG_BOUND_L1] = "L1",
        [MG_BOUND_L2] = "L2",           [MG_BOUND_L3] = "L3",
        [MG_BOUND_MEMORY] = "memory",   [MG_BOUND_PEER] = "peer",
        [MG_BOUND_HOST] = "host",
    };
    return names[bound];
}

struct work {
    const struct mg_chip *chip;
    struct mg_occupancy occupancy;
    double groups, xccs; /* Those that get a workgroup. */
    double cus_per_site;
    bool is_warm;
    double demands[MG_DEMANDS];
    struct mg_traffic reads, writes;
    double distinct_bytes, longest_cycles;
    double cycles[MG_BOUNDS];
};

/* Where the lines that are new to a workgroup come from. */
struct misses {
    double l2, l3; /* Shares of those lines, and of the first misses. */
};

static double lost_share(double bytes, uint64_t cache_bytes, double keeps, double loses)
{
    return cache_bytes ? fmin(fmax((bytes / (double)cache_bytes - keeps) / (loses - keeps), 0), 1) : 1;
}

static double memory_rate(const struct mg_chip *chip)
{
    return (double)chip->memory_bytes_per_second / (chip->mhz * 1e6);
}

/* Workgroups go to the XCCs in turn, so each L2 fetches its own copy of what they share. */
static struct misses time_memory(struct work *work)
{
    const struct mg_chip *chip = work->chip;
    const double *demands = work->demands;
    double reads = work->reads.for_each_xcc, writes = work->writes.for_each_xcc;
    double l2_lost = !work->is_warm ? 1
                                    : lost_share(fmin((reads + writes) / work->xccs, work->distinct_bytes),
                                                 chip->l2_bytes, L2_KEEPS, L2_LOSES);
    struct misses misses = {
        .l2 = reads > 0 ? l2_lost * reads / work->reads.for_each_group : 0,
        .l3 = !work->is_warm ? 1 : lost_share(work->distinct_bytes, chip->l3_bytes, L3_KEEPS, L3_LOSES),
    };

    bool has_chiplets = chip->xccs > 1;
    double l2_rate = has_chiplets ? CHIPLET_L2_RATE * work->xccs : L2_RATE * chip->compute_units;
    double fabric_rate = (chip->target == MG_GFX950 ? CDNA4_FABRIC_RATE : FABRIC_RATE) * work->xccs;
    double efficiency = chip->target == MG_GFX90A ? HBM2_EFFICIENCY : MEMORY_EFFICIENCY;
    work->cycles[MG_BOUND_L2] =
        (demands[MG_DEMAND_L2_READ_BYTES] + 2 * demands[MG_DEMAND_L2_WRITE_BYTES]) / l2_rate;
    if (has_chiplets)
        work->cycles[MG_BOUND_L3] = (l2_lost * reads + writes) / fabric_rate;
    work->cycles[MG_BOUND_MEMORY] =
        l2_lost * misses.l3 * (work->reads.in_all + work->writes.in_all) / (efficiency * memory_rate(chip));
    work->cycles[MG_BOUND_PEER] = demands[MG_DEMAND_PEER_BYTES] / mg_model_peer_rate(chip) * chip->mhz / 1e3;
    work->cycles[MG_BOUND_HOST] = demands[MG_DEMAND_HOST_BYTES] / MG_HOST_RATE * chip->mhz / 1e3;
    return misses;
}

/* The CU, and the SIMD, that gets the most work. */
static void time_units(struct work *work)
{
    const double *demands = work->demands;
    double groups_here = ceil(work->groups / work->occupancy.sites), waves = work->occupancy.waves_per_group;
    double cu_share = groups_here / work->groups / work->cus_per_site;
    double simd_share =
        ceil(groups_here * waves / (work->chip->simds_per_cu * work->cus_per_site)) / (work->groups * waves);
    work->cycles[MG_BOUND_VECTOR] = demands[MG_DEMAND_VECTOR_CYCLES] * simd_share;
    work->cycles[MG_BOUND_MATRIX] = demands[MG_DEMAND_MATRIX_CYCLES] * simd_share;
    work->cycles[MG_BOUND_SCALAR] = demands[MG_DEMAND_SCALAR_CYCLES] * cu_share;
    work->cycles[MG_BOUND_LDS] = demands[MG_DEMAND_LDS_CYCLES] * cu_share;
    work->cycles[MG_BOUND_L1] =
        fmax(demands[MG_DEMAND_L1_CYCLES], demands[MG_DEMAND_L2_READ_BYTES] / L1_FILL_RATE) * cu_share;
    work->cycles[MG_BOUND_DISPATCH] = work->groups * waves * CUS_PER_WAVE_STARTED / work->chip->compute_units;
}

/* The grid goes through the GPU in rounds of as many workgroups as fit. None ends before its slowest. */
static void time_paths(struct work *work, struct misses misses)
{
    const double *paths = &work->demands[MG_DEMAND_PATH_CYCLES];
    double beyond_l2 = paths[MG_FROM_L3] + misses.l3 * (paths[MG_FROM_MEMORY] - paths[MG_FROM_L3]);
    double all = paths[MG_FROM_L2] + misses.l2 * (beyond_l2 - paths[MG_FROM_L2]);
    double rounds = ceil(work->groups / ((double)work->occupancy.groups_per_site * work->occupancy.sites));
    work->cycles[MG_BOUND_LATENCY] = fmax((all / work->groups + GROUP_START_CYCLES) * rounds,
                                          work->longest_cycles * all / fmax(paths[MG_FROM_L3], 1));
}

/* Of units that lie on one path, or take turns, only the slowest counts. */
static double join_times(const double *cycles)
{
    static const enum mg_bound firsts[] = {MG_BOUND_DISPATCH, MG_BOUND_LATENCY, MG_BOUND_VECTOR,
                                           MG_BOUND_LDS,      MG_BOUND_L2,      MG_BOUNDS};
    double sum = 0;
    for (const enum mg_bound *first = firsts; *first != MG_BOUNDS; first++) {
        double slowest = 0;
        for (enum mg_bound bound = first[0]; bound < first[1]; bound++)
            slowest = fmax(slowest, cycles[bound]);
        sum += pow(slowest, OVERLAP_EXPONENT);
    }
    return pow(sum, 1 / OVERLAP_EXPONENT);
}

static struct mg_traffic scaled(struct mg_traffic traffic, double scale)
{
    return (struct mg_traffic){traffic.for_each_group * scale, traffic.for_each_xcc * scale,
                               traffic.in_all * scale, traffic.low, traffic.high};
}

struct mg_kernel_time mg_model_kernel(const struct mg_event_series *series,
                                      const struct mg_event_launch *launch,
                                      const struct mg_event_launch *counted, bool is_warm)
{
    const struct mg_chip *chip = &series->chip;
    if (!counted || !counted->instructions || !launch->groups)
        return (struct mg_kernel_time){MG_LAUNCH_NS, .bound = MG_BOUND_LAUNCH};
    double scale = (double)launch->instructions / (double)counted->instructions;
    double grid_scale = (double)launch->groups / (double)counted->groups;
    struct work work = {
        .chip = chip,
        .occupancy = mg_occupancy_of(chip, &series->shape),
        .groups = (double)launch->groups,
        .xccs = fmin(chip->xccs, (double)launch->groups),
        .is_warm = is_warm,
        .cus_per_site = series->shape.cus_per_site,
        .reads = scaled(counted->reads, scale),
        .writes = scaled(counted->writes, scale),
        .distinct_bytes = counted->distinct_bytes * scale,
        .longest_cycles = counted->longest_cycles * scale / grid_scale,
    };
    for (enum mg_demand demand = 0; demand < MG_DEMANDS; demand++)
        work.demands[demand] = counted->demands[demand] * scale;
    struct misses misses = time_memory(&work);
    time_units(&work);
    time_paths(&work, misses);

    double start_ns = MG_LAUNCH_NS + (is_warm ? 0 : COLD_START_NS);
    double ns_per_cycle = 1e3 / chip->mhz, busy_ns = join_times(work.cycles) * ns_per_cycle;
    struct mg_kernel_time time = {
        .ns = start_ns + busy_ns,
        .bound = MG_BOUND_LAUNCH,
        .peak_ns = work.demands[MG_DEMAND_PEAK_CYCLES] / chip->compute_units * ns_per_cycle,
        .memory_bytes = work.reads.in_all + work.writes.in_all,
    };
    for (enum mg_bound bound = 0; bound < MG_BOUNDS && busy_ns > MG_LAUNCH_NS; bound++)
        if (work.cycles[bound] > work.cycles[time.bound])
            time.bound = bound;
    double link_cycles = fmax(work.cycles[MG_BOUND_PEER], work.cycles[MG_BOUND_HOST]);
    time.roofline_ns =
        fmax(time.peak_ns, fmax(time.memory_bytes / memory_rate(chip), link_cycles) * ns_per_cycle);
    time.accuracy = mg_accuracy_of_kernel(chip, time.bound, work.demands[MG_DEMAND_MATRIX_CYCLES] > 0);
    return time;
}
