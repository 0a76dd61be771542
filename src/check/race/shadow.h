/* The last write, and one read, of each dword of memory. All of a node's processes see the same.
 *
 * A line has a cell that stands for all its dwords. Once a part of it is accessed alone the line is divided,
 * for writes or for reads, and a dword's own word counts unless it is 0.
 *
 * Programs clear far more memory than they use, so a page that has only been filled has one word for all. */
#pragma once

#include "base/macros.h"
#include "check/race/history.h"
#include "check/shadow_layout.h"
#include "wave/space.h"

enum mg_access_state {
    MG_ACCESS_PLAIN,
    MG_ACCESS_AGREED,   /* Several waves have stored this same value. */
    MG_ACCESS_MARKED,   /* An atomic, or it has scope bits. */
    MG_ACCESS_OBSERVED, /* An atomic or a poll has read it, so it is a flag however it was stored. */
};

/* Workers share the shadow without a lock, so an access is read and written whole. */
union mg_shadow_access {
    struct {
        uint32_t record;    /* Its segment, or a join of earlier signals with that on the right. */
        uint32_t bytes : 4; /* A bit for each of the dword's. In a line's cell, the two flags below. */
        uint32_t state : 2; /* enum mg_access_state */
        int32_t pc : 26;    /* In dwords from its kernel's entry. */
    };
    uint64_t whole;
};

#define MG_SHADOW_DIVIDED (UINT64_C(1) << 32)
#define MG_SHADOW_COVERED \
    (UINT64_C(1) << 33) /* The line is divided, but no dword's read is older than its own. */
#define MG_SHADOW_ALL_BYTES (UINT64_C(15) << 32)

struct mg_cell {
    uint64_t write, read;
};

static_assert(sizeof(struct mg_cell) == MG_SHADOW_CELL_BYTES, "the arena frees cells of this size");

/* Gives the arena's descriptor, or -1. With NULL, the history and the shadow are this process's alone. */
struct mg_shadow_file {
    int (*descriptor)(void *context);
    void *context;
};

/* Maps the history. In the child of a fork it starts again. */
void mg_shadow_open(struct mg_shadow_file file);

/* Reads a buffer of any of the node's processes. */
bool mg_shadow_read_physical(uint64_t physical, void *to, size_t size);

/* What the shadow knows an address by: its place in the arena, or above the arena its place in the process.
 */
static inline uint64_t mg_shadow_key(const struct mg_mapping *mapping, uint64_t address)
{
    return (mapping->physical ? mapping->physical : MG_SHADOW_LIMIT + (uintptr_t)mapping->host) + address -
           mapping->start;
}

#define MG_SHADOW_WINDOW (UINT64_C(1) << 30)

/* A page's word is 0 at first, then a fill with a bit in `bytes` for each quarter, and then this. */
#define MG_SHADOW_HAS_LINES UINT64_MAX
#define MG_SHADOW_QUARTER (MG_SHADOW_PAGE_BYTES / 4)

struct mg_shadow_window {
    uint64_t pages[MG_SHADOW_WINDOW / MG_SHADOW_PAGE_BYTES];
    struct mg_cell lines[MG_SHADOW_WINDOW / MG_SHADOW_LINE_BYTES];
    struct mg_cell dwords[MG_SHADOW_WINDOW / 4];
};

extern _Atomic(struct mg_shadow_window *) *mg_shadow_windows;
struct mg_shadow_window *mg_shadow_map_window(uint64_t key);

static inline struct mg_shadow_window *mg_shadow_window(uint64_t key)
{
    return mg_shadow_windows[key / MG_SHADOW_WINDOW] ?: mg_shadow_map_window(key);
}

static inline uint64_t *mg_shadow_page(struct mg_shadow_window *window, uint64_t key)
{
    return &window->pages[key % MG_SHADOW_WINDOW / MG_SHADOW_PAGE_BYTES];
}

void mg_shadow_divide_page(struct mg_shadow_window *window, uint64_t key);

static inline struct mg_cell *mg_shadow_line(struct mg_shadow_window *window, uint64_t key)
{
    if (MG_UNLIKELY(__atomic_load_n(mg_shadow_page(window, key), __ATOMIC_ACQUIRE) != MG_SHADOW_HAS_LINES))
        mg_shadow_divide_page(window, key);
    return &window->lines[key % MG_SHADOW_WINDOW / MG_SHADOW_LINE_BYTES];
}

/* Notes a write of the quarter at `key`, if only its own launch has touched the page. One of the launch's
 * segments then stands for all, so its waves must neither race nor signal. */
bool mg_shadow_fill(uint64_t key, union mg_shadow_access access, uint32_t launch);

static inline struct mg_cell *mg_shadow_dword(struct mg_shadow_window *window, uint64_t key)
{
    return &window->dwords[key % MG_SHADOW_WINDOW / 4];
}

static inline uint64_t mg_shadow_load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static inline void mg_shadow_store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

/* The access that counts for a dword, given its line's word. */
static inline union mg_shadow_access mg_shadow_resolve(uint64_t line, const uint64_t *dword)
{
    uint64_t own = line & MG_SHADOW_DIVIDED ? mg_shadow_load(dword) : 0;
    return (union mg_shadow_access){.whole = own ? own : line | MG_SHADOW_ALL_BYTES};
}

/* Returns the line's word as it then is. */
static inline uint64_t mg_shadow_divide(uint64_t *line)
{
    uint64_t word = mg_shadow_load(line);
    return word & MG_SHADOW_DIVIDED ? word : __atomic_or_fetch(line, MG_SHADOW_DIVIDED, __ATOMIC_ACQ_REL);
}

/* What a reader of that dword learns. */
uint32_t mg_shadow_signals(uint64_t key);

/* Adds to that, for a write by a command processor. */
void mg_shadow_add_signal(uint64_t key, uint32_t record);
