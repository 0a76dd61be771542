/* The cache lines that a workgroup has touched, and a model of which are still in L1.
 *
 * The emulator runs a workgroup's waves in turn, and a CU runs them side by side. So the age of a line is not
 * taken from the order here, but from how far each wave has come. */
#pragma once

#include "counters/moment.h"

struct mg_line {
    uint64_t key;
    uint32_t epoch;
    bool was_read;
    uint8_t written_pieces;  /* A bit for each MG_WRITE_REQUEST_BYTES. */
    uint8_t accessed_pieces; /* The same, for the last access. */
    uint64_t access;         /* That one's number in the workgroup. */
    uint64_t touch;          /* How many lines the last wave to touch it had touched by then. */
    struct mg_moment arrival;
};

struct mg_lines {
    struct mg_line *slots;
    size_t size, count;
    uint32_t epoch;
    uint64_t touches, misses;
    uint32_t room, waves; /* The workgroup's share of L1's lines, and its waves. */
};

/* Forgets all lines, for a new workgroup. */
void mg_lines_reset(struct mg_lines *lines, uint32_t room, uint32_t waves);

/* Finds a line, or adds it zeroed. The result is good until the next call. */
struct mg_line *mg_lines_find(struct mg_lines *lines, uint64_t key);

/* Whether L1 still has a line that it once had, for a wave that has touched so many. */
bool mg_lines_is_cached(const struct mg_lines *lines, const struct mg_line *line, uint64_t touches);
