/* Sums up a launch's tally for the model of time. */
#include "counters/demands.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/macros.h"

static int compare_reaches(const void *left, const void *right)
{
    return MG_ORDER(((const struct mg_reach *)left)->low, ((const struct mg_reach *)right)->low);
}

/* An instruction that goes to several allocations spans gaps that differ from run to run, so it counts by the
 * lines that it touches. */
static double span_of(const struct mg_tally *tally, enum mg_count first, enum mg_count last,
                      unsigned line_bytes)
{
    MG_AUTO_FREE struct mg_reach *reaches = mg_alloc((tally->row_count + 1) * sizeof *reaches);
    size_t count = 0;
    uint64_t bytes = 0, end = 0;
    for (size_t i = 0; i < tally->row_count; i++) {
        const struct mg_tally_row *row = tally->rows[i];
        uint64_t lines = mg_max(row->counts[first], row->counts[last]);
        if (row->reach.mapping == MG_SEVERAL_MAPPINGS)
            bytes += lines * line_bytes;
        else if (lines)
            reaches[count++] = row->reach;
    }
    qsort(reaches, count, sizeof *reaches, compare_reaches);
    for (size_t i = 0; i < count; i++) {
        bytes += mg_max(end, reaches[i].high) - mg_max(end, reaches[i].low);
        end = mg_max(end, reaches[i].high);
    }
    return (double)bytes;
}

void mg_demands_describe(const struct mg_tally *tally, enum mg_target target, struct mg_event_launch *event)
{
    unsigned line_bytes = mg_isa_features(target)->l1_line_bytes;
    uint64_t sums[MG_DEMANDS] = {0};
    for (size_t i = 0; i < tally->row_count; i++) {
        const uint64_t *counts = tally->rows[i]->counts, executions = counts[MG_COUNT_EXECUTIONS];
        const struct mg_cost *cost = &tally->rows[i]->instruction->cost;
        bool is_matrix = cost->class == MG_MIX_MATRIX;
        uint32_t peak = mg_chip_peak(target, cost->number, is_matrix);
        if (peak)
            sums[MG_DEMAND_PEAK_CYCLES] +=
                (uint64_t)(mg_cost_operations(cost, (double)executions, (double)counts[MG_COUNT_LANES]) /
                           peak);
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
    event->longest_cycles = (double)tally->longest_cycles;
    event->read_span = span_of(tally, MG_COUNT_LINES_READ, MG_COUNT_LINES_READ, line_bytes);
    event->write_span = span_of(tally, MG_COUNT_LINES_WRITTEN, MG_COUNT_LINES_WRITTEN, line_bytes);
    event->span = span_of(tally, MG_COUNT_LINES_READ, MG_COUNT_LINES_WRITTEN, line_bytes);
}
