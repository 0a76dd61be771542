/* The handlers of those DS instructions that work lane by lane and are no plain access or atomic. */
#include <string.h>

#include "wave/memory.h"
#include "wave/scalar/scalar.h"

static bool is_active(const struct mg_wave *wave, unsigned lane)
{
    return mg_wave_exec(wave) >> lane & 1;
}

static void write_active(struct mg_wave *wave, uint32_t to, const uint32_t values[MG_MAX_LANES])
{
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
        if (is_active(wave, lane))
            mg_step_register(wave, to)[lane] = values[lane];
}

/* Each lane sends its data, in sdst, to the lane that it addresses. The highest sender wins. */
static const struct mg_step *ds_permute_b32(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t received[MG_MAX_LANES] = {0}, bits = mg_wave_permuted_bits(wave);
    const uint32_t *addresses = mg_step_register(wave, step->src[0]),
                   *data = mg_step_register(wave, step->sdst);
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
        if (is_active(wave, lane))
            received[((addresses[lane] + (uint32_t)step->offset) / 4 & bits) | (lane & ~bits)] = data[lane];
    write_active(wave, step->dst, received);
    return mg_step_next(wave, step);
}

/* Moves the counter at (M0 & control) + offset by the number of active lanes, which all get its old value. */
static const struct mg_step *count_lanes(struct mg_wave *wave, const struct mg_step *step, int direction)
{
    uint32_t old[MG_MAX_LANES] = {0},
             address = (wave->sgpr[MG_SGPR_M0] & step->control) + (uint32_t)step->offset;
    if (address + 4 <= wave->lds_size) {
        memcpy(&old[0], wave->lds + address, 4);
        uint32_t moved = old[0] + (uint32_t)(direction * __builtin_popcountll(mg_wave_exec(wave)));
        memcpy(wave->lds + address, &moved, 4);
    }
    for (unsigned lane = 1; lane < MG_MAX_LANES; lane++)
        old[lane] = old[0];
    write_active(wave, step->dst, old);
    return mg_step_next(wave, step);
}

static const struct mg_step *ds_append(struct mg_wave *wave, const struct mg_step *step)
{
    return count_lanes(wave, step, 1);
}

static const struct mg_step *ds_consume(struct mg_wave *wave, const struct mg_step *step)
{
    return count_lanes(wave, step, -1);
}

/* Exchanges each dword whose new value has its top bit set, and stores it without that bit. */
static const struct mg_step *ds_condxchg32_rtn_b64(struct mg_wave *wave, const struct mg_step *step)
{
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++) {
        if (!is_active(wave, lane))
            continue;
        uint32_t address = (mg_step_register(wave, step->src[0])[lane] + (uint32_t)step->offset) & 0xfff8;
        uint64_t data = mg_memory_vector_pair(wave, step->sdst, lane);
        for (unsigned dword = 0; dword < 2; dword++, address += 4, data >>= 32) {
            uint32_t old = 0, stored = data & INT32_MAX;
            if (address + 4 <= wave->lds_size) {
                memcpy(&old, wave->lds + address, 4);
                memcpy(wave->lds + address, stored != (uint32_t)data ? &stored : &old, 4);
            }
            mg_step_register(wave, step->dst)[dword * MG_MAX_LANES + lane] = old;
        }
    }
    return mg_step_next(wave, step);
}

/* The second half of a transposing read: src[0] holds what each lane loaded. Sixteen lanes hold a matrix of
 * `count` rows and 16 columns, row by row, and each of them gets one column. */
static inline const struct mg_step *transpose(struct mg_wave *wave, const struct mg_step *step,
                                              unsigned width, unsigned count)
{
    const uint32_t *loaded = mg_step_register(wave, step->src[0]);
    uint32_t result[4][MG_MAX_LANES] = {0};
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++) {
        unsigned from_bit = lane % count * width;
#pragma GCC unroll 16
        for (unsigned n = 0; n < count; n++) {
            unsigned source = (lane & ~15U) + (16 * n + lane % 16) / count;
            const uint32_t *word = &loaded[from_bit / 32 * MG_MAX_LANES + source];
            uint64_t pair = word[0] | (32 % width ? (uint64_t)word[MG_MAX_LANES] << 32 : 0);
            uint64_t placed = mg_bits(pair >> from_bit % 32, width - 1, 0) << n * width % 32;
            result[n * width / 32][lane] |= (uint32_t)placed;
            result[n * width / 32 + 1][lane] |= (uint32_t)(placed >> 32);
        }
    }
    for (unsigned dword = 0; dword < width * count / 32; dword++)
        write_active(wave, step->dst + dword * MG_VGPR_BYTES, result[dword]);
    return mg_step_next(wave, step);
}

static const struct mg_step *ds_read_b64_tr_b16(struct mg_wave *wave, const struct mg_step *step)
{
    return transpose(wave, step, 16, 4);
}

static const struct mg_step *ds_read_b64_tr_b8(struct mg_wave *wave, const struct mg_step *step)
{
    return transpose(wave, step, 8, 8);
}

static const struct mg_step *ds_read_b96_tr_b6(struct mg_wave *wave, const struct mg_step *step)
{
    return transpose(wave, step, 6, 16);
}

static const struct mg_step *ds_read_b64_tr_b4(struct mg_wave *wave, const struct mg_step *step)
{
    return transpose(wave, step, 4, 16);
}

const struct mg_step *mg_step_wave_sync(struct mg_wave *wave, const struct mg_step *step)
{
    uint64_t exec = mg_wave_exec(wave);
    wave->gws.resource = (mg_bits(wave->sgpr[MG_SGPR_M0], 21, 16) + (uint32_t)step->offset) % 64;
    wave->gws.value = mg_step_register(wave, step->sdst)[exec ? __builtin_ctzll(exec) : 0];
    return mg_step_next(wave, step);
}

void mg_wave_bind_lds(struct mg_backend *backend)
{
    backend->ops[MG_OP_ds_permute_b32] = ds_permute_b32;
    backend->ops[MG_OP_ds_append] = ds_append;
    backend->ops[MG_OP_ds_consume] = ds_consume;
    backend->ops[MG_OP_ds_condxchg32_rtn_b64] = ds_condxchg32_rtn_b64;
    backend->ops[MG_OP_ds_read_b64_tr_b16] = ds_read_b64_tr_b16;
    backend->ops[MG_OP_ds_read_b64_tr_b8] = ds_read_b64_tr_b8;
    backend->ops[MG_OP_ds_read_b96_tr_b6] = ds_read_b96_tr_b6;
    backend->ops[MG_OP_ds_read_b64_tr_b4] = ds_read_b64_tr_b4;
}
