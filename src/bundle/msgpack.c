/* Reads MessagePack. */
#include "bundle/msgpack.h"

#include <string.h>

enum type {
    OTHER,
    STRING,
    ARRAY,
    MAP,
};

/* A value starts with one of these bytes, unless its first byte holds its length or the value itself. */
#define FIRST_FORMAT 0xc0
static const struct format {
    enum type type;
    uint8_t length_bytes; /* Of the big-endian length that comes next. */
    uint8_t fixed_bytes;  /* Of content that the length does not count. */
} formats[32] = {
#define FORMAT(byte) [(byte)-FIRST_FORMAT]
    FORMAT(0xc4) = {.length_bytes = 1}, /* bin */
    FORMAT(0xc5) = {.length_bytes = 2},
    FORMAT(0xc6) = {.length_bytes = 4},
    FORMAT(0xc7) = {.length_bytes = 1, .fixed_bytes = 1}, /* ext */
    FORMAT(0xc8) = {.length_bytes = 2, .fixed_bytes = 1},
    FORMAT(0xc9) = {.length_bytes = 4, .fixed_bytes = 1},
    FORMAT(0xca) = {.fixed_bytes = 4}, /* float */
    FORMAT(0xcb) = {.fixed_bytes = 8},
    FORMAT(0xcc) = {.fixed_bytes = 1}, /* uint */
    FORMAT(0xcd) = {.fixed_bytes = 2},
    FORMAT(0xce) = {.fixed_bytes = 4},
    FORMAT(0xcf) = {.fixed_bytes = 8},
    FORMAT(0xd0) = {.fixed_bytes = 1}, /* int */
    FORMAT(0xd1) = {.fixed_bytes = 2},
    FORMAT(0xd2) = {.fixed_bytes = 4},
    FORMAT(0xd3) = {.fixed_bytes = 8},
    FORMAT(0xd4) = {.fixed_bytes = 2}, /* fixext */
    FORMAT(0xd5) = {.fixed_bytes = 3},
    FORMAT(0xd6) = {.fixed_bytes = 5},
    FORMAT(0xd7) = {.fixed_bytes = 9},
    FORMAT(0xd8) = {.fixed_bytes = 17},
    FORMAT(0xd9) = {STRING, .length_bytes = 1},
    FORMAT(0xda) = {STRING, .length_bytes = 2},
    FORMAT(0xdb) = {STRING, .length_bytes = 4},
    FORMAT(0xdc) = {ARRAY, .length_bytes = 2},
    FORMAT(0xdd) = {ARRAY, .length_bytes = 4},
    FORMAT(0xde) = {MAP, .length_bytes = 2},
    FORMAT(0xdf) = {MAP, .length_bytes = 4},
};

struct value {
    enum type type;
    size_t length; /* In bytes, elements or pairs. */
    const uint8_t *content;
};

static uint8_t take_byte(struct mg_msgpack *reader)
{
    if (!reader->size)
        return 0;
    reader->size--;
    return *reader->bytes++;
}

/* Moves past a value, or into it if it is an array or a map. */
static struct value take_value(struct mg_msgpack *reader)
{
    uint8_t first = take_byte(reader);
    struct value value = {0};
    if (first >> 4 == 0x8) {
        value = (struct value){MAP, .length = first & 15};
    } else if (first >> 4 == 0x9) {
        value = (struct value){ARRAY, .length = first & 15};
    } else if (first >> 5 == 0x5) {
        value = (struct value){STRING, .length = first & 31};
    } else if (first >> 5 == FIRST_FORMAT >> 5) {
        const struct format *format = &formats[first - FIRST_FORMAT];
        for (unsigned i = 0; i < format->length_bytes; i++)
            value.length = value.length << 8 | take_byte(reader);
        value = (struct value){format->type, .length = value.length + format->fixed_bytes};
    }
    /* An element takes at least a byte, so this also bounds every loop over elements. */
    if (value.length > reader->size) {
        reader->size = 0;
        return (struct value){0};
    }
    value.content = reader->bytes;
    if (value.length && value.type != ARRAY && value.type != MAP) {
        reader->bytes += value.length;
        reader->size -= value.length;
    }
    return value;
}

static size_t values_inside(struct value value)
{
    return value.type == MAP ? 2 * value.length : value.type == ARRAY ? value.length : 0;
}

static void skip_values(struct mg_msgpack *reader, size_t count)
{
    for (; count && reader->size; count--)
        count += values_inside(take_value(reader));
}

static struct value take_value_of_type(struct mg_msgpack *reader, enum type type)
{
    struct value value = take_value(reader);
    if (value.type == type)
        return value;
    skip_values(reader, values_inside(value));
    return (struct value){.content = (const uint8_t *)""};
}

size_t mg_msgpack_map(struct mg_msgpack *reader)
{
    return take_value_of_type(reader, MAP).length;
}

size_t mg_msgpack_array(struct mg_msgpack *reader)
{
    return take_value_of_type(reader, ARRAY).length;
}

struct mg_msgpack_string mg_msgpack_string(struct mg_msgpack *reader)
{
    struct value value = take_value_of_type(reader, STRING);
    return (struct mg_msgpack_string){(const char *)value.content, value.length};
}

void mg_msgpack_skip(struct mg_msgpack *reader)
{
    skip_values(reader, 1);
}

struct mg_msgpack mg_msgpack_find(struct mg_msgpack map, const char *key)
{
    for (size_t pairs = mg_msgpack_map(&map); pairs; pairs--) {
        struct mg_msgpack_string found = mg_msgpack_string(&map);
        if (found.length == strlen(key) && memcmp(found.text, key, found.length) == 0)
            return map;
        mg_msgpack_skip(&map);
    }
    return (struct mg_msgpack){0};
}
