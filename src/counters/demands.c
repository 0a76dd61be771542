/* Sums up a launch's tally for the model of time. */
#include "counters/demands.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/macros.h"

/* Memory that some instructions stay within. */
struct region {
    uint64_t low, high, new_bytes;
};

static int compare_regions(const void *left, const void *right)
{
    return MG_ORDER(((const struct region *)left)->low, ((const struct region *)right)->low);
}

static void add_region(struct mg_traffic *traffic, uint64_t new_bytes, uint64_t span, uint64_t xccs)
{
    traffic->for_each_group += (double)new_bytes;
    traffic->for_each_xcc += (double)mg_min(new_bytes, span * xccs);
    traffic->in_all += (double)mg_min(new_bytes, span);
}

/* A sample does not show which workgroups share lines, but no more can be touched than lies between the
 * lowest and the highest address. That says nothing of an instruction that goes to several allocations. */
static struct mg_traffic find_traffic(const struct mg_tally *tally, unsigned rights, uint64_t xccs)
{
    MG_AUTO_FREE struct region *regions = mg_alloc((tally->row_count + 1) * sizeof *regions);
    struct mg_traffic traffic = {0};
    size_t count = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct mg_tally_row *row = tally->rows[i];
        uint64_t bytes =
            (rights & MG_READ ? row->new_bytes[0] : 0) + (rights & MG_WRITE ? row->new_bytes[1] : 0);
        if (row->reach.mapping == MG_SEVERAL_MAPPINGS)
            add_region(&traffic, bytes, bytes, xccs);
        else if (bytes)
            regions[count++] = (struct region){row->reach.low, row->reach.high, bytes};
    }
    qsort(regions, count, sizeof *regions, compare_regions);
    for (struct region *region = regions; region < regions + count; region++) {
        struct region *next = region + 1;
        if (next < regions + count && next->low < region->high) {
            *next = (struct region){region->low, mg_max(region->high, next->high),
                                    region->new_bytes + next->new_bytes};
            continue;
        }
        uint64_t span = region->high - region->low;
        add_region(&traffic, region->new_bytes, span, xccs);
        if (mg_min(region->new_bytes, span) > most) {
            most = mg_min(region->new_bytes, span);
            traffic.low = region->low;
            traffic.high = region->high;
        }
    }
    return traffic;
}

void mg_demands_describe(const struct mg_tally *tally, const struct mg_chip *chip,
                         struct mg_event_launch *event)
{
    unsigned line_bytes = mg_isa_features(chip->target)->l1_line_bytes;
    uint64_t sums[MG_DEMANDS] = {0}, operations[2][MG_NUMBERS] = {0};
    for (size_t i = 0; i < tally->row_count; i++) {
        const uint64_t *counts = tally->rows[i]->counts, executions = counts[MG_COUNT_EXECUTIONS];
        const struct mg_cost *cost = &tally->rows[i]->instruction->cost;
        bool is_matrix = cost->class == MG_MIX_MATRIX;
        operations[is_matrix][cost->number] +=
            (uint64_t)mg_cost_operations(cost, (double)executions, (double)counts[MG_COUNT_LANES]);
        sums[is_matrix ? MG_DEMAND_MATRIX_CYCLES : MG_DEMAND_VECTOR_CYCLES] += executions * cost->unit_cycles;
        if (cost->class == MG_MIX_SCALAR || cost->class == MG_MIX_SCALAR_MEMORY)
            sums[MG_DEMAND_SCALAR_CYCLES] += executions;
        /* Permutes and swizzles access no bank, and take as long as a dword without conflicts. */
        sums[MG_DEMAND_LDS_CYCLES] +=
            mg_max(counts[MG_COUNT_LDS_CYCLES], cost->class == MG_MIX_LDS ? 2 * executions : 0);
        sums[MG_DEMAND_L2_READ_BYTES] += counts[MG_COUNT_L2_READS] * line_bytes;
        sums[MG_DEMAND_L2_WRITE_BYTES] += counts[MG_COUNT_L2_WRITES] * MG_WRITE_REQUEST_BYTES;
        sums[MG_DEMAND_PEER_BYTES] += counts[MG_COUNT_PEER_BYTES];
        sums[MG_DEMAND_HOST_BYTES] += counts[MG_COUNT_HOST_BYTES];
    }
    for (enum mg_demand demand = 0; demand < MG_DEMANDS; demand++)
        event->demands[demand] = (double)(sums[demand] + tally->demands[demand]);
    for (unsigned of_matrices = 0; of_matrices < 2; of_matrices++) {
        for (enum mg_number number = 0; number < MG_NUMBERS; number++) {
            uint32_t peak = mg_chip_peak(chip->target, number, of_matrices);
            event->demands[MG_DEMAND_PEAK_CYCLES] +=
                peak ? (double)operations[of_matrices][number] / peak : 0;
        }
    }
    event->longest_cycles = (double)tally->longest_cycles;
    event->reads = find_traffic(tally, MG_READ, chip->xccs);
    event->writes = find_traffic(tally, MG_WRITE, chip->xccs);
    event->distinct_bytes = find_traffic(tally, MG_READ | MG_WRITE, chip->xccs).in_all;
}
