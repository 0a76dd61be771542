/* Cuts the tile that a tensor's descriptor names into pieces for the lanes. In LDS its rows follow each
 * other. */
#include <string.h>

#include "base/macros.h"
#include "wave/scalar/scalar.h"
#include "wave/tensor_plan.h"

#define DIMENSIONS 5
#define MOST_ROWS 16

enum {
    IS_VALID = 1 << 0, /* In the first group */
    HAS_WIDE_INDICES = 1 << 30,
    GATHERS = 1U << 31,
    SIGNALS_BARRIER = 1 << 18, /* In the second */
    ITERATES = 1 << 19,
    PADS = 1 << 20,
};

/* Dimension 0 is the innermost. Its sizes are in bytes, as all strides are. */
struct tile {
    uint64_t global;
    uint32_t lds;
    uint64_t size[DIMENSIONS], tensor_size[DIMENSIONS], stride[DIMENSIONS];
    uint32_t pad_interval, pad_bytes;
    bool iterates;     /* Dimension 3 counts the iterations, */
    uint32_t lds_step; /* which start that far apart in LDS. */
    bool gathers;      /* Dimension 1 counts these rows. */
    uint32_t rows[MOST_ROWS];
};

static uint64_t field(const uint32_t *group, unsigned low, unsigned width)
{
    uint64_t bits;
    memcpy(&bits, (const uint8_t *)group + low / 8, sizeof bits);
    return mg_bits(bits, low % 8 + width - 1, low % 8);
}

static void describe_gather(struct tile *tile, const uint32_t *const groups[4])
{
    unsigned bits = groups[0][0] & HAS_WIDE_INDICES ? 32 : 16, in_group = 128 / bits;
    tile->gathers = true;
    tile->size[1] = mg_min(tile->size[1], 2 * in_group);
    for (unsigned n = 0; n < tile->size[1]; n++)
        tile->rows[n] = (uint32_t)field(groups[2 + n / in_group], n % in_group * bits, bits);
    tile->size[0] *= tile->size[1] != 0;
    tile->size[2] = tile->size[3] = tile->size[4] = 0;
}

/* The fields of dimension 3 have the two increments and the last iteration's number. */
static void describe_iteration(struct tile *tile, unsigned shift)
{
    tile->iterates = true;
    tile->lds_step = (uint32_t)tile->tensor_size[3] << shift;
    tile->tensor_size[3] = ++tile->size[3];
    tile->size[4] = 0;
}

static struct tile describe(const uint32_t *const groups[4])
{
    unsigned shift = (unsigned)field(groups[1], 16, 2);
    struct tile tile = {
        .global = field(groups[0], 64, 57),
        .lds = groups[0][1],
        .size = {field(groups[1], 112, 16) << shift, field(groups[1], 128, 16), field(groups[1], 144, 16),
                 field(groups[2], 112, 16), field(groups[3], 80, 16)},
        .tensor_size = {field(groups[1], 48, 32) << shift, field(groups[1], 80, 32), groups[2][0],
                        groups[2][1], field(groups[3], 48, 32)},
        .stride = {1, field(groups[1], 160, 48) << shift, field(groups[1], 208, 48) << shift,
                   field(groups[2], 64, 48) << shift, field(groups[3], 0, 48) << shift},
        .pad_interval = 8U << field(groups[1], 22, 3),
        .pad_bytes = groups[1][0] & PADS ? 4 * ((uint32_t)field(groups[1], 25, 7) + 1) : 0,
    };
    if (groups[0][0] & GATHERS)
        describe_gather(&tile, groups);
    else if (groups[1][0] & ITERATES)
        describe_iteration(&tile, shift);
    for (unsigned n = 1; n < DIMENSIONS; n++)
        if (!tile.size[n])
            tile.size[n] = tile.tensor_size[n] = 1;
    return tile;
}

struct piece {
    uint64_t global, room; /* Bytes up to the next end of anything. */
    uint32_t lds;
    bool is_within, is_past_tile;
};

static struct piece piece_at(const struct tile *tile, uint64_t done)
{
    uint64_t column = done % tile->size[0], rest = done / tile->size[0];
    struct piece piece = {tile->global + column, tile->size[0] - column,
                          .is_within = column < tile->tensor_size[0]};
    if (piece.is_within)
        piece.room = mg_min(piece.room, tile->tensor_size[0] - column);
    if (tile->iterates) {
        uint64_t iteration_bytes = tile->size[0] * tile->size[1] * tile->size[2];
        piece.lds = (uint32_t)(done / iteration_bytes * tile->lds_step);
        done %= iteration_bytes;
    }
    piece.lds += (uint32_t)(tile->lds + done + done / tile->pad_interval * tile->pad_bytes);
    if (tile->pad_bytes)
        piece.room = mg_min(piece.room, tile->pad_interval - done % tile->pad_interval);
    for (unsigned n = 1; n < DIMENSIONS; n++) {
        uint64_t index = rest < tile->size[n] ? rest : rest % tile->size[n];
        rest = rest < tile->size[n] ? 0 : rest / tile->size[n];
        if (n == 1 && tile->gathers)
            index = tile->rows[index];
        piece.global += index * tile->stride[n];
        piece.is_within &= index < tile->tensor_size[n];
    }
    piece.is_past_tile = rest != 0;
    return piece;
}

static void deal(struct mg_wave *wave, const struct mg_tensor_plan *plan, const struct tile *tile)
{
    uint32_t *global = mg_step_register(wave, plan->global);
    uint64_t done = wave->tensor_bytes_done;
    for (unsigned lane = 0; lane < 32; lane++) {
        struct piece piece = piece_at(tile, done);
        if (piece.is_past_tile)
            break;
        enum mg_tensor_piece kind = piece.room >= MG_TENSOR_WIDE_BYTES ? MG_TENSOR_WIDE : MG_TENSOR_BYTE;
        global[lane] = (uint32_t)piece.global;
        global[MG_MAX_LANES + lane] = (uint32_t)(piece.global >> 32);
        mg_step_register(wave, plan->lds)[lane] = piece.lds;
        *mg_step_register(wave, plan->all[kind]) |= 1U << lane;
        *mg_step_register(wave, plan->within[kind]) |= (uint32_t)piece.is_within << lane;
        done += kind == MG_TENSOR_WIDE ? MG_TENSOR_WIDE_BYTES : 1;
    }
    wave->tensor_bytes_done = piece_at(tile, done).is_past_tile ? 0 : done;
}

const struct mg_step *mg_step_deal_tensor(struct mg_wave *wave, const struct mg_step *step)
{
    static const uint32_t absent[10];
    const struct mg_tensor_plan *plan = step->data;
    const uint32_t *groups[4];
    for (unsigned n = 0; n < MG_COUNT(groups); n++)
        groups[n] = plan->groups[n] == MG_SGPR_NULL ? absent : &wave->sgpr[plan->groups[n]];
    for (enum mg_tensor_piece kind = 0; kind < MG_TENSOR_PIECES; kind++)
        *mg_step_register(wave, plan->all[kind]) = *mg_step_register(wave, plan->within[kind]) = 0;
    *mg_step_register(wave, plan->arrives) = 0;
    if (!(groups[0][0] & IS_VALID))
        return mg_step_next(wave, step);
    struct tile tile = describe(groups);
    if (!plan->to_lds) /* A store takes no notice of padding. */
        tile.pad_bytes = 0;
    memset(mg_step_register(wave, plan->data), 0, (size_t)MG_TENSOR_WIDE_BYTES / 4 * MG_VGPR_BYTES);
    if (tile.size[0])
        deal(wave, plan, &tile);
    *mg_step_register(wave, plan->barrier) = (uint32_t)field(groups[1], 32, 16) * 8;
    *mg_step_register(wave, plan->arrives) = groups[1][0] & SIGNALS_BARRIER && !wave->tensor_bytes_done;
    return mg_step_next(wave, step);
}

const struct mg_step *mg_step_repeat_tensor(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_tensor_plan *plan = step->data;
    wave->pc = wave->tensor_bytes_done ? step->pc : plan->next_pc;
    return NULL;
}
