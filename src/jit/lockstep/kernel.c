/* When a kernel is translated, and translated again without the assumptions that keep failing. */
#include <string.h>

#include "base/clock.h"
#include "jit/engine.h"
#include "jit/jobs.h"
#include "jit/lockstep/code.h"
#include "wave/code_cache.h"
#include "wave/engine.h"
#include "wave/tlb.h"

enum {
    WORTH_TRANSLATING_NS = 300000,
    MOST_NS_PER_INSTRUCTION = 200, /* A turn that took longer was interrupted. */
    MOST_TRANSLATIONS = 4,

    /* An assumption is given up once the waves have run that many instructions after its failures, and more
     * than one in so many of all. Others that come near that go with it. */
    LEAST_COST = 1 << 17,
    BAD_SHARE = 8,
    DOUBTFUL_SHARE = 32,

    /* Beyond this it goes even if addresses are no longer affine without it. That takes more evidence, since
     * a grid often begins with a row of workgroups that are all at an edge. */
    WORST_SHARE = 1,
    LEAST_WORST_COST = 1 << 23,
};

struct mg_lockstep_kernel {
    struct mg_lockstep_kernel *next; /* Of another shape. */
    uint64_t shape;
    _Atomic(struct mg_lockstep_code *) current, awaited;
    _Atomic uint64_t heat;          /* Nanoseconds, until it is first translated. */
    atomic_bool is_due, is_settled; /* The latter: it will not be translated again. */
    atomic_bool needs_assumptions;  /* Code without those that fail is slow for all workgroups. */
    unsigned translations;
    struct mg_distrusted distrusted;
};

void mg_lockstep_find_kernel(struct mg_lockstep *lockstep, struct mg_wave *wave, uint64_t shape)
{
    struct mg_block *block = mg_jit_choice == MG_JIT_NEVER ? NULL : mg_wave_find_block(wave);
    lockstep->kernel = NULL;
    lockstep->code = NULL;
    if (!block)
        return;
    struct mg_lockstep_kernel *kernel = __atomic_load_n(&block->kernels, __ATOMIC_ACQUIRE);
    while (kernel && kernel->shape != shape)
        kernel = kernel->next;
    if (!kernel) { /* If two threads each add one, the later serves. */
        kernel = mg_code_cache_alloc(wave->tlb->code, sizeof *kernel);
        kernel->shape = shape;
        kernel->is_due = mg_jit_choice == MG_JIT_ALWAYS;
        kernel->next = __atomic_load_n(&block->kernels, __ATOMIC_ACQUIRE);
        __atomic_store_n(&block->kernels, kernel, __ATOMIC_RELEASE);
    }
    lockstep->kernel = kernel;
    lockstep->code_cache = wave->tlb->code->serial;
}

bool mg_lockstep_has_kernel(struct mg_lockstep *lockstep, const struct mg_tlb *tlb)
{
    if (lockstep->kernel && lockstep->code_cache != tlb->code->serial) {
        lockstep->kernel = NULL;
        lockstep->code = NULL;
    }
    return lockstep->kernel;
}

bool mg_lockstep_is_due(const struct mg_lockstep *lockstep)
{
    return atomic_load_explicit(&lockstep->kernel->is_due, memory_order_relaxed);
}

static bool costs_more_than(const struct mg_lockstep_code *code, const struct mg_exit *exit, unsigned share)
{
    return exit->assumed_at && exit->cost * share > code->executed;
}

static bool is_worst_of(const struct mg_lockstep_code *code, const struct mg_exit *exit)
{
    return exit->cost >= LEAST_WORST_COST && costs_more_than(code, exit, WORST_SHARE);
}

/* Returns whether any of them is bad enough to be given up at all costs. */
static bool distrust_failures(struct mg_distrusted *distrusted, const struct mg_lockstep_code *code)
{
    const struct mg_translation *translation = &code->translation;
    bool is_worst = false;
    for (const struct mg_exit *exit = translation->exits; exit < translation->exits + translation->exit_count;
         exit++) {
        if (!costs_more_than(code, exit, DOUBTFUL_SHARE) || distrusted->count == MG_COUNT(distrusted->pcs))
            continue;
        distrusted->pcs[distrusted->count++] = exit->assumed_at;
        distrusted->decisions |= exit->is_for_decision;
        is_worst |= is_worst_of(code, exit);
    }
    return is_worst;
}

/* Where one test of bounds fails, the next mostly does too. So they all go if that costs no addresses. */
static bool translate_again(struct mg_translation *translation, struct mg_lockstep_kernel *kernel,
                            const struct mg_wave *wave, const struct mg_group_start *start)
{
    const struct mg_lockstep_code *code = kernel->current;
    struct mg_distrusted choices[3] = {kernel->distrusted};
    bool is_worst = distrust_failures(choices, code);
    choices[1] = choices[2] = choices[0];
    choices[1].decisions = kernel->distrusted.decisions;
    for (unsigned n = 0; n < 2U + is_worst; n++) {
        if (mg_jit_translate(translation, wave, start, &choices[n]) &&
            (n == 2 || translation->unknown_accesses <= code->translation.unknown_accesses)) {
            kernel->distrusted = choices[n];
            return true;
        }
        mg_jit_free_translation(translation);
    }
    kernel->needs_assumptions = true;
    kernel->is_settled = is_worst;
    return false;
}

#define KEEP(array, count) mg_jit_keep(wave, array, (count) * sizeof *(array))

static struct mg_lockstep_code *keep_code(const struct mg_wave *wave,
                                          const struct mg_translation *translation)
{
    struct mg_lockstep_code *code = mg_code_cache_alloc(wave->tlb->code, sizeof *code);
    code->unit = mg_jit_hold_unit(wave, translation->source);
    code->translation = *translation;
    code->translation.source = NULL;
    code->translation.steps = KEEP(translation->steps, translation->step_count);
    code->translation.tables = KEEP(translation->tables, translation->table_dwords);
    code->translation.exits = KEEP(translation->exits, translation->exit_count);
    code->translation.spills = KEEP(translation->spills, translation->spill_count);
    return code;
}

static void translate(struct mg_lockstep_kernel *kernel, const struct mg_wave *wave,
                      const struct mg_group_start *start)
{
    struct mg_translation translation;
    bool is_done = kernel->current ? translate_again(&translation, kernel, wave, start)
                                   : mg_jit_translate(&translation, wave, start, &kernel->distrusted);
    kernel->is_settled |= is_done ? ++kernel->translations == MOST_TRANSLATIONS : !kernel->current;
    if (is_done) {
        struct mg_lockstep_code *code = keep_code(wave, &translation);
        if (mg_jit_choice == MG_JIT_ALWAYS)
            mg_jit_compile_unit(code->unit);
        else
            mg_jit_charge_unit(code->unit, atomic_exchange(&kernel->heat, 0));
        kernel->awaited = code;
        kernel->needs_assumptions = false;
    }
    mg_jit_free_translation(&translation);
    kernel->is_due = false;
}

void mg_lockstep_translate(struct mg_lockstep *lockstep, const struct mg_wave *wave,
                           const struct mg_group_start *start)
{
    if (!mg_jit_begin_forming())
        return;
    if (lockstep->kernel->is_due)
        translate(lockstep->kernel, wave, start);
    mg_jit_end_forming();
}

bool mg_lockstep_begin(struct mg_lockstep *lockstep)
{
    struct mg_lockstep_kernel *kernel = lockstep->kernel;
    struct mg_lockstep_code *awaited = kernel->awaited, *expected = awaited;
    if (MG_UNLIKELY(awaited) && awaited->unit->code &&
        atomic_compare_exchange_strong(&kernel->awaited, &expected, NULL))
        kernel->current = awaited;
    lockstep->code = kernel->current;
    lockstep->exit = 0;
    return lockstep->code;
}

bool mg_lockstep_wants_time(const struct mg_lockstep *lockstep)
{
    const struct mg_lockstep_kernel *kernel = lockstep->kernel;
    bool may_be_improved = !lockstep->code || lockstep->code->translation.exits[lockstep->exit].assumed_at;
    return may_be_improved && (kernel->awaited || !kernel->is_settled);
}

bool mg_lockstep_is_awaited(const struct mg_lockstep *lockstep)
{
    const struct mg_lockstep_code *awaited = lockstep->kernel->awaited;
    return awaited && !awaited->unit->code && mg_lockstep_wants_time(lockstep);
}

void mg_lockstep_charge(struct mg_lockstep *lockstep, uint64_t instructions, uint64_t nanoseconds,
                        bool is_unsuited)
{
    struct mg_lockstep_kernel *kernel = lockstep->kernel;
    struct mg_lockstep_code *code = lockstep->code, *awaited = kernel->awaited;
    nanoseconds = mg_min(nanoseconds, instructions * MOST_NS_PER_INSTRUCTION);
    if (awaited) {
        mg_jit_charge_unit(awaited->unit, nanoseconds);
    } else if (is_unsuited || kernel->is_settled || code != kernel->current) {
        return;
    } else if (code) {
        struct mg_exit *exit = &code->translation.exits[lockstep->exit];
        if (atomic_fetch_add(&exit->cost, instructions) + instructions >= LEAST_COST &&
            (kernel->needs_assumptions ? is_worst_of(code, exit) : costs_more_than(code, exit, BAD_SHARE)))
            kernel->is_due = true;
    } else if (atomic_fetch_add(&kernel->heat, nanoseconds) + nanoseconds >= WORTH_TRANSLATING_NS) {
        kernel->is_due = true;
    }
}
