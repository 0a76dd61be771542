/* The shadow of a workgroup's LDS. */
#pragma once

#include "check/footprint.h"
#include "check/race/clocks.h"

#define MG_CHECKED_LDS_DWORDS ((320 << 10) / 4)
#define MG_LDS_GRANULE 32
#define MG_LDS_SIGNAL_BUCKETS 64

struct mg_lds_access {
    uint32_t time;
    int32_t pc; /* From the kernel's entry. */
    uint8_t wave, lane;
    uint8_t bytes;      /* A bit for each of the dword's. */
    bool is_atomic : 1; /* Or a read that an atomic will check. */
    bool is_agreed : 1; /* Several waves have stored this same value. */
};

enum mg_lds_use {
    MG_LDS_READ,
    MG_LDS_WRITE,
    MG_LDS_ATOMIC,
    MG_LDS_USES,
};

struct mg_lds_races {
    /* When each wave last signalled at an address. Dwords that lie 256 bytes apart count as one. */
    uint32_t signalled[MG_LDS_SIGNAL_BUCKETS][MG_CHECKED_WAVES];

    /* Since the barrier: a bit for each wave that has come near a granule. Accesses wait in a list, and go
     * into the cells only when two waves come near each other. */
    uint32_t visitors[MG_LDS_USES][MG_CHECKED_LDS_DWORDS * 4 / MG_LDS_GRANULE];
    uint32_t granules_used;
    unsigned listed_count;
    struct mg_listed_access {
        bool writes;
        struct mg_lds_access access;
        struct mg_footprint footprint;
    } list[2048];

    struct mg_lds_cell {
        struct mg_lds_access write, reads[2];
    } cells[MG_CHECKED_LDS_DWORDS];
};

void mg_race_clear_lds(struct mg_lds_races *races);

/* A plain access that wave `index` has made, and that is known to race with nothing before it. `wave` is any
 * of the workgroup's. */
void mg_race_note_lds(struct mg_wave *wave, unsigned index, uint64_t pc, bool writes,
                      const struct mg_footprint *footprint);

void mg_race_check_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                       const struct mg_footprint *footprint);
