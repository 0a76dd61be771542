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

/* Adds a line that is not there, zeroed. */
struct mg_line *mg_lines_add(struct mg_lines *lines, uint64_t key);

static inline struct mg_line *mg_lines_slot_for(const struct mg_lines *lines, uint64_t key)
{
    for (size_t at = key * 0x9e3779b97f4a7c15 >> 40;; at++) {
        struct mg_line *slot = &lines->slots[at & (lines->size - 1)];
        if (slot->epoch != lines->epoch || slot->key == key)
            return slot;
    }
}

/* Finds a line, or adds it. The result is good until the next call. */
static inline struct mg_line *mg_lines_find(struct mg_lines *lines, uint64_t key)
{
    struct mg_line *line = lines->count ? mg_lines_slot_for(lines, key) : NULL;
    return line && line->epoch == lines->epoch ? line : mg_lines_add(lines, key);
}

/* Whether L1 still has a line that it once had, for a wave that has touched so many.
 *
 * Nothing leaves while all of the workgroup's lines fit. After that, each touch in between, of every wave,
 * has brought in a line as often as the workgroup's touches have so far. */
static inline bool mg_lines_is_cached(const struct mg_lines *lines, const struct mg_line *line,
                                      uint64_t touches)
{
    uint64_t between = touches > line->touch ? touches - line->touch : line->touch - touches;
    return lines->count <= lines->room || (unsigned __int128)(between * lines->waves) * lines->misses <=
                                              (unsigned __int128)lines->room * lines->touches;
}
