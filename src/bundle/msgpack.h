/* Reads the maps, arrays and strings of MessagePack in place, and skips the rest. It may be damaged. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes that are still to be read. Damage empties it, so that nothing more is found. */
struct mg_msgpack {
    const uint8_t *bytes;
    size_t size;
};

struct mg_msgpack_string {
    const char *text; /* No NUL ends it. */
    size_t length;
};

/* Each reads the next value. One of another type is skipped, and counts as empty. A map's pairs and an
 * array's elements follow it as further values. */
size_t mg_msgpack_map(struct mg_msgpack *reader);
size_t mg_msgpack_array(struct mg_msgpack *reader);
struct mg_msgpack_string mg_msgpack_string(struct mg_msgpack *reader);
void mg_msgpack_skip(struct mg_msgpack *reader);

/* A reader at the value of a key, or an empty one. */
struct mg_msgpack mg_msgpack_find(struct mg_msgpack map, const char *key);
