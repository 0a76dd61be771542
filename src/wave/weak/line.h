/* A cache line, and moving its bytes to and from memory that other threads and processes use. */
#pragma once

#include <stdint.h>

#define MG_LINE_BYTES 128U

/* One bit for each byte of a line. */
typedef unsigned __int128 mg_byte_mask;

#define MG_WHOLE_LINE (~(mg_byte_mask)0)

struct mg_line {
    mg_byte_mask valid, dirty; /* Dirty bytes are valid too. */
    uint8_t *memory;           /* Where the dirty bytes belong. */
    uint64_t address;          /* The same, as the GPU knows it. */
    uint8_t data[MG_LINE_BYTES];
};

/* `count` is not 0. */
static inline mg_byte_mask mg_line_mask(unsigned first, unsigned count)
{
    return MG_WHOLE_LINE >> (MG_LINE_BYTES - count) << first;
}

static inline unsigned mg_line_first_byte(mg_byte_mask bytes)
{
    return (uint64_t)bytes ? __builtin_ctzll((uint64_t)bytes) : 64 + __builtin_ctzll((uint64_t)(bytes >> 64));
}

/* These take the addresses of whole lines. Aligned pieces of up to 16 bytes move whole. Reads go down and
 * writes go up, so that a flag at the end of a line guards the data before it. */
void mg_line_read(uint8_t *to, const uint8_t *from, unsigned first, unsigned count);
void mg_line_write(uint8_t *to, const uint8_t *from, mg_byte_mask bytes);
