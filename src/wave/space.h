/* A GPU's address space: its page table, and the code decoded from it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wave/memory_type.h"

#define MG_PAGE_SIZE 4096U

enum mg_rights {
    MG_READ = 1,
    MG_WRITE = 2,
    MG_EXECUTE = 4,
};

/* Pages that are contiguous both for the GPU and on the host. */
struct mg_mapping {
    uint64_t start, size;
    uint8_t *host;
    uint64_t physical; /* What all of a node's processes know `host` by. 0 for the program's own memory. */
    uint32_t rights;
    struct mg_memory_type type;
    bool has_code; /* Something has been decoded from it. */
};

struct mg_space;

struct mg_space *mg_space_create(enum mg_target target);
void mg_space_destroy(struct mg_space *space);

/* Maps whole pages onto host memory, replacing whatever was there. */
void mg_space_add(struct mg_space *space, struct mg_mapping mapping);

/* The same for the GPU's own coarse-grained memory, which no other process has. */
void mg_space_map(struct mg_space *space, uint64_t address, uint64_t size, void *host, unsigned rights);

/* Unmaps any pages in the range, and returns when no thread can still reach them. */
void mg_space_unmap(struct mg_space *space, uint64_t address, uint64_t size);

/* Says how many of the `size` bytes from a mapped host page on have never been touched, in whole pages. */
typedef uint64_t mg_hole_finder(void *context, const void *host, uint64_t size);

/* Lets kernels store zeros to such pages without touching them. Call it before any wave runs. */
void mg_space_set_hole_finder(struct mg_space *space, mg_hole_finder *finder, void *context);

/* Gives pages around an address that the table lacks, or returns false. Workers call it. */
typedef bool mg_pager(void *context, uint64_t address, struct mg_mapping *pages);

/* Its pages serve for data, and only where the table has none. Call it while no wave runs. */
void mg_space_set_pager(struct mg_space *space, mg_pager *pager, void *context);

/* Forgets decoded code, as an instruction-cache invalidation does. */
void mg_space_invalidate_code(struct mg_space *space);

/* One thread's cache of translations. A thread reaches GPU memory only between enter and leave. It
 * must leave soon, since an unmap waits for it, and must not call the functions above meanwhile. */
struct mg_tlb;

struct mg_tlb *mg_tlb_create(void);
void mg_tlb_destroy(struct mg_tlb *tlb);
void mg_tlb_enter(struct mg_tlb *tlb, struct mg_space *space);
void mg_tlb_leave(struct mg_tlb *tlb);

/* Invalidates the instruction cache of the space that it has entered. Decoded code stays if its bytes have
 * not changed, since some runtimes ask for this at every launch. */
void mg_tlb_refresh_code(struct mg_tlb *tlb);

/* The host address of a GPU address, or NULL if it is unmapped or lacks the rights. `contiguous` gets
 * the number of bytes from there that are contiguous on the host. */
void *mg_tlb_translate(struct mg_tlb *tlb, uint64_t address, unsigned rights, uint64_t *contiguous);

/* Copies that may cross mappings. They return how many bytes came before the first bad page. */
uint64_t mg_tlb_read(struct mg_tlb *tlb, uint64_t address, void *to, uint64_t size);
uint64_t mg_tlb_write(struct mg_tlb *tlb, uint64_t address, const void *from, uint64_t size);
