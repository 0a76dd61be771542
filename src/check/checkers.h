/* The checkers of waves: what each keeps, and where the observer calls it. Private to this module. */
#pragma once

#include "check/footprint.h"
#include "check/heap.h"
#include "check/idioms.h"
#include "check/late_writes.h"
#include "check/race/global.h"
#include "check/race/lds_log.h"
#include "check/wait.h"
#include "check/waves.h"
#include "link/report.h"
#include "wave/observer.h"

/* bounds.c */

struct mg_bounds {
    struct mg_heap_range allowed[8]; /* Of late. */
    unsigned oldest;
};

void mg_bounds_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                     const struct mg_footprint *footprint);

/* See wave/observer.h. */
bool mg_bounds_allow(struct mg_wave *wave, const void *access_plan, uint64_t address, uint64_t bytes,
                     struct mg_allowed_range *kept);

/* unwritten.c finds reads of what nothing wrote, and taint.c follows their values to a use. */

struct mg_taint {
    uint64_t lanes; /* Of a scalar register, the bits that are in doubt, as if it began a lane mask. */
    uint8_t origin; /* In the workgroup's table. */
    bool is_computed;
    uint32_t certain_bits; /* Of a vector register, those that are not in doubt in any lane. */
};

struct mg_wave_taints {
    unsigned count; /* Of registers with any. */
    struct mg_taint registers[MG_REGISTERS];
};

struct mg_group_taints {
    struct mg_taint_origin {
        enum mg_finding_kind kind;
        struct mg_watch watch;
    } origins[UINT8_MAX + 1]; /* From 1. */
    unsigned origin_count, barriers_passed;
    bool lds_has_any;
    uint8_t in_lds[MG_CHECKED_LDS_DWORDS]; /* The origin of each dword's value, or 0. */
};

void mg_unwritten_begin_group(struct mg_checked_group *group, uint8_t *lds);
void mg_unwritten_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                        const struct mg_footprint *footprint);

/* See wave/observer.h. */
uint32_t mg_unwritten_poison_for(const struct mg_wave *wave);

/* Whether a read would taint any lane. */
bool mg_unwritten_is_read(struct mg_wave *wave, const struct mg_footprint *footprint);

/* `use` completes "its value …". */
void mg_unwritten_report(struct mg_wave *wave, struct mg_taint taint, uint64_t pc, const char *use);

void mg_taint_set(struct mg_wave_taints *taints, unsigned number, struct mg_taint taint);
void mg_taint_follow(struct mg_wave *wave, const struct mg_instruction_plan *plan);

/* barrier.c */

struct mg_barriers {
    uint64_t stopped_at[MG_CHECKED_WAVES];
    uint32_t working, ended; /* A bit for each wave. Work is a store, or any use of LDS, since the barrier. */
    struct mg_barrier_stop {
        uint64_t pc;
        unsigned wave;
    } parted[2]; /* The first time that waves met at different barriers. */
};

void mg_barrier_check(struct mg_checked_group *group, uint32_t waves, struct mg_tlb *tlb);

/* lockstep.c fills in what only compiled code calls. */
void mg_check_observe_lockstep(struct mg_observer *observer);

/* All of it together. It is large, but only what a kernel uses is touched. */

struct mg_checked_wave {
    struct mg_checked_group *group;
    struct mg_wave *wave;
    unsigned index;
    bool checks_waits;
    struct mg_race_wave *clocks; /* NULL unless order is followed. */
    struct mg_race_listener listener;
    struct mg_wave_taints taints;
    struct mg_waits waits;
};

struct mg_checked_group {
    struct mg_checked_group *next_spare;
    struct mg_checked_kernel *kernel;
    uint32_t id[3];
    unsigned wave_count, running_waves;
    uint32_t started; /* A bit for each wave that has begun and not ended. */
    enum mg_observation observation;
    struct mg_bounds bounds;
    struct mg_race_group clocks;
    struct mg_barriers barriers;
    struct mg_group_taints taints;
    struct mg_lds_races lds_races;
    struct mg_lds_logs lds_logs;
    struct mg_checked_wave waves[MG_CHECKED_WAVES];
};

static inline struct mg_checked_wave *mg_checked(const struct mg_wave *wave)
{
    return wave->observed;
}

static inline struct mg_position mg_checked_position(const struct mg_checked_group *group, uint64_t pc,
                                                     int wave, int lane)
{
    return (struct mg_position){
        group->kernel->kernel, pc, {group->id[0], group->id[1], group->id[2]}, wave, lane};
}

/* From now on each instruction of the workgroup is seen, as a taint needs. */
void mg_checked_observe_closely(struct mg_checked_group *group);

/* Adds a site, and makes its GPU the finding's if it is the first. */
void mg_checked_add_site(struct mg_finding *finding, const char *role, struct mg_position position,
                         struct mg_tlb *tlb);

/* The same for where a wave is now. `lane` may be -1. */
void mg_checked_add_wave(struct mg_finding *finding, const char *role, struct mg_wave *wave, uint64_t pc,
                         int lane);

/* "read", "write" or "atomic". */
const char *mg_checked_access_name(const struct mg_access_plan *plan);
