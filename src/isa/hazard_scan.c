/* Walks the paths that lead on from an instruction, as far as its hazards reach. */
#include "isa/hazard_scan.h"

#include "base/macros.h"

void mg_isa_begin_scan(struct mg_hazard_scan *scan, mg_instruction_reader *read, void *context)
{
    scan->read = read;
    scan->context = context;
    scan->cache.filled = 0;
}

const struct mg_usage *mg_isa_scan_usage(struct mg_hazard_scan *scan, uint64_t pc, uint8_t msbs)
{
    unsigned slot = pc / 4 % MG_COUNT(scan->cache.entries);
    struct mg_cached_usage *entry = &scan->cache.entries[slot];
    if (scan->cache.filled >> slot & 1 && entry->pc == pc && entry->msbs == msbs)
        return &entry->usage;
    struct mg_instruction instruction;
    if (!scan->read(scan->context, pc, &instruction))
        return NULL;
    if (msbs)
        mg_isa_extend_vgprs(&instruction, msbs);
    mg_isa_find_usage(&instruction, &entry->usage);
    entry->usage.msbs_after = mg_isa_msbs_after(&instruction, msbs);
    entry->pc = pc;
    entry->msbs = msbs;
    scan->cache.filled |= UINT64_C(1) << slot;
    return &entry->usage;
}

/* Returns true at a certain hazard. A doubtful one is only noted, if it is the first. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than MG_HAZARD_REACH. */
static bool walk(struct mg_hazard_scan *scan, struct mg_hazard_source source, uint64_t pc, uint8_t msbs,
                 struct mg_hazard *worst)
{
    for (const struct mg_usage *next; source.rules && (next = mg_isa_scan_usage(scan, pc, msbs));) {
        struct mg_hazard hazard;
        if (mg_isa_follow_hazard(&source, next, pc, &hazard)) {
            if (hazard.grounds == MG_HAZARD_CERTAIN || !worst->needed)
                *worst = hazard;
            if (hazard.grounds == MG_HAZARD_CERTAIN)
                return true;
        }
        pc += next->size;
        msbs = next->msbs_after;
        uint64_t target = pc + (uint64_t)(int16_t)next->simm16 * 4;
        if (next->op == MG_OP_s_branch || next->op == MG_OP_s_call_b64)
            pc = target;
        else if (next->classes & MG_CLASS_SALU && mg_isa_op_info(next->op)->shape == MG_SHAPE_BRANCH &&
                 target != pc && walk(scan, source, target, msbs, worst))
            return true;
    }
    return false;
}

bool mg_isa_scan_from(struct mg_hazard_scan *scan, const struct mg_hazard_source *source,
                      struct mg_hazard *hazard)
{
    hazard->needed = 0;
    walk(scan, *source, source->pc + source->usage.size, source->usage.msbs_after, hazard);
    return hazard->needed;
}
