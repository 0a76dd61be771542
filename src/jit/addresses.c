/* Following addresses through a block. */
#include "jit/addresses.h"

#include <string.h>

#include "wave/memory.h"

enum {
    INDICES = MG_VGPR_FILE - MG_VGPR_FIRST_INDEX,
    LARGEST_SHIFT = 7,
};

static bool is_part_of_address(const struct mg_term *term)
{
    return term->kind >= MG_TERM_LOW;
}

static bool are_equal(struct mg_address a, struct mg_address b)
{
    return a.index == b.index && a.base == b.base && a.shift == b.shift && a.is_signed == b.is_signed;
}

static void forget_vectors(struct mg_addresses *known, unsigned first, unsigned count)
{
    for (unsigned index = first; index < first + count; index++)
        known->vectors[index].kind = MG_TERM_UNKNOWN;
    for (struct mg_found_pattern *found = known->patterns; found < known->patterns + MG_PATTERNS; found++) {
        unsigned low = mg_jit_vgpr_at(found->indices), high = low + (found->form == MG_ADDRESS_GLOBAL);
        if (low < first + count && first <= high)
            found->indices = 0;
    }
}

/* Of the terms that depend on some SGPRs, or on an index. */
static void forget_terms(struct mg_term *terms, size_t term_count, unsigned first, unsigned count,
                         unsigned index)
{
    for (struct mg_term *term = terms; term < terms + term_count; term++) {
        bool depends = is_part_of_address(term) ? term->address.index == index ||
                                                      (count && term->address.base + 1U - first <= count)
                                                : term->kind == MG_TERM_SCALAR && term->value - first < count;
        if (depends)
            term->kind = MG_TERM_UNKNOWN;
    }
}

static void forget_scalars(struct mg_addresses *known, uint32_t offset, unsigned count)
{
    unsigned first = mg_jit_sgpr_at(offset);
    forget_terms(known->vectors, MG_VGPR_FILE, first, count, 0);
    forget_terms(known->scalars, MG_SGPR_FILE, first, count, 0);
    for (unsigned sgpr = first ? first - 1 : 0; count && sgpr < first + count; sgpr++)
        known->scalars[sgpr].kind = MG_TERM_UNKNOWN;
}

static struct mg_term *term_at(struct mg_addresses *known, uint32_t offset)
{
    return &known->vectors[mg_jit_vgpr_at(offset)];
}

/* The program may overwrite an index before it uses the address, so the index is copied. */
static struct mg_address keep_index(struct mg_addresses *known, uint32_t source, bool is_signed,
                                    struct mg_step *before)
{
    unsigned index = MG_VGPR_FIRST_INDEX + known->indices_taken++ % INDICES;
    forget_terms(known->vectors, MG_VGPR_FILE, 0, 0, index);
    forget_terms(known->scalars, MG_SGPR_FILE, 0, 0, index);
    forget_vectors(known, index, 1);
    *before = (struct mg_step){mg_wave_backend->ops[MG_OP_v_mov_b32], mg_step_vgpr(index), .src = {source}};
    return (struct mg_address){(uint16_t)index, MG_SGPR_ZERO, 0, is_signed};
}

static bool is_address(const struct mg_term pair[2])
{
    return pair[0].kind == MG_TERM_LOW && pair[1].kind == MG_TERM_HIGH &&
           are_equal(pair[0].address, pair[1].address);
}

static bool is_constant(const struct mg_term *term, uint32_t value)
{
    return term->kind == MG_TERM_CONSTANT && term->value == value;
}

static bool is_scalar_pair(const struct mg_term pair[2])
{
    return pair[0].kind == MG_TERM_SCALAR && pair[1].kind == MG_TERM_SCALAR &&
           pair[1].value == pair[0].value + 1;
}

/* The pair at `offset`, shifted, as an address that has no base yet. */
static bool find_shifted(struct mg_addresses *known, uint32_t offset, uint32_t shift,
                         struct mg_address *address, struct mg_step *before)
{
    const struct mg_term *pair = term_at(known, offset);
    if (is_address(pair) && pair->address.base == MG_SGPR_ZERO &&
        pair->address.shift + shift <= LARGEST_SHIFT)
        *address = pair->address;
    else if (is_constant(&pair[1], 0) && shift <= LARGEST_SHIFT)
        *address = keep_index(known, offset, false, before);
    else
        return false;
    address->shift += shift;
    return true;
}

/* What a step leaves in its VGPRs and in its lane mask. */
struct results {
    struct mg_term vectors[2], mask;
};

static struct results both_halves(struct mg_address address)
{
    return (struct results){.vectors = {{MG_TERM_LOW, 0, address}, {MG_TERM_HIGH, 0, address}}};
}

static struct results extend_sign(struct mg_addresses *known, const struct mg_step *step,
                                  struct mg_step *before)
{
    if (!is_constant(term_at(known, step->src[0]), 31))
        return (struct results){0};
    struct results halves = both_halves(keep_index(known, step->src[1], true, before));
    *term_at(known, step->src[1]) = halves.vectors[0];
    return (struct results){.vectors = {halves.vectors[1]}};
}

static struct results shift_and_add(struct mg_addresses *known, const struct mg_step *step,
                                    struct mg_step *before)
{
    const struct mg_term *shift = term_at(known, step->src[1]);
    unsigned base_source = is_constant(shift, 0) && is_scalar_pair(term_at(known, step->src[0])) ? 0 : 2;
    const struct mg_term *base = term_at(known, step->src[base_source]);
    struct mg_address address;
    if (shift->kind != MG_TERM_CONSTANT || shift->value > 4 || !is_scalar_pair(base) ||
        !find_shifted(known, step->src[2 - base_source], shift->value, &address, before))
        return (struct results){0};
    address.base = (uint16_t)base->value;
    return both_halves(address);
}

/* v_add_co_u32 on the low halves, or v_addc_co_u32 on the high ones. */
static struct results add_half(struct mg_addresses *known, const struct mg_step *step, bool is_high)
{
    unsigned base_source = term_at(known, step->src[0])->kind == MG_TERM_SCALAR ? 0 : 1;
    const struct mg_term *base = term_at(known, step->src[base_source]);
    struct mg_term sum = *term_at(known, step->src[1 - base_source]);
    if (base->kind != MG_TERM_SCALAR || base->value < is_high ||
        sum.kind != (is_high ? MG_TERM_HIGH : MG_TERM_LOW) || sum.address.base != MG_SGPR_ZERO)
        return (struct results){0};
    sum.address.base = (uint16_t)(base->value - is_high);
    if (!is_high)
        return (struct results){.vectors = {sum}, .mask = {MG_TERM_CARRY, 0, sum.address}};
    const struct mg_term *carry = &known->scalars[mg_jit_sgpr_at(step->src[2])];
    bool completes = carry->kind == MG_TERM_CARRY && are_equal(carry->address, sum.address);
    return completes ? (struct results){.vectors = {sum}} : (struct results){0};
}

static struct results results_of(struct mg_addresses *known, const struct mg_kind *kind,
                                 const struct mg_step *step, struct mg_step *before)
{
    if (kind->role == MG_ROLE_SPLAT && step->src[0] == mg_step_sgpr(MG_SGPR_ZERO))
        return (struct results){.vectors = {{.kind = MG_TERM_CONSTANT, .value = step->flip}}};
    if (kind->role == MG_ROLE_SPLAT && step->keep == UINT32_MAX && !step->flip)
        return (struct results){.vectors = {{.kind = MG_TERM_SCALAR, .value = mg_jit_sgpr_at(step->src[0])}}};
    struct mg_address address;
    switch (kind->op) {
    case MG_OP_v_mov_b32:
        return (struct results){.vectors = {*term_at(known, step->src[0])}};
    case MG_OP_v_mov_b64:
        return (struct results){
            .vectors = {term_at(known, step->src[0])[0], term_at(known, step->src[0])[1]}};
    case MG_OP_v_ashrrev_i32:
        return extend_sign(known, step, before);
    case MG_OP_v_lshlrev_b64: {
        const struct mg_term *shift = term_at(known, step->src[0]);
        bool found = shift->kind == MG_TERM_CONSTANT &&
                     find_shifted(known, step->src[1], shift->value & 63, &address, before);
        return found ? both_halves(address) : (struct results){0};
    }
    case MG_OP_v_lshl_add_u64:
        return shift_and_add(known, step, before);
    case MG_OP_v_add_co_u32:
    case MG_OP_v_addc_co_u32:
        return add_half(known, step, kind->op == MG_OP_v_addc_co_u32);
    default:
        return (struct results){0};
    }
}

static void fold_address(struct mg_addresses *known, struct mg_step *step, bool stores)
{
    const struct mg_term *pair = term_at(known, step->src[0]);
    if (step->access.form != MG_ADDRESS_GLOBAL || !is_address(pair))
        return;
    step->run = (stores ? mg_wave_backend->stores : mg_wave_backend->loads)[MG_ADDRESS_BASED];
    step->src[0] = mg_step_vgpr(pair->address.index);
    step->src[1] = mg_step_sgpr(pair->address.base);
    step->access.form = MG_ADDRESS_BASED;
    step->access.index_shift = pair->address.shift;
    step->access.index_is_signed = pair->address.is_signed;
}

/* The other forms look for a pattern only on some of their paths. */
static void share_pattern(struct mg_addresses *known, struct mg_step *step)
{
    struct mg_access *access = &step->access;
    if (access->form != MG_ADDRESS_GLOBAL && access->form != MG_ADDRESS_BASED &&
        access->form != MG_ADDRESS_LDS)
        return;
    for (unsigned n = 1; n < MG_PATTERNS; n++) {
        const struct mg_found_pattern *found = &known->patterns[n];
        if (found->indices == step->src[0] && found->form == access->form &&
            found->shift == access->index_shift && found->is_signed == access->index_is_signed) {
            access->pattern = n;
            access->pattern_is_known = true;
            return;
        }
    }
    access->pattern = 1 + known->patterns_taken++ % (MG_PATTERNS - 1);
    known->patterns[access->pattern] =
        (struct mg_found_pattern){step->src[0], access->form, access->index_shift, access->index_is_signed};
}

bool mg_jit_follow_step(struct mg_addresses *known, const struct mg_action *action, unsigned lanes,
                        struct mg_step *step, struct mg_step *before)
{
    const struct mg_kind *kind = action->kind;
    before->run = NULL;
    if (action->exec_change != MG_EXEC_KEPT) {
        memset(known, 0, sizeof *known);
    } else if (kind->role == MG_ROLE_LOAD || kind->role == MG_ROLE_STORE) {
        fold_address(known, step, kind->role == MG_ROLE_STORE);
        share_pattern(known, step);
        if (kind->role == MG_ROLE_LOAD)
            forget_vectors(known, mg_jit_vgpr_at(step->dst), mg_memory_dwords(step));
    } else if (mg_jit_writes_scalars(kind)) {
        forget_scalars(known, step->dst,
                       kind->role == MG_ROLE_SCALAR_LOAD ? mg_memory_dwords(step) : kind->dst_dwords);
    } else if (kind->role == MG_ROLE_SPLAT || kind->role == MG_ROLE_VECTOR || kind->role == MG_ROLE_PERMUTE) {
        struct results results = results_of(known, kind, step, before);
        if (kind->dst_dwords) {
            forget_vectors(known, mg_jit_vgpr_at(step->dst), kind->dst_dwords);
            memcpy(term_at(known, step->dst), results.vectors, kind->dst_dwords * sizeof *results.vectors);
        }
        if (kind->makes_mask) {
            unsigned sgpr = mg_jit_sgpr_at(step->sdst);
            forget_scalars(known, step->sdst, lanes / 32);
            /* A carry that overwrites the base ends what is known of the sum. */
            if (results.mask.address.base + 1U - sgpr > lanes / 32)
                known->scalars[sgpr] = results.mask;
        }
    }
    return before->run;
}

void mg_jit_follow_call(struct mg_addresses *known, const struct mg_instruction *instruction)
{
    if (!mg_jit_is_matrix_product(instruction)) {
        memset(known, 0, sizeof *known);
        return;
    }
    forget_vectors(known, instruction->dst.index, instruction->dst.dwords);
    forget_vectors(known, MG_VGPR_FIRST_TEMPORARY, MG_VGPR_FIRST_INDEX - MG_VGPR_FIRST_TEMPORARY);
    forget_scalars(known, mg_step_sgpr(MG_SGPR_FIRST_TEMPORARY),
                   MG_SGPR_SAVED_EXEC - MG_SGPR_FIRST_TEMPORARY);
}
