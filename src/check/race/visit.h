/* What is known of an access. global.c finds its cells, and conflict.c judges what is there. */
#pragma once

#include "check/footprint.h"
#include "check/race/clocks.h"
#include "check/race/shadow.h"

struct mg_visit {
    const struct mg_race_launch *launch;

    /* NULL for a copy. A load that is checked after it was made has no footprint. */
    struct mg_wave *wave;
    struct mg_race_wave *clocks;
    const struct mg_access_plan *plan;
    const struct mg_footprint *footprint;
    struct mg_idioms idioms;
    bool may_be_group_atomic; /* A plain load that is encoded like an atomic one of workgroup scope. */

    /* By the mapping that it is in. */
    uint64_t mapping_start, mapping_size, key_offset;
    struct mg_memory_type type;
    uint8_t reach; /* enum mg_scope */
    bool is_marked;
    union mg_shadow_access access;

    bool is_settled; /* It has been reported. */
};

/* What a write does with the last one. */
enum mg_overwrite {
    MG_REPLACE,
    MG_ACCUMULATE, /* A reader must still learn of the old write's signals. */
    MG_AGREE,      /* The same, since the two are unordered and store one value. */
};

/* Each takes an access that is not known to be visible from the launch on, and reports any race with it.
 * `key` is of the first byte that both touch. */
enum mg_overwrite mg_conflict_write_after_write(struct mg_visit *visit, union mg_shadow_access old,
                                                uint64_t key);
void mg_conflict_write_after_read(struct mg_visit *visit, union mg_shadow_access old, uint64_t key);
void mg_conflict_read_after_write(struct mg_visit *visit, union mg_shadow_access old, uint64_t key);

/* Whether the launch knew of all that a record stands for. */
bool mg_conflict_is_known(const struct mg_visit *visit, uint32_t record);

/* Whether a read is more likely to race with a later write than this one is. */
bool mg_conflict_keeps_read(const struct mg_visit *visit, uint32_t record);
