/* Puts a race in global memory into words. */
#pragma once

#include "check/race/search.h"
#include "wave/wave.h"

enum mg_race_fault {
    MG_RACE_BY_VERDICT,
    MG_RACE_NARROW_ATOMIC,
    MG_RACE_CACHED_POLL,
    MG_RACE_CACHED_FLAG,
};

struct mg_race_party {
    uint32_t number;
    struct mg_segment segment;
    int32_t pc;       /* In dwords from its kernel's entry. */
    const char *name; /* "a read", "a write" or "an atomic". */
    bool is_marked;
};

struct mg_race {
    enum mg_race_fault fault;
    enum mg_verdict verdict;
    enum mg_scope distance;
    struct mg_race_party earlier, later;
    uint64_t address;
    struct mg_memory_type type;
    enum mg_target target;
    bool is_scalar;     /* The scalar cache may have the line. */
    bool is_by_packets; /* Packets order the two, and it is their fences that fall short. */
    bool has_heard;     /* The later side's workgroup has read signals. */

    struct mg_wave *wave; /* The later side, if it is still running. */
    int lane;
};

void mg_race_report(const struct mg_race *race);
