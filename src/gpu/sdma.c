/* SDMA packets: copies, fills, and the fences, polls and atomics that order them. */
#include "gpu/sdma.h"

#include <string.h>

#include "base/clock.h"
#include "check/copies.h"
#include "check/settings.h"
#include "gpu/access.h"
#include "gpu/caches.h"
#include "gpu/device.h"
#include "gpu/queue.h"
#include "gpu/uncached_copy.h"
#include "wave/tlb.h"

enum opcode {
    NOP = 0,
    COPY = 1,
    WRITE = 2,
    INDIRECT = 4,
    FENCE = 5,
    TRAP = 6,
    POLL_REGMEM = 8,
    ATOMIC = 10,
    CONSTANT_FILL = 11,
    TIMESTAMP = 13,
    CACHE_REQUEST = 17,
};

enum sub_opcode {
    COPY_LINEAR = 0,
    COPY_SUB_WINDOW = 4,
    COPY_SWAP = 9,
    COPY_MULTICAST = 10,
    COPY_LARGE_SUB_WINDOW = 36,
    FENCE_64 = 2,
    POLL_64 = 5,
    TIMESTAMP_GET = 1,
    TIMESTAMP_GET_GLOBAL = 2,
    CACHE_REQUEST_USER = 1,
};

/* Bits in the header of a copy. The first two say that the packet has only the address of that address. */
#define INDIRECT_SOURCE (1U << 20)
#define INDIRECT_DESTINATION (1U << 21)
#define BROADCAST (1U << 27)
#define WAITS (1U << 30)
#define SIGNALS (1U << 31)

enum {
    MAX_FIXED_DWORDS = 20,
    FIRST_DESTINATION_DWORD = 5,
    WAIT_DWORDS = 7,
    SIGNAL_DWORDS = 5,
    FIRST_VERSION_WITH_WIDE_WINDOWS = 7 << 16,

    /* A large packet is done in pieces, between which the worker can turn to other queues. */
    PIECE_SIZE = 1 << 20,
    MIN_STREAMED_SIZE = 3 << 20, /* ROCr cuts a large copy into packets of just under 4 MiB. */
    BYTES_PER_INSTRUCTION = 32,
    PACKET_COST = 10,

    /* Below this, writing zeros costs less than a system call and faulting the pages in again. */
    MIN_DISCARD_SIZE = 64 << 10,
};

/* Each returns false while the packet is not finished. */
typedef bool handler(struct mg_worker *worker, const uint32_t *packet);

/* That of gfx1250. */
static bool has_sdma_7_1(const struct mg_worker *worker)
{
    return worker->queue->gpu->profile->sdma_version >= (7 << 16 | 1 << 8);
}

static uint64_t peek_pair(struct mg_worker *worker, uint64_t index)
{
    return mg_stream_peek(worker, index) | (uint64_t)mg_stream_peek(worker, index + 1) << 32;
}

static void account(struct mg_worker *worker, uint64_t size)
{
    worker->queue->bytes_done += size;
    worker->budget -= (int64_t)(size / BYTES_PER_INSTRUCTION) + 1;
    if (MG_UNLIKELY(worker->queue->traced_copy))
        mg_tracing_advance_copy(worker->queue, size);
}

static void check_bounds(const struct mg_worker *worker, uint64_t address, uint64_t size, bool writes)
{
    if (MG_UNLIKELY(mg_check_enabled() & MG_CHECK_MEMORY))
        mg_copies_check_packet(worker->queue->gpu->index, address, size, writes);
}

static void check_races(const struct mg_worker *worker, uint64_t address, uint64_t size, bool writes)
{
    if (MG_UNLIKELY(worker->queue->race))
        mg_race_copy(worker->queue->race, mg_tlb_find(worker->tlb, address), address, size, writes);
}

/* Copies some of the bytes, and returns how many. */
static uint64_t copy_piece(struct mg_worker *worker, uint64_t to, uint64_t from, uint64_t size)
{
    bool is_large = worker->queue->bytes_done + size >= MIN_STREAMED_SIZE;
    if (MG_UNLIKELY(mg_journal_is_open) && !worker->queue->bytes_done)
        mg_tracing_begin_copy(worker->queue, to, &from);
    check_bounds(worker, from, size, false);
    check_bounds(worker, to, size, true);
    size = mg_min(size, PIECE_SIZE);
    const void *source = mg_access_span(worker, from, MG_READ, &size);
    void *destination = mg_access_span(worker, to, MG_WRITE, &size);
    check_races(worker, from, size, false);
    check_races(worker, to, size, true);
    if (is_large && size >= MG_PAGE_SIZE)
        mg_uncached_copy(destination, source, size);
    else
        memmove(destination, source, size);
    return size;
}

static unsigned destination_count(const uint32_t *packet)
{
    if (mg_bits(packet[0], 15, 8) == COPY_MULTICAST)
        return mg_bits(packet[2], 9, 0) + 1;
    return packet[0] & BROADCAST ? 2 : 1;
}

static bool copy_linear(struct mg_worker *worker, const uint32_t *packet)
{
    const uint64_t *done = &worker->queue->bytes_done;
    uint64_t size = mg_bits(packet[1], 29, 0) + 1, total = size * destination_count(packet);
    uint64_t first = FIRST_DESTINATION_DWORD + (packet[0] & WAITS ? WAIT_DWORDS : 0);
    uint64_t from = mg_dword_pair(&packet[3]);
    if (packet[0] & INDIRECT_SOURCE && has_sdma_7_1(worker))
        from = mg_access_load(worker, from, 8);
    while (*done < total && worker->budget > 0) {
        uint64_t to = peek_pair(worker, first + *done / size * 2), offset = *done % size;
        if (packet[0] & INDIRECT_DESTINATION && has_sdma_7_1(worker))
            to = mg_access_load(worker, to, 8);
        account(worker, copy_piece(worker, to + offset, from + offset, size - offset));
    }
    return *done == total;
}

/* Exchanges some of the bytes, and returns how many. */
static uint64_t swap_piece(struct mg_worker *worker, uint64_t a, uint64_t b, uint64_t size)
{
    uint8_t saved[MG_PAGE_SIZE];
    if (MG_UNLIKELY(mg_journal_is_open) && !worker->queue->bytes_done)
        mg_tracing_begin_copy(worker->queue, b, &a);
    check_bounds(worker, a, size, true);
    check_bounds(worker, b, size, true);
    size = mg_min(size, sizeof saved);
    void *host_a = mg_access_span(worker, a, MG_WRITE, &size);
    void *host_b = mg_access_span(worker, b, MG_WRITE, &size);
    check_races(worker, a, size, true);
    check_races(worker, b, size, true);
    memcpy(saved, host_a, size);
    memmove(host_a, host_b, size);
    memcpy(host_b, saved, size);
    return size;
}

static bool copy_swap(struct mg_worker *worker, const uint32_t *packet)
{
    const uint64_t *done = &worker->queue->bytes_done;
    uint64_t size = mg_bits(packet[1], 29, 0) + 1;
    uint64_t alignment = has_sdma_7_1(worker) ? 32 : 64;
    uint64_t a = mg_dword_pair(&packet[3]) & -alignment, b = mg_dword_pair(&packet[5]) & -alignment;
    while (*done < size && worker->budget > 0)
        account(worker, swap_piece(worker, a + *done, b + *done, size - *done));
    return *done == size;
}

/* One side of a sub-window copy, in bytes. */
struct window {
    uint64_t corner, pitch, slice_pitch;
};

static struct window window_at(uint64_t base, uint64_t x, uint64_t y, uint64_t z, uint64_t pitch,
                               uint64_t slice_pitch)
{
    return (struct window){
        .corner = base + x + y * pitch + z * slice_pitch,
        .pitch = pitch,
        .slice_pitch = slice_pitch,
    };
}

static bool copy_window(struct mg_worker *worker, struct window to, struct window from, uint64_t width,
                        uint64_t height, uint64_t depth)
{
    const uint64_t *done = &worker->queue->bytes_done;
    for (;;) {
        uint64_t x = *done % width;
        uint64_t y = *done / width % height;
        uint64_t z = *done / width / height;
        if (z == depth || worker->budget <= 0)
            return z == depth;
        account(worker, copy_piece(worker, to.corner + x + y * to.pitch + z * to.slice_pitch,
                                   from.corner + x + y * from.pitch + z * from.slice_pitch, width - x));
    }
}

/* The widths of the fields of a sub-window. A pitch takes the top of the dword that has z. */
struct window_bits {
    unsigned xy, z, pitch, slice_pitch;
};

/* From five dwords, which count elements. */
static struct window small_window(const uint32_t *side, struct window_bits bits, unsigned element_shift)
{
    return window_at(mg_dword_pair(side), mg_bits(side[2], bits.xy - 1, 0) << element_shift,
                     mg_bits(side[2], bits.xy + 15, 16), mg_bits(side[3], bits.z - 1, 0),
                     (mg_bits(side[3], 31, 32 - bits.pitch) + 1) << element_shift,
                     (mg_bits(side[4], bits.slice_pitch - 1, 0) + 1) << element_shift);
}

static bool copy_sub_window(struct mg_worker *worker, const uint32_t *packet)
{
    struct window_bits bits = {.xy = 14, .z = 11, .pitch = 19, .slice_pitch = 28};
    if (worker->queue->gpu->profile->sdma_version >= FIRST_VERSION_WITH_WIDE_WINDOWS)
        bits = (struct window_bits){.xy = 16, .z = 14, .pitch = 16, .slice_pitch = 32};
    unsigned element_shift = mg_bits(packet[0], 31, 29);
    return copy_window(worker, small_window(&packet[6], bits, element_shift),
                       small_window(&packet[1], bits, element_shift),
                       (mg_bits(packet[11], bits.xy - 1, 0) + 1) << element_shift,
                       mg_bits(packet[11], bits.xy + 15, 16) + 1, mg_bits(packet[12], bits.z - 1, 0) + 1);
}

/* From eight dwords, which count bytes. */
static struct window large_window(const uint32_t *side)
{
    return window_at(mg_dword_pair(side), side[2], side[3], side[4], side[5] + 1ULL,
                     mg_bits(mg_dword_pair(&side[6]), 47, 0) + 1);
}

static bool copy_large_sub_window(struct mg_worker *worker, const uint32_t *packet)
{
    return copy_window(worker, large_window(&packet[9]), large_window(&packet[1]), packet[17] + 1ULL,
                       packet[18] + 1ULL, packet[19] + 1ULL);
}

/* Fills some of the bytes, and returns how many. Byte i gets byte i % 4 of the pattern. */
static uint64_t fill_piece(struct mg_worker *worker, uint64_t to, uint32_t pattern, uint64_t size)
{
    const struct mg_gpu *gpu = worker->queue->gpu;
    if (MG_UNLIKELY(mg_journal_is_open) && !worker->queue->bytes_done)
        mg_tracing_begin_copy(worker->queue, to, NULL);
    check_bounds(worker, to, size, true);
    size = mg_min(size, PIECE_SIZE);
    uint8_t *host = mg_access_span(worker, to, MG_WRITE, &size);
    check_races(worker, to, size, true);
    if (pattern == 0 && size >= MIN_DISCARD_SIZE && gpu->callbacks->discard_pages) {
        uint64_t whole_pages = size / MG_PAGE_SIZE * MG_PAGE_SIZE;
        if (to % MG_PAGE_SIZE != 0)
            size = MG_PAGE_SIZE - to % MG_PAGE_SIZE;
        else if (gpu->callbacks->discard_pages(gpu->driver, host, whole_pages))
            return whole_pages;
    }
    uint64_t filled = mg_min(size, sizeof pattern);
    memcpy(host, &pattern, filled);
    for (; filled < size; filled *= 2)
        memcpy(host + filled, host, mg_min(filled, size - filled));
    return size;
}

static bool constant_fill(struct mg_worker *worker, const uint32_t *packet)
{
    enum {
        FILL_BYTES = 0
    };
    const uint64_t *done = &worker->queue->bytes_done;
    bool bytes = mg_bits(packet[0], 31, 30) == FILL_BYTES;
    uint32_t pattern = bytes ? (packet[3] & 0xff) * 0x01010101U : packet[3];
    uint64_t size = mg_round_up(mg_bits(packet[4], 29, 0) + 1, bytes ? 1 : 4);
    uint64_t to = mg_dword_pair(&packet[1]) & (bytes ? ~0ULL : ~3ULL);
    while (*done < size && worker->budget > 0)
        account(worker, fill_piece(worker, to + *done, pattern, size - *done));
    return *done == size;
}

static uint64_t inline_dwords(const uint32_t *packet)
{
    return mg_bits(packet[3], 19, 0) + 1;
}

static bool write_inline(struct mg_worker *worker, const uint32_t *packet)
{
    for (uint64_t i = 0; i < inline_dwords(packet); i++) {
        mg_access_note_signal(worker, mg_dword_pair(&packet[1]) + i * 4);
        mg_access_store(worker, mg_dword_pair(&packet[1]) + i * 4, 4, mg_stream_peek(worker, 4 + i));
    }
    return true;
}

static bool fence(struct mg_worker *worker, const uint32_t *packet)
{
    mg_access_note_signal(worker, mg_dword_pair(&packet[1]));
    mg_access_store(worker, mg_dword_pair(&packet[1]), 4, packet[3]);
    return true;
}

static bool fence_64(struct mg_worker *worker, const uint32_t *packet)
{
    mg_access_note_signal(worker, mg_dword_pair(&packet[1]));
    mg_access_store(worker, mg_dword_pair(&packet[1]), 8, mg_dword_pair(&packet[3]));
    return true;
}

static bool cache_request(struct mg_worker *worker, MG_UNUSED const uint32_t *packet)
{
    mg_caches_fence(worker->queue->gpu);
    return true;
}

static bool trap(struct mg_worker *worker, const uint32_t *packet)
{
    mg_access_interrupt(worker, packet[1], 28);
    return true;
}

/* A queue can poll a register only to flush the host data path, which has nothing to flush here. A poll of
 * memory waits for as long as it takes, since the time-out that it may carry assumes a real GPU's speed. */
static bool poll(struct mg_worker *worker, const uint32_t *packet)
{
    bool in_memory = mg_bits(packet[0], 31, 31);
    return !in_memory || mg_access_poll(worker, mg_dword_pair(&packet[1]), 4, packet[4],
                                        mg_bits(packet[0], 30, 28), packet[3]);
}

static bool poll_64(struct mg_worker *worker, const uint32_t *packet)
{
    return mg_access_poll(worker, mg_dword_pair(&packet[1]), 8, mg_dword_pair(&packet[5]),
                          mg_bits(packet[0], 30, 28), mg_dword_pair(&packet[3]));
}

static bool atomic(struct mg_worker *worker, const uint32_t *packet)
{
    bool loops_until_equal = mg_bits(packet[0], 16, 16);
    mg_access_note_signal(worker, mg_dword_pair(&packet[1]));
    return mg_access_atomic(worker, mg_bits(packet[0], 31, 25), mg_dword_pair(&packet[1]),
                            mg_dword_pair(&packet[3]), mg_dword_pair(&packet[5])) ||
           !loops_until_equal;
}

static bool timestamp(struct mg_worker *worker, const uint32_t *packet)
{
    mg_access_store(worker, mg_dword_pair(&packet[1]), 8, mg_clock_gpu_ticks());
    return true;
}

struct form {
    uint8_t opcode, sub_opcode;
    uint8_t dwords; /* Without any variable part. */
    handler *run;   /* NULL where moving on is all there is to do. */
};

static const struct form forms[] = {
    {NOP, 0, 1, NULL},
    {COPY, COPY_LINEAR, 7, copy_linear},
    {COPY, COPY_SUB_WINDOW, 13, copy_sub_window},
    {COPY, COPY_SWAP, 7, copy_swap},
    {COPY, COPY_LARGE_SUB_WINDOW, 20, copy_large_sub_window},
    {WRITE, 0, 4, write_inline},
    {INDIRECT, 0, 6, NULL},
    {FENCE, 0, 4, fence},
    {TRAP, 0, 2, trap},
    {POLL_REGMEM, 0, 6, poll},
    {ATOMIC, 0, 8, atomic},
    {CONSTANT_FILL, 0, 5, constant_fill},
    {TIMESTAMP, TIMESTAMP_GET, 3, timestamp},
    {TIMESTAMP, TIMESTAMP_GET_GLOBAL, 3, timestamp},
    {CACHE_REQUEST, CACHE_REQUEST_USER, 5, cache_request},
};

static const struct form forms_from_7_1[] = {
    {COPY, COPY_MULTICAST, 7, copy_linear},
    {FENCE, FENCE_64, 5, fence_64},
    {POLL_REGMEM, POLL_64, 8, poll_64},
    {CACHE_REQUEST, CACHE_REQUEST_USER, 6, cache_request},
};

static const struct form *search_forms(const struct form *form, size_t count, uint32_t header)
{
    for (; count; count--, form++)
        if (form->opcode == mg_bits(header, 7, 0) && form->sub_opcode == mg_bits(header, 15, 8))
            return form;
    return NULL;
}

static const struct form *find_form(struct mg_worker *worker, uint32_t header)
{
    const struct form *form =
        has_sdma_7_1(worker) ? search_forms(forms_from_7_1, MG_COUNT(forms_from_7_1), header) : NULL;
    if (!form && !(form = search_forms(forms, MG_COUNT(forms), header)))
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED,
                        "the SDMA packet with opcode %u and sub-opcode %u is not implemented", header & 0xff,
                        header >> 8 & 0xff);
    return form;
}

/* Which of WAITS and SIGNALS a packet has. rocSHMEM can build a copy that signals for gfx950, whose engine
 * would take it for a plain copy from address 0. */
static uint32_t options_of(struct mg_worker *worker, const struct form *form, uint32_t header)
{
    uint32_t options = form->run == copy_linear || form->run == copy_swap ? header & (WAITS | SIGNALS) : 0;
    uint32_t version = worker->queue->gpu->profile->sdma_version;
    if (options && !has_sdma_7_1(worker))
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED,
                        "a copy that waits or signals needs SDMA 7.1, and this GPU has %u.%u: "
                        "use separate poll and atomic packets",
                        version >> 16, version >> 8 & 0xff);
    return options;
}

static uint64_t variable_dwords(const struct form *form, const uint32_t *packet)
{
    if (form->run == copy_linear)
        return UINT64_C(2) * (destination_count(packet) - 1);
    return form->opcode == NOP     ? mg_bits(packet[0], 29, 16)
           : form->opcode == WRITE ? inline_dwords(packet)
                                   : 0;
}

/* A wait lies between a copy's header and its own dwords. */
static bool pass_wait(struct mg_worker *worker)
{
    return worker->queue->bytes_done || mg_access_poll(worker, peek_pair(worker, 2), 8, peek_pair(worker, 6),
                                                       mg_stream_peek(worker, 1) & 7, peek_pair(worker, 4));
}

static void send_signal(struct mg_worker *worker, uint64_t first)
{
    uint64_t address = peek_pair(worker, first + 1);
    mg_access_note_signal(worker, address);
    mg_access_atomic(worker, mg_bits(mg_stream_peek(worker, first), 6, 0), address,
                     peek_pair(worker, first + 3), 0);
}

/* Returns whether it finished a packet. */
static bool run_next(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    uint32_t packet[MAX_FIXED_DWORDS] = {mg_stream_peek(worker, 0)};
    const struct form *form = find_form(worker, packet[0]);
    uint32_t options = options_of(worker, form, packet[0]);
    uint64_t wait_dwords = options & WAITS ? WAIT_DWORDS : 0, length = form->dwords + wait_dwords;
    if (!mg_stream_holds(worker, length))
        return false;
    for (uint64_t i = 1; i < form->dwords; i++)
        packet[i] = mg_stream_peek(worker, wait_dwords + i);
    length += variable_dwords(form, packet) + (options & SIGNALS ? SIGNAL_DWORDS : 0);
    if (!mg_stream_holds(worker, length))
        return false;
    if (MG_UNLIKELY(queue->race))
        mg_race_begin_packet(queue->race, queue->stream.read * 4, false);
    if ((options & WAITS && !pass_wait(worker)) || (form->run && !form->run(worker, packet)))
        return false;
    if (options & SIGNALS)
        send_signal(worker, length - SIGNAL_DWORDS);

    if (MG_UNLIKELY(queue->traced_copy))
        mg_tracing_end_packet(queue, queue->bytes_done > 0);
    queue->bytes_done = 0;
    mg_stream_advance(worker, length, mg_dword_pair(&packet[1]),
                      form->opcode == INDIRECT ? mg_bits(packet[3], 19, 0) : 0);
    if (MG_UNLIKELY(queue->race)) /* A kernel that submits copies may wait for them by the read pointer. */
        mg_race_signal_kernels(queue->race, mg_tlb_find(worker->tlb, queue->read_pointer),
                               queue->read_pointer);
    if (queue->stream.depth == 0)
        mg_access_store(worker, queue->read_pointer, 8, queue->stream.read * 4);
    worker->budget -= PACKET_COST;
    return true;
}

/* The doorbell and the read pointer count bytes. */
bool mg_sdma_process(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    uint64_t doorbell = mg_queue_read_doorbell(queue);
    if (queue->race && doorbell != queue->last_doorbell)
        mg_race_see_doorbell(queue->race, worker->tlb, queue->write_pointer);
    queue->last_doorbell = doorbell;
    queue->stream.write = mg_max(queue->stream.write, queue->last_doorbell / 4);

    int64_t budget = worker->budget;
    while (worker->budget > 0 && !mg_stream_is_empty(&queue->stream) && run_next(worker))
        continue;
    queue->unfinished = !mg_stream_is_empty(&queue->stream);
    return worker->budget < budget;
}
