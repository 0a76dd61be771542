/* The bounds of copies and fills, under --check memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One side of a call such as hipMemcpy, before HIP sees it. `caller` is from mg_caller_find. */
void mg_copies_check_call(const char *function, uint64_t address, uint64_t size, bool writes,
                          const void *caller);

/* One side of an SDMA packet, whoever made that. */
void mg_copies_check_packet(unsigned gpu, uint64_t address, uint64_t size, bool writes);

/* Whether a call that has just been reported covers the address. HIP's kernel for it need not be, too. */
bool mg_copies_were_reported(uint64_t address);
