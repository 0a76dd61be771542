/* The layout is that of Linux's context-save handlers, as librocm-dbgapi reads it. Each XCC's part is
 *
 *     header ... control stack | last wave ... first wave
 *
 * The control stack has a word for each wave, after words that give the sizes of its workgroup. A wave is
 *
 *     VGPRs, AccVGPRs, SGPRs, hardware registers, and in a workgroup's first wave the LDS. */
#include "gpu/context_save.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "gpu/queue.h"
#include "gpu/workgroup.h"
#include "wave/step.h"

#define RELAUNCH_IS_STATE (1U << 31)

enum {
    HEADER_BYTES = 64,
    PM4_WORDS = 2, /* At the top of a control stack. */
    WAVE32_STATE = 1 << 24,
    STATUS_TRAP_ENABLED = 1 << 6,
    STATUS_EXECZ = 1 << 9,
    STATUS_VCCZ = 1 << 10,
    STATUS_IN_BARRIER = 1 << 12,
    STATUS_VALID = 1 << 16,
};

/* Places among the hardware registers. */
enum {
    HW_M0,
    HW_PC,
    HW_EXEC = 3,
    HW_STATE = 5, /* It has SCC and the halt. */
    HW_EXCEPTIONS,
    HW_XNACK_MASK,
    HW_RDNA_SCRATCH = 9,
    HW_TTMP = 16,
    HW_COUNT = HW_TTMP + MG_TTMP_COUNT,
};

/* What differs between generations. */
struct format {
    uint8_t sgprs, gap_bytes, state_words;
    uint8_t lds_shift;                                                 /* In a word of state. */
    uint8_t slot_bits, engine_shift, scratch_bit, first_bit, last_bit; /* In a wave's word. */
    uint8_t mode, control, status, user_exceptions;                    /* Hardware registers. */
    uint32_t scc, halt;                                                /* In HW_STATE. */
    uint32_t steps, watches;                                           /* In `control`. */
    uint8_t exception_bits[MG_WAVE_EXCEPTIONS];
};

static const struct format formats[] = {
    [MG_ENCODING_GFX9] = {.sgprs = 112,
                          .gap_bytes = 64,
                          .state_words = 1,
                          .lds_shift = 9,
                          .slot_bits = 9,
                          .engine_shift = 9,
                          .scratch_bit = 15,
                          .first_bit = 17,
                          .last_bit = 16,
                          .mode = 9,
                          .control = 9,
                          .status = HW_STATE,
                          .user_exceptions = HW_EXCEPTIONS,
                          .scc = 1,
                          .halt = 1 << 13,
                          .steps = 1 << 11,
                          .watches = 1 << 19,
                          .exception_bits = {7, 12, 13, 14, 8, 28, 11, 25}},
    [MG_ENCODING_GFX11] = {.sgprs = 128,
                           .state_words = 2,
                           .lds_shift = 10,
                           .slot_bits = 10,
                           .engine_shift = 24,
                           .scratch_bit = 11,
                           .first_bit = 12,
                           .last_bit = 29,
                           .mode = 8,
                           .control = 8,
                           .status = HW_STATE,
                           .user_exceptions = HW_EXCEPTIONS,
                           .scc = 1,
                           .halt = 1 << 13,
                           .steps = 1 << 11,
                           .watches = 1 << 19,
                           .exception_bits = {7, 12, 13, 14, 8, 28, 11, 20}},
    [MG_ENCODING_GFX12] = {.sgprs = 128,
                           .state_words = 2,
                           .lds_shift = 10,
                           .slot_bits = 10,
                           .engine_shift = 24,
                           .scratch_bit = 11,
                           .first_bit = 12,
                           .last_bit = 29,
                           .mode = 8,
                           .control = 12,
                           .status = 13,
                           .user_exceptions = 11,
                           .scc = 1 << 9,
                           .halt = 1 << 14,
                           .steps = 1 << 9,
                           .watches = 1 << 7,
                           .exception_bits = {0, 1, 2, 3, 4, 12, 6, 11}},
};

/* The sizes of a launch's waves. */
struct shape {
    const struct format *format;
    uint32_t vgprs, acc_vgprs, row_bytes, lds_bytes;
    uint32_t wave_bytes; /* Without LDS and the gap. */
    uint32_t state;
};

static struct shape shape_of(const struct mg_dispatch *dispatch)
{
    const struct mg_features *features = dispatch->features;
    const struct mg_launch *launch = &dispatch->launch;
    struct shape shape = {.format = &formats[features->encoding],
                          .row_bytes = launch->lanes * sizeof(uint32_t),
                          .lds_bytes = mg_round_up(dispatch->lds_size, features->lds_granule)};
    mg_dispatch_count_vgprs(dispatch, &shape.vgprs, &shape.acc_vgprs);
    shape.state = RELAUNCH_IS_STATE | shape.lds_bytes / features->lds_granule << shape.format->lds_shift |
                  mg_bits(launch->rsrc1, 5, 0);
    if (features->has_acc_vgprs)
        shape.state |= (shape.vgprs / 4 - 1) << 24 | shape.format->sgprs / 16U << 6;
    else if (launch->lanes == 32)
        shape.state |= WAVE32_STATE;
    shape.wave_bytes = (shape.vgprs + shape.acc_vgprs) * shape.row_bytes +
                       (shape.format->sgprs + HW_COUNT) * sizeof(uint32_t);
    return shape;
}

static uint64_t group_bytes(const struct mg_workgroup *group, const struct shape *shape)
{
    return shape->lds_bytes +
           (uint64_t)__builtin_popcount(group->live) * (shape->wave_bytes + shape->format->gap_bytes);
}

/* The area is the program's memory, which may have gone. */
static bool transfer(uint64_t address, void *bytes, size_t size, bool saves)
{
    struct iovec own = {bytes, size}, area = {(void *)(uintptr_t)address, size};
    return (saves ? process_vm_writev : process_vm_readv)(getpid(), &own, 1, &area, 1, 0) == (ssize_t)size;
}

static void pack_hardware_registers(uint32_t *hw, const struct format *format,
                                    const struct mg_workgroup *group, const struct mg_wave *wave)
{
    const struct mg_wave_halt *halt = &group->wave_halts[wave->number];
    memset(hw, 0, HW_COUNT * sizeof *hw);
    hw[HW_M0] = wave->sgpr[MG_SGPR_M0];
    memcpy(&hw[HW_PC], &wave->pc, sizeof wave->pc);
    memcpy(&hw[HW_EXEC], &wave->sgpr[MG_SGPR_EXEC], sizeof(uint64_t));
    if (group->dispatch->features->has_fixed_sgprs)
        memcpy(&hw[HW_RDNA_SCRATCH], &wave->scratch, sizeof wave->scratch);
    hw[HW_STATE] =
        (wave->scc ? format->scc : 0) | (group->halts.halted >> wave->number & 1 ? format->halt : 0);
    hw[format->status] |= STATUS_TRAP_ENABLED | STATUS_VALID | (mg_wave_exec(wave) ? 0 : STATUS_EXECZ) |
                          (mg_wave_mask(wave, MG_SGPR_VCC) ? 0 : STATUS_VCCZ) |
                          (group->at_barrier >> wave->number & 1 ? STATUS_IN_BARRIER : 0);
    hw[format->mode] = wave->mode & ~(format->control == format->mode ? format->steps | format->watches : 0);
    hw[format->control] |= (halt->is_stepping ? format->steps : 0) | (halt->is_watched ? format->watches : 0);
    hw[format->user_exceptions] = wave->trap_status;
    for (unsigned n = 0; n < MG_WAVE_EXCEPTIONS; n++)
        hw[HW_EXCEPTIONS] |= (halt->exceptions >> n & 1) << format->exception_bits[n];
    /* gfx90a has no bit for a single step, and debuggers go by the pc. */
    if (!group->dispatch->features->has_architected_scratch)
        hw[HW_EXCEPTIONS] &= ~(1U << format->exception_bits[MG_WAVE_STEPPED]);
    memcpy(&hw[HW_TTMP], halt->ttmp, sizeof halt->ttmp);
}

static void unpack_hardware_registers(uint32_t *hw, const struct format *format, struct mg_workgroup *group,
                                      struct mg_wave *wave)
{
    struct mg_wave_halt *halt = &group->wave_halts[wave->number];
    uint32_t bit = 1U << wave->number;
    if ((hw[HW_STATE] & format->halt) || (group->halts.halted & bit)) {
        /* It has had time for any hazard to pass, and may have been moved. */
        wave->follows_hazards = false;
        wave->stop = MG_STOP_HALT;
    }
    group->halts.halted = (group->halts.halted & ~bit) | (hw[HW_STATE] & format->halt ? bit : 0);
    if (!(group->halts.halted & bit))
        halt->error_pc = 0;
    wave->sgpr[MG_SGPR_M0] = hw[HW_M0];
    memcpy(&wave->pc, &hw[HW_PC], sizeof wave->pc);
    memcpy(&wave->sgpr[MG_SGPR_EXEC], &hw[HW_EXEC], wave->lanes / 8);
    wave->scc = hw[HW_STATE] & format->scc;
    halt->is_stepping = hw[format->control] & format->steps;
    halt->is_watched = hw[format->control] & format->watches;
    hw[format->control] &= ~(format->steps | format->watches);
    wave->mode = hw[format->mode] & ~(uint32_t)MG_MODE_OF_DEBUGGER;
    halt->exceptions = 0;
    for (unsigned n = 0; n < MG_WAVE_EXCEPTIONS; n++) {
        halt->exceptions |= (hw[HW_EXCEPTIONS] >> format->exception_bits[n] & 1) << n;
        hw[HW_EXCEPTIONS] &= ~(1U << format->exception_bits[n]);
    }
    wave->trap_status = hw[format->user_exceptions];
    memcpy(halt->ttmp, &hw[HW_TTMP], sizeof halt->ttmp);
}

static void copy(void *saved, void *live, size_t size, bool saves)
{
    memcpy(saves ? saved : live, saves ? live : saved, size);
}

/* Between a wave and its place in the area, in either direction. */
static bool move_wave(struct mg_workgroup *group, struct mg_wave *wave, const struct shape *shape, bool saves)
{
    uint64_t address = group->wave_halts[wave->number].saved_at;
    static uint32_t image[MG_VGPR_COUNT * MG_MAX_LANES + MG_SGPR_COUNT + HW_COUNT];
    if (!saves && !transfer(address, image, shape->wave_bytes, false))
        return false;
    uint32_t *at = image;
    for (unsigned row = 0; row < shape->vgprs + shape->acc_vgprs; row++, at += wave->lanes)
        copy(at, wave->vgpr[row < shape->vgprs ? row : MG_VGPR_FIRST_ACC + row - shape->vgprs],
             shape->row_bytes, saves);
    copy(at, wave->sgpr, MG_SGPR_TTMP * sizeof *at, saves);
    at += shape->format->sgprs;
    if (saves)
        pack_hardware_registers(at, shape->format, group, wave);
    else
        unpack_hardware_registers(at, shape->format, group, wave);
    if (saves && !transfer(address, image, shape->wave_bytes, true))
        return false;
    return wave->number != (unsigned)__builtin_ctz(group->live) ||
           transfer(address + shape->wave_bytes, group->lds, group->dispatch->lds_size, saves);
}

/* One XCC's part of the area, as it fills. */
struct part {
    uint64_t wave_bytes, unplaced_bytes;
    uint32_t state; /* The last in `words`. */
    uint32_t *words;
    size_t word_count;
};

static void add_word(struct part *part, uint32_t word)
{
    part->words[part->word_count++] = word;
}

static uint32_t scratch_slots_per_xcc(const struct mg_gpu *gpu, const struct mg_dispatch *dispatch)
{
    return mg_max(dispatch->launch.scratch.slot_count / gpu->profile->xccs, 1);
}

/* Debuggers work out a wave's scratch from its XCC, its shader engine, and its slot in that. */
static uint32_t describe_wave(const struct mg_gpu *gpu, const struct mg_workgroup *group, unsigned index,
                              unsigned xcc)
{
    const struct format *format = &formats[gpu->features->encoding];
    uint32_t word = (uint32_t)(index == (unsigned)__builtin_ctz(group->live)) << format->first_bit |
                    (uint32_t)(group->live >> index == 1) << format->last_bit;
    if (!group->dispatch->launch.scratch.slot_size)
        return word;
    uint32_t per_xcc = scratch_slots_per_xcc(gpu, group->dispatch);
    uint32_t engines = mg_max(gpu->profile->shader_engines / gpu->profile->xccs, 1);
    uint32_t per_engine = mg_max(per_xcc / engines, 1),
             slot = group->slots[index].scratch_slot - xcc * per_xcc;
    uint32_t engine = mg_min(slot / per_engine, engines - 1);
    return word | 1U << format->scratch_bit | engine << format->engine_shift |
           mg_bits(slot - engine * per_engine, format->slot_bits - 1U, 0);
}

/* Returns the XCC, or -1 if none has room, as when kernels run that would starve each other on a GPU. */
static int place_group(const struct mg_gpu *gpu, const struct mg_workgroup *group,
                       const struct mg_debug_area *area, struct part *parts)
{
    struct shape shape = shape_of(group->dispatch);
    unsigned xccs = gpu->profile->xccs, words = shape.format->state_words + __builtin_popcount(group->live);
    unsigned first = group->dispatch->launch.scratch.slot_size
                         ? group->slots[0].scratch_slot / scratch_slots_per_xcc(gpu, group->dispatch)
                         : 0;
    for (unsigned xcc = first % xccs, tried = 0; tried < xccs; tried++, xcc = (xcc + 1) % xccs) {
        struct part *part = &parts[xcc];
        if (area->control_stack_bytes + part->wave_bytes + group_bytes(group, &shape) > area->bytes ||
            HEADER_BYTES + (part->word_count + words) * sizeof(uint32_t) > area->control_stack_bytes)
            continue;
        part->unplaced_bytes = part->wave_bytes += group_bytes(group, &shape);
        /* A workgroup of the same launch as the one before needs no new state. */
        if (part->state != shape.state)
            for (unsigned n = 0; n < shape.format->state_words; n++)
                add_word(part, n ? RELAUNCH_IS_STATE : shape.state);
        part->state = shape.state;
        for (uint32_t live = group->live; live; live &= live - 1)
            add_word(part, describe_wave(gpu, group, (unsigned)__builtin_ctz(live), xcc));
        return (int)xcc;
    }
    return -1;
}

static bool save_group(struct mg_worker *worker, struct mg_workgroup *group, uint64_t waves,
                       struct part *part)
{
    struct shape shape = shape_of(group->dispatch);
    mg_workgroup_leave_lockstep(worker, group);
    part->unplaced_bytes -= shape.lds_bytes;
    for (uint32_t live = group->live; live; live &= live - 1) {
        struct mg_wave *wave = mg_workgroup_wave(worker, group, (unsigned)__builtin_ctz(live));
        part->unplaced_bytes -= shape.wave_bytes + shape.format->gap_bytes;
        mg_halt_of(worker->queue, group, wave->number)->saved_at = waves + part->unplaced_bytes;
        if (!move_wave(group, wave, &shape, true))
            return false;
    }
    return true;
}

static bool save_control_stack(uint64_t address, const struct mg_debug_area *area, struct part *part)
{
    uint32_t bytes = part->wave_bytes ? part->word_count * sizeof *part->words : 0;
    uint32_t header[] = {area->control_stack_bytes - bytes, bytes,
                         area->control_stack_bytes + part->wave_bytes, part->wave_bytes};
    return transfer(address, header, sizeof header, true) &&
           transfer(address + header[0], part->words, bytes, true);
}

bool mg_context_save(struct mg_worker *worker, const struct mg_debug_area *area)
{
    static atomic_flag has_told = ATOMIC_FLAG_INIT;
    const struct mg_gpu *gpu = worker->queue->gpu;
    struct mg_residents *residents = &worker->queue->schedule.residents;
    size_t stack_words = area->control_stack_bytes / sizeof(uint32_t), xccs = gpu->profile->xccs;
    uint32_t *words = mg_alloc_sparse(xccs * area->control_stack_bytes);
    struct part parts[xccs];
    for (unsigned xcc = 0; xcc < xccs; xcc++)
        parts[xcc] = (struct part){.words = words + xcc * stack_words, .word_count = PM4_WORDS};

    /* Waves fill a part from its end, so their total must be known first. */
    struct mg_workgroup *group;
    TAILQ_FOREACH(group, residents, among_residents)
    group->saved_xcc = group->live ? place_group(gpu, group, area, parts) : -1;

    bool is_saved = true;
    TAILQ_FOREACH(group, residents, among_residents)
    {
        int xcc = group->saved_xcc;
        if (xcc >= 0)
            is_saved &= save_group(worker, group,
                                   area->address + (uint64_t)xcc * area->bytes + area->control_stack_bytes,
                                   &parts[xcc]);
        else if (group->live && !atomic_flag_test_and_set(&has_told))
            mg_log("GPU %u: queue %u has more waves than its context-save area holds, so the debugger misses "
                   "some",
                   gpu->index, worker->queue->id);
    }
    for (unsigned xcc = 0; xcc < xccs; xcc++)
        is_saved &= save_control_stack(area->address + (uint64_t)xcc * area->bytes, area, &parts[xcc]);
    mg_alloc_free_sparse(words, xccs * area->control_stack_bytes);
    return is_saved;
}

void mg_context_restore(struct mg_queue *queue)
{
    struct mg_workgroup *group;
    TAILQ_FOREACH(group, &queue->schedule.residents, among_residents)
    {
        struct shape shape = shape_of(group->dispatch);
        for (uint32_t live = group->saved_xcc >= 0 ? group->live : 0; live; live &= live - 1)
            if (!move_wave(group, group->slots[__builtin_ctz(live)].wave, &shape, false))
                mg_log("GPU %u: the context-save area of queue %u has gone", queue->gpu->index, queue->id);
        /* The waves that come back may be the slowest. */
        group->pace.slowest = 0;
    }
}
