/* Looks through code that has not run for hazards. */
#pragma once

#include "isa/hazard.h"

/* Instructions by their address, kept because those that follow one are read again for the next. */
struct mg_usage_cache {
    uint64_t filled; /* A bit for each entry. Only this needs clearing. */
    struct mg_cached_usage {
        uint64_t pc;
        uint8_t msbs;
        struct mg_usage usage;
    } entries[64];
};

/* Decodes the instruction at `pc`. Returns false if there is none. */
typedef bool mg_instruction_reader(void *context, uint64_t pc, struct mg_instruction *instruction);

struct mg_hazard_scan {
    mg_instruction_reader *read;
    void *context;
    struct mg_usage_cache cache;
};

void mg_isa_begin_scan(struct mg_hazard_scan *scan, mg_instruction_reader *read, void *context);

/* NULL if there is no instruction at `pc`. It lasts until the next call with this scan. `msbs` are as
 * mg_isa_extend_vgprs takes them. */
const struct mg_usage *mg_isa_scan_usage(struct mg_hazard_scan *scan, uint64_t pc, uint8_t msbs);

/* Looks along every path of direct branches from an instruction for one that follows it too closely. A
 * certain hazard is preferred to a doubtful one. */
bool mg_isa_scan_from(struct mg_hazard_scan *scan, const struct mg_hazard_source *source,
                      struct mg_hazard *hazard);
