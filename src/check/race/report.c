/* Chooses a race's kind, says what is missing, and advises the HIP to write. */
#include "check/race/report.h"
#include "check/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "check/checkers.h"
#include "check/race/launches.h"

#define BARRIERS "If other waves make the accesses, put __syncthreads() between them and the flag"

struct wording {
    const char *scope, *fence, *reader;
};

static const struct wording wordings[MG_SCOPES] = {
    [MG_SCOPE_WAVE] = {"WORKGROUP", "__threadfence_block()", "another wave"},
    [MG_SCOPE_WORKGROUP] = {"WORKGROUP", "__threadfence_block()", "another wave"},
    [MG_SCOPE_AGENT] = {"AGENT", "__threadfence()", "another workgroup"},
    [MG_SCOPE_SYSTEM] = {"SYSTEM", "__threadfence_system()", "another GPU"},
};

static bool is_nic(const struct mg_race_party *party)
{
    return mg_history->slots[party->segment.slot].kind == MG_SLOT_NIC;
}

static enum mg_finding_kind kind_of_unordered(const struct mg_race *race)
{
    const struct mg_segment *earlier = &race->earlier.segment, *later = &race->later.segment;
    if (is_nic(&race->earlier) || is_nic(&race->later))
        return MG_FINDING_NIC_RACE;
    if (earlier->group == later->group)
        return MG_FINDING_WAVE_RACE;
    if (earlier->launch == later->launch)
        return MG_FINDING_WORKGROUP_RACE;
    return mg_history_get(earlier->launch).launch.pid == getpid() ? MG_FINDING_STREAM_RACE
                                                                  : MG_FINDING_RANK_RACE;
}

static enum mg_finding_kind kind_of(const struct mg_race *race)
{
    if (race->fault != MG_RACE_BY_VERDICT)
        return race->fault == MG_RACE_NARROW_ATOMIC ? MG_FINDING_NARROW_SCOPE : MG_FINDING_STALE_FLAG;
    switch (race->verdict) {
    case MG_UNORDERED:
        return kind_of_unordered(race);
    case MG_UNRELEASED:
        return race->earlier.is_marked && race->earlier.segment.reach >= race->distance
                   ? MG_FINDING_UNFINISHED_STORE
                   : MG_FINDING_MISSING_RELEASE;
    case MG_UNACQUIRED:
        return MG_FINDING_MISSING_ACQUIRE;
    default:
        return MG_FINDING_NARROW_SCOPE;
    }
}

static void explain_unordered(const struct mg_race *race, struct mg_finding *finding)
{
    const struct wording *wording = &wordings[race->distance];
    unsigned copies = mg_history_is_copy(&race->earlier.segment) + mg_history_is_copy(&race->later.segment);
    const char *who = finding->kind == MG_FINDING_WAVE_RACE        ? "two waves"
                      : finding->kind == MG_FINDING_WORKGROUP_RACE ? "two workgroups"
                      : finding->kind == MG_FINDING_RANK_RACE      ? "two processes"
                      : finding->kind == MG_FINDING_NIC_RACE       ? "a GPU and the NIC"
                      : copies == 2                                ? "copies of two streams"
                      : copies                                     ? "a copy and a kernel of two streams"
                                                                   : "kernels of two streams";
    mg_finding_say(finding, "%s race for 0x%" PRIx64 ", with %s", who, race->address,
                   finding->kind == MG_FINDING_WAVE_RACE ? "no barrier between them"
                                                         : "nothing to order them");
    if (race->has_heard && finding->kind != MG_FINDING_WAVE_RACE && !copies)
        mg_finding_advise(finding,
                          "after the first, set a flag with __hip_atomic_store(flag, value, "
                          "__ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_%s), and before the second, wait for it with "
                          "__ATOMIC_ACQUIRE. " BARRIERS,
                          wording->scope);
}

static void explain_fence(const struct mg_race *race, struct mg_finding *finding)
{
    const struct wording *wording = &wordings[race->distance];
    const char *reader = is_nic(&race->later)                       ? "the NIC"
                         : mg_history_is_copy(&race->later.segment) ? "a copy engine"
                                                                    : wording->reader;
    if (race->verdict == MG_UNACQUIRED || race->verdict == MG_ACQUIRED_NARROWLY) {
        mg_finding_say(finding, "a read of 0x%" PRIx64 " may find old data in %s", race->address,
                       race->verdict == MG_ACQUIRED_NARROWLY
                           ? "L2: its acquire has agent scope, and needs system scope"
                       : race->is_scalar ? "the scalar cache, which no fence invalidates"
                                         : "its cache: no acquire follows the signal");
        if (race->is_scalar)
            mg_finding_advise(finding, "read it with __hip_atomic_load, or through a volatile pointer");
        else
            mg_finding_advise(finding,
                              "read the flag with __hip_atomic_load(flag, __ATOMIC_ACQUIRE, "
                              "__HIP_MEMORY_SCOPE_%s), or put %s after it",
                              wording->scope, wording->fence);
        return;
    }
    mg_finding_say(
        finding, "%s may miss a write to 0x%" PRIx64 ": %s", reader, race->address,
        race->verdict == MG_RELEASED_NARROWLY ? "it is released with agent scope, and needs system scope"
        : finding->kind == MG_FINDING_UNFINISHED_STORE ? "the signal does not wait for it to finish"
                                                       : "no release comes before the signal");
    mg_finding_advise(finding,
                      "write the flag with __hip_atomic_store(flag, value, __ATOMIC_RELEASE, "
                      "__HIP_MEMORY_SCOPE_%s), or put %s before it",
                      wording->scope, wording->fence);
}

static void explain_flag(const struct mg_race *race, struct mg_finding *finding)
{
    const struct wording *wording = &wordings[race->distance];
    if (race->fault == MG_RACE_CACHED_POLL) {
        mg_finding_say(finding,
                       "a loop may wait for ever: it polls 0x%" PRIx64 " in a cache that %s does "
                       "not write to",
                       race->address, wording->reader);
        mg_finding_advise(finding,
                          "poll with __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_%s)",
                          wording->scope);
    } else if (race->fault == MG_RACE_CACHED_FLAG) {
        mg_finding_say(finding,
                       "a loop may wait for ever: the write to 0x%" PRIx64 " stays in a cache that "
                       "%s does not see",
                       race->address, wording->reader);
        mg_finding_advise(finding,
                          "write it with __hip_atomic_store(flag, value, __ATOMIC_RELEASE, "
                          "__HIP_MEMORY_SCOPE_%s), or put %s after it",
                          wording->scope, wording->fence);
    } else {
        mg_finding_say(finding,
                       "atomic accesses to 0x%" PRIx64
                       " may miss each other: one stays in a cache that %s does not see",
                       race->address, wording->reader);
        mg_finding_advise(finding, "give both __HIP_MEMORY_SCOPE_%s", wording->scope);
    }
}

/* No fence or scope helps where a kernel has no instruction to get past L2. */
static bool needs_other_memory(const struct mg_race *race)
{
    bool is_fence = race->fault == MG_RACE_BY_VERDICT;
    return race->distance == MG_SCOPE_SYSTEM && race->type.grain == MG_GRAIN_COARSE &&
           (is_fence ? race->verdict != MG_UNORDERED && !mg_isa_features(race->target)->kernels_control_l2
                     : !mg_coherence_has_scope_bits(race->target));
}

static bool add_site(const struct mg_race *race, const struct mg_race_party *party,
                     struct mg_finding *finding)
{
    bool is_later = party == &race->later;
    char role[sizeof finding->sites->role];
    snprintf(role, sizeof role, "%s%s in", is_later ? "and " : "", party->name);
    if (race->wave && party->segment.launch == race->later.segment.launch) {
        /* Its launch may have been forgotten while it runs. */
        const struct mg_checked_group *group = mg_checked(race->wave)->group;
        struct mg_position position =
            mg_checked_position(group, group->kernel->kernel.entry + (uint64_t)(party->pc * 4L),
                                party->segment.wave, is_later ? race->lane : -1);
        union mg_record other = mg_history_get(party->segment.group);
        for (unsigned i = 0; i < 3 && party->segment.group != race->later.segment.group; i++)
            position.workgroup[i] = other.group.id[i];
        mg_finding_add_site(finding, mg_site_on_gpu(role, &position, race->wave->tlb));
        return true;
    }
    return mg_launches_find_site(&party->segment, party->pc, role, &finding->sites[finding->site_count++]);
}

static uint64_t place_of(const struct mg_race_party *party)
{
    union mg_record launch = mg_history_get(party->segment.launch);
    return (launch.kind == MG_RECORD_FORGOTTEN ? 0 : launch.launch.entry) + (uint64_t)(party->pc * 4L);
}

void mg_race_report(const struct mg_race *race)
{
    const struct mg_segment *earlier = &race->earlier.segment;
    if (!(mg_check_enabled() & MG_CHECK_RACE) ||
        (earlier->launch != race->later.segment.launch && !mg_history_holds(earlier->launch)))
        return;
    uint64_t first = place_of(&race->earlier), second = place_of(&race->later);
    struct mg_finding finding;
    if (!mg_report_begin(&finding, kind_of(race), mg_min(first, second), mg_max(first, second)) ||
        !add_site(race, &race->earlier, &finding) || !add_site(race, &race->later, &finding))
        return;
    finding.gpu = finding.sites[!is_nic(&race->later)].gpu;
    finding.address = race->address;
    if (race->fault != MG_RACE_BY_VERDICT)
        explain_flag(race, &finding);
    else if (race->verdict == MG_UNORDERED)
        explain_unordered(race, &finding);
    else
        explain_fence(race, &finding);
    if (race->is_by_packets)
        mg_finding_advise(&finding, "order them by an event that lacks hipEventDisableSystemFence, or give "
                                    "the AQL packets fences of system scope");
    else if (needs_other_memory(race))
        mg_finding_advise(&finding, "GPUs share coarse-grained memory only between kernels: allocate it with "
                                    "hipExtMallocWithFlags and hipDeviceMallocFinegrained");
    if (race->wave && mg_heap_holds(race->address))
        mg_heap_describe(race->address, mg_checked(race->wave)->group->kernel->kernel.origin.blocks_time,
                         &finding);
    mg_report_submit(&finding);
}
