/* The allocations of the GPU runtime, to the byte, under --check memory. */
#pragma once

#include "check/allocation.h"
#include "finding/finding.h"

/* Each allocation is this much longer than was asked for, so that an overrun does not land in the next. */
#define MG_HEAP_RED_ZONE 4096

/* New memory is filled with this. It is a NaN as a float, half or bfloat16, and arithmetic changes it. */
#define MG_POISON 0xffa5ffb6U

/* Poison touches every page, and GPU memory is otherwise free until it is used. */
#define MG_MOST_POISONED_BYTES (64 << 20)

/* `reserved` is `size` with the red zone. */
void mg_heap_add(uint64_t start, uint64_t size, uint64_t reserved);

/* Memory that comes and goes by mapping, and so has no quarantine. */
void mg_heap_add_mapped(enum mg_allocation_source source, uint64_t start, uint64_t size, uint64_t reserved);
void mg_heap_remove(uint64_t start);

/* Says that an allocation is the program's, and who asked for it. Returns false if it is unknown. */
bool mg_heap_claim(uint64_t start, uint64_t size, const void *caller);
void mg_heap_claim_for_graph(uint64_t start, uint64_t size, const void *caller);
void mg_heap_note_freer(uint64_t start, const void *caller);

/* Notes that other processes may open the allocation at `start`. Returns its size with the red zone, or 0. */
uint64_t mg_heap_export(uint64_t start);

/* Whether another process can write the address, through IPC. */
bool mg_heap_is_shared(uint64_t address);

/* Returns true if the allocation goes into quarantine, so that it is not to be released yet. */
bool mg_heap_free(uint64_t start);

/* The next allocation to leave the quarantine and be released, or 0. */
uint64_t mg_heap_evict(bool all);

enum mg_heap_block {
    MG_HEAP_BLOCK_UNCHECKED,
    MG_HEAP_BLOCK_FRESH, /* No block has had its bytes before. */
    MG_HEAP_BLOCK_REUSED,
};

/* A caching allocator has cut a block from one of the allocations. check/blocks.h has the rest of its life.
 */
enum mg_heap_block mg_heap_add_block(uint64_t start, uint64_t reserved, bool is_for_graph,
                                     const void *caller);

/* Addresses from `start` to before `end` that may be accessed, as long as the next two are the same. */
struct mg_heap_range {
    uint64_t start, end, generation, time;
    uint64_t pool_block; /* Or 0. */
};

extern _Atomic uint64_t mg_heap_generation;

enum mg_heap_verdict {
    MG_HEAP_ALLOWED, /* In a live allocation, or in none. */
    MG_HEAP_PAST_THE_END,
    MG_HEAP_FREED,
};

/* `time` is that of the kernel's launch, as check/blocks.h counts it. `range` is set if the address is
 * allowed. */
enum mg_heap_verdict mg_heap_judge(uint64_t address, uint64_t time, struct mg_heap_range *range);

bool mg_heap_holds(uint64_t address);

/* The line of Python that allocated what was at an address at that time, or NULL. */
const struct mg_python_line *mg_heap_python_line(uint64_t address, uint64_t time);

/* Notes the live or freed allocation nearest to an address, with its sites. Returns false if none is near. */
bool mg_heap_describe(uint64_t address, uint64_t time, struct mg_finding *finding);

void mg_heap_report_leaks(void);
