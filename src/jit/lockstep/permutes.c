/* ds_bpermute_b32 whose lanes are known when compiling, as in a reduction. */
#include "jit/lockstep/walk.h"

/* Each slice takes all of its lanes from the slice whose first lane is its own ^ `exchange`. */
struct permutation {
    unsigned within; /* A table. */
    unsigned exchange;
};

static bool find_permutation(struct mg_walk *walk, struct permutation *permutation)
{
    struct mg_algebra *algebra = &walk->algebra;
    const struct mg_register *addresses = &walk->registers[mg_walk_slot(walk->step->src[0])];
    if (!addresses->is_affine || !mg_affine_is_known(&addresses->form))
        return false;
    uint32_t within[MG_MOST_WORK_ITEMS] = {0};
    unsigned bits = walk->graph->permuted_bits, in_slice = mg_wave_backend->lanes - 1;
    for (unsigned item = 0; item < algebra->tables.items; item++) {
        unsigned lane = item % walk->graph->lanes;
        unsigned source =
            ((mg_affine_known_at(algebra, &addresses->form, item) + (uint32_t)walk->step->offset) / 4 &
             bits) |
            (lane & ~bits);
        if (item && ((source ^ lane) & ~in_slice) != permutation->exchange)
            return false;
        permutation->exchange = (source ^ lane) & ~in_slice;
        within[item] = source & in_slice;
    }
    permutation->within = mg_tables_add(&algebra->tables, within);
    return mg_tables_repeats(&algebra->tables, permutation->within, mg_wave_backend->lanes);
}

void mg_walk_permute(struct mg_walk *walk)
{
    struct mg_stretch *stretch = &walk->emitter.stretch;
    struct mg_tables *tables = &walk->algebra.tables;
    struct permutation permutation = {0};
    if (!mg_walk_is_whole(walk) || !find_permutation(walk, &permutation)) {
        mg_walk_run_in_waves(walk);
        return;
    }
    unsigned data = mg_jit_vgpr_at(walk->step->sdst), result = mg_jit_vgpr_at(walk->step->dst);
    struct mg_spelling source;
    mg_walk_prepare_vectors(walk, MG_SLOT_VGPR + result, 1);
    if (permutation.exchange) {
        mg_walk_materialise(walk, MG_SLOT_VGPR + data, 1);
        snprintf(source.text, sizeof source.text, "*(const vu32 *)(row%u + (lane ^ %u))",
                 mg_jit_copy_row(stretch, walk->action, data), permutation.exchange);
    } else {
        mg_walk_lend_to_stretch(walk, data);
        snprintf(source.text, sizeof source.text, "%s", mg_jit_read_in_stretch(stretch, data));
    }
    if (mg_tables_has_stride(tables, permutation.within, mg_wave_backend->lanes, 1))
        mg_jit_load_in_stretch(stretch, result, "%s", source.text);
    else
        mg_jit_load_in_stretch(stretch, result, "permute_slice(%s, FIRST_SLICE(%u))", source.text,
                               mg_tables_place(tables, permutation.within));
    walk->registers[MG_SLOT_VGPR + result] = (struct mg_register){0};
}
