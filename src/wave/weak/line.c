/* Copies parts of lines. */
#include "wave/weak/line.h"

#include <stdatomic.h>
#include <string.h>

enum {
    WIDEST_PIECE = 16
};

/* The longest aligned piece that starts or ends at `edge`. */
static unsigned piece_at(unsigned edge, unsigned most)
{
    unsigned piece = 1U << __builtin_ctz(edge | WIDEST_PIECE);
    while (piece > most)
        piece /= 2;
    return piece;
}

static inline void move_piece(uint8_t *to, const uint8_t *from, unsigned bytes)
{
    if (bytes == 16)
        memcpy(to, from, 16);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else
        *to = *from;
    atomic_signal_fence(memory_order_seq_cst);
}

void mg_line_read(uint8_t *to, const uint8_t *from, unsigned first, unsigned count)
{
    while (count) {
        unsigned piece = piece_at(first + count, count);
        count -= piece;
        move_piece(to + first + count, from + first + count, piece);
    }
}

void mg_line_write(uint8_t *to, const uint8_t *from, mg_byte_mask bytes)
{
    while (bytes) {
        unsigned at = mg_line_first_byte(bytes);
        mg_byte_mask after_run = bytes + ((mg_byte_mask)1 << at);
        unsigned end = after_run ? mg_line_first_byte(after_run) : MG_LINE_BYTES;
        bytes &= after_run;
        for (unsigned piece; at < end; at += piece) {
            piece = piece_at(at, end - at);
            move_piece(to + at, from + at, piece);
        }
    }
}
