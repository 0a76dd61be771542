/* Steps whose sources are known or uniform. Their own handlers give the results here, and their own functions
 * in the C. */
#include <inttypes.h>
#include <string.h>

#include "jit/lockstep/walk.h"

enum {
    MOST_SOURCES = 10,
    MOST_RESULTS = 5,
    SAMPLE = -1, /* In place of a wave's number. */
};

struct sources {
    unsigned slots[MOST_SOURCES], count;
    bool are_known, are_uniform, is_guess;
};

static void add_source(const struct mg_walk *walk, struct sources *sources, unsigned slot)
{
    const struct mg_register *value = &walk->registers[slot];
    bool is_affine = value->is_affine && (!value->is_partial || walk->action->kind->role == MG_ROLE_VECTOR);
    sources->slots[sources->count++] = slot;
    sources->are_known &= is_affine && mg_affine_is_known(&value->form);
    sources->are_uniform &= is_affine && mg_affine_is_uniform(&value->form);
    sources->is_guess |= value->form.base.is_guess;
}

static struct sources find_sources(const struct mg_walk *walk)
{
    const struct mg_action *action = walk->action;
    struct sources sources = {.are_known = true, .are_uniform = !action->kind->reads_lane_number};
    for (unsigned slot = 0; slot < MG_SLOTS; slot++)
        if (slot < MG_SLOT_VGPR ? mg_register_set_has(&action->reads.scalar, slot)
                                : mg_register_set_has(&action->reads.active, slot - MG_SLOT_VGPR))
            add_source(walk, &sources, slot);
    for (unsigned n = 0; action->kind->swaps_exec && n < action->kind->dst_dwords; n++)
        add_source(walk, &sources, MG_SGPR_EXEC + n);
    return sources;
}

static void add_results(struct mg_results *results, unsigned slot, unsigned dwords)
{
    for (unsigned n = 0; n < dwords; n++)
        results->items[results->count++] = (struct mg_result){.slot = slot + n};
}

/* In order: dst, the mask or EXEC, and SCC. */
static struct mg_results list_results(const struct mg_walk *walk)
{
    const struct mg_kind *kind = walk->action->kind;
    struct mg_results results;
    results.count = 0;
    add_results(&results, mg_walk_slot(walk->step->dst), kind->dst_dwords);
    add_results(&results, mg_walk_slot(walk->step->sdst), kind->makes_mask ? mg_walk_mask_dwords(walk) : 0);
    add_results(&results, MG_SGPR_EXEC, kind->swaps_exec ? kind->dst_dwords : 0);
    add_results(&results, MG_SLOT_SCC, kind->writes_scc);
    return results;
}

static void run_on_scratch(struct mg_walk *walk, const struct sources *sources, int number)
{
    struct mg_wave *wave = walk->scratch;
    mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC, UINT64_MAX);
    for (const unsigned *slot = sources->slots; slot < sources->slots + sources->count; slot++) {
        const struct mg_register *source = &walk->registers[*slot];
        bool is_vector = *slot >= MG_SLOT_VGPR;
        const uint32_t *table =
            mg_tables_values(&walk->algebra.tables, number == SAMPLE ? 0 : source->form.table) +
            (number == SAMPLE ? 0 : (unsigned)number * wave->lanes);
        uint32_t base = number == SAMPLE && walk->action->kind->role == MG_ROLE_SCALAR
                            ? source->guess
                            : (uint32_t)source->form.base.sample;
        for (unsigned lane = 0; is_vector && lane < wave->lanes; lane++)
            wave->vgpr[*slot - MG_SLOT_VGPR][lane] = base + table[lane];
        if (*slot == MG_SLOT_SCC)
            wave->scc = (base + *table) & 1;
        else if (!is_vector)
            wave->sgpr[*slot] = base + *table;
    }
    mg_jit_try_step(wave, walk->step);
}

static uint32_t on_scratch(const struct mg_walk *walk, unsigned slot, unsigned lane)
{
    const struct mg_wave *wave = walk->scratch;
    return slot >= MG_SLOT_VGPR  ? wave->vgpr[slot - MG_SLOT_VGPR][lane]
           : slot == MG_SLOT_SCC ? wave->scc
                                 : wave->sgpr[slot];
}

static void fold(struct mg_walk *walk, const struct sources *sources, struct mg_results *results)
{
    uint32_t values[MOST_RESULTS][MG_MOST_WORK_ITEMS];
    unsigned lanes = walk->graph->lanes;
    for (unsigned first = 0; first < walk->algebra.tables.items; first += lanes) {
        if (!first || !sources->are_uniform)
            run_on_scratch(walk, sources, (int)(first / lanes));
        for (unsigned n = 0; n < results->count; n++)
            for (unsigned lane = 0; lane < lanes; lane++)
                values[n][first + lane] = on_scratch(walk, results->items[n].slot, lane);
    }
    for (unsigned n = 0; n < results->count; n++)
        results->items[n].value = mg_register_of(mg_affine_of_values(&walk->algebra, values[n]));
}

struct mg_uniform mg_walk_condition(struct mg_walk *walk, unsigned slot)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_uniform mask = mg_walk_uniform_mask(walk, slot),
                      bit = mg_uniform_with(uniforms, mask, MG_AND, 1);
    mg_uniform_assume(uniforms,
                      mg_uniform_apply(uniforms, mask, MG_EQUAL,
                                       mg_uniform_with(uniforms, bit, MG_MULTIPLY, mg_walk_all_lanes(walk))));
    return bit;
}

/* A step names the register of zeros where it has a constant. */
static struct mg_spelling scalar_source(struct mg_walk *walk, unsigned n)
{
    const struct mg_step *step = walk->step;
    unsigned dwords = walk->action->kind->src_dwords[n];
    return mg_uniform_spell(step->src[n] == mg_step_sgpr(MG_SGPR_ZERO)
                                ? mg_constant(step->constant[n])
                                : mg_walk_uniform(walk, mg_walk_slot(step->src[n]), dwords));
}

static void write_scalar_call(struct mg_walk *walk, unsigned name)
{
    const struct mg_kind *kind = walk->action->kind;
    struct mg_spelling first = scalar_source(walk, 0), second = scalar_source(walk, 1);
    struct mg_uniform exec = mg_walk_uniform(walk, MG_SGPR_EXEC, kind->swaps_exec ? kind->dst_dwords : 0);
    struct mg_uniform scc = mg_walk_uniform(walk, MG_SLOT_SCC, kind->reads_scc);
    fprintf(walk->algebra.uniforms.out, "const struct scalar_results r%u = do_%s(%s, %s, %s, %s);\n", name,
            kind->name, first.text, second.text, mg_uniform_spell(exec).text, mg_uniform_spell(scc).text);
}

static void write_vector_call(struct mg_walk *walk, unsigned name)
{
    const struct mg_kind *kind = walk->action->kind;
    const struct mg_step *step = walk->step;
    FILE *out = walk->algebra.uniforms.out;
    struct mg_uniform bit = mg_constant(0);
    if (kind->reads_vcc || kind->src_dwords[2] == MG_KIND_MASK)
        bit = mg_walk_condition(walk, kind->reads_vcc ? MG_SGPR_VCC : mg_walk_slot(step->src[2]));
    fprintf(out, "const struct results r%u = do_%s(", name, kind->name);
    for (unsigned n = 0; n < 6; n++) {
        unsigned dwords = kind->src_dwords[n / 2] == MG_KIND_MASK ? 0 : kind->src_dwords[n / 2];
        unsigned slot = mg_walk_slot(n / 2 == 2 && kind->reads_dst ? step->dst : step->src[n / 2]) + n % 2;
        fprintf(out, "%s, ",
                n % 2 < dwords ? mg_walk_spell(walk, walk->registers[slot].form, true).text : "none");
    }
    fprintf(out, "%s * ALL_LANES, ALL_LANES, 0, %u, %#x, %#x);\n", mg_uniform_spell(bit).text, step->control,
            step->keep, step->flip);
}

static void compute_once(struct mg_walk *walk, const struct sources *sources, struct mg_results *results)
{
    const struct mg_kind *kind = walk->action->kind;
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    bool is_scalar = kind->role == MG_ROLE_SCALAR;
    unsigned name = walk->emitter.stretch.names++;
    (is_scalar ? write_scalar_call : write_vector_call)(walk, name);
    if (!mg_walk_commit(walk))
        return;
    run_on_scratch(walk, sources, SAMPLE);
    for (unsigned n = 0; n < results->count; n++) {
        struct mg_result *result = &results->items[n];
        uint32_t sample = on_scratch(walk, result->slot, 0);
        bool is_dst = n < kind->dst_dwords, is_guess = sources->is_guess;
        struct mg_uniform value;
        if (result->slot == MG_SLOT_SCC)
            value = mg_uniform_name(uniforms, sample, is_guess, "r%u.scc", name);
        else if (is_scalar)
            value = mg_uniform_name(uniforms, sample, is_guess, "(uint32_t)(r%u.%s >> %u)", name,
                                    is_dst ? "dst" : "exec", n % kind->dst_dwords * 32);
        else if (is_dst)
            value = mg_uniform_name(uniforms, sample, is_guess, "r%u.dwords[%u][0]", name, n);
        else
            value = mg_uniform_name(uniforms, sample, is_guess, "-(r%u.mask & 1)", name);
        result->value = mg_register_of(mg_affine_of(value));
    }
}

/* Masks that differ between the waves are followed by their guesses. */
static void guess_scalars(struct mg_walk *walk, const struct sources *sources, struct mg_results *results)
{
    run_on_scratch(walk, sources, SAMPLE);
    for (struct mg_result *result = results->items; result < results->items + results->count; result++)
        if (!result->value.is_affine || !mg_affine_is_uniform(&result->value.form))
            result->value.guess = on_scratch(walk, result->slot, 0);
}

void mg_walk_compute(struct mg_walk *walk)
{
    enum mg_role role = walk->action->kind->role;
    struct mg_results results = list_results(walk);
    struct sources sources = find_sources(walk);
    /* A vector step is tried with all lanes active, which it would see if it read EXEC as a mask. */
    bool reads_exec = role == MG_ROLE_VECTOR &&
                      mg_register_set_has(&walk->action->reads.scalar, MG_SGPR_EXEC) &&
                      !mg_walk_is_whole(walk);
    bool can_be_run = (role == MG_ROLE_SCALAR || role == MG_ROLE_VECTOR) && !reads_exec;
    if (can_be_run && sources.are_known)
        fold(walk, &sources, &results);
    else if (can_be_run && sources.are_uniform)
        compute_once(walk, &sources, &results);
    else
        mg_walk_apply_rules(walk, &results);
    if (role == MG_ROLE_SCALAR)
        guess_scalars(walk, &sources, &results);
    mg_walk_finish(walk, &results);
}
