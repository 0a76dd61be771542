/* The counts of some workgroups, for each instruction that they ran. */
#pragma once

#include "base/macros.h"
#include "counters/cost.h"
#include "counters/events.h"
#include "isa/wait_counts.h"

/* Where a wave's accesses are counted until they are complete. */
enum mg_pipe {
    MG_PIPE_NONE,
    MG_PIPE_LOADS,
    MG_PIPE_STORES,
    MG_PIPE_LDS,
    MG_PIPE_SCALAR,
    MG_PIPES,
};

/* An instruction at an address. Each is made once and kept for good, so it outlives the decoded code. */
struct mg_counted_instruction {
    uint32_t number;
    uint64_t pc;
    uint8_t bytes[MG_INSTRUCTION_MAX_BYTES];
    struct mg_cost cost;
    enum mg_pipe pipe;
    uint8_t most[MG_PIPES]; /* That it leaves outstanding, or MG_NO_WAIT. */
    bool is_plain;          /* It only takes its cycles of issue. */
    bool waits, arrives, ends;
};

/* The addresses of an instruction's accesses to global memory. */
struct mg_reach {
    uint64_t low, high; /* Empty while `high` is 0. */
    uint64_t mapping;   /* Its start, or MG_SEVERAL_MAPPINGS. */
};

#define MG_SEVERAL_MAPPINGS 1

struct mg_tally_row {
    const struct mg_counted_instruction *instruction; /* NULL while the row is empty. */
    uint64_t counts[MG_COUNTS];
    uint64_t
        new_bytes[2]; /* Of the global lines that it was the first of its workgroup to read, and to write. */
    struct mg_reach reach;
};

#define MG_TALLY_PAGE_ROWS 32

/* A zeroed one is empty. */
struct mg_tally {
    struct mg_tally_row **pages; /* By the instructions' numbers. */
    size_t page_count;
    struct mg_tally_row **rows; /* Those in use. */
    size_t row_count, row_capacity;
    uint64_t groups, instructions, longest_cycles;
    uint64_t demands[MG_DEMANDS]; /* Those that the rows do not give. */
};

struct mg_tally_row *mg_tally_add_row(struct mg_tally *tally,
                                      const struct mg_counted_instruction *instruction);

static inline struct mg_tally_row *mg_tally_row(struct mg_tally *tally,
                                                const struct mg_counted_instruction *instruction)
{
    size_t page = instruction->number / MG_TALLY_PAGE_ROWS, place = instruction->number % MG_TALLY_PAGE_ROWS;
    if (page < tally->page_count && tally->pages[page] && tally->pages[page][place].instruction)
        return &tally->pages[page][place];
    return mg_tally_add_row(tally, instruction);
}

void mg_reach_widen(struct mg_reach *reach, struct mg_reach other);

/* Adds `from`, times `scale`. */
void mg_tally_add(struct mg_tally *to, const struct mg_tally *from, double scale);
void mg_tally_clear(struct mg_tally *tally);
void mg_tally_free(struct mg_tally *tally);
