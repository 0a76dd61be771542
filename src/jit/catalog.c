/* The kinds of step that the JIT writes in line, from the same rows as their handlers. */
#include "jit/catalog.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "wave/scalar/scalar.h"

struct row {
    enum mg_op op;
    const char *name, *operation, *vector_definition, *scalar_definition;
};

#define ROW(op, name, shape, operation, D, S0, S1, S2)                                     \
    {MG_OP_##op, name, operation,                                                          \
     "VECTOR_FUNCTION(" name ", " shape ", " operation ", " D ", " S0 ", " S1 ", " S2 ")", \
     "SCALAR_FUNCTION(" name ", " shape ", " operation ", " D ", " S0 ", " S1 ")"},

static const struct row rows[] = {
#define OP(name, shape, operation, D, S0, S1, S2, ...) ROW(name, #name, #shape, #operation, #D, #S0, #S1, #S2)
#include "isa/table/all.def"
#undef OP
};

static const struct row clamped_rows[] = {
#define OP(name, shape, operation, D, S0, S1, S2, ...) \
    ROW(name, #name "_clamp", #shape, #operation, #D, #S0, #S1, #S2)
#include "wave/handlers/saturating.def"
#undef OP
};

static struct {
    const struct mg_backend *backend;
    struct mg_kind *kinds; /* Sorted by handler. */
    size_t count, capacity;
} catalog;

static void add(struct mg_kind kind)
{
    catalog.kinds = mg_alloc_grow(catalog.kinds, &catalog.capacity, catalog.count + 1, sizeof kind);
    catalog.kinds[catalog.count++] = kind;
}

/* Each register of a PK_F32 pair is a step of its own. */
static uint8_t dwords_of(enum mg_type type)
{
    return type == MG_TYPE_MASK     ? MG_KIND_MASK
           : type == MG_TYPE_PK_F32 ? 1
                                    : (uint8_t)mg_isa_type_dwords(type);
}

void mg_jit_try_step(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_step chain[] = {*step, {.run = mg_step_jump}};
    chain->run(wave, chain);
}

/* The tables do not say what an instruction does with SCC, but running it with both values does. */
static void find_use_of_scc(struct mg_kind *kind)
{
    static struct mg_wave wave;
    const uint32_t zero = mg_step_sgpr(MG_SGPR_ZERO);
    const struct mg_step step = {kind->handler, mg_step_sgpr(0), {zero, zero}, .constant = {5, 3}};
    uint32_t results[2];
    for (unsigned scc = 0; scc < 2; scc++) {
        wave.scc = scc;
        mg_wave_set_sgpr_pair(&wave, MG_SGPR_EXEC, 0);
        mg_jit_try_step(&wave, &step);
        kind->writes_scc |= wave.scc != scc;
        results[scc] = wave.sgpr[0];
    }
    kind->reads_scc = results[0] != results[1];
}

static void add_scalar(struct mg_kind kind, const struct row *row)
{
    find_use_of_scc(&kind);
    kind.role = MG_ROLE_SCALAR;
    kind.definition = row->scalar_definition;
    add(kind);
}

static void add_row(const struct row *row, mg_handler *handler, bool clamps)
{
    const struct mg_op_info *info = mg_isa_op_info(row->op);
    struct mg_kind kind = {
        handler,
        MG_ROLE_VECTOR,
        row->name,
        row->vector_definition,
        dwords_of(info->dst),
        .src_dwords = {dwords_of(info->src[0]), dwords_of(info->src[1]), dwords_of(info->src[2])},
        .op = clamps ? MG_OP_INVALID : row->op,
        .operation = row->operation};
    switch (handler ? info->shape : MG_SHAPE_MISSING) {
    case MG_SHAPE_SAVE_EXEC:
    case MG_SHAPE_WRITE_EXEC:
        kind.swaps_exec = true;
        /* fall through */
    case MG_SHAPE_SCALAR1:
    case MG_SHAPE_SCALAR2:
    case MG_SHAPE_SCALAR_COMPARE:
        add_scalar(kind, row);
        return;
    case MG_SHAPE_BRANCH:
        add((struct mg_kind){
            handler, MG_ROLE_BRANCH, row->operation, .reads_vcc = info->flags & MG_OP_FLAG_TESTS_VCC,
            .reads_scc = row->op == MG_OP_s_cbranch_scc0 || row->op == MG_OP_s_cbranch_scc1, .op = row->op});
        return;
    case MG_SHAPE_COMPARE:
    case MG_SHAPE_DOUBLE_COMPARE:
        kind.dst_dwords = 0;
        /* fall through */
    case MG_SHAPE_CARRY2:
    case MG_SHAPE_CARRY3:
    case MG_SHAPE_DOUBLE_CARRY3:
        kind.makes_mask = true;
        break;
    case MG_SHAPE_RESCALED:
    case MG_SHAPE_DOUBLE_RESCALED:
        kind.reads_vcc = true;
        break;
    case MG_SHAPE_VECTOR1:
    case MG_SHAPE_VECTOR2:
    case MG_SHAPE_VECTOR3:
    case MG_SHAPE_DOUBLE1:
    case MG_SHAPE_DOUBLE2:
    case MG_SHAPE_DOUBLE3:
    case MG_SHAPE_PACKED2:
    case MG_SHAPE_PACKED3:
    case MG_SHAPE_PAIRED2:
    case MG_SHAPE_PAIRED3:
    case MG_SHAPE_MIXED:
    case MG_SHAPE_BY_TABLE:
        break;
    default:
        return;
    }
    add(kind);
}

/* One that reads its destination gets it as its last source. */
#define ADD_MODIFIER(handler, name, dwords, dst_dwords_read)                                         \
    add((struct mg_kind){handler, MG_ROLE_VECTOR, name, "WRAPPER(" name ")", dwords,                 \
                         .src_dwords = {dwords, 0, dst_dwords_read}, .reads_dst = (dst_dwords_read), \
                         .operation = (name)})

#define ADD_LANE_COUNT(backend, name)                                                                  \
    add((struct mg_kind){(backend)->ops[MG_OP_##name], MG_ROLE_VECTOR, #name, "WRAPPER(" #name ")", 1, \
                         .src_dwords = {1, 1}, .reads_lane_number = true, .operation = #name})

static int by_handler(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct mg_kind *)left)->handler,
              b = (uintptr_t)((const struct mg_kind *)right)->handler;
    return (a > b) - (a < b);
}

static void fill_catalog(const struct mg_backend *backend)
{
    catalog.backend = backend;
    catalog.count = 0;
    for (size_t i = 0; i < MG_COUNT(rows); i++)
        add_row(&rows[i], backend->ops[rows[i].op], false);
    for (size_t i = 0; i < MG_COUNT(clamped_rows); i++)
        add_row(&clamped_rows[i], backend->clamped_ops[clamped_rows[i].op], true);

    ADD_MODIFIER(backend->modify, "modify", 1, 0);
    ADD_MODIFIER(backend->pick_halves, "pick_halves", 1, 0);
    ADD_MODIFIER(backend->extract, "extract", 1, 0);
    ADD_MODIFIER(backend->insert, "insert", 1, 1);
    ADD_MODIFIER(backend->adjust[MG_FLOAT_HALF], "adjust_half", 1, 0);
    ADD_MODIFIER(backend->adjust[MG_FLOAT_SINGLE], "adjust_single", 1, 0);
    ADD_MODIFIER(backend->adjust[MG_FLOAT_DOUBLE], "adjust_double", 2, 0);
    ADD_LANE_COUNT(backend, v_mbcnt_lo_u32_b32);
    ADD_LANE_COUNT(backend, v_mbcnt_hi_u32_b32);
    add((struct mg_kind){backend->ops[MG_OP_v_readfirstlane_b32], MG_ROLE_READ_LANE, .dst_dwords = 1,
                         .src_dwords = {1}, .op = MG_OP_v_readfirstlane_b32});
    add((struct mg_kind){backend->ops[MG_OP_v_readlane_b32], MG_ROLE_READ_LANE, .dst_dwords = 1,
                         .src_dwords = {1, 1}, .op = MG_OP_v_readlane_b32});
    add((struct mg_kind){backend->ops[MG_OP_ds_bpermute_b32], MG_ROLE_PERMUTE, .dst_dwords = 1,
                         .src_dwords = {1}});
    add((struct mg_kind){backend->splat, .role = MG_ROLE_SPLAT, .dst_dwords = 1});
    add((struct mg_kind){mg_step_jump, .role = MG_ROLE_JUMP});
    add((struct mg_kind){mg_step_scalar_load, .role = MG_ROLE_SCALAR_LOAD});
    add((struct mg_kind){mg_step_narrow_scalar_load, .role = MG_ROLE_SCALAR_LOAD});

    for (size_t form = 0; form < MG_COUNT(backend->loads); form++) {
        add((struct mg_kind){backend->loads[form], .role = MG_ROLE_LOAD});
        add((struct mg_kind){backend->stores[form], .role = MG_ROLE_STORE});
    }
    qsort(catalog.kinds, catalog.count, sizeof *catalog.kinds, by_handler);
}

const struct mg_kind *mg_jit_kinds(size_t *count)
{
    if (catalog.backend != mg_wave_backend)
        fill_catalog(mg_wave_backend);
    *count = catalog.count;
    return catalog.kinds;
}

const struct mg_kind *mg_jit_kind_of(const struct mg_step *step)
{
    size_t count;
    const struct mg_kind *kinds = mg_jit_kinds(&count);
    const struct mg_kind *kind =
        bsearch(&(struct mg_kind){.handler = step->run}, kinds, count, sizeof *kinds, by_handler);
    /* A scalar load that may be waiting for another thread keeps the interpreter's fence and spin counting.
     */
    bool is_special = kind && kind->role == MG_ROLE_SCALAR_LOAD &&
                      (step->access.form != MG_ADDRESS_SCALAR || step->access.polls);
    return is_special ? NULL : kind;
}
