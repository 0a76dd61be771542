/* Checks accesses against allocations, the workgroup's LDS and the lane's scratch. */
#include <inttypes.h>

#include "check/checkers.h"
#include "check/copies.h"
#include "check/pools.h"
#include "wave/tlb.h"

/* The run of allowed addresses around `address`, or NULL if that is not one. */
static inline const struct mg_heap_range *allowed_range(struct mg_wave *wave,
                                                        const struct mg_access_plan *plan, uint64_t address)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    struct mg_bounds *bounds = &group->bounds;
    uint64_t generation = mg_heap_generation, time = group->kernel->kernel.origin.blocks_time;
    for (const struct mg_heap_range *range = bounds->allowed;
         range < bounds->allowed + MG_COUNT(bounds->allowed); range++)
        if (address - range->start < range->end - range->start && range->generation == generation &&
            range->time == time)
            return range;
    struct mg_heap_range *range = &bounds->allowed[bounds->oldest++ % MG_COUNT(bounds->allowed)];
    if (mg_heap_judge(address, time, range) != MG_HEAP_ALLOWED)
        return NULL;
    /* Each launch has a time of its own, so its first access to a block always comes here. */
    if (range->pool_block)
        mg_pools_note_use(range->pool_block, &(struct mg_pool_use){
                                                 .position = mg_checked_position(
                                                     group, plan->step.pc, (int)mg_checked(wave)->index, -1),
                                                 .space = wave->tlb->space,
                                                 .address = address,
                                                 .access = mg_checked_access_name(plan),
                                                 .launch = group->kernel->race.number,
                                                 .slot = group->kernel->race.slot,
                                             });
    return range;
}

static uint64_t allowed_end(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t address)
{
    const struct mg_heap_range *range = allowed_range(wave, plan, address);
    return range ? range->end : address;
}

bool mg_bounds_allow(struct mg_wave *wave, const void *access_plan, uint64_t address, uint64_t bytes,
                     struct mg_allowed_range *kept)
{
    const struct mg_access_plan *plan = access_plan;
    const struct mg_heap_range *range = allowed_range(wave, plan, address);
    if (range && !mg_late_writes_are_awaited())
        *kept = (struct mg_allowed_range){range->start, range->end - range->start};
    return range && bytes <= range->end - address &&
           !(plan->rights & MG_WRITE && mg_late_writes_watch_any(address, bytes));
}

uint64_t mg_check_bounds_stamp(void)
{
    return 2 * mg_heap_generation + mg_late_writes_are_awaited();
}

static void report_on_heap(struct mg_wave *wave, const struct mg_access_plan *plan,
                           const struct mg_footprint *footprint, unsigned lane, uint64_t bad)
{
    const struct mg_origin *origin = &mg_checked(wave)->group->kernel->kernel.origin;
    enum mg_heap_verdict verdict = mg_heap_judge(bad, origin->blocks_time, &(struct mg_heap_range){0});
    bool is_freed = verdict == MG_HEAP_FREED;
    struct mg_finding finding;
    if (verdict == MG_HEAP_ALLOWED ||
        (mg_copies_were_reported(bad) &&
         mg_checked(wave)->group->kernel->facts.author == MG_AUTHOR_RUNTIME) ||
        !mg_report_begin(&finding, is_freed ? MG_FINDING_USE_AFTER_FREE : MG_FINDING_OUT_OF_BOUNDS,
                         plan->step.pc, (uintptr_t)origin->line))
        return;
    finding.address = mg_footprint_address(footprint, lane);
    mg_finding_say(&finding, "%u-byte %s at 0x%" PRIx64 ", %s", footprint->bytes,
                   mg_checked_access_name(plan), finding.address,
                   is_freed ? "after it was freed" : "out of bounds");
    mg_checked_add_wave(&finding, "in", wave, plan->step.pc, plan->is_scalar ? -1 : (int)lane);
    mg_heap_describe(bad, origin->blocks_time, &finding);
    mg_report_submit(&finding);
}

/* Compilers widen a scalar load as far as its alignment shows to be safe, and an atomic on a byte or a half
 * to the dword that holds it. */
static bool is_widened(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t address,
                       uint64_t end)
{
    if (end == address)
        return false;
    if (plan->is_scalar && address + plan->bytes <= mg_round_up(end, 16))
        return true;
    return plan->bytes == 4 && address % 4 == 0 &&
           (plan->is_atomic ||
            (plan->rights == MG_READ && mg_idiom_begins_compare_swap(wave, plan->step.pc)));
}

static void check_on_heap(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint)
{
    if (MG_LIKELY(allowed_end(wave, plan, footprint->base + footprint->low) >= mg_footprint_end(footprint)))
        return;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        uint64_t address = mg_footprint_address(footprint, lane), end = allowed_end(wave, plan, address);
        if (address + footprint->bytes > end && end != UINT64_MAX && !is_widened(wave, plan, address, end)) {
            report_on_heap(wave, plan, footprint, lane, end);
            return;
        }
    }
}

static void check_limit(struct mg_wave *wave, const struct mg_access_plan *plan,
                        const struct mg_footprint *footprint, uint32_t size)
{
    bool in_lds = footprint->kind == MG_IN_LDS;
    struct mg_finding finding;
    if (MG_LIKELY(mg_footprint_end(footprint) <= size) ||
        !mg_report_begin(&finding, in_lds ? MG_FINDING_LDS_OUT_OF_BOUNDS : MG_FINDING_SCRATCH_OUT_OF_BOUNDS,
                         plan->step.pc, 0))
        return;
    uint64_t lanes = footprint->lanes;
    unsigned lane = mg_take_lane(&lanes);
    while (mg_footprint_address(footprint, lane) + footprint->bytes <= size)
        lane = mg_take_lane(&lanes);
    finding.address = mg_footprint_offset(footprint, lane);
    mg_finding_say(&finding, "%u-byte %s at offset %d of %s, out of bounds", footprint->bytes,
                   mg_checked_access_name(plan), (int32_t)finding.address, in_lds ? "LDS" : "scratch");
    mg_checked_add_wave(&finding, "in", wave, plan->step.pc, (int)lane);
    mg_finding_note(&finding, "the %s has %u bytes", in_lds ? "workgroup" : "work-item", size);
    mg_report_submit(&finding);
}

void mg_bounds_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                     const struct mg_footprint *footprint)
{
    if (footprint->kind == MG_IN_GLOBAL)
        check_on_heap(wave, plan, footprint);
    else if (footprint->kind == MG_IN_SCRATCH)
        check_limit(wave, plan, footprint, wave->observed_private_size);
    else if (plan->rights != MG_READ) /* Compilers read LDS on speculation, so unwritten.c waits for a use. */
        check_limit(wave, plan, footprint, wave->observed_lds_size);
}
