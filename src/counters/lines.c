/* A hash table of lines. It is exact, so no count depends on where memory was allocated. */
#include "counters/lines.h"

#include <stdlib.h>

#include "base/alloc.h"

enum {
    FIRST_SIZE = 256,
    MOST_LINES = 1 << 16, /* No L2 would keep more, so it starts afresh. */
};

static void grow(struct mg_lines *lines)
{
    MG_AUTO_FREE struct mg_line *old = lines->slots;
    size_t old_size = lines->size;
    lines->size = old_size ? 4 * old_size : FIRST_SIZE;
    lines->slots = mg_alloc(lines->size * sizeof *old);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].epoch == lines->epoch)
            *mg_lines_slot_for(lines, old[i].key) = old[i];
}

void mg_lines_reset(struct mg_lines *lines, uint32_t room, uint32_t waves)
{
    *lines =
        (struct mg_lines){lines->slots, lines->size, .epoch = lines->epoch + 1, .room = room, .waves = waves};
}

struct mg_line *mg_lines_add(struct mg_lines *lines, uint64_t key)
{
    if (lines->count == MOST_LINES)
        mg_lines_reset(lines, lines->room, lines->waves);
    if (2 * lines->count >= lines->size)
        grow(lines);
    struct mg_line *line = mg_lines_slot_for(lines, key);
    *line = (struct mg_line){key, .epoch = lines->epoch};
    lines->count++;
    return line;
}
