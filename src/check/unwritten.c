/* Finds reads of memory that nothing has written.
 *
 * New memory is filled with poison, so it needs no shadow, and writes by the host, by copy engines and by
 * other processes all count. Correct kernels often load more than they use, so a read only taints its
 * registers. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "check/checkers.h"
#include "check/poison.h"
#include "wave/tlb.h"
#include "wave/weak_memory.h"

/* The hardware reads zeros beyond LDS, and assembly clears registers by reading this far out, or further. */
#define DELIBERATE_LDS_OFFSET (1 << 20)

void mg_unwritten_begin_group(struct mg_checked_group *group, uint8_t *lds)
{
    if (group->kernel->lds_size)
        mg_poison_fill(lds, (group->kernel->lds_size + 3) / 4);
    if (group->taints.lds_has_any)
        memset(group->taints.in_lds, 0, sizeof group->taints.in_lds);
    group->taints.lds_has_any = false;
    group->taints.origin_count = 0;
}

/* PyTorch sizes an operator's temporaries for the worst case, fills a part, and scans the whole to save a
 * wait for the GPU. The user never sees the rest. A temporary is known by being allocated in the call that
 * launches. */
static bool is_of_a_temporary(struct mg_checked_group *group, struct mg_taint taint)
{
    const struct mg_origin *launch = &group->kernel->kernel.origin;
    const struct mg_taint_origin *origin = &group->taints.origins[taint.origin];
    return launch->line && origin->kind == MG_FINDING_UNWRITTEN_MEMORY &&
           group->kernel->facts.author == MG_AUTHOR_FRAMEWORK &&
           mg_heap_python_line(origin->watch.address, launch->blocks_time) == launch->line;
}

/* Such a read has been reported as what it is. */
static bool is_out_of_bounds(const struct mg_taint_origin *origin)
{
    return origin->kind == MG_FINDING_UNWRITTEN_MEMORY &&
           mg_heap_judge(origin->watch.address, origin->watch.read.kernel.origin.blocks_time,
                         &(struct mg_heap_range){0}) != MG_HEAP_ALLOWED;
}

void mg_unwritten_report(struct mg_wave *wave, struct mg_taint taint, uint64_t pc, const char *use)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    const struct mg_taint_origin *origin = &group->taints.origins[taint.origin];
    struct mg_finding finding;
    if (is_out_of_bounds(origin) || !mg_report_begin(&finding, origin->kind, origin->watch.read.pc,
                                                     (uintptr_t)origin->watch.read.kernel.origin.line))
        return;
    finding.address = origin->watch.address;
    if (origin->kind == MG_FINDING_UNWRITTEN_MEMORY) {
        mg_finding_say(&finding, "read of 0x%" PRIx64 ", which nothing has written", origin->watch.address);
    } else if (origin->kind == MG_FINDING_UNWRITTEN_LDS) {
        mg_finding_say(&finding, "read of offset %" PRIu64 " of LDS, which nothing has written",
                       origin->watch.address);
    } else {
        mg_finding_say(&finding, "read of offset %d of LDS, out of bounds", (int32_t)origin->watch.address);
        mg_finding_note(&finding, "the workgroup has %u bytes", group->kernel->lds_size);
    }
    mg_checked_add_site(&finding, "in", origin->watch.read, wave->tlb);
    MG_AUTO_FREE char *role = mg_text_format("its value %s in", use);
    if (pc != origin->watch.read.pc)
        mg_checked_add_wave(&finding, role, wave, pc, __builtin_ctzll(taint.lanes));
    if (origin->kind == MG_FINDING_UNWRITTEN_MEMORY)
        mg_heap_describe(origin->watch.address, origin->watch.read.kernel.origin.blocks_time, &finding);
    if (origin->kind == MG_FINDING_UNWRITTEN_MEMORY && mg_heap_is_shared(origin->watch.address))
        mg_finding_advise(&finding, "two processes share this memory: check that one writes this part, and "
                                    "that the read waits for it");
    mg_late_writes_hold(&finding, &origin->watch, wave->tlb);
}

/* One entry for each instruction, which tells of its latest such read. */
static uint8_t note_origin(struct mg_wave *wave, const struct mg_access_plan *plan, enum mg_finding_kind kind,
                           uint64_t address, unsigned lane)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    struct mg_group_taints *taints = &checked->group->taints;
    mg_checked_observe_closely(checked->group);
    unsigned index = 1;
    while (index <= taints->origin_count && index < UINT8_MAX &&
           (taints->origins[index].watch.read.pc != plan->step.pc || taints->origins[index].kind != kind))
        index++;
    taints->origin_count = (unsigned)mg_max(taints->origin_count, index);
    taints->origins[index] = (struct mg_taint_origin){
        kind,
        {
            .state = kind == MG_FINDING_LDS_OUT_OF_BOUNDS ? MG_WATCH_CLOSED : MG_WATCH_OPEN,
            .memory = kind == MG_FINDING_UNWRITTEN_MEMORY ? MG_IN_GLOBAL : MG_IN_LDS,
            .address = address,
            .launch = checked->group->kernel,
            .barriers_passed = taints->barriers_passed,
            .read = mg_checked_position(checked->group, plan->step.pc, (int)checked->index,
                                        plan->is_scalar ? -1 : (int)lane),
        }};
    return (uint8_t)index;
}

/* False only if no lane can be reading poison. */
static bool needs_a_look(struct mg_wave *wave, const struct mg_footprint *footprint)
{
    const struct mg_checked_group *group = mg_checked(wave)->group;
    uint64_t start = footprint->base + footprint->low, end = mg_footprint_end(footprint), available;
    if (footprint->kind == MG_IN_LDS)
        return group->taints.lds_has_any || end > group->kernel->lds_size ||
               mg_poison_is_in(wave->lds + start, footprint);
    const uint8_t *lowest = mg_tlb_translate(wave->tlb, start, MG_READ, &available);
    return !lowest || available < end - start || mg_poison_is_in(lowest, footprint);
}

/* hipMemcpy may copy what is unwritten, and passes the poison on. */
uint32_t mg_unwritten_poison_for(const struct mg_wave *wave)
{
    return mg_checked(wave)->group->kernel->facts.author == MG_AUTHOR_RUNTIME ? 0 : MG_POISON;
}

/* What a lane finds wrong with the dword at an address, or MG_FINDING_KINDS. */
static enum mg_finding_kind judge(struct mg_wave *wave, enum mg_memory_kind kind, uint64_t address)
{
    uint32_t value = 0;
    if (kind == MG_IN_GLOBAL) {
        const uint32_t *host = mg_tlb_translate(wave->tlb, address & ~UINT64_C(3), MG_READ, NULL);
        bool is_unwritten =
            host && *host == MG_POISON && !(wave->weak_unit && mg_weak_holds_store(wave, address));
        return is_unwritten ? MG_FINDING_UNWRITTEN_MEMORY : MG_FINDING_KINDS;
    }
    if ((int32_t)address >= DELIBERATE_LDS_OFFSET)
        return MG_FINDING_KINDS;
    if (address >= mg_checked(wave)->group->kernel->lds_size)
        return MG_FINDING_LDS_OUT_OF_BOUNDS;
    memcpy(&value, wave->lds + (address & ~UINT64_C(3)), sizeof value);
    return value == MG_POISON ? MG_FINDING_UNWRITTEN_LDS : MG_FINDING_KINDS;
}

bool mg_unwritten_is_read(struct mg_wave *wave, const struct mg_footprint *footprint)
{
    if (footprint->kind == MG_IN_SCRATCH || MG_LIKELY(!needs_a_look(wave, footprint)))
        return false;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        uint64_t address = mg_footprint_address(footprint, mg_take_lane(&lanes));
        for (unsigned done = 0; done < footprint->bytes; done += 4)
            if (judge(wave, footprint->kind, address + done) != MG_FINDING_KINDS)
                return true;
    }
    return false;
}

static struct mg_taint read_dword(struct mg_wave *wave, const struct mg_access_plan *plan,
                                  const struct mg_footprint *footprint, unsigned dword)
{
    const struct mg_group_taints *taints = &mg_checked(wave)->group->taints;
    struct mg_taint taint = {0};
    for (uint64_t lanes = footprint->lanes; lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        uint64_t address = mg_footprint_address(footprint, lane) + 4 * dword;
        enum mg_finding_kind kind = judge(wave, footprint->kind, address);
        uint8_t passed_on = footprint->kind == MG_IN_LDS && address / 4 < MG_CHECKED_LDS_DWORDS
                                ? taints->in_lds[address / 4]
                                : 0;
        if (kind == MG_FINDING_KINDS && !passed_on)
            continue;
        if (!taint.lanes)
            taint.origin = passed_on ? passed_on : note_origin(wave, plan, kind, address, lane);
        taint.lanes |= plan->is_scalar ? UINT64_MAX : UINT64_C(1) << lane;
        taint.is_computed |= kind == MG_FINDING_KINDS;
    }
    return taint;
}

static void load(struct mg_wave *wave, const struct mg_access_plan *plan,
                 const struct mg_footprint *footprint)
{
    struct mg_wave_taints *taints = &mg_checked(wave)->taints;
    for (unsigned dword = 0; dword < plan->data.count && 4 * dword < footprint->bytes; dword++) {
        struct mg_taint taint = read_dword(wave, plan, footprint, dword);
        if (taint.lanes) {
            taint.lanes |= taints->registers[plan->data.first + dword].lanes;
            mg_taint_set(taints, plan->data.first + dword, taint);
        }
    }
}

static void update(struct mg_wave *wave, const struct mg_access_plan *plan,
                   const struct mg_footprint *footprint)
{
    bool is_in_bounds = footprint->kind != MG_IN_LDS ||
                        mg_footprint_end(footprint) <= mg_checked(wave)->group->kernel->lds_size;
    struct mg_taint taint = is_in_bounds ? read_dword(wave, plan, footprint, 0) : (struct mg_taint){0};
    if (taint.lanes)
        mg_unwritten_report(wave, taint, plan->step.pc, "is updated");
}

static struct mg_taint stored_taint(struct mg_wave *wave, const struct mg_access_plan *plan, unsigned dword)
{
    return dword < plan->data.count ? mg_checked(wave)->taints.registers[plan->data.first + dword]
                                    : (struct mg_taint){0};
}

static void store_to_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                         const struct mg_footprint *footprint)
{
    struct mg_group_taints *taints = &mg_checked(wave)->group->taints;
    for (unsigned dword = 0; taints->origin_count && 4 * dword < footprint->bytes; dword++) {
        struct mg_taint taint = stored_taint(wave, plan, dword);
        if (footprint->bytes < 4) /* The rest of its dword may be sound. */
            taint.lanes = 0;
        taints->lds_has_any |= (taint.lanes & footprint->lanes) != 0;
        for (uint64_t lanes = taints->lds_has_any ? footprint->lanes : 0; lanes;) {
            unsigned lane = mg_take_lane(&lanes);
            if (mg_footprint_offset(footprint, lane) / 4 + dword < MG_CHECKED_LDS_DWORDS)
                taints->in_lds[mg_footprint_offset(footprint, lane) / 4 + dword] =
                    taint.lanes >> lane & 1 ? taint.origin : 0;
        }
    }
}

/* A copy of something that is only partly written, such as a structure with padding, is no mistake. */
static void store_to_memory(struct mg_wave *wave, const struct mg_access_plan *plan,
                            const struct mg_footprint *footprint)
{
    struct mg_taint whole = stored_taint(wave, plan, 0);
    whole.lanes &= footprint->lanes;
    for (unsigned dword = 0; 4 * dword < footprint->bytes; dword++) {
        struct mg_taint taint = stored_taint(wave, plan, dword);
        taint.lanes &= footprint->lanes;
        if (taint.lanes && taint.is_computed) {
            whole = taint;
            break;
        }
        whole.lanes &= taint.lanes;
    }
    if (whole.lanes && !is_of_a_temporary(mg_checked(wave)->group, whole))
        mg_unwritten_report(wave, whole, plan->step.pc, "is stored");
}

void mg_unwritten_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                        const struct mg_footprint *footprint)
{
    if (footprint->kind == MG_IN_SCRATCH)
        return;
    if (plan->rights & MG_READ && !(plan->is_atomic && plan->replaces)) {
        if (mg_unwritten_poison_for(wave) && MG_UNLIKELY(needs_a_look(wave, footprint)))
            (plan->is_atomic ? update : load)(wave, plan, footprint);
    } else if (footprint->kind == MG_IN_LDS) {
        store_to_lds(wave, plan, footprint);
    } else if (mg_checked(wave)->taints.count) {
        store_to_memory(wave, plan, footprint);
    }
    if (plan->rights & MG_WRITE) {
        struct mg_group_taints *taints = &mg_checked(wave)->group->taints;
        for (unsigned i = 1; i <= taints->origin_count; i++)
            mg_watch_see(&taints->origins[i].watch, wave, plan, footprint);
        mg_late_writes_see(wave, plan, footprint);
    }
}
