/* memmove for a piece of a copy that is too large for the caches. It saves reading the destination. */
#pragma once

#include <stddef.h>

void mg_uncached_copy(void *to, const void *from, size_t size);
