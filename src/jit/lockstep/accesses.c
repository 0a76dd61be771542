/* Loads and stores whose addresses are affine. Each is translated and checked once for the workgroup, and the
 * way in which its lanes lie is known when compiling. */
#include <inttypes.h>

#include "jit/lockstep/walk.h"
#include "wave/buffer.h"
#include "wave/memory.h"

enum {
    LONGEST_REACH = 1 << 30, /* So that offsets fit a gather's signed 32 bits. */
    CACHE_LINE = 64,
    NEAR_BYTES = 256,           /* Lanes of a slice within this many bytes are picked out of whole vectors. */
    MOST_GATHERS_IN_LINE = 128, /* Of dwords. Beyond that the compiler takes too long. */
    LARGEST_FIXED_FACTOR = 16,
    ARGUMENT_BYTES = 4096,
    SPARSEST_SCAN =
        8, /* Scattered lanes cost as much to check for poison as this many times their bytes in a row. */

    /* An access prefetches about this many bytes ahead, in whole turns. */
    LEAD_BYTES = 4096,
    LEAST_LEAD = 1,
    LONGEST_LEAD = 8,
};

/* Each work-item is at lowest + offsets, and `offsets` has no base. */
struct place {
    struct mg_uniform lowest, reach;
    struct mg_affine offsets;
};

/* How the lanes of each slice lie. */
struct layout {
    enum {
        SCATTERED,
        ALIKE,
        IN_ORDER, /* Each lane's element follows the one before it. */
        BY_DWORD, /* The same for each dword, so that wider elements overlap. */
        NEAR,
    } kind;
    unsigned starts, within; /* Tables: the lowest offset in each slice, and the distance from there. */
    unsigned span;           /* Of a slice, in bytes. */
};

static void add_part(struct mg_walk *walk, struct place *place, uint32_t offset, bool is_signed,
                     unsigned shift)
{
    struct mg_algebra *algebra = &walk->algebra;
    struct mg_affine part = mg_walk_affine(walk, mg_walk_slot(offset));
    struct mg_interval bounds = mg_interval_extend(algebra, mg_affine_bounds(algebra, part), is_signed);
    bounds = mg_interval_add(algebra, (struct mg_interval){place->lowest, place->reach},
                             mg_interval_multiply(algebra, bounds, mg_constant(1U << shift)));
    part.base = mg_constant(0);
    *place = (struct place){
        bounds.lowest, bounds.reach,
        mg_affine_add(algebra, place->offsets,
                      mg_affine_multiply(algebra, part, mg_affine_of(mg_constant(1U << shift))))};
}

static void add_uniform(struct mg_walk *walk, struct place *place, struct mg_uniform added)
{
    place->lowest = mg_uniform_apply(&walk->algebra.uniforms, place->lowest, MG_ADD, added);
}

static void add_pair(struct mg_walk *walk, struct place *place, uint32_t offset)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_uniform high = mg_walk_uniform(walk, mg_walk_slot(offset) + 1, 1);
    add_part(walk, place, offset, false, 0);
    add_uniform(walk, place, mg_uniform_with(uniforms, high, MG_SHIFT_LEFT, 32));
    if (walk->step->access.form == MG_ADDRESS_FLAT &&
        (high.sample == walk->scratch->shared_aperture || high.sample == walk->scratch->private_aperture))
        uniforms->has_failed = true;
}

/* A buffer of plain bytes, with all lanes in range. */
static void add_buffer(struct mg_walk *walk, struct place *place)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    const struct mg_step *step = walk->step;
    struct mg_uniform words[4];
    for (unsigned n = 0; n < 4; n++) {
        words[n] = mg_walk_uniform(walk, mg_walk_slot(step->src[1]) + n, 1);
        mg_step_register(walk->scratch, step->src[1])[n] = (uint32_t)words[n].sample;
    }
    mg_uniform_fix(uniforms, mg_uniform_with(uniforms, words[1], MG_SHIFT_RIGHT, 16));
    mg_uniform_fix(uniforms, words[3]);
    struct mg_buffer buffer = mg_buffer_read(walk->scratch, step);
    if (step->access.has_index || step->offset < 0 || !mg_buffer_is_plain(&buffer, step))
        uniforms->has_failed = true;
    if (step->access.has_offset)
        add_part(walk, place, step->src[0], false, 0);
    add_part(walk, place, step->src[2], false, 0);
    struct mg_uniform end =
        mg_uniform_with(uniforms, mg_uniform_apply(uniforms, place->lowest, MG_ADD, place->reach), MG_ADD,
                        (uint64_t)step->offset + step->access.bytes);
    mg_uniform_assume(uniforms, mg_uniform_apply(uniforms, end, MG_AT_MOST, words[2]));
    add_uniform(walk, place,
                mg_uniform_pair(uniforms, words[0], mg_uniform_with(uniforms, words[1], MG_AND, 0xffff)));
}

/* A stride that is an argument of the kernel is usually that of a contiguous array. A log of LDS needs them
 * all. */
static void fix_small_factors(struct mg_walk *walk, struct mg_affine *offsets)
{
    struct mg_algebra *algebra = &walk->algebra;
    struct mg_affine fixed = {.table = offsets->table};
    for (const struct mg_affine_term *term = offsets->terms; term < offsets->terms + offsets->term_count;
         term++) {
        struct mg_uniform factor = term->factor;
        bool is_small = factor.sample <= LARGEST_FIXED_FACTOR &&
                        !mg_tables_has_stride(&algebra->tables, term->table, mg_wave_backend->lanes, 0);
        if (!factor.is_guess &&
            (is_small || (walk->step->access.form == MG_ADDRESS_LDS && mg_walk_shows_lds(walk))))
            factor = mg_uniform_fix(&algebra->uniforms, factor);
        fixed = mg_affine_add(
            algebra, fixed,
            mg_affine_multiply(algebra, (struct mg_affine){.table = term->table}, mg_affine_of(factor)));
    }
    fixed.base = mg_uniform_apply(&algebra->uniforms, fixed.base, MG_ADD, offsets->base);
    *offsets = fixed;
}

static struct place find_place(struct mg_walk *walk)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    const struct mg_step *step = walk->step;
    struct place place = {0};
    switch (step->access.form) {
    case MG_ADDRESS_FLAT:
    case MG_ADDRESS_GLOBAL:
        add_pair(walk, &place, step->src[0]);
        break;
    case MG_ADDRESS_BASED:
        add_pair(walk, &place, step->src[1]);
        add_part(walk, &place, step->src[0], step->access.index_is_signed, step->access.index_shift);
        break;
    case MG_ADDRESS_LDS:
        add_part(walk, &place, step->src[0], true, 0);
        break;
    case MG_ADDRESS_BUFFER:
        add_buffer(walk, &place);
        break;
    default:
        uniforms->has_failed = true;
    }
    mg_uniform_assume(uniforms, mg_uniform_with(uniforms, place.reach, MG_AT_MOST, LONGEST_REACH));
    if (uniforms->has_failed)
        return (struct place){0};
    fix_small_factors(walk, &place.offsets);
    add_uniform(walk, &place, mg_uniform_with(uniforms, place.offsets.base, MG_ADD, (uint64_t)step->offset));
    place.offsets.base = mg_constant(0);
    place.reach = mg_affine_bounds(&walk->algebra, place.offsets).reach;
    return place;
}

static struct layout find_layout(struct mg_walk *walk, const struct mg_affine *offsets, bool stores)
{
    struct mg_tables *tables = &walk->algebra.tables;
    unsigned lanes = mg_wave_backend->lanes, bytes = walk->step->access.bytes, table = offsets->table;
    for (unsigned n = 0; n < offsets->term_count; n++)
        if (!mg_tables_has_stride(tables, offsets->terms[n].table, lanes, 0))
            return (struct layout){.kind = SCATTERED};
    if (bytes >= 4 && (!stores || bytes == 4) && mg_tables_has_stride(tables, table, lanes, 4))
        return (struct layout){BY_DWORD, table, 0, (lanes - 1) * 4 + bytes};
    if ((stores || (bytes != 12 && walk->gathers < MOST_GATHERS_IN_LINE)) &&
        mg_tables_has_stride(tables, table, lanes, bytes))
        return (struct layout){IN_ORDER, table, 0, lanes * bytes};
    if (stores)
        return (struct layout){.kind = SCATTERED};
    if (mg_tables_has_stride(tables, table, lanes, 0))
        return (struct layout){ALIKE, table, 0, bytes};

    uint32_t starts[MG_MOST_WORK_ITEMS], within[MG_MOST_WORK_ITEMS];
    const uint32_t *values = mg_tables_values(tables, table);
    for (unsigned first = 0; first < tables->items; first += lanes) {
        uint32_t lowest = UINT32_MAX;
        for (unsigned item = first; item < first + lanes; item++)
            lowest = (uint32_t)mg_min(lowest, values[item]);
        for (unsigned item = first; item < first + lanes; item++)
            within[item] = values[item] - (starts[item] = lowest);
    }
    struct layout layout = {NEAR, mg_tables_add(tables, starts), mg_tables_add(tables, within), 0};
    layout.span = tables->facts[layout.within].highest + bytes;
    bool is_in_line = layout.span <= NEAR_BYTES && (bytes <= 2 || mg_wave_backend->picks_near_lanes) &&
                      walk->gathers < MOST_GATHERS_IN_LINE;
    return is_in_line || (bytes == 4 && walk->gathers < MOST_GATHERS_IN_LINE)
               ? layout
               : (struct layout){.kind = SCATTERED};
}

/* Whole vectors are loaded where lanes are picked out of them. */
static unsigned bytes_read(const struct mg_walk *walk, const struct layout *layout)
{
    return walk->step->access.bytes + (layout->kind == NEAR ? CACHE_LINE : 0);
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

/* Of a wave, all that may be active. */
static uint64_t lanes_of_wave(const struct mg_walk *walk, unsigned first_item)
{
    const struct mg_register *exec = &walk->registers[MG_SGPR_EXEC];
    uint64_t lanes = 0;
    for (unsigned n = 0; n < mg_walk_mask_dwords(walk); n++) {
        if (!exec[n].is_affine || exec[n].is_partial || !mg_affine_is_known(&exec[n].form))
            return mg_walk_all_lanes(walk);
        lanes |= (uint64_t)mg_affine_known_at(&walk->algebra, &exec[n].form, first_item) << 32 * n;
    }
    return lanes;
}

/* Only active lanes need be inside LDS, provided that the rest of their waves stay near it. Waves that the
 * sample has beyond its end are assumed to skip the access, as in a tree of sums. */
static struct mg_interval active_offsets(struct mg_walk *walk, const struct place *place)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_interval all = {mg_constant(0), place->reach};
    if (place->offsets.term_count)
        return all;
    const uint32_t *offsets = mg_tables_values(&walk->algebra.tables, place->offsets.table);
    uint64_t room = walk->start->lds_size - walk->step->access.bytes - place->lowest.sample;
    uint32_t lowest = UINT32_MAX, highest = 0, furthest = 0, skipping = 0;
    for (unsigned first = 0, lanes = walk->graph->lanes; first < walk->algebra.tables.items; first += lanes) {
        uint32_t low = UINT32_MAX, high = 0, far = 0;
        uint64_t active = lanes_of_wave(walk, first);
        for (unsigned lane = 0; lane < lanes; lane++) {
            far = (uint32_t)mg_max(far, offsets[first + lane]);
            if (active >> lane & 1) {
                low = (uint32_t)mg_min(low, offsets[first + lane]);
                high = (uint32_t)mg_max(high, offsets[first + lane]);
            }
        }
        if (high > room) {
            skipping |= 1U << first / lanes;
            continue;
        }
        lowest = (uint32_t)mg_min(lowest, low);
        highest = (uint32_t)mg_max(highest, high);
        furthest = (uint32_t)mg_max(furthest, far);
    }
    if (lowest > MG_LDS_SLACK || furthest - highest > MG_LDS_SLACK - 2 * NEAR_BYTES)
        return all;
    if (skipping)
        mg_uniform_assume(uniforms,
                          mg_uniform_name(uniforms, 1, false, "!(frame->running & %#xU)", skipping));
    return (struct mg_interval){mg_constant(lowest), mg_constant(highest - lowest)};
}

/* It leaves the place with the reach of the lanes that are active. */
static struct mg_uniform find_in_lds(struct mg_walk *walk, struct place *place)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    struct mg_interval active = active_offsets(walk, place);
    struct mg_uniform size = mg_uniform_name(uniforms, walk->start->lds_size, false, "frame->lds_size");
    place->reach = mg_interval_highest(&walk->algebra, active);
    active.lowest = mg_uniform_apply(uniforms, active.lowest, MG_ADD, place->lowest);
    mg_uniform_assume(uniforms, mg_uniform_with(uniforms, active.lowest, MG_AT_MOST, UINT32_MAX));
    struct mg_uniform end = mg_uniform_with(uniforms, mg_interval_highest(&walk->algebra, active), MG_ADD,
                                            walk->step->access.bytes);
    mg_uniform_assume(uniforms, mg_uniform_apply(uniforms, end, MG_AT_MOST, size));
    return mg_uniform_name(uniforms, 1, false, "(uintptr_t)frame->lds + %s",
                           mg_uniform_spell(place->lowest).text);
}

/* How far on the access will be a few turns later, or 0 if an earlier one in the segment covers the same
 * lines.
 */
static struct mg_uniform find_lead(struct mg_walk *walk, const struct place *place, struct mg_uniform host)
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

static void write_slice_entry(struct mg_walk *walk, FILE *out, unsigned table)
{
    struct mg_tables *tables = &walk->algebra.tables;
    const uint32_t *values = mg_tables_values(tables, table);
    unsigned lanes = mg_wave_backend->lanes;
    uint32_t step = values[lanes] - values[0];
    bool is_even = step % lanes == 0 && step < LONGEST_REACH;
    for (unsigned item = lanes; item < tables->items; item += lanes)
        is_even &= values[item] - values[item - lanes] == step;
    if (is_even)
        fprintf(out, "(%u + %uUL * ITEM)", values[0], step / lanes);
    else
        fprintf(out, "SLICE_ENTRY(%u)", mg_tables_place(tables, table));
}

static void write_slice_address(struct mg_walk *walk, FILE *out, const struct place *place,
                                const struct layout *layout, struct mg_uniform host)
{
    fprintf(out, "(uint8_t *)%s + ", mg_uniform_spell(host).text);
    write_slice_entry(walk, out, layout->starts);
    for (const struct mg_affine_term *term = place->offsets.terms;
         term < place->offsets.terms + place->offsets.term_count; term++) {
        fprintf(out, " + %s * ", mg_uniform_spell(term->factor).text);
        write_slice_entry(walk, out, term->table);
    }
}

/* Of a load whose other assumptions have been tested. One that is the same in all lanes has no layout. */
static void assume_no_poison(struct mg_walk *walk, const struct place *place, const struct layout *layout,
                             struct mg_uniform host)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    uint32_t poison = mg_walk_poison(walk);
    if (!poison)
        return;
    unsigned name = walk->emitter.stretch.names++;
    unsigned bytes = walk->step->access.bytes;
    FILE *out = uniforms->out;
    fprintf(out, "vu32 found%u = none;\n", name);
    if (walk->step->access.form == MG_ADDRESS_LDS)
        fprintf(out, "if (!is_written_up_to(frame, %s + %s + %u, %#xU))\n",
                mg_uniform_spell(place->lowest).text, mg_uniform_spell(place->reach).text, bytes, poison);
    if (!layout) {
        fprintf(out, "found%u = poison_in((uint8_t *)%s, %u, %#xU);\n", name, mg_uniform_spell(host).text,
                bytes, poison);
    } else {
        /* Lanes that share their data, as in a tile, are quicker to check all at once. */
        if (place->reach.kind == MG_UNIFORM_CONSTANT &&
            (layout->kind != BY_DWORD && layout->kind != IN_ORDER ? SPARSEST_SCAN : 1) *
                    walk->algebra.tables.items * bytes >
                place->reach.sample + bytes)
            fprintf(out, "if (has_poison((uint8_t *)%s, %" PRIu64 ", %#xU))\n", mg_uniform_spell(host).text,
                    place->reach.sample + bytes, poison);
        fputs("FOR_WAVES(frame->running) { IN_WAVE(); ", out);
        if (layout->kind == SCATTERED || layout->span > NEAR_BYTES) {
            unsigned offsets = mg_walk_write_offsets(walk, out, place->offsets);
            fprintf(out, "found%u |= poison_scattered((uint8_t *)%s, o%u, %u", name,
                    mg_uniform_spell(host).text, offsets, bytes);
        } else {
            fprintf(out, "FOR_ALL_SLICES(4) found%u |= poison_in(", name);
            write_slice_address(walk, out, place, layout, host);
            fprintf(out, ", %u", layout->span);
        }
        fprintf(out, ", %#xU); }\n", poison);
    }
    mg_uniform_assume(uniforms, mg_uniform_name(uniforms, 1, false, "!any_bits(found%u)", name));
    mg_walk_commit(walk);
}

/* Declares where a slice starts, and returns the number of that variable. */
static unsigned write_slice_start(struct mg_walk *walk, FILE *out, const struct place *place,
                                  const struct layout *layout, struct mg_uniform host, struct mg_uniform lead)
{
    unsigned name = walk->emitter.stretch.names++;
    fprintf(out, "uint8_t *const p%u = ", name);
    write_slice_address(walk, out, place, layout, host);
    fputs(";\n", out);
    if (lead.kind != MG_UNIFORM_CONSTANT && layout->span <= NEAR_BYTES)
        fprintf(out, "PREFETCH(p%u + %s, %u);\n", name, mg_uniform_spell(lead).text, layout->span);
    return name;
}

static void load_in_stretch(struct mg_walk *walk, const struct place *place, const struct layout *layout,
                            struct mg_uniform host, struct mg_uniform lead)
{
    static const char *const functions[] = {
        [ALIKE] = "alike", [IN_ORDER] = "in_order", [BY_DWORD] = "in_order"};
    const struct mg_step *step = walk->step;
    struct mg_stretch *stretch = &walk->emitter.stretch;
    struct mg_tables *tables = &walk->algebra.tables;
    unsigned first = mg_jit_vgpr_at(step->dst), bytes = (unsigned)mg_min(step->access.bytes, 4);
    mg_walk_prepare_vectors(walk, MG_SLOT_VGPR + first, mg_memory_dwords(step));
    mg_walk_order_access(walk, place->lowest, &place->offsets);
    unsigned start = write_slice_start(walk, mg_jit_stretch_body(stretch), place, layout, host, lead);
    bool is_wide = layout->kind == IN_ORDER && step->access.bytes > 4;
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
        if (layout->kind != NEAR) {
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

unsigned mg_walk_write_offsets(struct mg_walk *walk, FILE *out, struct mg_affine offsets)
{
    unsigned name = walk->emitter.stretch.names++;
    if (offsets.term_count)
        fprintf(out, "OFFSETS(o%u, %s);\n", name, mg_walk_spell(walk, offsets, true).text);
    else
        fprintf(out, "const uint32_t *const o%u = own + %u;\n", name,
                mg_tables_place(&walk->algebra.tables, offsets.table));
    return name;
}

static void move_in_waves(struct mg_walk *walk, const struct place *place, const struct layout *layout,
                          struct mg_uniform host, struct mg_uniform lead)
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
    if (layout->kind == BY_DWORD) {
        fputs("FOR_ALL_SLICES(4) {\n", out);
        unsigned start = write_slice_start(walk, out, place, layout, host, lead);
        fprintf(out, "store_dwords(p%u, REGISTER(%u), SLICE_OF(exec));\n}\n", start, first);
    } else {
        unsigned offsets = mg_walk_write_offsets(walk, out, place->offsets);
        fprintf(out, "%s%u(wave->vgpr[%u], (uint8_t *)%s, o%u, exec, %s, %d);\n",
                !stores                    ? "load_scattered"
                : layout->kind == IN_ORDER ? "store_in_order"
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
    assume_no_poison(walk, NULL, NULL, host);
    mg_walk_order_access(walk, address, NULL);
    load_once(walk, address, host);
    mg_walk_end_access(walk);
    return true;
}

/* A load that is done once comes before all that the waves do in its segment. */
static bool may_load_once(const struct mg_walk *walk, const struct place *place)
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
    struct place place = find_place(walk);
    if (uniforms->has_failed)
        return mg_walk_commit(walk);
    struct layout layout = find_layout(walk, &place.offsets, stores);
    struct mg_uniform host =
        step->access.form == MG_ADDRESS_LDS
            ? find_in_lds(walk, &place)
            : translate(walk, place.lowest,
                        mg_uniform_with(uniforms, place.reach, MG_ADD, bytes_read(walk, &layout)), stores);
    if (step->access.form != MG_ADDRESS_LDS && walk->action->access_plan)
        mg_walk_assume_allowed(walk, place.lowest,
                               mg_uniform_with(uniforms, place.reach, MG_ADD, step->access.bytes));
    if (!mg_walk_commit(walk) ||
        (step->access.form == MG_ADDRESS_LDS && !mg_walk_log_lds(walk, place.lowest, place.offsets)))
        return false;
    assume_no_poison(walk, &place, mg_affine_is_uniform(&place.offsets) ? NULL : &layout, host);
    if (!step->access.pattern_is_known)
        walk->emitter.found_patterns &= ~(1U << step->access.pattern);
    if (!stores && may_load_once(walk, &place)) {
        mg_walk_order_access(walk, place.lowest, &place.offsets);
        load_once(walk, place.lowest, host);
        mg_walk_end_access(walk);
        return true;
    }
    (stores || layout.kind == SCATTERED ? move_in_waves : load_in_stretch)(walk, &place, &layout, host,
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
