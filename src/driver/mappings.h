/* Which buffer is mapped where on each GPU: the driver's record beside the page table. Those that change it
 * need the process's lock, and mg_mappings_find needs either of its locks. */
#pragma once

#include "bundle/outline.h"
#include "driver/backing.h"

/* A GPU's addresses are the lower half of the host's, but for the first pages. */
#define MG_FIRST_GPU_ADDRESS 0x10000ULL
#define MG_GPU_ADDRESS_LIMIT (1ULL << 47)

struct mg_mapped_buffer {
    uint64_t start, end;
    const char *host;
    const void *owner;                /* A KFD buffer or a GEM handle. */
    int home;                         /* The GPU whose memory it is, or -1 for the host's. */
    const struct mg_outline *outline; /* If the buffer holds code that was loaded from one. */
    uint64_t text;                    /* Where its instructions are mapped, until they are copied in. */
};

/* Whether it is whole pages, not empty, and within a GPU's addresses. */
bool mg_mappings_is_valid_range(uint64_t address, uint64_t size);

/* How a GPU caches memory that was allocated with KFD's `flags`. `home` is as above. */
struct mg_memory_type mg_mappings_choose_type(struct mg_device *device, uint32_t flags, int home);

/* Maps a part of `backing`, or with NULL the program's own memory, whose type the caller has then set.
 * Returns 0, or EINVAL if the range is not valid or not free. */
int mg_mappings_add(struct mg_device *device, struct mg_mapping pages, const struct mg_backing *backing,
                    const void *owner);

/* Returns false unless one of the owner's mappings starts there. */
bool mg_mappings_remove(struct mg_device *device, uint64_t address, const void *owner);

/* Any mapping that overlaps the range, or NULL. */
const struct mg_mapped_buffer *mg_mappings_find(const struct mg_device *device, uint64_t address,
                                                uint64_t size);

/* -1 also where nothing is mapped. It takes the shared lock. */
int mg_mappings_find_home(struct mg_device *device, uint64_t address);

/* Maps the instructions that an outline lacks, on each GPU that has the buffer in which it was loaded at
 * `base`. They are read-only, and go with the buffer. Returns false if no GPU has it. It takes the locks. */
bool mg_mappings_complete_outline(uint64_t base, const struct mg_outline *outline);

/* Copies all such instructions into their buffers, where a debugger reads them and sets breakpoints. It needs
 * the process's lock. */
void mg_mappings_fill_outlines(struct mg_device *device);

/* Fills new memory, on whichever GPU has it, with what --check memory knows as unwritten. It takes the lock.
 */
void mg_mappings_poison(uint64_t address, uint64_t size);
