/* The handlers of buffer loads and stores that convert between a data format and registers. */
#include "wave/buffer.h"
#include "wave/format.h"
#include "wave/memory.h"
#include "wave/scalar/scalar.h"

static struct mg_data_format format_of(struct mg_wave *wave, const struct mg_step *step)
{
    if (step->access.typed)
        return mg_format_of(step->access.format & 15, step->access.format >> 4, MG_SELECT_XYZW);
    struct mg_buffer buffer = mg_buffer_read(wave, step);
    return mg_format_of(buffer.data_format, buffer.number_format, buffer.selectors);
}

static bool load_lane(struct mg_wave *wave, const struct mg_step *step, const struct mg_data_format *format,
                      unsigned lane)
{
    mg_element element = 0;
    struct mg_place place = mg_memory_locate(wave, step, lane, format->bytes);
    bool is_in_range = place.bytes && place.bytes == format->bytes;
    if (is_in_range && !mg_memory_read(wave, step, lane, place, &element))
        return false;
    uint32_t values[4];
    mg_format_unpack(format, is_in_range ? &element : NULL, values);
    mg_format_write_registers(format, values, step->access.bytes, step->access.halves,
                              mg_step_register(wave, step->dst) + lane);
    return true;
}

static bool store_lane(struct mg_wave *wave, const struct mg_step *step, const struct mg_data_format *format,
                       unsigned lane)
{
    uint32_t values[4] = {0};
    mg_format_read_registers(format, mg_step_register(wave, step->dst) + lane, step->access.bytes,
                             step->access.halves, values);
    mg_element element = mg_format_pack(format, values);
    struct mg_place place = mg_memory_locate(wave, step, lane, format->bytes);
    return place.bytes != format->bytes || mg_memory_write(wave, step, lane, place, &element);
}

static const struct mg_step *each_lane(struct mg_wave *wave, const struct mg_step *step,
                                       bool (*move)(struct mg_wave *, const struct mg_step *,
                                                    const struct mg_data_format *, unsigned))
{
    struct mg_data_format format = format_of(wave, step);
    for (uint64_t lanes = mg_wave_exec(wave); lanes; lanes &= lanes - 1)
        if (!move(wave, step, &format, (unsigned)__builtin_ctzll(lanes)))
            return NULL;
    wave->progressed = true;
    return mg_step_next(wave, step);
}

const struct mg_step *mg_step_load_format(struct mg_wave *wave, const struct mg_step *step)
{
    return each_lane(wave, step, load_lane);
}

const struct mg_step *mg_step_store_format(struct mg_wave *wave, const struct mg_step *step)
{
    return each_lane(wave, step, store_lane);
}
