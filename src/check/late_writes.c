/* Holds findings of unwritten memory, and gives each the advice that fits what happened next. */
#include "check/late_writes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "check/checkers.h"
#include "wave/tlb.h"

enum {
    MOST_HELD = 1024, /* As many as a process reports. Each costs every store a comparison. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint held_count;
static struct held {
    _Atomic uint64_t address; /* The watch's, for use without the lock. */
    struct mg_finding *finding;
    struct mg_watch watch;
    struct mg_space *space;
} held[MOST_HELD];

static bool is_near(const struct mg_footprint *footprint, uint64_t address)
{
    return address >= footprint->base + footprint->low && address < mg_footprint_end(footprint);
}

static uint64_t launch_time(const struct mg_watch *watch)
{
    return watch->read.kernel.origin.blocks_time;
}

/* A kernel that was launched after the reader, and has not run beside it, may have waited for it. */
static bool follows_read(const struct mg_watch *watch, const struct mg_checked_wave *writer, bool same_group)
{
    if (same_group)
        return (int)writer->index == watch->read.wave ||
               writer->group->taints.barriers_passed != watch->barriers_passed;
    return !watch->launch && writer->group->kernel->kernel.origin.blocks_time > launch_time(watch);
}

void mg_watch_see(struct mg_watch *watch, struct mg_wave *wave, const struct mg_access_plan *plan,
                  const struct mg_footprint *footprint)
{
    if (watch->state >= MG_WATCH_CLOSED || watch->memory != footprint->kind ||
        !is_near(footprint, watch->address))
        return;
    const struct mg_checked_wave *checked = mg_checked(wave);
    const struct mg_checked_group *group = checked->group;
    bool same_launch = group->kernel == watch->launch;
    bool same_group = same_launch && memcmp(group->id, watch->read.workgroup, sizeof group->id) == 0;
    int lane = mg_footprint_lane_at(footprint, watch->address);
    if (lane < 0 || (watch->memory == MG_IN_LDS && !same_group))
        return;
    if (plan->is_atomic && !plan->replaces) {
        watch->state = MG_WATCH_UPDATED;
    } else if (follows_read(watch, checked, same_group)) {
        watch->state = MG_WATCH_CLOSED;
    } else {
        watch->state = MG_WATCH_WRITTEN;
        watch->write = mg_checked_position(group, plan->step.pc, (int)checked->index, lane);
        watch->is_by_same_launch = same_launch;
        watch->is_by_same_group = same_group;
    }
}

/* Sites on GPUs come before those on the host. */
static void add_write(struct mg_finding *finding, const struct mg_watch *watch, struct mg_tlb *tlb)
{
    finding->site_count = (uint32_t)mg_min(finding->site_count, MG_FINDING_MAX_SITES - 1);
    uint32_t place = 0;
    while (place < finding->site_count && !finding->sites[place].on_host)
        place++;
    memmove(&finding->sites[place + 1], &finding->sites[place],
            (finding->site_count++ - place) * sizeof *finding->sites);
    finding->sites[place] = mg_site_on_gpu("it is written only later, in", &watch->write, tlb);

    if (watch->is_by_same_group)
        mg_finding_advise(finding,
                          "a barrier is missing: put __syncthreads() between the write and the read");
    else if (watch->is_by_same_launch)
        mg_finding_advise(finding,
                          "workgroups run in any order: split the kernel in two, or wait for a flag");
    else
        mg_finding_advise(
            finding, "the read does not wait for the write: order their streams with hipStreamWaitEvent");
}

/* The list keeps its order. A finding stays in it until it is printed, so that an exit waits for that. */
static void release(unsigned index)
{
    mg_report_submit(held[index].finding);
    free(held[index].finding);
    for (; index + 1 < held_count; index++)
        held[index] = held[index + 1];
    held_count--;
}

void mg_late_writes_see(struct mg_wave *wave, const struct mg_access_plan *plan,
                        const struct mg_footprint *footprint)
{
    bool is_near_any = false;
    for (unsigned i = 0, count = held_count; i < count; i++)
        is_near_any |= is_near(footprint, held[i].address);
    if (MG_LIKELY(!is_near_any))
        return;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < held_count;) {
        struct mg_watch *watch = &held[i].watch;
        mg_watch_see(watch, wave, plan, footprint);
        if (watch->state < MG_WATCH_CLOSED) {
            i++;
            continue;
        }
        if (watch->state == MG_WATCH_WRITTEN)
            add_write(held[i].finding, watch, wave->tlb);
        release(i);
    }
    pthread_mutex_unlock(&lock);
}

bool mg_late_writes_watch_any(uint64_t address, uint64_t bytes)
{
    bool is_watched = false;
    for (unsigned i = 0, count = held_count; i < count; i++)
        is_watched |= held[i].address - address < bytes;
    return is_watched;
}

void mg_late_writes_hold(struct mg_finding *finding, const struct mg_watch *watch, struct mg_tlb *tlb)
{
    if (watch->state == MG_WATCH_WRITTEN)
        add_write(finding, watch, tlb);
    pthread_mutex_lock(&lock);
    /* A debugger stops where the finding is submitted. */
    bool holds = watch->state < MG_WATCH_CLOSED && held_count < MOST_HELD && !mg_report_listener;
    if (holds) {
        held[held_count] = (struct held){watch->address, mg_alloc(sizeof *finding), *watch, tlb->space};
        *held[held_count].finding = *finding;
        held_count++;
    }
    pthread_mutex_unlock(&lock);
    if (!holds)
        mg_report_submit(finding);
}

/* By a copy, the host or another process, or by a wave between the read and its report. */
static bool has_been_written(const struct held *item)
{
    if (item->watch.state != MG_WATCH_OPEN || item->watch.memory != MG_IN_GLOBAL)
        return false;
    uint32_t value = MG_POISON;
    struct mg_tlb *tlb = mg_tlb_create();
    mg_tlb_enter(tlb, item->space);
    mg_tlb_read(tlb, item->watch.address & ~UINT64_C(3), &value, sizeof value);
    mg_tlb_leave(tlb);
    mg_tlb_destroy(tlb);
    return value != MG_POISON;
}

bool mg_late_writes_are_awaited(void)
{
    return held_count;
}

void mg_late_writes_end_kernel(const void *launch)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < held_count;) {
        struct held *item = &held[i];
        if (item->watch.launch != launch) {
            i++;
            continue;
        }
        item->watch.launch = NULL;
        bool is_written = has_been_written(item);
        if (is_written)
            mg_finding_advise(item->finding,
                              "it was written while this kernel ran: wait for the writer before the read");
        if (is_written || item->watch.memory != MG_IN_GLOBAL || !launch_time(&item->watch))
            release(i);
        else
            i++;
    }
    pthread_mutex_unlock(&lock);
}

void mg_late_writes_release(uint64_t oldest_time)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < held_count;) {
        if (!held[i].watch.launch && launch_time(&held[i].watch) <= oldest_time)
            release(i);
        else
            i++;
    }
    pthread_mutex_unlock(&lock);
}

void mg_late_writes_release_all(void)
{
    pthread_mutex_lock(&lock);
    while (held_count)
        release(0);
    pthread_mutex_unlock(&lock);
}
