/* Follows an access's address to bounds and offsets, and finds how its lanes lie. */
#include "jit/lockstep/places.h"

#include "wave/buffer.h"
#include "wave/memory.h"

enum {
    LONGEST_REACH = 1 << 30,    /* So that offsets fit a gather's signed 32 bits. */
    MOST_GATHERS_IN_LINE = 128, /* Of dwords. Beyond that the compiler takes too long. */
    LARGEST_FIXED_FACTOR = 16,
};

static void add_part(struct mg_walk *walk, struct mg_places *place, uint32_t offset, bool is_signed,
                     unsigned shift)
{
    struct mg_algebra *algebra = &walk->algebra;
    struct mg_affine part = mg_walk_affine(walk, mg_walk_slot(offset));
    struct mg_interval bounds = mg_interval_extend(algebra, mg_affine_bounds(algebra, part), is_signed);
    bounds = mg_interval_add(algebra, (struct mg_interval){place->lowest, place->reach},
                             mg_interval_multiply(algebra, bounds, mg_constant(1U << shift)));
    part.base = mg_constant(0);
    *place = (struct mg_places){
        bounds.lowest, bounds.reach,
        mg_affine_add(algebra, place->offsets,
                      mg_affine_multiply(algebra, part, mg_affine_of(mg_constant(1U << shift))))};
}

static void add_uniform(struct mg_walk *walk, struct mg_places *place, struct mg_uniform added)
{
    place->lowest = mg_uniform_apply(&walk->algebra.uniforms, place->lowest, MG_ADD, added);
}

static void add_pair(struct mg_walk *walk, struct mg_places *place, uint32_t offset)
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
static void add_buffer(struct mg_walk *walk, struct mg_places *place)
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

struct mg_places mg_places_find(struct mg_walk *walk)
{
    struct mg_uniforms *uniforms = &walk->algebra.uniforms;
    const struct mg_step *step = walk->step;
    struct mg_places place = {0};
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
        return (struct mg_places){0};
    fix_small_factors(walk, &place.offsets);
    add_uniform(walk, &place, mg_uniform_with(uniforms, place.offsets.base, MG_ADD, (uint64_t)step->offset));
    place.offsets.base = mg_constant(0);
    place.reach = mg_affine_bounds(&walk->algebra, place.offsets).reach;
    return place;
}

struct mg_slice_layout mg_places_layout(struct mg_walk *walk, const struct mg_affine *offsets, bool stores)
{
    struct mg_tables *tables = &walk->algebra.tables;
    unsigned lanes = mg_wave_backend->lanes, bytes = walk->step->access.bytes, table = offsets->table;
    for (unsigned n = 0; n < offsets->term_count; n++)
        if (!mg_tables_has_stride(tables, offsets->terms[n].table, lanes, 0))
            return (struct mg_slice_layout){.kind = MG_SCATTERED};
    if (bytes >= 4 && (!stores || bytes == 4) && mg_tables_has_stride(tables, table, lanes, 4))
        return (struct mg_slice_layout){MG_BY_DWORD, table, 0, (lanes - 1) * 4 + bytes};
    if ((stores || (bytes != 12 && walk->gathers < MOST_GATHERS_IN_LINE)) &&
        mg_tables_has_stride(tables, table, lanes, bytes))
        return (struct mg_slice_layout){MG_IN_ORDER, table, 0, lanes * bytes};
    if (stores)
        return (struct mg_slice_layout){.kind = MG_SCATTERED};
    if (mg_tables_has_stride(tables, table, lanes, 0))
        return (struct mg_slice_layout){MG_ALIKE, table, 0, bytes};

    uint32_t starts[MG_MOST_WORK_ITEMS], within[MG_MOST_WORK_ITEMS];
    const uint32_t *values = mg_tables_values(tables, table);
    for (unsigned first = 0; first < tables->items; first += lanes) {
        uint32_t lowest = UINT32_MAX;
        for (unsigned item = first; item < first + lanes; item++)
            lowest = (uint32_t)mg_min(lowest, values[item]);
        for (unsigned item = first; item < first + lanes; item++)
            within[item] = values[item] - (starts[item] = lowest);
    }
    struct mg_slice_layout layout = {MG_NEAR, mg_tables_add(tables, starts), mg_tables_add(tables, within),
                                     0};
    layout.span = tables->facts[layout.within].highest + bytes;
    bool is_in_line = layout.span <= MG_NEAR_BYTES && (bytes <= 2 || mg_wave_backend->picks_near_lanes) &&
                      walk->gathers < MOST_GATHERS_IN_LINE;
    return is_in_line || (bytes == 4 && walk->gathers < MOST_GATHERS_IN_LINE)
               ? layout
               : (struct mg_slice_layout){.kind = MG_SCATTERED};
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
static struct mg_interval active_offsets(struct mg_walk *walk, const struct mg_places *place)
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
    if (lowest > MG_LDS_SLACK || furthest - highest > MG_LDS_SLACK - 2 * MG_NEAR_BYTES)
        return all;
    if (skipping)
        mg_uniform_assume(uniforms,
                          mg_uniform_name(uniforms, 1, false, "!(frame->running & %#xU)", skipping));
    return (struct mg_interval){mg_constant(lowest), mg_constant(highest - lowest)};
}

struct mg_uniform mg_places_find_in_lds(struct mg_walk *walk, struct mg_places *place)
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

void mg_places_write_slice(struct mg_walk *walk, FILE *out, const struct mg_places *place,
                           const struct mg_slice_layout *layout, struct mg_uniform host)
{
    fprintf(out, "(uint8_t *)%s + ", mg_uniform_spell(host).text);
    write_slice_entry(walk, out, layout->starts);
    for (const struct mg_affine_term *term = place->offsets.terms;
         term < place->offsets.terms + place->offsets.term_count; term++) {
        fprintf(out, " + %s * ", mg_uniform_spell(term->factor).text);
        write_slice_entry(walk, out, term->table);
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
