/* Writing stretches of vector steps as loops over slices. */
#include "jit/stretch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "wave/memory.h"

static FILE *body_of(struct mg_stretch *stretch)
{
    if (!stretch->body && !(stretch->body = open_memstream(&stretch->body_text, &stretch->body_length)))
        mg_log_fatal("out of host memory");
    return stretch->body;
}

static bool has_any(const struct mg_register_set *set, unsigned first, unsigned count)
{
    return mg_register_set_has(set, first) || mg_register_set_has(set, first + count - 1);
}

static void write_saves(const struct mg_stretch *stretch, const struct mg_liveness *live,
                        const char *function)
{
    for (unsigned index = 0; index < MG_VGPR_FILE; index++) {
        const struct mg_value *value = &stretch->values[index];
        if (value->unsaved && !value->is_splat && mg_register_set_has(&live->active, index))
            fprintf(stretch->out, "%s(%u, %s);\n", function, index, value->text);
    }
}

void mg_jit_end_stretch(struct mg_stretch *stretch, const struct mg_liveness *live)
{
    if (!stretch->body)
        return;
    fclose(stretch->body);
    FILE *out = stretch->out;
    const struct mg_pending_mask *masks = stretch->masks;
    for (unsigned n = 0; n < stretch->mask_count; n++)
        fprintf(out, "uint64_t m%u = 0;\n", masks[n].name);
    fprintf(out, "FOR_EACH_SLICE {\n%s", stretch->body_text);
    for (unsigned n = 0; n < stretch->mask_count; n++)
        fprintf(out, "m%u |= (uint64_t)(r%u.mask & active) << lane;\n", masks[n].name, masks[n].name);
    fputs("if (MG_LIKELY(active == ALL_LANES)) {\n", out);
    write_saves(stretch, live, "SAVE");
    fputs("} else {\n", out);
    write_saves(stretch, live, "SAVE_ACTIVE");
    fputs("}\n}\n", out);
    for (unsigned n = 0; n < stretch->mask_count; n++)
        if (has_any(&live->scalar, masks[n].sgpr, stretch->lanes / 32))
            fprintf(out, "save_mask(wave, %u, m%u);\n", masks[n].sgpr, masks[n].name);

    for (unsigned index = 0; index < MG_VGPR_FILE; index++)
        if (!stretch->values[index].is_splat)
            stretch->values[index] = (struct mg_value){0};
    free(stretch->body_text);
    stretch->body = NULL;
    stretch->mask_count = 0;
    stretch->accessed[0] = stretch->accessed[1] = stretch->stored[0] = stretch->stored[1] = false;
}

void mg_jit_save_everything(struct mg_stretch *stretch, const struct mg_liveness *live)
{
    mg_jit_end_stretch(stretch, live);
    for (unsigned index = MG_VGPR_FIRST_TEMPORARY; index < MG_VGPR_FILE; index++) {
        struct mg_value *value = &stretch->values[index];
        if (value->unsaved && mg_register_set_has(&live->active, index)) {
            fprintf(stretch->out, "save_everywhere(wave, %u, %s);\n", index, value->text);
            value->unsaved = false;
        }
    }
}

static int pending_mask_at(const struct mg_stretch *stretch, unsigned sgpr)
{
    for (unsigned n = 0; n < stretch->mask_count; n++)
        if (stretch->masks[n].sgpr == sgpr)
            return (int)n;
    return -1;
}

/* Ends the stretch if the action reads a pending mask as a scalar. It may read the one at `as_mask`. */
static void settle_reads(struct mg_stretch *stretch, const struct mg_action *action, int as_mask)
{
    for (unsigned n = 0; n < stretch->mask_count; n++)
        if ((int)n != as_mask && has_any(&action->reads.scalar, stretch->masks[n].sgpr, stretch->lanes / 32))
            mg_jit_end_stretch(stretch, &action->live);
}

static bool overwrites_part_of_mask(const struct mg_stretch *stretch, unsigned first, unsigned count)
{
    for (unsigned n = 0; n < stretch->mask_count; n++) {
        unsigned start = stretch->masks[n].sgpr, end = start + stretch->lanes / 32;
        if (start < first + count && first < end && (start < first || end > first + count))
            return true;
    }
    return false;
}

static void drop_masks(struct mg_stretch *stretch, unsigned first, unsigned count)
{
    for (unsigned n = stretch->mask_count; n-- > 0;)
        if (stretch->masks[n].sgpr - first < count)
            stretch->masks[n] = stretch->masks[--stretch->mask_count];
}

void mg_jit_make_way_for_scalar(struct mg_stretch *stretch, const struct mg_action *action,
                                const struct mg_step *step, unsigned dwords)
{
    unsigned first = mg_jit_sgpr_at(step->dst);
    settle_reads(stretch, action, -1);
    if (action->exec_change != MG_EXEC_KEPT || overwrites_part_of_mask(stretch, first, dwords) ||
        (action->kind->role == MG_ROLE_SCALAR_LOAD && stretch->stored[0]))
        mg_jit_end_stretch(stretch, &action->live);
    drop_masks(stretch, first, dwords);
}

static const char *read_value(struct mg_stretch *stretch, uint32_t offset, unsigned dword)
{
    unsigned index = mg_jit_vgpr_at(offset) + dword;
    struct mg_value *value = &stretch->values[index];
    if (!value->text[0]) {
        snprintf(value->text, sizeof value->text, "v%u", stretch->names++);
        fprintf(body_of(stretch), "const vu32 %s = REGISTER(%u);\n", value->text, index);
    }
    return value->text;
}

static void set_results(struct mg_stretch *stretch, uint32_t offset, unsigned dwords, unsigned name)
{
    for (unsigned dword = 0; dword < dwords; dword++) {
        struct mg_value *value = &stretch->values[mg_jit_vgpr_at(offset) + dword];
        *value = (struct mg_value){.unsaved = true};
        snprintf(value->text, sizeof value->text, "r%u.dwords[%u]", name, dword);
    }
}

/* Scalars are read before the loop, since later scalar steps go there too. */
static unsigned capture_scalar(struct mg_stretch *stretch, const char *function, uint32_t offset)
{
    fprintf(stretch->out, "const uint64_t s%u = %s(wave, %u);\n", stretch->names, function,
            mg_jit_sgpr_at(offset));
    return stretch->names++;
}

static void add_splat(struct mg_stretch *stretch, const struct mg_action *action, const struct mg_step *step)
{
    settle_reads(stretch, action, -1);
    unsigned name = stretch->names++;
    if (step->src[0] == mg_step_sgpr(MG_SGPR_ZERO))
        fprintf(stretch->out, "const uint32_t s%u = %#x;\n", name, step->flip);
    else
        fprintf(stretch->out, "const uint32_t s%u = (wave->sgpr[%u] & %#x) ^ %#x;\n", name,
                mg_jit_sgpr_at(step->src[0]), step->keep, step->flip);
    struct mg_value *value = &stretch->values[mg_jit_vgpr_at(step->dst)];
    *value = (struct mg_value){.unsaved = true, .is_splat = true};
    snprintf(value->text, sizeof value->text, "splat(s%u)", name);
}

static void add_operation(struct mg_stretch *stretch, const struct mg_action *action,
                          const struct mg_step *step)
{
    const struct mg_kind *kind = action->kind;
    bool takes_mask = kind->reads_vcc || kind->src_dwords[2] == MG_KIND_MASK;
    uint32_t mask_source = kind->reads_vcc ? mg_step_sgpr(MG_SGPR_VCC) : step->src[2];
    settle_reads(stretch, action, takes_mask ? pending_mask_at(stretch, mg_jit_sgpr_at(mask_source)) : -1);
    if (kind->makes_mask && overwrites_part_of_mask(stretch, mg_jit_sgpr_at(step->sdst), stretch->lanes / 32))
        mg_jit_end_stretch(stretch, &action->live);

    char mask[48] = "0";
    int pending = takes_mask ? pending_mask_at(stretch, mg_jit_sgpr_at(mask_source)) : -1;
    if (pending >= 0)
        snprintf(mask, sizeof mask, "r%u.mask", stretch->masks[pending].name);
    else if (takes_mask)
        snprintf(mask, sizeof mask, "SLICE_OF(s%u)", capture_scalar(stretch, "mask_in", mask_source));

    const char *sources[6];
    for (unsigned n = 0; n < 6; n++) {
        unsigned dwords = kind->src_dwords[n / 2] == MG_KIND_MASK ? 0 : kind->src_dwords[n / 2];
        uint32_t offset = n / 2 == 2 && kind->reads_dst ? step->dst : step->src[n / 2];
        sources[n] = n % 2 < dwords ? read_value(stretch, offset, n % 2) : "none";
    }
    unsigned name = stretch->names++;
    fprintf(body_of(stretch),
            "const struct results r%u = do_%s(%s, %s, %s, %s, %s, %s, %s, active, %u, %#x, %#x);\n", name,
            kind->name, sources[0], sources[1], sources[2], sources[3], sources[4], sources[5], mask,
            step->control, step->keep, step->flip);
    set_results(stretch, step->dst, kind->dst_dwords, name);
    if (kind->makes_mask) {
        drop_masks(stretch, mg_jit_sgpr_at(step->sdst), stretch->lanes / 32);
        stretch->masks[stretch->mask_count++] = (struct mg_pending_mask){mg_jit_sgpr_at(step->sdst), name};
    }
}

/* Slices run one after another, so a store shares a stretch with no other access that it could meet. */
static void add_access(struct mg_stretch *stretch, const struct mg_action *action, const struct mg_step *step)
{
    bool stores = action->kind->role == MG_ROLE_STORE, in_lds = step->access.form == MG_ADDRESS_LDS;
    settle_reads(stretch, action, -1);
    if (stores ? stretch->accessed[in_lds] : stretch->stored[in_lds])
        mg_jit_end_stretch(stretch, &action->live);
    stretch->accessed[in_lds] = true;
    stretch->stored[in_lds] = stores;

    char base[48];
    if (step->access.form == MG_ADDRESS_BASED)
        snprintf(base, sizeof base, "s%u + %" PRId64,
                 capture_scalar(stretch, "mg_wave_sgpr_pair", step->src[1]), step->offset);
    else
        snprintf(base, sizeof base, "%" PRId64, step->offset);
    const char *low = read_value(stretch, step->src[0], 0);
    const char *high = step->access.form == MG_ADDRESS_GLOBAL ? read_value(stretch, step->src[0], 1) : "none";
    const char *data[4] = {"none", "none", "none", "none"};
    for (unsigned dword = 0; stores && dword < mg_memory_dwords(step); dword++)
        data[dword] = read_value(stretch, step->dst, dword);

    FILE *body = body_of(stretch);
    unsigned name = stretch->names++;
    if (stores)
        fprintf(body, "struct rows r%u = {{%s, %s, %s, %s}};\n", name, data[0], data[1], data[2], data[3]);
    else
        fprintf(body, "struct rows r%u;\n", name);
    fprintf(body, "ACCESS(%s, %s, %u, %d, %s, %s, %s, %" PRId64 ", r%u);\n", stores ? "store" : "load",
            in_lds ? "lds" : "memory", step->access.bytes, step->access.is_signed, base, low, high,
            (int64_t)(step->pc - stretch->first_pc), name);
    if (!stores)
        set_results(stretch, step->dst, mg_memory_dwords(step), name);
}

void mg_jit_add_to_stretch(struct mg_stretch *stretch, const struct mg_action *action,
                           const struct mg_step *step)
{
    if (action->kind->role == MG_ROLE_SPLAT)
        add_splat(stretch, action, step);
    else if (action->kind->role == MG_ROLE_VECTOR)
        add_operation(stretch, action, step);
    else
        add_access(stretch, action, step);
}
