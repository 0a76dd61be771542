/* Loads and stores whose addresses are affine. Each is translated and checked once for the workgroup, and the
 * way in which its lanes lie is known when compiling. */
#include "jit/lockstep/places.h"
#include "wave/memory.h"

enum {
    CACHE_LINE = 64,
    ARGUMENT_BYTES = 4096,

    /* An access prefetches about this many bytes ahead, in whole turns. */
    LEAD_BYTES = 4096,
    LEAST_LEAD = 1,
    LONGEST_LEAD = 8,
};

/* Whole vectors are loaded where lanes are picked out of them. */
static unsigned bytes_read(const struct mg_walk *walk, const struct mg_slice_layout *layout)
{
    return walk->step->access.bytes + (layout->kind == MG_NEAR ? CACHE_LINE : 0);
}

static struct mg_uniform translate(struct mg_walk *walk, struct mg_uniform address, struct mg_uniform bytes,
                                   bool writes)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_uniform host =
        mg_uniform_name(uniforms, 1, false, "translate(tlb, %u, %s, %s, %d)", walk->accesses++,
                        mg_uniform_spell(address).text, mg_uniform_spell(bytes).text, writes);
    mg_uniform_assume(uniforms, host);
    return host;
}

/* How far on the access will be a few turns later, or 0 if an earlier one in the segment covers the same
 * lines.
 */
static struct mg_uniform find_lead(struct mg_walk *walk, const struct mg_places *place,
                                   struct mg_uniform host)
{
    struct mg_segment *segment = &walk->segment;
    if (walk->step->access.form == MG_ADDRESS_LDS)
        return mg_constant(0);
    for (const struct mg_prefetched *earlier = segment->prefetched;
         earlier < segment->prefetched + segment->prefetch_count; earlier++)
        if (earlier->table == place->offsets.table &&
            place->lowest.sample - earlier->sample + CACHE_LINE / 2 < CACHE_LINE && !place->lowest.is_guess)
            return mg_constant(0);
    if (segment->prefetch_count < MG_COUNT(segment->prefetched))
        segment->prefetched[segment->prefetch_count++] =
            (struct mg_prefetched){place->offsets.table, place->lowest.sample};
    unsigned turns = (unsigned)mg_min(
        mg_max(LEAD_BYTES / (walk->algebra.tables.items * walk->step->access.bytes), LEAST_LEAD),
        LONGEST_LEAD);
    return mg_uniform_name(&walk->algebra.uniforms, 0, true, "lead(executor, %u, %s, %u)", walk->accesses,
                           mg_uniform_spell(host).text, turns);
}

/* Declares where a slice starts, and returns the number of that variable. */
static unsigned write_slice_start(struct mg_walk *walk, FILE *out, const struct mg_places *place,
                                  const struct mg_slice_layout *layout, struct mg_uniform host,
                                  struct mg_uniform lead)
{
    unsigned name = walk->emitter.stretch.names++;
    fprintf(out, "uint8_t *const p%u = ", name);
    mg_places_write_slice(walk, out, place, layout, host);
    fputs(";\n", out);
    if (lead.kind != MG_UNIFORM_CONSTANT && layout->span <= MG_NEAR_BYTES)
        fprintf(out, "PREFETCH(p%u + %s, %u);\n", name, mg_uniform_spell(lead).text, layout->span);
    return name;
}

static void load_in_stretch(struct mg_walk *walk, const struct mg_places *place,
                            const struct mg_slice_layout *layout, struct mg_uniform host,
                            struct mg_uniform lead)
{
    static const char *const functions[] = {
        [MG_ALIKE] = "alike", [MG_IN_ORDER] = "in_order", [MG_BY_DWORD] = "in_order"};
    const struct mg_step *step = walk->step;
    struct mg_stretch *stretch = &walk->emitter.stretch;
    struct mg_tables *tables = &walk->algebra.tables;
    unsigned first = mg_jit_vgpr_at(step->dst), bytes = (unsigned)mg_min(step->access.bytes, 4);
    mg_walk_prepare_vectors(walk, MG_SLOT_VGPR + first, mg_memory_dwords(step));
    mg_walk_order_access(walk, place->lowest, &place->offsets);
    unsigned start = write_slice_start(walk, mg_jit_stretch_body(stretch), place, layout, host, lead);
    bool is_wide = layout->kind == MG_IN_ORDER && step->access.bytes > 4;
    if (is_wide) {
        walk->gathers += mg_memory_dwords(step);
        fprintf(mg_jit_stretch_body(stretch), "vu32 w%u[4];\nload_in_order(w%u, p%u, %u);\n", start, start,
                start, step->access.bytes);
    }
    for (unsigned n = 0; n < mg_memory_dwords(step); n++) {
        if (is_wide) {
            mg_jit_load_in_stretch(stretch, first + n, "w%u[%u]", start, n);
            continue;
        }
        if (layout->kind != MG_NEAR) {
            mg_jit_load_in_stretch(stretch, first + n, "dwords_%s(p%u + %u, %u, %d)", functions[layout->kind],
                                   start, 4 * n, bytes, step->access.is_signed);
            continue;
        }
        walk->gathers++;
        mg_jit_load_in_stretch(
            stretch, first + n, "dwords_near(p%u, %s + %u, %u, %u, %u, %u, %d)", start,
            mg_tables_repeats(tables, layout->within, mg_wave_backend->lanes) ? "tables" : "own + lane",
            mg_tables_place(tables, layout->within), 4 * n, layout->span,
            tables->facts[layout->within].bits % 4, bytes, step->access.is_signed);
    }
}

static void move_in_waves(struct mg_walk *walk, const struct mg_places *place,
                          const struct mg_slice_layout *layout, struct mg_uniform host,
                          struct mg_uniform lead)
{
    const struct mg_step *step = walk->step;
    struct mg_stretch *stretch = &walk->emitter.stretch;
    bool stores = walk->action->kind->role == MG_ROLE_STORE, in_memory = step->access.form != MG_ADDRESS_LDS;
    unsigned first = mg_jit_vgpr_at(step->dst), dwords = mg_memory_dwords(step);
    struct mg_action only_data = *walk->action;
    only_data.reads = (struct mg_liveness){0};
    if (stores)
        mg_register_set_add(&only_data.reads.active, first, dwords);
    mg_walk_materialise(walk, MG_SLOT_VGPR + first, stores ? dwords : 0);
    mg_walk_prepare_vectors(walk, MG_SLOT_VGPR + first, stores ? 0 : dwords);
    mg_jit_make_way_for_access(stretch, &only_data, step);

    mg_walk_order_access(walk, place->lowest, &place->offsets);

    FILE *out = stretch->out;
    fprintf(out, "{\nconst uint64_t exec = %s;\nif (exec",
            mg_walk_is_whole(walk) ? "WHOLE_WAVE_MASK" : "mask_in(wave, MG_SGPR_EXEC)");
    if (stores && in_memory)
        fprintf(out, " && begin_store(wave, executor, %u, %u, exec, %s, %s + %u)", first, dwords,
                mg_uniform_spell(place->lowest).text, mg_uniform_spell(place->reach).text,
                step->access.bytes);
    fputs(") {\n", out);
    if (layout->kind == MG_BY_DWORD) {
        fputs("FOR_ALL_SLICES(4) {\n", out);
        unsigned start = write_slice_start(walk, out, place, layout, host, lead);
        fprintf(out, "store_dwords(p%u, REGISTER(%u), SLICE_OF(exec));\n}\n", start, first);
    } else {
        unsigned offsets = mg_walk_write_offsets(walk, out, place->offsets);
        fprintf(out, "%s%u(wave->vgpr[%u], (uint8_t *)%s, o%u, exec, %s, %d);\n",
                !stores                       ? "load_scattered"
                : layout->kind == MG_IN_ORDER ? "store_in_order"
                                              : "store_scattered",
                step->access.bytes, first, mg_uniform_spell(host).text, offsets, mg_uniform_spell(lead).text,
                step->access.is_signed);
    }
    fputs("}\n}\n", out);
}

/* Other workgroups may be writing there. A torn sample only makes an assumption fail. */
static bool read_live(struct mg_tlb *tlb, uint64_t address, uint8_t *to, unsigned bytes)
{
    uint64_t available;
    const uint8_t *from = mg_tlb_translate(tlb, address, MG_READ, &available);
    if (!from || available < bytes)
        return false;
    for (unsigned n = 0; n < bytes; n++)
        to[n] = __atomic_load_n(from + n, __ATOMIC_RELAXED);
    return true;
}

/* Only the kernel's arguments are read for samples. Other addresses may be wild in the sample. */
static bool read_sample(const struct mg_walk *walk, struct mg_uniform address, uint32_t *dwords,
                        unsigned bytes)
{
    const uint32_t *sgprs = walk->start->sample_sgprs;
    for (unsigned n = 0; n + 1 < walk->start->user_sgpr_count && !address.is_guess; n += 2)
        if (address.sample - (sgprs[n] | (uint64_t)sgprs[n + 1] << 32) < ARGUMENT_BYTES)
            return read_live(walk->tlb, address.sample, (uint8_t *)dwords, bytes);
    return false;
}

static void load_once(struct mg_walk *walk, struct mg_uniform address, struct mg_uniform host)
{
    const struct mg_step *step = walk->step;
    struct mg_results results = {.count = mg_memory_dwords(step)};
    uint32_t samples[MG_COUNT(results.items)] = {0};
    bool is_guess = step->access.is_signed || !read_sample(walk, address, samples, step->access.bytes);
    for (unsigned n = 0; n < results.count; n++) {
        struct mg_uniform value =
            mg_uniform_name(&walk->algebra.uniforms, samples[n], is_guess,
                            "dword_at((uint8_t *)%s + %u, %u, %d)", mg_uniform_spell(host).text, 4 * n,
                            (unsigned)mg_min(step->access.bytes, 4), step->access.is_signed);
        results.items[n] =
            (struct mg_result){mg_walk_slot(step->dst) + n, mg_register_of(mg_affine_of(value))};
    }
    mg_walk_finish(walk, &results);
}

static bool try_scalar_load(struct mg_walk *walk)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    const struct mg_step *step = walk->step;
    uint64_t aligned = mg_memory_scalar_alignment(step->access.bytes);
    struct mg_uniform base =
        mg_uniform_with(uniforms, mg_walk_uniform(walk, mg_walk_slot(step->src[1]), 2), MG_AND, aligned);
    struct mg_uniform added =
        mg_uniform_with(uniforms, mg_walk_uniform(walk, mg_walk_slot(step->src[2]), 1), MG_AND, aligned);
    struct mg_uniform address =
        mg_uniform_with(uniforms, mg_uniform_apply(uniforms, base, MG_ADD, added), MG_ADD,
                        mg_memory_scalar_address(0, 0, step->offset, step->access.bytes));
    if (uniforms->has_failed)
        return mg_walk_commit(walk);
    struct mg_uniform host = translate(walk, address, mg_constant(step->access.bytes), false);
    mg_walk_assume_allowed(walk, address, mg_constant(step->access.bytes));
    if (!mg_walk_commit(walk))
        return false;
    mg_walk_assume_no_poison(walk, NULL, NULL, host);
    mg_walk_order_access(walk, address, NULL);
    load_once(walk, address, host);
    mg_walk_end_access(walk);
    return true;
}

/* A load that is done once comes before all that the waves do in its segment. */
static bool may_load_once(const struct mg_walk *walk, const struct mg_places *place)
{
    for (unsigned n = 0; n < mg_memory_dwords(walk->step); n++)
        if (mg_walk_keeps_lanes(walk, mg_walk_slot(walk->step->dst) + n))
            return false;
    return mg_affine_is_uniform(&place->offsets) && walk->step->access.form != MG_ADDRESS_LDS &&
           !walk->segment.has_written && !walk->segment.has_called;
}

static bool try_vector_access(struct mg_walk *walk)
{
    const struct mg_step *step = walk->step;
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    bool stores = walk->action->kind->role == MG_ROLE_STORE;
    uniforms->has_failed = !stores && step->access.fenced && step->access.form != MG_ADDRESS_LDS;
    struct mg_places place = mg_places_find(walk);
    if (uniforms->has_failed)
        return mg_walk_commit(walk);
    struct mg_slice_layout layout = mg_places_layout(walk, &place.offsets, stores);
    struct mg_uniform host =
        step->access.form == MG_ADDRESS_LDS
            ? mg_places_find_in_lds(walk, &place)
            : translate(walk, place.lowest,
                        mg_uniform_with(uniforms, place.reach, MG_ADD, bytes_read(walk, &layout)), stores);
    if (step->access.form != MG_ADDRESS_LDS && walk->action->access_plan)
        mg_walk_assume_allowed(walk, place.lowest,
                               mg_uniform_with(uniforms, place.reach, MG_ADD, step->access.bytes));
    if (!mg_walk_commit(walk) ||
        (step->access.form == MG_ADDRESS_LDS && !mg_walk_log_lds(walk, place.lowest, place.offsets)))
        return false;
    mg_walk_assume_no_poison(walk, &place, mg_affine_is_uniform(&place.offsets) ? NULL : &layout, host);
    if (!step->access.pattern_is_known)
        walk->emitter.found_patterns &= ~(1U << step->access.pattern);
    if (!stores && may_load_once(walk, &place)) {
        mg_walk_order_access(walk, place.lowest, &place.offsets);
        load_once(walk, place.lowest, host);
        mg_walk_end_access(walk);
        return true;
    }
    (stores || layout.kind == MG_SCATTERED ? move_in_waves : load_in_stretch)(walk, &place, &layout, host,
                                                                              find_lead(walk, &place, host));
    for (unsigned n = 0; !stores && n < mg_memory_dwords(step); n++)
        walk->registers[mg_walk_slot(step->dst) + n] = (struct mg_register){0};
    mg_walk_end_access(walk);
    return true;
}

void mg_walk_access(struct mg_walk *walk)
{
    if ((walk->action->kind->role == MG_ROLE_SCALAR_LOAD ? try_scalar_load : try_vector_access)(walk))
        return;
    mg_walk_observe_in_waves(walk);
    mg_walk_run_in_waves(walk);
    /* Checked code is interpreted after a failed assumption, which is worse than any unknown access. */
    walk->translation->unknown_accesses += !walk->segment.fallback && !walk->action->access_plan;
    walk->segment.has_called |= walk->step->access.fenced;
}
