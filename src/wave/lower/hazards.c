/* The steps that find hazards.
 *
 * Decoding looks ahead from each instruction, and adds nothing unless some path from it has a hazard. A wave
 * that runs such an instruction then takes blocks of one instruction each, which show whether it is on that
 * path. */
#include "wave/hazards.h"

#include "wave/code_cache.h"
#include "wave/lower/lower.h"

const struct mg_hazard_listener *mg_wave_hazard_listener;

/* With no lane active, a vector instruction has no effect that could be wrong. */
static bool has_effect(const struct mg_wave *wave, uint32_t classes)
{
    return !(classes & (MG_CLASS_VALU | MG_CLASS_MEMORY)) || mg_wave_exec(wave) ||
           classes & (MG_CLASS_READLANE | MG_CLASS_READFIRSTLANE | MG_CLASS_WRITELANE);
}

/* `control` has the instruction's classes. */
static const struct mg_step *report_excess(struct mg_wave *wave, const struct mg_step *step)
{
    if (has_effect(wave, step->control))
        mg_wave_hazard_listener->unallocated_register(wave, step->pc, step->data);
    return mg_step_next(wave, step);
}

static const struct mg_step *add_source(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_hazard_source *source = step->data;
    if (!wave->follows_hazards)
        wave->hazard_source_count = 0;
    wave->follows_hazards = true;
    if (has_effect(wave, source->usage.classes) || source->usage.uses & 1U << MG_USE_SCALAR_RESULT)
        wave->hazard_sources[wave->hazard_source_count++] = *source;
    return mg_step_next(wave, step);
}

/* No jump would do, since the next block must be looked up for the wave's new state. */
static const struct mg_step *leave_block(struct mg_wave *wave, const struct mg_step *step)
{
    wave->pc = step->pc;
    return NULL;
}

static __attribute__((noinline)) void pass_instruction(struct mg_wave *wave, const struct mg_usage *usage,
                                                       uint64_t pc)
{
    unsigned kept = 0;
    for (unsigned n = 0; n < wave->hazard_source_count; n++) {
        struct mg_hazard_source *source = &wave->hazard_sources[n];
        struct mg_hazard hazard;
        if (mg_isa_follow_hazard(source, usage, pc, &hazard) && has_effect(wave, usage->classes))
            mg_wave_hazard_listener->too_few_wait_states(wave, &hazard);
        if (source->rules)
            wave->hazard_sources[kept++] = *source;
    }
    wave->hazard_source_count = (uint8_t)kept;
}

/* The first step of its block. Once nothing is left to follow, the usual block runs in its place. */
static const struct mg_step *follow_sources(struct mg_wave *wave, const struct mg_step *step)
{
    if (!wave->hazard_source_count) {
        wave->follows_hazards = false;
        wave->budget++;
        wave->interpreted--;
        return leave_block(wave, step);
    }
    pass_instruction(wave, step->data, step->pc);
    return mg_step_next(wave, step);
}

static struct mg_step *emit_with_copy(struct mg_lowering *lowering, mg_handler *handler, const void *data,
                                      size_t size)
{
    struct mg_step *step = mg_lower_emit(lowering, handler);
    step->pc = lowering->pc;
    step->data = __builtin_memcpy(mg_code_cache_alloc(lowering->cache, size), data, size);
    return step;
}

bool mg_lower_find_hazards(struct mg_lowering *lowering)
{
    const struct mg_hazard_listener *listener = mg_wave_hazard_listener;
    if (!listener)
        return false;
    enum mg_target target = lowering->instruction.target;
    uint8_t msbs = lowering->features->has_vgpr_msbs ? lowering->mode >> MG_MODE_VGPR_MSBS_SHIFT : 0;
    const struct mg_usage *usage = mg_isa_scan_usage(&lowering->scan, lowering->pc, msbs);
    if (!usage) /* Another thread has changed the code. */
        return false;
    if (lowering->follows_hazards)
        emit_with_copy(lowering, follow_sources, usage, sizeof *usage);

    struct mg_excess excess;
    if (mg_isa_find_excess(target, lowering->lanes, lowering->allocation, usage, &excess) &&
        (!excess.is_doubtful || listener->with_doubtful))
        emit_with_copy(lowering, report_excess, &excess, sizeof excess)->control = usage->classes;

    struct mg_hazard_source source;
    struct mg_hazard hazard;
    if (!mg_isa_begin_hazard(&source, target, usage, lowering->pc, listener->with_doubtful) ||
        !mg_isa_scan_from(&lowering->scan, &source, &hazard))
        return false;
    emit_with_copy(lowering, add_source, &source, sizeof source);
    return true;
}

void mg_lower_leave_to_follow_hazards(struct mg_lowering *lowering)
{
    mg_lower_emit(lowering, leave_block)->pc = lowering->next_pc;
    lowering->ends_block = true;
}
