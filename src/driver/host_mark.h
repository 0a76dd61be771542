/* Marks the program's mappings, to tell later whether an address still belongs to the same one. KFD is
 * told of each munmap, but a library cannot be. The mark is a NUMA policy that changes nothing ("allocate
 * locally"), since Linux keeps that with the mapping and is quick to report it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false where policies cannot be set, as in a default Docker container. */
bool mg_host_mark_set(uint64_t address, uint64_t size);

bool mg_host_mark_is_set(uint64_t address);
