/* Marks the program's mappings, to tell later whether an address still belongs to the same one. The mark is a
 * NUMA policy that changes nothing ("allocate locally"), since Linux keeps that with the mapping and is quick
 * to report it.
 *
 * Cause: ROCm frees managed memory with munmap alone, and counts on KFD to notice and to drop the settings of
 * hipMemAdvise. Linux tells a driver of each munmap, but it cannot tell a library.
 * Versions: all, up to ROCr 1.21 at least.
 * Test: test_driver.py (test_advice_ends_with_its_memory). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false where policies cannot be set, as in a default Docker container. */
bool mg_host_mark_set(uint64_t address, uint64_t size);

bool mg_host_mark_is_set(uint64_t address);
