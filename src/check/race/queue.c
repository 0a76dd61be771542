/* Follows what each queue knows, from packet to packet. */
#include "check/race/queue.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/rank.h"
#include "check/race/flags.h"
#include "check/race/global.h"
#include "check/race/host.h"
#include "check/race/launches.h"
#include "check/settings.h"
#include "link/unchecked.h"
#include "wave/tlb.h"

#define GPUS 256

/* A packet's acquire invalidates the caches of its whole GPU, for the other queues too. */
static _Atomic uint32_t acquired_by_gpu[GPUS][MG_HISTORY_SLOTS];

struct mg_race_queue {
    uint16_t slot, gpu;
    enum mg_target target;
    struct mg_host_lessons lessons;

    /* What the next launch knows, and what a signal tells. The second has more while packets that lack the
     * barrier bit have ended by chance. */
    struct mg_knowledge seen, done;

    uint32_t last_launch;
    uint32_t kept_for_signal; /* The last record that went into a signal of HIP's. */
    uint32_t told_to_hosts, known_to_host[MG_HISTORY_SLOTS]; /* As last taken in. */
    uint32_t words_heard[61];
    _Atomic uint32_t heard;       /* By kernels that have yet to retire. */
    _Atomic uint32_t released_l2; /* The last launch that did so itself. */

    /* A copy engine's accesses are one launch, until it signals or learns. */
    struct mg_race_launch copy;
    uint32_t copy_segment;
};

struct mg_race_queue *mg_race_add_queue(enum mg_slot_kind kind, unsigned gpu, enum mg_target target,
                                        const uint64_t *doorbell)
{
    if (!mg_history)
        mg_race_open((struct mg_shadow_file){0});
    int slot = mg_history_take_slot(kind, gpu);
    if (slot < 0 || mg_host_slot() < 0) {
        /* What this queue does would be missing from the order of the others. */
        mg_history->last_forgotten = UINT32_MAX;
        mg_unchecked_note(MG_UNCHECKED_TOO_MANY_QUEUES);
        return NULL;
    }
    struct mg_race_queue *queue = mg_alloc(sizeof *queue);
    queue->slot = (uint16_t)slot;
    queue->gpu = (uint16_t)gpu;
    queue->target = target;
    queue->lessons.doorbell = doorbell;
    queue->lessons.doorbell_lag =
        kind == MG_SLOT_KERNELS; /* An AQL doorbell has the last packet, not the next. */
    if (doorbell)
        mg_host_add_queue(&queue->lessons);
    mg_race_retire(queue, mg_history->slots[slot].latest, MG_SCOPE_SYSTEM);
    mg_race_begin_packet(queue, 0, true);
    return queue;
}

static void end_copy(struct mg_race_queue *queue)
{
    if (!queue->copy.queue)
        return;
    mg_race_free_launch(&queue->copy);
    mg_race_retire(queue, queue->last_launch, MG_SCOPE_SYSTEM);
    mg_knowledge_copy(&queue->seen, &queue->done);
}

void mg_race_remove_queue(struct mg_race_queue *queue)
{
    end_copy(queue);
    mg_race_retire(queue, queue->last_launch, MG_SCOPE_SYSTEM);
    mg_host_learn(mg_knowledge_record(&queue->done));
    mg_host_remove_queue(&queue->lessons);
    mg_history_free_slot(queue->slot);
    free(queue);
}

static void learn(struct mg_race_queue *queue, uint32_t record)
{
    if (!record)
        return;
    end_copy(queue);
    bool have_one_past = queue->seen.past == queue->done.past;
    mg_knowledge_learn(&queue->seen, record);
    mg_knowledge_learn(&queue->done, record);
    if (have_one_past)
        mg_knowledge_set_past(&queue->seen, queue->done.past);
}

static void learn_if_new(struct mg_race_queue *queue, uint32_t *last, uint32_t record)
{
    if (record != *last)
        learn(queue, record);
    *last = record;
}

/* Processes meet in ways that cannot be seen, so each is taken to know what the others do. */
static void learn_from_hosts(struct mg_race_queue *queue, bool includes_own)
{
    for (unsigned i = 0; i < mg_history->slot_count; i++) {
        const struct mg_slot *slot = &mg_history->slots[i];
        if (slot->pid && slot->kind == MG_SLOT_HOST && (includes_own || (int)i != mg_host_slot()))
            learn_if_new(queue, &queue->known_to_host[i], slot->latest);
    }
    learn_if_new(queue, &queue->told_to_hosts, mg_history->told_to_hosts);
}

void mg_race_hear_hosts(struct mg_race_queue *queue)
{
    learn_from_hosts(queue, true);
}

void mg_race_hear_word(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address)
{
    uint32_t record = mapping ? mg_shadow_signals(mg_shadow_key(mapping, address)) : 0;
    if (record)
        learn_if_new(queue, &queue->words_heard[record % MG_COUNT(queue->words_heard)], record);
}

void mg_race_see_doorbell(struct mg_race_queue *queue, struct mg_tlb *tlb, uint64_t write_pointer)
{
    learn_from_hosts(queue, false);
    mg_race_hear_word(queue, mg_tlb_find(tlb, write_pointer), write_pointer);
}

void mg_race_hear(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address)
{
    mg_race_hear_word(queue, mapping, address);
    /* SDMA waits for each half of a signal's value. */
    if (!mg_host_is_written_by_queue(address & ~UINT64_C(7)))
        learn_from_hosts(queue, true);
}

void mg_race_signal_kernels(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address)
{
    end_copy(queue);
    if (mapping)
        mg_shadow_add_signal(mg_shadow_key(mapping, address), mg_knowledge_record(&queue->done));
}

void mg_race_signal(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address)
{
    mg_race_signal_kernels(queue, mapping, address);
    uint32_t record = mg_knowledge_record(&queue->done);
    /* SDMA goes on to write the signal's mailbox, which tells the host no more than the signal does. */
    if (mg_host_keep_for_signal(address & ~UINT64_C(7), record))
        queue->kept_for_signal = record;
    else if (record != queue->kept_for_signal || mg_history->slots[queue->slot].kind != MG_SLOT_COPIES)
        mg_host_learn(record);
}

void mg_race_begin_packet(struct mg_race_queue *queue, uint64_t position, bool has_barrier)
{
    learn(queue, mg_host_take_lesson(&queue->lessons, position));
    if (has_barrier)
        mg_knowledge_copy(&queue->seen, &queue->done);
}

/* A run of packets with no signal between them makes one record. */
static void add_fence(const struct mg_race_queue *queue, struct mg_knowledge *knowledge, unsigned effects)
{
    union mg_record last = mg_history_get(knowledge->past);
    if (last.kind == MG_RECORD_FENCE && last.fence.gpu == queue->gpu && !last.fence.group) {
        if (effects & ~last.fence.effects)
            mg_knowledge_set_past(
                knowledge, mg_history_fence(last.fence.past, effects | last.fence.effects, queue->gpu, 0));
    } else {
        mg_knowledge_set_past(knowledge, mg_history_fence(knowledge->past, effects, queue->gpu, 0));
    }
}

/* HIP gives a kernel agent scope even after a peer's writes, and its programs count on seeing them. */
void mg_race_acquire(struct mg_race_queue *queue, enum mg_scope scope)
{
    if (scope < MG_SCOPE_AGENT)
        return;
    for (unsigned slot = 0; slot < mg_history->slot_count; slot++)
        mg_history_raise(&acquired_by_gpu[queue->gpu % GPUS][slot], queue->seen.progress[slot].ended);
    bool have_one_past = queue->seen.past == queue->done.past;
    add_fence(queue, &queue->seen, MG_ACQUIRED_ALL);
    if (have_one_past)
        mg_knowledge_set_past(&queue->done, queue->seen.past);
}

void mg_race_retire(struct mg_race_queue *queue, uint32_t launch, enum mg_scope scope)
{
    struct mg_knowledge *done = &queue->done;
    bool has_caches = mg_history->slots[queue->slot].kind == MG_SLOT_KERNELS;
    mg_knowledge_set_past(done, mg_history_join(done->past, atomic_exchange(&queue->heard, 0)));
    mg_knowledge_advance(done, queue->slot, (struct mg_progress){.ended = launch});
    /* XCDs meet only in memory, so a release to their GPU must go all the way there. */
    if (scope == MG_SCOPE_AGENT && mg_isa_features(queue->target)->has_l2_per_xcd)
        scope = MG_SCOPE_SYSTEM;
    /* Which stores a kernel's own release covered is not kept past its end, so all count as covered. */
    if (queue->released_l2 > done->progress[queue->slot].system)
        scope = MG_SCOPE_SYSTEM;
    if (scope < MG_SCOPE_AGENT)
        return;
    for (unsigned i = 0; i < mg_history->slot_count; i++) {
        uint32_t ended = done->progress[i].ended;
        if (ended && (i == queue->slot || (has_caches && mg_history->slots[i].gpu == queue->gpu)))
            mg_knowledge_advance(done, i,
                                 (struct mg_progress){ended, ended, scope == MG_SCOPE_SYSTEM ? ended : 0});
    }
    if (scope == MG_SCOPE_SYSTEM && has_caches)
        add_fence(queue, done, MG_RELEASED_L2);
}

uint32_t mg_race_last_launch(const struct mg_race_queue *queue)
{
    return queue->last_launch;
}

uint32_t mg_race_known_to(struct mg_race_queue *queue)
{
    return mg_knowledge_record(&queue->done);
}

static uint32_t first_in_doubt(const struct mg_race_launch *launch, bool has_caches)
{
    uint32_t first = launch->number;
    for (unsigned i = 0; i < launch->slot_count; i++) {
        const struct mg_slot *slot = &mg_history->slots[i];
        const struct mg_race_known *known = &launch->known[i];
        if (!slot->pid || slot->kind == MG_SLOT_HOST)
            continue;
        bool is_near = has_caches && slot->kind == MG_SLOT_KERNELS && slot->gpu == launch->gpu;
        uint32_t visible = is_near ? known->progress.agent : known->progress.system;
        if (has_caches)
            visible = (uint32_t)mg_min(visible, known->acquired);
        if (slot->latest > visible)
            first = (uint32_t)mg_min(first, visible + 1);
    }
    return first;
}

static void begin_launch(struct mg_race_queue *queue, struct mg_race_launch *launch, uint32_t description,
                         uint64_t entry)
{
    union mg_record record = {.launch = {MG_RECORD_DATA, description, getpid(), mg_rank(), entry}};
    launch->queue = queue;
    launch->slot = queue->slot;
    launch->gpu = queue->gpu;
    launch->target = queue->target;
    launch->past = mg_knowledge_record(&queue->seen);
    launch->number = queue->last_launch = mg_history_add(record, NULL, 0);
    launch->slot_count = mg_history->slot_count;
    launch->known = mg_alloc(launch->slot_count * sizeof *launch->known);
    const _Atomic uint32_t *acquired = acquired_by_gpu[queue->gpu % GPUS];
    for (unsigned i = 0; i < launch->slot_count; i++)
        launch->known[i] = (struct mg_race_known){queue->seen.progress[i], acquired[i]};
    launch->visible_before = first_in_doubt(launch, launch != &queue->copy);
    mg_history->slots[queue->slot].latest = launch->number;
}

void mg_race_launch(struct mg_race_queue *queue, struct mg_race_launch *launch,
                    const struct mg_kernel *kernel, struct mg_tlb *tlb, bool is_timed_by_packets)
{
    if (!is_timed_by_packets) {
        learn_from_hosts(queue, true);
        mg_race_begin_packet(queue, UINT64_MAX, true);
        mg_race_acquire(queue, MG_SCOPE_SYSTEM);
    }
    begin_launch(queue, launch, mg_launches_describe(kernel, tlb), kernel->entry);
    if (!is_timed_by_packets) {
        launch->visible_before = launch->number;
        mg_race_retire(queue, launch->number, MG_SCOPE_SYSTEM);
        mg_host_learn(mg_knowledge_record(&queue->done));
    }
}

void mg_race_end_launch(struct mg_race_launch *launch)
{
    mg_history_accumulate(&launch->queue->heard, launch->heard);
    if (launch->has_released_l2)
        mg_history_raise(&launch->queue->released_l2, launch->number);
    mg_flags_review();
}

void mg_race_free_launch(struct mg_race_launch *launch)
{
    free(launch->known);
    launch->known = NULL;
    launch->queue = NULL;
}

void mg_race_copy(struct mg_race_queue *queue, const struct mg_mapping *mapping, uint64_t address,
                  uint64_t size, bool writes)
{
    struct mg_race_launch *copy = &queue->copy;
    if (!(mg_check_enabled() & MG_CHECK_RACE))
        return;
    if (!mg_history_holds(copy->number))
        end_copy(queue);
    if (!copy->queue) {
        copy->only_copies = true;
        begin_launch(queue, copy, 0, 0);
        struct mg_segment segment = {
            .kind = MG_RECORD_SEGMENT,
            .reach = MG_SCOPE_SYSTEM,
            .is_complete = true,
            .slot = queue->slot,
            .launch = copy->number,
            .group = copy->number,
            .past = copy->past,
        };
        queue->copy_segment = mg_history_add((union mg_record){.segment = segment}, NULL, 0);
    }
    mg_race_check_copy(copy, queue->copy_segment, mapping, address, size, writes);
}
