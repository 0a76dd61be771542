/* A hash table of lines. It is exact, so no count depends on where memory was allocated. */
#include "counters/lines.h"

#include <stdlib.h>

#include "base/alloc.h"

enum {
    FIRST_SIZE = 256,
    MOST_LINES = 1 << 16, /* No L2 would keep more, so it starts afresh. */
};

static struct mg_line *slot_for(const struct mg_lines *lines, uint64_t key)
{
    for (size_t at = key * 0x9e3779b97f4a7c15 >> 40;; at++) {
        struct mg_line *slot = &lines->slots[at & (lines->size - 1)];
        if (slot->epoch != lines->epoch || slot->key == key)
            return slot;
    }
}

static void grow(struct mg_lines *lines)
{
    MG_AUTO_FREE struct mg_line *old = lines->slots;
    size_t old_size = lines->size;
    lines->size = old_size ? 4 * old_size : FIRST_SIZE;
    lines->slots = mg_alloc(lines->size * sizeof *old);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].epoch == lines->epoch)
            *slot_for(lines, old[i].key) = old[i];
}

void mg_lines_reset(struct mg_lines *lines, uint32_t room, uint32_t waves)
{
    *lines =
        (struct mg_lines){lines->slots, lines->size, .epoch = lines->epoch + 1, .room = room, .waves = waves};
}

struct mg_line *mg_lines_find(struct mg_lines *lines, uint64_t key)
{
    if (lines->count == MOST_LINES)
        mg_lines_reset(lines, lines->room, lines->waves);
    if (2 * lines->count >= lines->size)
        grow(lines);
    struct mg_line *line = slot_for(lines, key);
    if (line->epoch != lines->epoch) {
        *line = (struct mg_line){key, .epoch = lines->epoch};
        lines->count++;
    }
    return line;
}

/* Nothing leaves while all of the workgroup's lines fit. After that, each touch in between, of every wave,
 * has brought in a line as often as the workgroup's touches have so far. */
bool mg_lines_is_cached(const struct mg_lines *lines, const struct mg_line *line, uint64_t touches)
{
    uint64_t between = touches > line->touch ? touches - line->touch : line->touch - touches;
    return lines->count <= lines->room || (double)between * lines->waves * (double)lines->misses <=
                                              (double)lines->room * (double)lines->touches;
}
