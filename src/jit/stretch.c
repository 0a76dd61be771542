/* Writing stretches of vector steps as loops over slices. */
#include "jit/stretch.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/log.h"
#include "wave/memory.h"

/* In operations. */
enum {
    TINY_STRETCH = 3,
    SHORT_STRETCH = 16,

    /* The host overlaps the slices of a loop only if its body is short. So a long one ends where it has
     * done this many for each value that it has to save. */
    LONG_STRETCH = 24,
    WORTH_A_SAVE = 12,
};

FILE *mg_jit_open_text(char **text, size_t *length)
{
    FILE *stream = open_memstream(text, length);
    if (!stream)
        mg_log_fatal("out of host memory");
    return stream;
}

FILE *mg_jit_stretch_body(struct mg_stretch *stretch)
{
    if (!stretch->body)
        stretch->body = mg_jit_open_text(&stretch->body_text, &stretch->body_length);
    return stretch->body;
}

static bool has_any(const struct mg_register_set *set, unsigned first, unsigned count)
{
    return mg_register_set_has(set, first) || mg_register_set_has(set, first + count - 1);
}

static bool is_saved(const struct mg_stretch *stretch, const struct mg_liveness *live, unsigned index)
{
    const struct mg_value *value = &stretch->values[index];
    return value->unsaved && !value->is_splat && mg_register_set_has(&live->active, index);
}

static bool has_lanes_to_keep(const struct mg_stretch *stretch, const struct mg_liveness *live)
{
    for (unsigned index = 0; index < MG_VGPR_FILE; index++)
        if (is_saved(stretch, live, index) && mg_register_set_has(&live->inactive, index))
            return true;
    return false;
}

static void write_saves(const struct mg_stretch *stretch, const struct mg_liveness *live,
                        const char *keeping_lanes)
{
    for (unsigned index = 0; index < MG_VGPR_FILE; index++)
        if (is_saved(stretch, live, index))
            fprintf(stretch->out, "%s(%u, %s);\n",
                    mg_register_set_has(&live->inactive, index) ? keeping_lanes : "SAVE", index,
                    stretch->values[index].text);
}

static void begin_loop(const struct mg_stretch *stretch, const char *loop)
{
    fprintf(stretch->out, "%s {\n%s", loop, stretch->body_text);
    for (const struct mg_pending_mask *mask = stretch->masks; mask < stretch->masks + stretch->mask_count;
         mask++)
        fprintf(stretch->out, "m%u |= (uint64_t)r%u.mask << lane;\n", mask->name, mask->name);
}

/* A short stretch costs less than the tests around it would, so it gets a loop without them for a whole wave,
 * and one that skips only halves of a wave for the rest. */
static void write_loops(const struct mg_stretch *stretch, const struct mg_liveness *live)
{
    FILE *out = stretch->out;
    if (stretch->operations > SHORT_STRETCH && !stretch->is_whole) {
        begin_loop(stretch, "FOR_ACTIVE_SLICES");
        fputs("if (MG_LIKELY(active == ALL_LANES)) {\n", out);
        write_saves(stretch, live, "SAVE");
        fputs("} else {\n", out);
        write_saves(stretch, live, "SAVE_ACTIVE");
        fputs("}\n}\n", out);
        return;
    }
    bool is_blind = stretch->is_whole || !has_lanes_to_keep(stretch, live);
    if (!is_blind)
        fputs("if (MG_LIKELY(is_whole_wave(wave))) {\n", out);
    begin_loop(stretch, stretch->operations <= TINY_STRETCH ? "FOR_ALL_SLICES(8)" : "FOR_ALL_SLICES(1)");
    write_saves(stretch, live, "SAVE");
    fputs("}\n", out);
    if (!is_blind) {
        fputs("} else {\n", out);
        begin_loop(stretch,
                   stretch->operations <= TINY_STRETCH ? "FOR_ACTIVE_HALVES(4)" : "FOR_ACTIVE_HALVES(1)");
        write_saves(stretch, live, "SAVE_IN_HALF");
        fputs("}\n}\n", out);
    }
}

void mg_jit_end_stretch(struct mg_stretch *stretch, const struct mg_liveness *live)
{
    if (!stretch->body)
        return;
    fclose(stretch->body);
    const struct mg_pending_mask *masks = stretch->masks;
    for (unsigned n = 0; n < stretch->mask_count; n++)
        fprintf(stretch->out, "uint64_t m%u = 0;\n", masks[n].name);
    write_loops(stretch, live);
    /* One of the masks may be for EXEC. */
    for (unsigned n = 0; n < stretch->mask_count && !stretch->is_whole; n++)
        fprintf(stretch->out, "m%u &= mask_in(wave, MG_SGPR_EXEC);\n", masks[n].name);
    for (unsigned n = 0; n < stretch->mask_count; n++)
        if (has_any(&live->scalar, masks[n].sgpr, stretch->lanes / 32))
            fprintf(stretch->out, "save_mask(wave, %u, m%u);\n", masks[n].sgpr, masks[n].name);

    for (unsigned index = 0; index < MG_VGPR_FILE; index++)
        if (!stretch->values[index].is_splat)
            stretch->values[index] = (struct mg_value){0};
    free(stretch->body_text);
    stretch->body = NULL;
    stretch->mask_count = stretch->operations = 0;
    stretch->read = (struct mg_register_set){0};
}

static void save_splats(struct mg_stretch *stretch, const struct mg_register_set *wanted)
{
    for (unsigned index = MG_VGPR_FIRST_TEMPORARY; index < MG_VGPR_FILE; index++) {
        struct mg_value *value = &stretch->values[index];
        if (value->is_splat && value->unsaved && mg_register_set_has(wanted, index)) {
            fprintf(stretch->out, "SAVE_EVERYWHERE(%u, %s);\n", index, value->text);
            value->unsaved = false;
        }
    }
}

void mg_jit_save_everything(struct mg_stretch *stretch, const struct mg_liveness *live)
{
    mg_jit_end_stretch(stretch, live);
    save_splats(stretch, &live->active);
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

void mg_jit_make_way_for_scalar(struct mg_stretch *stretch, const struct mg_action *action, uint32_t offset,
                                unsigned dwords)
{
    unsigned first = mg_jit_sgpr_at(offset);
    settle_reads(stretch, action, -1);
    if (action->exec_change != MG_EXEC_KEPT || overwrites_part_of_mask(stretch, first, dwords))
        mg_jit_end_stretch(stretch, &action->live);
    drop_masks(stretch, first, dwords);
}

const char *mg_jit_read_in_stretch(struct mg_stretch *stretch, unsigned index)
{
    struct mg_value *value = &stretch->values[index];
    if (!value->text[0]) {
        snprintf(value->text, sizeof value->text, "v%u", stretch->names++);
        fprintf(mg_jit_stretch_body(stretch), "const vu32 %s = REGISTER(%u);\n", value->text, index);
        mg_register_set_add(&stretch->read, index, 1);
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

void mg_jit_load_in_stretch(struct mg_stretch *stretch, unsigned vgpr, const char *format, ...)
{
    struct mg_value *value = &stretch->values[vgpr];
    *value = (struct mg_value){.unsaved = true};
    snprintf(value->text, sizeof value->text, "v%u", stretch->names++);
    FILE *body = mg_jit_stretch_body(stretch);
    fprintf(body, "const vu32 %s = ", value->text);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(body, format, arguments);
    va_end(arguments);
    fputs(";\n", body);
    stretch->operations++;
}

unsigned mg_jit_copy_row(struct mg_stretch *stretch, const struct mg_action *action, unsigned vgpr)
{
    if (stretch->values[vgpr].unsaved)
        mg_jit_end_stretch(stretch, &action->live);
    fprintf(stretch->out, "COPY_ROW(row%u, %u, %d);\n", stretch->names, vgpr, stretch->is_whole);
    return stretch->names++;
}

void mg_jit_forget_value(struct mg_stretch *stretch, unsigned vgpr)
{
    stretch->values[vgpr] = (struct mg_value){0};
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

static bool is_worth_ending(const struct mg_stretch *stretch, const struct mg_liveness *live)
{
    if (stretch->operations < LONG_STRETCH || stretch->mask_count)
        return false;
    unsigned saved = 0;
    for (unsigned index = 0; index < MG_VGPR_FILE; index++)
        saved += is_saved(stretch, live, index);
    return saved * WORTH_A_SAVE <= stretch->operations;
}

static void add_operation(struct mg_stretch *stretch, const struct mg_action *action,
                          const struct mg_step *step)
{
    const struct mg_kind *kind = action->kind;
    if (is_worth_ending(stretch, &action->live))
        mg_jit_end_stretch(stretch, &action->live);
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
        sources[n] =
            n % 2 < dwords ? mg_jit_read_in_stretch(stretch, mg_jit_vgpr_at(offset) + n % 2) : "none";
    }
    unsigned name = stretch->names++;
    fprintf(mg_jit_stretch_body(stretch),
            "const struct results r%u = do_%s(%s, %s, %s, %s, %s, %s, %s, active, lane, %u, %#x, %#x);\n",
            name, kind->name, sources[0], sources[1], sources[2], sources[3], sources[4], sources[5], mask,
            step->control, step->keep, step->flip);
    stretch->operations++;
    set_results(stretch, step->dst, kind->dst_dwords, name);
    if (kind->makes_mask) {
        drop_masks(stretch, mg_jit_sgpr_at(step->sdst), stretch->lanes / 32);
        stretch->masks[stretch->mask_count++] = (struct mg_pending_mask){mg_jit_sgpr_at(step->sdst), name};
    }
}

void mg_jit_add_to_stretch(struct mg_stretch *stretch, const struct mg_action *action,
                           const struct mg_step *step)
{
    if (action->kind->role == MG_ROLE_SPLAT)
        add_splat(stretch, action, step);
    else
        add_operation(stretch, action, step);
}

void mg_jit_make_way_for_access(struct mg_stretch *stretch, const struct mg_action *action,
                                const struct mg_step *step)
{
    unsigned first = mg_jit_vgpr_at(step->dst);
    unsigned count = action->kind->role == MG_ROLE_LOAD ? mg_memory_dwords(step) : 0;
    settle_reads(stretch, action, -1);
    for (unsigned index = 0; stretch->body && index < MG_VGPR_FILE; index++) {
        const struct mg_value *value = &stretch->values[index];
        bool is_read = value->unsaved && mg_register_set_has(&action->reads.active, index);
        bool is_written = index - first < count || (is_read && value->is_splat);
        if ((is_read && !value->is_splat) || (is_written && mg_register_set_has(&stretch->read, index)))
            mg_jit_end_stretch(stretch, &action->live);
    }
    save_splats(stretch, &action->reads.active);
    for (unsigned index = first; index < first + count; index++)
        mg_jit_forget_value(stretch, index);
}
